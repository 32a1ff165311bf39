//! `resource`, `data` and `ephemeral` blocks.

use std::sync::LazyLock;

use terrane_addr::{self as addr, LocalProviderConfig, Reference, Referenceable, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_lang::step_key;
use terrane_syntax::{BodySchema, Content, Expr, StepKind, Traversal};
use terrane_value::{Path, PathStep};

use super::arguments::{as_constant, refuse_reserved, repetition, with_escaped};
use super::checks::conditions;
use super::declarations::Declaration;
use super::providers::provider_ref;
use super::provisioners::{check_self_contained, connection, provisioners};
use super::{Arguments, check_name, reference};
use crate::{Condition, IgnoreChanges, Lifecycle, Module, ProviderRef, Resource, When};

const MANAGED_ONLY: [&str; 5] =
    ["create_before_destroy", "destroy", "prevent_destroy", "ignore_changes", "replace_triggered_by"];

static DATA: LazyLock<BodySchema> = LazyLock::new(|| {
    let schema = BodySchema::new().attributes_named(&["count", "for_each", "provider", "depends_on"]);
    ["_", "lifecycle", "locals"].into_iter().fold(schema, |schema, kind| schema.block(kind, &[]))
});

static RESOURCE: LazyLock<BodySchema> =
    LazyLock::new(|| DATA.clone().block("connection", &[]).block("provisioner", &["type"]));

static LIFECYCLE: LazyLock<BodySchema> = LazyLock::new(|| {
    let schema = BodySchema::new().attributes_named(&MANAGED_ONLY).optional("enabled");
    schema.block("precondition", &[]).block("postcondition", &[]).block("action_trigger", &[])
});

pub(super) fn decode(declaration: &Declaration, module: &Module, diags: &mut Diagnostics) -> Resource {
    let block = &declaration.block;
    let (mode, schema) = match &*block.type_name {
        "data" => (ResourceMode::Data, &DATA),
        "ephemeral" => (ResourceMode::Ephemeral, &RESOURCE),
        _ => (ResourceMode::Managed, &RESOURCE),
    };
    let (type_label, name_label) = (&block.labels[0], &block.labels[1]);
    check_name(&type_label.text, type_label.span, "resource type", diags);
    check_name(&name_label.text, name_label.span, "resource", diags);
    let address = addr::Resource::new(mode, type_label.text.clone(), name_label.text.clone());
    let (content, rest) = declaration.body().partial_content(schema, diags);
    refuse_reserved(&content, &["locals"], &block.type_name, diags);
    let settings = declaration.lifecycle(content.only_block("lifecycle", diags));
    let settings = settings.map(|body| body.content(&LIFECYCLE, diags)).unwrap_or_default();
    if mode != ResourceMode::Managed {
        refuse_managed_only(&content, &settings, mode, diags);
    }
    let provider_ref = content.expr("provider").and_then(|expr| provider_ref(expr, diags));
    let provider_ref = provider_ref.unwrap_or_else(|| implied_provider(&address));
    let resource = Resource {
        body: with_escaped(rest, &content, diags),
        repetition: repetition(&content, &settings, diags),
        provider: module.provider_for(&provider_ref.config.local_name),
        provider_ref,
        depends_on: content.references("depends_on", diags),
        lifecycle: lifecycle(&settings, &address, diags),
        connection: connection(&content, diags),
        provisioners: provisioners(&content, diags),
        check: None,
        type_span: type_label.span,
        span: block.span,
        address,
    };
    if resource.provisioners.iter().any(|provisioner| provisioner.when == When::Destroy) {
        resource.connection.iter().for_each(|connection| check_self_contained(&connection.body, diags));
    }
    resource
}

fn implied_provider(address: &addr::Resource) -> ProviderRef {
    ProviderRef {
        config: LocalProviderConfig::new(address.implied_provider(), None),
        key: None,
        span: Span::default(),
    }
}

fn refuse_managed_only(content: &Content, settings: &Content, mode: ResourceMode, diags: &mut Diagnostics) {
    let kind = mode.block_type();
    for argument in settings.attributes.iter().filter(|it| MANAGED_ONLY.contains(&&*it.name)) {
        let detail = format!("The lifecycle argument {:?} is only for resource blocks.", argument.name);
        diags.push(
            Diagnostic::error(format!("Invalid {kind} resource lifecycle argument"), detail)
                .at(argument.name_span),
        );
    }
    for block in content.blocks_of("connection").chain(content.blocks_of("provisioner")) {
        let detail = format!("A {} block is only for resource blocks.", block.type_name);
        diags.push(
            Diagnostic::error(format!("Invalid configuration block for {kind} resource"), detail)
                .at(block.span),
        );
    }
}

fn lifecycle(settings: &Content, address: &addr::Resource, diags: &mut Diagnostics) -> Lifecycle {
    let triggers = settings.list("replace_triggered_by", diags).iter().map(Expr::as_native);
    let lifecycle = Lifecycle {
        replace_triggered_by: triggers.filter(|expr| diags.absorb(check_trigger(expr)).is_some()).collect(),
        create_before_destroy: settings.flag("create_before_destroy", diags),
        prevent_destroy: prevent_destroy(settings, diags),
        skips_destroy: settings.flag("destroy", diags) == Some(false),
        ignore_changes: ignore_changes(settings, diags),
        preconditions: conditions(settings, "precondition", diags),
        postconditions: conditions(settings, "postcondition", diags),
        action_triggers: super::actions::triggers(settings, address, diags),
    };
    diags.extend(lifecycle.preconditions.iter().filter_map(|it| self_reference(it, "precondition", address)));
    diags.extend(
        lifecycle.postconditions.iter().filter_map(|it| self_reference(it, "postcondition", address)),
    );
    lifecycle
}

fn prevent_destroy(settings: &Content, diags: &mut Diagnostics) -> Option<Expr> {
    let expr = settings.expr("prevent_destroy")?;
    if as_constant(expr).is_some() {
        return settings.flag("prevent_destroy", diags)?.then(|| expr.clone());
    }
    for reference in
        expr.free_traversals().into_iter().filter(|it| matches!(&*it.root, "count" | "each" | "self"))
    {
        let detail = format!(
            "prevent_destroy cannot read {}, because it also guards the instances that are no longer declared.",
            reference.root
        );
        diags.push(Diagnostic::error("Invalid reference in prevent_destroy", detail).at(reference.span()));
    }
    Some(expr.clone())
}

fn self_reference(condition: &Condition, kind: &str, address: &addr::Resource) -> Option<Diagnostic> {
    let is_own = |traversal: &&Traversal| {
        let subject = Reference::from_traversal(traversal).map(|reference| reference.subject);
        matches!(subject, Ok(Referenceable::Resource { resource, .. }) if resource == *address)
    };
    let expressions = [&condition.condition, &condition.error_message];
    let own = expressions.into_iter().flat_map(Expr::free_traversals).find(is_own)?;
    let detail = format!("The configuration of {address} may not refer to itself.");
    let hint = (kind == "postcondition").then(|| "Use self.".to_owned());
    Some(Diagnostic::error(format!("Invalid reference in {kind}"), detail).at(own.span()).maybe_hint(hint))
}

fn ignore_changes(settings: &Content, diags: &mut Diagnostics) -> IgnoreChanges {
    if settings.expr("ignore_changes").and_then(Expr::as_keyword).as_deref() == Some("all") {
        return IgnoreChanges::All;
    }
    let mut paths = Vec::new();
    for item in settings.list("ignore_changes", diags) {
        if item.as_string().is_some_and(|text| &**text == "*") {
            let error =
                Diagnostic::error("Invalid ignore_changes wildcard", "The form [\"*\"] is no longer valid.");
            diags.push(error.at(item.span).hint("Write ignore_changes = all."));
        } else if let Some(traversal) = reference(item, diags) {
            paths.push((path_of(&traversal), item.span));
        }
    }
    IgnoreChanges::Paths(paths)
}

fn path_of(traversal: &Traversal) -> Path {
    let steps = traversal.steps.iter().map(|step| match &step.kind {
        StepKind::Attr(name) => PathStep::Attr(name.clone()),
        StepKind::Index(key) => PathStep::Index(step_key(key)),
    });
    std::iter::once(PathStep::Attr(traversal.root.clone())).chain(steps).collect()
}

/// A trigger names one resource, and its keys use nothing but `count.index` and `each.key`.
fn check_trigger(expr: &Expr) -> Result<(), Diagnostic> {
    let mut resources = 0;
    for traversal in expr.free_traversals() {
        match Reference::from_traversal(traversal)?.subject {
            Referenceable::Resource { .. } => resources += 1,
            Referenceable::Count(name) if &*name == "index" => {}
            Referenceable::Each(name) if &*name == "key" => {}
            _ => {
                let detail = "An entry of replace_triggered_by can refer to nothing but a resource, count.index and each.key.";
                let error = Diagnostic::error("Invalid reference in replace_triggered_by expression", detail);
                return Err(error
                    .at(expr.span)
                    .hint("Put other values in a terraform_data resource, and name that."));
            }
        }
    }
    if resources == 1 {
        return Ok(());
    }
    let detail = "Each item of replace_triggered_by refers to exactly one resource.";
    Err(Diagnostic::error("Invalid replace_triggered_by expression", detail).at(expr.span))
}
