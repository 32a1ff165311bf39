//! The `list` blocks of query files.

use std::fmt;

use terrane_addr as addr;
use terrane_diag::Span;
use terrane_syntax::{Body, Expr};

use super::{Name, ProviderRef, Repetition};

#[derive(Clone, Debug)]
pub struct ListBlock {
    /// The resource type whose objects it lists.
    pub type_name: Name,
    pub name: Name,
    /// The body of its `config` block, or an empty one.
    pub config: Body,
    pub repetition: Repetition,
    pub provider: addr::Provider,
    pub provider_ref: ProviderRef,
    pub limit: Option<Expr>,
    pub include_resource: Option<Expr>,
    pub type_span: Span,
    pub span: Span,
}

impl fmt::Display for ListBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "list.{}.{}", self.type_name, self.name)
    }
}
