//! `provider` blocks, `required_providers` entries, and references to provider configurations.

use std::sync::LazyLock;

use terrane_addr::{LocalProviderConfig, Provider};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Attribute, Block, BodySchema, Expr, ExprKind, ObjectItem, Step, StepKind, Traversal};
use terrane_value::Value;

use super::arguments::{as_constant, refuse_reserved, unquoted, with_escaped};
use super::{Arguments, check_name, duplicate};
use crate::{Constraints, Module, PassedProvider, ProviderConfig, ProviderRef, RequiredProvider, Versioned};

static PROVIDER: LazyLock<BodySchema> = LazyLock::new(|| {
    BodySchema::new()
        .attributes_named(&["alias", "version", "for_each", "count", "depends_on", "source"])
        .block("_", &[])
        .block("lifecycle", &[])
        .block("locals", &[])
});

pub(crate) fn provider_config(block: &Block, module: &Module, diags: &mut Diagnostics) -> ProviderConfig {
    let name = &block.labels[0].text;
    diags.absorb(check_local_name(name, block.span));
    let (content, rest) = block.body.partial_content(&PROVIDER, diags);
    refuse_reserved(&content, &["count", "depends_on", "source", "lifecycle", "locals"], "provider", diags);
    let alias = content.string("alias", diags);
    if let Some((alias, expr)) = alias.as_ref().zip(content.expr("alias")) {
        check_name(alias, expr.span, "provider alias", diags);
    }
    if let Some(version) = content.expr("version") {
        let summary = "Version constraints inside provider configuration blocks are deprecated";
        let warning =
            Diagnostic::warning(summary, "A provider's version is the same for all its configurations.");
        diags.push(warning.at(version.span).hint("Move the constraint into required_providers."));
    }
    if let Some(for_each) = content.expr("for_each").filter(|_| alias.is_none()) {
        let detail = "Only a provider configuration with an alias can have several instances.";
        diags.push(Diagnostic::error("Alias required when using \"for_each\"", detail).at(for_each.span));
    }
    let body = with_escaped(rest, &content, diags);
    let items = body.items();
    ProviderConfig {
        address: LocalProviderConfig::new(name.clone(), alias.map(Into::into)),
        provider: module.provider_for(name),
        constraints: content.constraints("version", Versioned::Provider, diags),
        for_each: content.expr("for_each").cloned(),
        is_empty: items.attributes.is_empty() && items.blocks.is_empty() && content.expr("version").is_none(),
        body,
        span: block.span,
    }
}

pub(super) fn check_local_name(name: &str, span: Span) -> Result<(), Diagnostic> {
    let detail = match Provider::normalize_part(name) {
        Ok(normal) if normal == name => return Ok(()),
        Ok(normal) => {
            format!("A provider's name must be in its normal form: {normal:?} instead of {name:?}.")
        }
        Err(why) => format!("The name {name:?} {why}."),
    };
    Err(Diagnostic::error("Invalid provider local name", detail).at(span))
}

/// The values of the sources and versions in `required_providers` that are no constants, by their place.
pub(crate) type ComputedRequirements = Vec<(Span, Value)>;

pub(super) fn required_provider(
    entry: &Attribute,
    computed: &ComputedRequirements,
    diags: &mut Diagnostics,
) -> RequiredProvider {
    diags.absorb(check_local_name(&entry.name, entry.expr.span));
    let mut required = RequiredProvider {
        local_name: entry.name.clone(),
        provider: Provider::implied(&entry.name),
        constraints: Constraints::default(),
        aliases: Vec::new(),
        pending: Vec::new(),
        span: entry.expr.span,
    };
    match entry.expr.as_map() {
        Some(items) => {
            items.iter().for_each(|item| _ = diags.absorb(set_requirement(item, computed, &mut required)))
        }
        // Terraform 0.12 had only a version here.
        None => _ = diags.absorb(set_old_requirement(&entry.expr, computed, &mut required)),
    }
    required
}

/// `None` if it has yet to be evaluated.
fn value_of(expr: &Expr, computed: &ComputedRequirements, required: &mut RequiredProvider) -> Option<Value> {
    let value = computed.iter().find(|(span, _)| *span == expr.span).map(|(_, value)| value.clone());
    let value = value.or_else(|| as_constant(expr));
    required.pending.extend(value.is_none().then(|| expr.clone()));
    value
}

fn set_old_requirement(
    expr: &Expr,
    computed: &ComputedRequirements,
    required: &mut RequiredProvider,
) -> Result<(), Diagnostic> {
    let Some(value) = value_of(expr, computed, required) else { return Ok(()) };
    if !value.ty().is_primitive() {
        let detail = "An entry of required_providers is an object with a source and a version, written out.";
        return Err(Diagnostic::error("Invalid required_providers object", detail).at(expr.span));
    }
    required.constraints = Constraints::from_value(&value, Versioned::Provider, expr.span)?;
    Ok(())
}

fn set_requirement(
    item: &ObjectItem,
    computed: &ComputedRequirements,
    required: &mut RequiredProvider,
) -> Result<(), Diagnostics> {
    let span = item.value.span;
    let mut text = |summary: &str| match value_of(&item.value, computed, required) {
        Some(value) if value.as_str().is_none() => {
            Err(Diagnostic::error(summary, "A string is required.").at(span))
        }
        value => Ok(value),
    };
    match item.key.as_key().as_deref() {
        Some("version") => {
            let Some(version) = text("Invalid version constraint")? else { return Ok(()) };
            required.constraints = Constraints::from_value(&version, Versioned::Provider, span)?;
        }
        Some("source") => {
            let Some(source) = text("Invalid source")? else { return Ok(()) };
            required.provider =
                source.as_str().unwrap_or_default().parse().map_err(|it: Diagnostic| it.at(span))?;
        }
        Some("configuration_aliases") => required.aliases = aliases(&item.value, &required.local_name)?,
        _ => {
            let detail = "An entry of required_providers has only source, version and configuration_aliases.";
            let error = Diagnostic::error("Invalid required_providers object", detail).at(item.key.span);
            return Err(error.hint("To configure the provider, use a provider block.").into());
        }
    }
    Ok(())
}

fn aliases(list: &Expr, local_name: &str) -> Result<Vec<LocalProviderConfig>, Diagnostic> {
    let invalid = |span| {
        let detail = format!("A list of names such as [{local_name}.west] is required, without quotes.");
        Diagnostic::error("Invalid configuration_aliases value", detail).at(span)
    };
    let alias = |item: &Expr| {
        let address = item.as_traversal().as_ref().and_then(config_address);
        address.filter(|address| &*address.local_name == local_name).ok_or_else(|| invalid(item.span))
    };
    list.as_list().ok_or_else(|| invalid(list.span))?.iter().map(alias).collect()
}

fn config_address(traversal: &Traversal) -> Option<LocalProviderConfig> {
    match traversal.steps.as_slice() {
        [] => Some(LocalProviderConfig::new(traversal.root.clone(), None)),
        [_] => Some(LocalProviderConfig::new(traversal.root.clone(), Some(traversal.attr(0)?.clone()))),
        _ => None,
    }
}

/// `aws`, `aws.west` or `aws.by_region[key]`.
pub(super) fn provider_ref(written: &Expr, diags: &mut Diagnostics) -> Option<ProviderRef> {
    let expr = unquoted(written, "references", diags).as_native();
    let (mut traversal, mut key) = match &expr.kind {
        ExprKind::Index { collection, key } => (collection.as_traversal(), Some(key.clone())),
        _ => (expr.as_traversal(), None),
    };
    if let Some(traversal) = traversal.as_mut().filter(|it| it.steps.len() == 2 && key.is_none())
        && let Some(index) = traversal.steps.pop_if(|last| matches!(last.kind, StepKind::Index(_)))
    {
        key = constant_key(&index);
    }
    let config = traversal.as_ref().and_then(config_address).filter(|it| key.is_none() || it.alias.is_some());
    let Some(config) = config else {
        let detail = "A provider is named as aws, aws.alias or aws.alias[key], without quotes.";
        diags.push(Diagnostic::error("Invalid provider configuration reference", detail).at(written.span));
        return None;
    };
    diags.absorb(check_local_name(&config.local_name, written.span))?;
    Some(ProviderRef { config, key, span: written.span })
}

/// The key of an index step, as an expression.
pub(super) fn constant_key(step: &Step) -> Option<Expr> {
    use terrane_syntax::IndexKey;
    let StepKind::Index(key) = &step.kind else { return None };
    let kind = match key {
        IndexKey::Number(text) => ExprKind::Number(text.clone()),
        IndexKey::String(text) => ExprKind::String(text.clone()),
        IndexKey::Bool(value) => ExprKind::Bool(*value),
        IndexKey::Null => ExprKind::Null,
    };
    Some(Expr::new(kind, step.span))
}

pub(crate) fn passed_providers(map: &Expr, diags: &mut Diagnostics) -> Vec<PassedProvider> {
    let Some(items) = map.as_map() else {
        let error = Diagnostic::error("Invalid expression", "A static map expression is required.");
        diags.push(error.at(map.span).hint("Write providers = { aws = aws.west }."));
        return Vec::new();
    };
    let mut passed = Vec::<PassedProvider>::new();
    for item in &items {
        let sides = (provider_ref(&item.key, diags), provider_ref(&item.value, diags));
        let (Some(in_child), Some(in_parent)) = sides else { continue };
        if let Some(first) = passed.iter().find(|it| it.in_child.config == in_child.config) {
            let subject = format!("The child's {}", in_child.config);
            diags.push(duplicate("Duplicate provider address", &subject, first.in_child.span, in_child.span));
        } else if in_child.key.is_some() {
            let detail = "The name of a provider configuration in the child cannot have an instance key.";
            diags.push(
                Diagnostic::error("Invalid provider configuration reference", detail).at(in_child.span),
            );
        } else {
            passed.push(PassedProvider { in_child, in_parent });
        }
    }
    passed
}
