//! Provider configurations with `for_each`, and the references that pick one of their instances.

use std::collections::BTreeMap;

use terrane_addr::LocalProviderConfig;
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::Expr;
use terrane_value::{Kind, Value};

use crate::{EarlyScope, Module, Name, ProviderRef, Repetition};

type Instances = BTreeMap<Name, Value>;

pub(super) fn evaluate(
    module: &Module,
    scope: &EarlyScope,
    diags: &mut Diagnostics,
) -> BTreeMap<LocalProviderConfig, Instances> {
    let resources = module.resources.values().map(|it| (&it.provider_ref, &it.repetition, "resource"));
    let actions = module.actions.values().map(|it| (&it.provider_ref, &it.repetition, "action"));
    let lists = module.lists.iter().map(|it| (&it.provider_ref, &it.repetition, "list"));
    let passed = module
        .module_calls
        .values()
        .flat_map(|call| call.providers.iter().map(|passed| (&passed.in_parent, &call.repetition, "module")));
    diags.extend(
        resources
            .chain(actions)
            .chain(lists)
            .chain(passed)
            .filter_map(|(used, repetition, user)| check_use(used, repetition, user, module)),
    );
    let instances = module.provider_configs.values().filter_map(|config| {
        let for_each = config.for_each.as_ref()?;
        let collection = diags.absorb(scope.eval(for_each))?;
        let instances = diags.absorb(provider_instances(&collection, for_each.span))?;
        Some((config.address.clone(), instances))
    });
    instances.collect()
}

/// `each.key` and `each.value` for the value of a provider block's `for_each`, which is written at `span`.
pub fn provider_instances(value: &Value, span: Span) -> Result<Instances, Diagnostic> {
    let keyed = |element: &Value| Some((element.as_shared_str()?.clone(), element.clone()));
    let problem = match value.kind() {
        _ if value.is_marked() => "cannot be sensitive or ephemeral, because its keys are stored",
        Kind::Map(fields) | Kind::Object(fields) => {
            return Ok(fields.iter().map(|(key, value)| (key.clone(), value.clone())).collect());
        }
        Kind::Set(items) => match items.iter().map(keyed).collect() {
            Some(instances) => return Ok(instances),
            None => "must be a set of known strings, without nulls",
        },
        _ => "must be a map, or a set of strings",
    };
    Err(Diagnostic::error("Invalid for_each argument", format!("The value {problem}.")).at(span))
}

fn check_use(used: &ProviderRef, repetition: &Repetition, user: &str, module: &Module) -> Option<Diagnostic> {
    let address = &used.config;
    address.alias.as_ref()?;
    let for_each = module.provider_configs.get(address).and_then(|config| config.for_each.as_ref());
    let detail = match (for_each, &used.key, repetition) {
        (Some(_), None, _) => {
            format!("{address} has for_each, so an instance key is required: {address}[KEY].")
        }
        (None, Some(_), _) => format!("{address} has no for_each, so it takes no instance key."),
        // Only what manages objects has to be outlived.
        (Some(own), Some(_), Repetition::ForEach(other))
            if matches!(user, "resource" | "module") && is_same_collection(own, other) =>
        {
            let detail = format!(
                "A provider instance must outlive the objects that it manages. With the same for_each in the \
                 {user}, removing an element leaves nothing that could destroy them."
            );
            let summary = format!("Provider configuration for_each matches {user}");
            return Some(
                Diagnostic::warning(summary, detail).at(other.span).label(own.span, "the provider's"),
            );
        }
        _ => return None,
    };
    Some(Diagnostic::error(format!("Invalid {user} provider configuration"), detail).at(used.span))
}

fn is_same_collection(a: &Expr, b: &Expr) -> bool {
    let words = |expr: &Expr| expr.span.text().split_whitespace().collect::<String>();
    !a.free_traversals().is_empty() && words(a) == words(b)
}
