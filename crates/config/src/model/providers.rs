//! Requiring, configuring and passing providers.

use terrane_addr as addr;
use terrane_diag::Span;
use terrane_syntax::{Body, Expr};

use super::Name;
use crate::Constraints;

/// An entry of `required_providers`.
#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub local_name: Name,
    pub provider: addr::Provider,
    pub constraints: Constraints,
    /// The `configuration_aliases`: what every caller must pass in.
    pub aliases: Vec<addr::LocalProviderConfig>,
    /// The source and the version, if they read names and have yet to be evaluated. In a [`crate::Config`] none has.
    pub pending: Vec<Expr>,
    pub span: Span,
}

/// A `provider` block.
#[derive(Clone, Debug)]
pub struct ProviderConfig {
    pub address: addr::LocalProviderConfig,
    pub provider: addr::Provider,
    /// The deprecated `version` argument.
    pub constraints: Constraints,
    /// Evaluated early; the result is in [`crate::Config::provider_instances`].
    pub for_each: Option<Expr>,
    /// Without the meta-arguments.
    pub body: Body,
    /// Whether the body sets nothing. In a child module such a block only stands for what is passed in.
    pub is_empty: bool,
    pub span: Span,
}

/// `aws`, `aws.west` or `aws.by_region[each.key]`.
#[derive(Clone, Debug)]
pub struct ProviderRef {
    pub config: addr::LocalProviderConfig,
    pub key: Option<Expr>,
    pub span: Span,
}

/// An entry of a module call's `providers`.
#[derive(Clone, Debug)]
pub struct PassedProvider {
    pub in_child: ProviderRef,
    pub in_parent: ProviderRef,
}

/// A `provider_meta` block.
#[derive(Clone, Debug)]
pub struct ProviderMeta {
    pub local_name: Name,
    pub body: Body,
    pub span: Span,
}
