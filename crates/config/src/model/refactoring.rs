//! `moved`, `removed` and `import` blocks. Their addresses are relative to the module that holds them.

use terrane_addr as addr;
use terrane_diag::Span;
use terrane_syntax::Expr;

use super::{ProviderRef, Provisioner};

#[derive(Clone, Debug)]
pub struct Moved {
    pub from: addr::MoveEndpoint,
    pub to: addr::MoveEndpoint,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub from: RemovedTarget,
    /// Whether the objects are destroyed, rather than forgotten.
    pub destroy: bool,
    pub provisioners: Vec<Provisioner>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RemovedTarget {
    Module(addr::ModulePath),
    Resource(addr::ConfigResource),
}

#[derive(Clone, Debug)]
pub struct Import {
    /// The `to` argument without its keys.
    pub resource: addr::ConfigResource,
    /// The key in `to` of each module step, and last of the resource.
    pub keys: Vec<Option<Expr>>,
    pub to_span: Span,
    pub key: ImportKey,
    pub for_each: Option<Expr>,
    /// The `provider` argument.
    pub provider_ref: Option<ProviderRef>,
    /// The provider of the target if this module declares it, or else the one that a generated block would have.
    pub provider: addr::Provider,
    pub span: Span,
}

/// What names the remote object.
#[derive(Clone, Debug)]
pub enum ImportKey {
    Id(Expr),
    Identity(Expr),
}
