//! The templates that `templatefile` and `templatestring` render.

use std::cell::Cell;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Diagnostics, Source, did_you_mean};
use terrane_syntax::{Expr, Traversal, parse_template};
use terrane_value::{Fields, Value};

use super::{Run, Usage};
use crate::functions::{CallError, FileQuery, TemplateRenderer};
use crate::{Budget, Evaluator, ProviderCall, ProviderFunction, Scope};

const MAX_NESTED_TEMPLATES: usize = 1024;

type Parsed = Result<Expr, Diagnostics>;

/// By name and text. A template is often rendered for very many instances, and sources are never freed.
static PARSED: LazyLock<Mutex<FxHashMap<(String, String), Parsed>>> = LazyLock::new(Mutex::default);

/// Renders templates on behalf of one function call.
pub(super) struct Renderer<'a> {
    pub caller: Evaluator<'a>,
    pub usage: Cell<Usage>,
    pub was_impure: Cell<bool>,
}

impl TemplateRenderer for Renderer<'_> {
    fn render(&self, name: &str, text: &str, variables: &Fields) -> Result<Value, CallError> {
        let usage = self.usage.get();
        if usage.templates >= MAX_NESTED_TEMPLATES {
            return Err(CallError::limit(format!(
                "templates that render each other exceed the limit of {MAX_NESTED_TEMPLATES} levels"
            )));
        }
        let template =
            parsed(name, text).map_err(|errors| CallError::new("invalid template").showing(errors))?;
        if let Some(missing) = template.free_traversals().iter().find(|it| !variables.contains_key(&it.root))
        {
            let hint = did_you_mean(&missing.root, variables.keys()).map(|hint| format!(" ({hint})"));
            let evidence =
                format!("{:?}, at {}{}", missing.root, missing.root_span, hint.unwrap_or_default());
            return Err(CallError::at(1, "vars map does not contain key").showing(evidence));
        }
        let scope = TemplateScope { variables, caller: self.caller.scope };
        let mut run = Run::new(Evaluator { scope: &scope, functions: self.caller.functions, memo: None });
        run.usage = Usage { templates: usage.templates + 1, ..usage };
        let value = run.eval(&template);
        self.usage.set(Usage { turns: run.usage.turns + 1, ..usage });
        self.was_impure.set(self.was_impure.get() || run.inputs.is_volatile());
        if let Some(limit) = run.fatal.last().filter(|_| run.is_halted) {
            return Err(CallError::limit(limit.detail.trim_end_matches('.')));
        }
        run.finish(value).map_err(|errors| {
            let first = errors.first().map(Diagnostic::to_string).unwrap_or_default();
            CallError::new("the template failed").showing(first.trim_end_matches('.'))
        })
    }
}

fn parsed(name: &str, text: &str) -> Parsed {
    let parse = || {
        let mut errors = Diagnostics::new();
        let template = parse_template(&Source::register(name, text), &mut errors);
        if errors.has_errors() { Err(errors) } else { Ok(template) }
    };
    PARSED.lock().entry((name.to_owned(), text.to_owned())).or_insert_with(parse).clone()
}

struct TemplateScope<'a> {
    variables: &'a Fields,
    caller: &'a dyn Scope,
}

impl Scope for TemplateScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let unknown = || Diagnostic::error("Unknown variable", "The template is not given this variable.");
        Ok((self.variables.get(&traversal.root).ok_or_else(unknown)?.clone(), 0))
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.caller.provider_function(call)
    }

    fn note_file(&self, query: &FileQuery, digest: &dyn Fn() -> Option<String>) {
        self.caller.note_file(query, digest);
    }

    fn budget(&self) -> Option<&Budget> {
        self.caller.budget()
    }
}
