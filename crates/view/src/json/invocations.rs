//! Actions in a plan's document and in the event stream. The names are Terraform's.

use terrane_addr::AbsActionInstance;
use terrane_engine::{ActionEvent, ActionProgress, Invocation, Plan};
use terrane_value::Value;

use super::stream::{line, resource};
use super::writer::Writer;

fn event_name(event: ActionEvent) -> &'static str {
    match event {
        ActionEvent::BeforeDestroy => "BeforeDestroy",
        ActionEvent::AfterDestroy => "AfterDestroy",
        ActionEvent::BeforeCreate => "BeforeCreate",
        ActionEvent::AfterCreate => "AfterCreate",
        ActionEvent::BeforeUpdate => "BeforeUpdate",
        ActionEvent::AfterUpdate => "AfterUpdate",
    }
}

/// In the order in which they are written, which is not that in which they run.
fn as_written(plan: &Plan) -> Vec<&Invocation> {
    let mut all: Vec<_> = plan.invocations.all.iter().collect();
    all.sort_by_cached_key(|it| {
        (it.caller.as_ref().map(|caller| caller.config()), it.trigger.map(|it| (it.block, it.position)))
    });
    all
}

/// The elements of `action_invocations`.
pub(super) fn listed(json: &mut Writer, plan: &Plan) {
    for invocation in as_written(plan) {
        json.object(|json| {
            let Invocation { address, config, .. } = invocation;
            json.key("address").display(address);
            json.key("type").string(&address.action.type_name);
            json.key("name").string(&address.action.name);
            json.key("config_values").value(config);
            json.key("config_sensitive").mask(config, Value::is_sensitive);
            json.key("config_unknown").mask(config, |value| !value.is_known());
            json.key("provider_name").display(&invocation.provider.config.provider);
            let caller = invocation.caller.as_ref().map(ToString::to_string).unwrap_or_default();
            match invocation.trigger {
                Some(trigger) => json.key("lifecycle_action_trigger").object(|json| {
                    json.key("triggering_resource_address").string(&caller);
                    json.key("action_trigger_event").string(event_name(trigger.event));
                    json.key("action_trigger_block_index").literal(trigger.block);
                    json.key("actions_list_index").literal(trigger.position);
                }),
                None => json
                    .key("invoke_action_trigger")
                    .object(|json| json.text("calling_resource_address", &caller)),
            }
        });
    }
}

/// A `planned_action_invocation` line for each.
pub(super) fn planned(plan: &Plan) -> String {
    let members = |json: &mut Writer, invocation: &Invocation| {
        action(json.key("action_addr"), &invocation.address);
        match invocation.caller.as_ref().zip(invocation.trigger) {
            Some((caller, trigger)) => json.key("lifecycle_trigger").object(|json| {
                resource(json.key("triggering_resource"), caller);
                json.key("triggering_event").string(event_name(trigger.event));
                json.key("action_trigger_block_index").literal(trigger.block);
                json.key("actions_list_index").literal(trigger.position);
            }),
            None => json.key("action_trigger").object(|_| ()),
        }
    };
    let planned = |invocation: &Invocation| {
        let message = format!("planned action invocation: {}", invocation.address);
        line("info", "planned_action_invocation", &message, |json| {
            json.key("invocation").object(|json| members(json, invocation));
        })
    };
    as_written(plan).into_iter().map(planned).collect()
}

pub(super) fn hook(invocation: &Invocation, progress: ActionProgress<'_>) -> String {
    let (address, triggered) = (&invocation.address, invocation.caller.as_ref().zip(invocation.trigger));
    let (kind, message, member) = match progress {
        ActionProgress::Started => ("action_start", format!("Action started: {address}"), None),
        ActionProgress::Said(text) => {
            ("action_progress", format!("{address} - {text}"), Some(("message", text)))
        }
        ActionProgress::Completed => ("action_complete", format!("Action complete: {address}"), None),
        ActionProgress::Failed(text) => {
            ("action_errored", format!("Action errored: {address} - {text}"), Some(("error", text)))
        }
    };
    let prefix = match (triggered, progress) {
        (None, _) => String::new(),
        (Some((caller, trigger)), ActionProgress::Started) => {
            format!("{caller}.trigger[{}]: ", trigger.block)
        }
        (Some((caller, trigger)), _) => format!("{caller} ({}): ", trigger.block),
    };
    line("info", kind, &(prefix + &message), |json| {
        json.key("hook").object(|json| {
            action(json.key("action"), address);
            member.into_iter().for_each(|(name, text)| json.key(name).string(text));
            match triggered {
                Some((caller, trigger)) => json.key("lifecycle").object(|json| {
                    resource(json.key("resource"), caller);
                    json.key("trigger_index").literal(trigger.block);
                    json.key("actions_index").literal(trigger.position);
                    json.key("trigger_event").string(event_name(trigger.event));
                }),
                None => json.key("invoke").object(|_| ()),
            }
        });
    })
}

fn action(json: &mut Writer, address: &AbsActionInstance) {
    json.object(|json| {
        json.key("addr").display(address);
        json.key("module").display(&address.module);
        json.key("action").display(format_args!("{}{}", address.action, address.key));
        json.key("implied_provider").string(address.action.implied_provider());
        json.key("action_type").string(&address.action.type_name);
        json.key("action_name").string(&address.action.name);
        json.key("action_key").instance_key(&address.key);
    });
}
