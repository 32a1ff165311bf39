//! `action` and `action_trigger` blocks.

use terrane_addr::{self as addr, InstanceKey, LocalProviderConfig, Reference, Referenceable};
use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_syntax::{Block, Body, BodySchema, Content, Expr, ExprKind};

use super::arguments::repetition;
use super::declarations::Declaration;
use super::providers::provider_ref;
use super::{Arguments, check_name};
use crate::{
    ActionBlock, ActionEvent, ActionFailure, ActionKey, ActionRef, ActionTrigger, Module, ProviderRef,
};

pub(super) fn action(declaration: &Declaration, module: &Module, diags: &mut Diagnostics) -> ActionBlock {
    let block = &declaration.block;
    let (type_label, name_label) = (&block.labels[0], &block.labels[1]);
    check_name(&type_label.text, type_label.span, "action type", diags);
    check_name(&name_label.text, name_label.span, "action", diags);
    let address = addr::Action { type_name: type_label.text.clone(), name: name_label.text.clone() };
    let schema = BodySchema::new().attributes_named(&["count", "for_each", "provider"]).block("config", &[]);
    let content = declaration.body().content(&schema, diags);
    let written = content.expr("provider").and_then(|expr| provider_ref(expr, diags));
    let provider_ref = written.unwrap_or_else(|| ProviderRef {
        config: LocalProviderConfig::new(address.implied_provider(), None),
        key: None,
        span: Span::default(),
    });
    content.only_block("config", diags);
    ActionBlock {
        config: config(declaration),
        repetition: repetition(&content, &Content::default(), diags),
        provider: module.provider_for(&provider_ref.config.local_name),
        provider_ref,
        type_span: type_label.span,
        span: block.span,
        address,
    }
}

/// Overrides merge into the `config` block argument by argument.
fn config(declaration: &Declaration) -> Body {
    let schema = BodySchema::new().block("config", &[]);
    let layers = std::iter::once(&declaration.block.body).chain(&declaration.overrides);
    let blocks = layers
        .filter_map(|it| it.partial_content(&schema, &mut Diagnostics::new()).0.blocks.into_iter().next());
    let merged = blocks.map(|block| block.body).reduce(|base, other| base.overridden_by(&other));
    merged.unwrap_or_else(|| Body::empty(declaration.block.span))
}

pub(super) fn triggers(
    lifecycle: &Content,
    resource: &addr::Resource,
    diags: &mut Diagnostics,
) -> Vec<ActionTrigger> {
    let blocks = lifecycle.blocks_of("action_trigger");
    if resource.is_managed() {
        return blocks.map(|block| trigger(block, diags)).collect();
    }
    let detail = "An action_trigger block is only for resource blocks.";
    diags
        .extend(blocks.map(|block| Diagnostic::error("Invalid action_trigger block", detail).at(block.span)));
    Vec::new()
}

fn trigger(block: &Block, diags: &mut Diagnostics) -> ActionTrigger {
    const ON_FAILURE: &[(&str, ActionFailure)] = &[
        ("halt", ActionFailure::Halt),
        ("continue", ActionFailure::Continue),
        ("taint", ActionFailure::Taint),
    ];
    let schema = BodySchema::new().required("events").required("actions");
    let content = block.body.content(&schema.attributes_named(&["condition", "on_failure"]), diags);
    for name in ["events", "actions"] {
        if let Some(expr) = content.expr(name).filter(|it| it.as_list().is_some_and(<[_]>::is_empty)) {
            let detail = format!("An action_trigger block needs at least one entry in {name}.");
            diags.push(Diagnostic::error(format!("No {name} specified"), detail).at(expr.span));
        }
    }
    let condition = content.expr("condition").cloned();
    for own in condition.iter().flat_map(Expr::free_traversals).filter(|it| &*it.root == "self") {
        let error =
            Diagnostic::error("Self reference not allowed", "A trigger's condition cannot use \"self\".");
        diags.push(error.at(own.span()).hint("Use \"caller\"."));
    }
    let actions = content.list("actions", diags).iter().map(Expr::as_native);
    ActionTrigger {
        actions: actions.filter_map(|expr| diags.absorb(action_ref(&expr))).collect(),
        events: events(&content, diags),
        on_failure: content.keyword("on_failure", ON_FAILURE, diags).unwrap_or_default(),
        condition,
        span: block.span,
    }
}

fn events(content: &Content, diags: &mut Diagnostics) -> Vec<ActionEvent> {
    let (mut events, words) = (Vec::new(), ActionEvent::ALL.map(ActionEvent::keyword));
    for item in content.list("events", diags) {
        let word = item.as_keyword().unwrap_or_default();
        match ActionEvent::ALL.into_iter().find(|event| event.keyword() == &*word) {
            Some(event) if events.contains(&event) => {
                let detail = "This trigger lists the event already.";
                diags.push(Diagnostic::error(format!("Duplicate {word:?} event"), detail).at(item.span));
            }
            Some(event) => events.push(event),
            None => {
                let detail =
                    format!("An event is one of these keywords, without quotes: {}.", words.join(", "));
                let error = Diagnostic::error("Invalid event", detail).at(item.span);
                diags.push(error.maybe_hint(did_you_mean(&word, words)));
            }
        }
    }
    events
}

fn action_ref(expr: &Expr) -> Result<ActionRef, Diagnostic> {
    let invalid = |detail: &str| Diagnostic::error("Invalid action reference", detail).at(expr.span);
    let (named, computed) = match &expr.kind {
        ExprKind::Index { collection, key } => (collection, Some(key)),
        _ => (expr, None),
    };
    let one_action = "Each entry of actions names one action of this module, as in action.TYPE.NAME[KEY].";
    let traversal =
        named.as_traversal().filter(|it| &*it.root == "action").ok_or_else(|| invalid(one_action))?;
    let is_own_key = |traversal| match Reference::from_traversal(traversal).map(|it| it.subject) {
        Ok(Referenceable::Count(name)) => &*name == "index",
        Ok(Referenceable::Each(name)) => &*name == "key",
        _ => false,
    };
    let (action, key) = match (addr::Action::from_traversal(&traversal)?, computed) {
        ((action, key), None) => (action, ActionKey::Constant(key)),
        ((action, InstanceKey::None), Some(key)) if key.free_traversals().into_iter().all(is_own_key) => {
            (action, ActionKey::Computed(key.clone()))
        }
        _ => return Err(invalid("An action has one key, made of constants, count.index and each.key.")),
    };
    Ok(ActionRef { action, key, span: expr.span })
}
