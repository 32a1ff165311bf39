//! `show -json` of a plan.

use std::collections::BTreeMap;

use terrane_config::Config;
use terrane_diag::Diagnostic;
use terrane_engine::{
    Action, DeferredChange, Importing, OutputChange, Plan, Provisioners, ResourceChange, RootPlan,
};
use terrane_state::LANGUAGE_VERSION;
use terrane_value::{Type, Value};

use super::configuration::Configuration;
use super::values::ModuleTree;
use super::writer::Writer;
use crate::Schemas;
use crate::schemas::with_secrets_marked;
use crate::wording::{action_words, reason_code};

pub fn plan(
    plan: &Plan,
    config: &Config,
    schemas: &dyn Schemas,
    provisioners: &dyn Provisioners,
) -> Result<String, Diagnostic> {
    Writer::try_line(|json| {
        json.key("format_version").string("1.2");
        json.key("terraform_version").display(LANGUAGE_VERSION);
        json.optional("variables", |json| json.object(|json| variables(json, plan, config)));
        json.key("planned_values").object(|json| planned_values(json, plan, schemas))?;
        for (name, changes) in [("resource_drift", &plan.drift), ("resource_changes", &plan.changes)] {
            let mut listed =
                changes.iter().filter(|it| it.action != Action::Delete || it.address.resource.is_managed());
            json.optional(name, |json| {
                json.array(|json| listed.try_for_each(|it| resource_change(json, it, None, schemas)))
            })?;
        }
        json.optional("deferred_changes", |json| {
            json.array(|json| {
                plan.deferred.changes.iter().try_for_each(|it| deferred_change(json, it, schemas))
            })
        })?;
        json.optional("output_changes", |json| {
            json.object(|json| plan.outputs.iter().for_each(|(name, it)| output_change(json.key(name), it)));
        });
        json.optional("action_invocations", |json| json.array(|json| super::invocations::listed(json, plan)));
        if !plan.prior_state.is_empty() {
            json.key("prior_state").object(|json| super::state::members(json, &plan.prior_state, schemas))?;
        }
        json.key("configuration")
            .object(|json| Configuration::new(config, schemas, provisioners).write(json))?;
        json.optional("relevant_attributes", |json| json.array(|json| relevant_attributes(json, plan)));
        json.checks(&plan.checks);
        if let Ok(time) = jiff::Timestamp::try_from(plan.timestamp) {
            json.key("timestamp").display(format_args!("{time:.0}"));
        }
        plan.unread.iter().for_each(|count| json.key("unread_objects").literal(count));
        json.key("applyable").literal(plan.is_applyable());
        json.key("complete").literal(plan.is_complete());
        json.key("errored").literal(plan.errored);
        Ok(())
    })
}

/// The documents of several roots, each after those that it reads.
pub fn roots(roots: &[RootPlan<'_>]) -> Result<String, Diagnostic> {
    let entry = |json: &mut Writer, root: &RootPlan<'_>| {
        json.key("directory").string(root.directory);
        json.key("depends_on").array(|json| root.depends_on.iter().for_each(|it| json.string(it)));
        json.key("plan").literal(plan(root.plan, root.config, root.providers, root.provisioners)?.trim_end());
        Ok(())
    };
    Writer::try_line(|json| {
        json.key("format_version").string("1.0");
        json.key("roots")
            .array(|json| roots.iter().try_for_each(|root| json.object(|json| entry(json, root))))
    })
}

fn variables(json: &mut Writer, plan: &Plan, config: &Config) {
    let declared = &config.module.variables;
    let defaults = declared
        .iter()
        .filter(|(_, it)| !it.ephemeral)
        .filter_map(|(name, it)| Some((name, it.default.as_ref()?)));
    for (name, value) in defaults.chain(&plan.variables).collect::<BTreeMap<_, _>>() {
        json.key(name).object(|json| {
            json.key("value").value(value);
            json.text(
                "deprecated",
                declared.get(name).and_then(|it| it.deprecated.as_deref()).unwrap_or_default(),
            );
        });
    }
}

fn planned_values(json: &mut Writer, plan: &Plan, schemas: &dyn Schemas) -> Result<(), Diagnostic> {
    let kept = plan.outputs.iter().filter(|(_, output)| output.action != Action::Delete);
    json.optional("outputs", |json| {
        json.object(|json| kept.for_each(|(name, it)| planned_output(json.key(name), it)))
    });
    let mut tree = ModuleTree::new();
    for change in &plan.changes {
        if !matches!(change.action, Action::Delete | Action::Forget) && change.deposed.is_none() {
            tree.insert(&change.address, change);
        }
    }
    tree.sort();
    tree.write(json.key("root_module"), "", &|json, change| {
        let schema = schemas.of_change(change)?;
        json.resource_names(&change.address, &change.provider.config.provider);
        json.key("schema_version").literal(schema.version);
        json.optional("values", |json| json.value(&change.after));
        json.key("sensitive_values").mask(
            &with_secrets_marked(&change.after, &schema.block, &change.address.resource),
            Value::is_sensitive,
        );
        if let Some((identity, schema)) = change.after_identity.as_ref().zip(schema.identity.as_ref()) {
            json.key("identity_schema_version").literal(schema.version);
            json.key("identity").value(identity);
        }
        Ok(())
    })
}

fn planned_output(json: &mut Writer, output: &OutputChange) {
    json.object(|json| {
        json.key("sensitive").literal(output.sensitive);
        if output.after.is_wholly_known() {
            // A null output is not stored, so the reference knows no type for it.
            json.key("type").ty(if output.after.is_null() { &Type::Dynamic } else { output.after.ty() });
            json.key("value").value(&output.after);
        }
    });
}

fn deferred_change(
    json: &mut Writer,
    entry: &DeferredChange,
    schemas: &dyn Schemas,
) -> Result<(), Diagnostic> {
    json.object(|json| {
        json.key("reason").string(crate::deferred::reason_code(entry.deferral.reason));
        json.key("waits_for").array(|json| entry.deferral.awaited.iter().for_each(|it| json.string(it)));
        resource_change(json.key("resource_change"), &entry.change, entry.pattern.as_deref(), schemas)
    })
}

/// `pattern` is the address of instances whose keys are unknown.
fn resource_change(
    json: &mut Writer,
    change: &ResourceChange,
    pattern: Option<&str>,
    schemas: &dyn Schemas,
) -> Result<(), Diagnostic> {
    let schema = schemas.of_change(change)?;
    json.object(|json| {
        match pattern {
            Some(pattern) => {
                json.key("address").string(pattern);
                json.key("index_unknown").literal(true);
            }
            None => json.key("address").display(&change.address),
        }
        if let Some(source) = &change.moved_from {
            json.key("previous_address").display(source);
        }
        json.text("module_address", &change.address.module.to_string());
        json.resource_names(&change.address, &change.provider.config.provider);
        if let Some(key) = change.deposed {
            json.key("deposed").display(key);
        }
        json.key("change").object(|json| {
            sides(json, change.action, &change.before, &change.after, "{}");
            json.key("before_sensitive").mask(
                &with_secrets_marked(&change.before, &schema.block, &change.address.resource),
                Value::is_sensitive,
            );
            json.key("after_sensitive").mask(
                &with_secrets_marked(&change.after, &schema.block, &change.address.resource),
                Value::is_sensitive,
            );
            json.optional("replace_paths", |json| {
                json.array(|json| change.replace_paths.iter().for_each(|it| json.path(it)))
            });
            import_members(json, change, change.importing.as_ref());
            change.before_identity.iter().for_each(|identity| json.key("before_identity").value(identity));
            change.after_identity.iter().for_each(|identity| json.key("after_identity").value(identity));
        });
        json.text("action_reason", change.reason.map_or("", reason_code));
    });
    Ok(())
}

pub(super) fn import_members(json: &mut Writer, change: &ResourceChange, importing: Option<&Importing>) {
    match importing {
        Some(Importing::Id(id)) => json.key("importing").object(|json| json.text("id", id)),
        Some(Importing::Identity(identity)) => {
            json.key("importing").object(|json| json.key("identity").value(identity))
        }
        None => {}
    }
    json.text("generated_config", change.generated_config.as_deref().unwrap_or_default().trim_end());
}

fn output_change(json: &mut Writer, output: &OutputChange) {
    json.object(|json| {
        sides(json, output.action, &output.before, &output.after, "false");
        json.key("before_sensitive").literal(output.sensitive);
        json.key("after_sensitive").literal(output.sensitive);
    });
}

/// `all_known` is the mask of a value without unknowns, which the reference does not spell out.
fn sides(json: &mut Writer, action: Action, before: &Value, after: &Value, all_known: &str) {
    json.key("actions").strings(action_words(action));
    json.key("before").value(before);
    if after.is_known() {
        json.key("after").value(after);
    }
    if after.is_wholly_known() {
        json.key("after_unknown").literal(all_known);
    } else {
        json.key("after_unknown").mask(after, |value| !value.is_known());
    }
}

fn relevant_attributes(json: &mut Writer, plan: &Plan) {
    for attribute in &plan.relevant_attributes {
        json.object(|json| {
            json.key("resource").display(&attribute.resource);
            json.key("attribute").path(&attribute.path);
        });
    }
}
