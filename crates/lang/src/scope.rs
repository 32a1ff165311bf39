//! What the evaluator asks of its surroundings.

use std::fmt;
use std::sync::Arc;

use terrane_addr::LocalProviderConfig;
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Call, Expr, Traversal};
use terrane_value::{Type, Value};

use crate::Budget;
use crate::functions::{CallError, FileQuery};

/// The names that expressions may use.
pub trait Scope {
    /// The value that a reference starts with, and how many steps after the root that took. The evaluator
    /// applies the other steps. Nothing hides an error from here, not even `try`, so a key that may be
    /// missing is left to the evaluator.
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic>;

    /// Is asked before each whole argument is evaluated, and can refuse it for what is wrong with any of its
    /// references, even one that the evaluation would not come to.
    fn admit(&self, _argument: &Expr) -> Result<(), Diagnostics> {
        Ok(())
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        let detail = format!("{call} cannot be called here, because no provider is running yet.");
        Err(Diagnostic::error("Provider function not allowed", detail).at(call.span))
    }

    /// Hears that the result of `expr` derives from a value that this scope marked as deprecated. The
    /// mark goes no further.
    fn note_deprecated(&self, _expr: &Expr) {}

    /// Hears that a function has read the file system. `digest` is what [`FileQuery::digest`] gave at that time.
    fn note_file(&self, _query: &FileQuery, _digest: &dyn Fn() -> Option<String>) {}

    /// What this scope's evaluations share with others. Without one, each is limited only by itself.
    fn budget(&self) -> Option<&Budget> {
        None
    }
}

/// A scope without any names.
pub struct NoVariables;

impl Scope for NoVariables {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let error = Diagnostic::error("Variables not allowed", "Variables may not be used here.");
        let hint = traversal.steps.is_empty().then(|| "For a literal string, use double quotes.".to_owned());
        Err(error.at(traversal.root_span).maybe_hint(hint))
    }
}

/// The name in a call of `provider::aws::arn_parse` or `provider::aws::west::arn_parse`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderCall {
    pub provider: LocalProviderConfig,
    pub function: Arc<str>,
    pub span: Span,
}

impl ProviderCall {
    pub(crate) fn of(call: &Call) -> Option<ProviderCall> {
        let (provider, function) = call.name.strip_prefix("provider::")?.rsplit_once("::")?;
        let provider = match provider.split_once("::") {
            Some((_, alias)) if alias.contains("::") => return None,
            Some((name, alias)) => LocalProviderConfig::new(name, Some(alias.into())),
            None => LocalProviderConfig::new(provider, None),
        };
        Some(ProviderCall { provider, function: function.into(), span: call.name_span })
    }
}

impl fmt::Display for ProviderCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "provider::{}::", self.provider.local_name)?;
        self.provider.alias.iter().try_for_each(|alias| write!(f, "{alias}::"))?;
        f.write_str(&self.function)
    }
}

type Implementation<'a> = Box<dyn Fn(&[Value]) -> Result<Value, CallError> + 'a>;

/// A function that a provider offers. The evaluator counts, converts and unmarks the arguments.
pub struct ProviderFunction<'a> {
    pub params: Vec<ProviderParam>,
    pub variadic: Option<ProviderParam>,
    pub returns: Type,
    pub call: Implementation<'a>,
}

#[derive(Clone, Debug)]
pub struct ProviderParam {
    pub name: String,
    pub ty: Type,
    pub allows_null: bool,
    pub allows_unknown: bool,
}
