//! The `configuration` of a plan.

use terrane_addr::ResourceMode;
use terrane_config::{ActionBlock, Config, ModuleCall, Output, Repetition, Resource, Variable};
use terrane_diag::Diagnostic;
use terrane_engine::Provisioners;

use super::provider_configs::ProviderConfigs;
use super::writer::Writer;
use crate::Schemas;

/// `show -config -json`
pub fn configuration(
    config: &Config,
    schemas: &dyn Schemas,
    provisioners: &dyn Provisioners,
) -> Result<String, Diagnostic> {
    Writer::try_line(|json| Configuration::new(config, schemas, provisioners).write(json))
}

pub(super) struct Configuration<'a> {
    root: &'a Config,
    providers: ProviderConfigs<'a>,
    schemas: &'a dyn Schemas,
    provisioners: &'a dyn Provisioners,
}

type Written = Result<(), Diagnostic>;

impl<'a> Configuration<'a> {
    pub fn new(root: &'a Config, schemas: &'a dyn Schemas, provisioners: &'a dyn Provisioners) -> Self {
        Configuration { root, providers: ProviderConfigs::new(root), schemas, provisioners }
    }

    pub fn write(&self, json: &mut Writer) -> Written {
        json.optional("provider_config", |json| self.providers.write(json, self.schemas))?;
        json.key("root_module").object(|json| self.module(json, self.root))
    }

    fn module(&self, json: &mut Writer, config: &Config) -> Written {
        let module = &config.module;
        json.optional("outputs", |json| {
            json.object(|json| module.outputs.iter().for_each(|(name, it)| output(json.key(name), it)));
        });
        let of_mode = |mode| module.resources.values().filter(move |resource| resource.address.mode == mode);
        let mut resources = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral]
            .into_iter()
            .flat_map(of_mode);
        json.optional("resources", |json| {
            json.array(|json| {
                resources.try_for_each(|it| json.object(|json| self.resource(json, config, it)))
            })
        })?;
        let mut calls =
            module.module_calls.values().filter_map(|call| Some((call, config.children.get(&call.name)?)));
        json.optional("module_calls", |json| {
            json.object(|json| {
                calls.try_for_each(|(call, child)| {
                    json.key(&call.name).object(|json| self.call(json, call, child))
                })
            })
        })?;
        json.optional("actions", |json| {
            json.array(|json| {
                module.actions.values().for_each(|it| json.object(|json| self.action(json, config, it)))
            })
        });
        json.optional("variables", |json| {
            json.object(|json| module.variables.iter().for_each(|(name, it)| variable(json.key(name), it)));
        });
        Ok(())
    }

    fn resource(&self, json: &mut Writer, config: &Config, resource: &Resource) -> Written {
        let schema = self.schemas.of_block(resource)?;
        json.key("address").display(&resource.address);
        json.key("mode").string(resource.address.mode.as_str());
        json.key("type").string(&resource.address.type_name);
        json.key("name").string(&resource.address.name);
        json.key("provider_config_key").string(&self.providers.key_of(config, &resource.provider_ref.config));
        json.optional("provisioners", |json| json.array(|json| self.provisioners(json, resource)));
        json.optional("expressions", |json| json.expressions(&resource.body, &schema.block));
        json.key("schema_version").literal(schema.version);
        repetition(json, &resource.repetition);
        json.optional("depends_on", |json| json.strings(&resource.depends_on));
        Ok(())
    }

    fn action(&self, json: &mut Writer, config: &Config, action: &ActionBlock) {
        json.key("address").display(&action.address);
        json.key("type").string(&action.address.type_name);
        json.key("name").string(&action.address.name);
        json.key("provider_config_key").string(&self.providers.key_of(config, &action.provider_ref.config));
        repetition(json, &action.repetition);
    }

    fn provisioners(&self, json: &mut Writer, resource: &Resource) {
        for provisioner in &resource.provisioners {
            json.object(|json| {
                json.key("type").string(&provisioner.kind);
                if let Some(schema) = self.provisioners.schema(&provisioner.kind) {
                    json.optional("expressions", |json| json.expressions(&provisioner.body, schema));
                }
            });
        }
    }

    fn call(&self, json: &mut Writer, call: &ModuleCall, child: &Config) -> Written {
        json.key("source").string(&child.source_text);
        json.optional("expressions", |json| {
            json.object(|json| {
                let inputs =
                    call.arguments.iter().filter(|(name, _)| child.module.variables.contains_key(*name));
                inputs.for_each(|(name, it)| json.key(name).expression(&it.expr))
            });
        });
        repetition(json, &call.repetition);
        json.key("module").object(|json| self.module(json, child))?;
        json.text("version_constraint", child.constraints.as_written());
        json.optional("depends_on", |json| json.strings(&call.depends_on));
        Ok(())
    }
}

fn repetition(json: &mut Writer, repetition: &Repetition) {
    match repetition {
        Repetition::Count(expr) => json.optional("count_expression", |json| json.expression(expr)),
        Repetition::ForEach(expr) => json.optional("for_each_expression", |json| json.expression(expr)),
        Repetition::Single | Repetition::Enabled(_) => {}
    }
}

fn output(json: &mut Writer, output: &Output) {
    json.object(|json| {
        json.flag("sensitive", output.sensitive);
        json.flag("ephemeral", output.ephemeral);
        json.text("deprecated", output.deprecated.as_deref().unwrap_or_default());
        json.key("expression").expression(&output.expr);
        json.optional("depends_on", |json| json.strings(&output.depends_on));
        json.text("description", output.description.as_deref().unwrap_or_default());
    });
}

fn variable(json: &mut Writer, variable: &Variable) {
    json.object(|json| {
        if !variable.constraint.ty.is_dynamic() {
            json.key("type").ty(&variable.constraint.ty);
        }
        if let Some(default) = &variable.default {
            json.key("default").value(default);
        }
        json.text("description", variable.description.as_deref().unwrap_or_default());
        json.flag("required", variable.default.is_none());
        json.flag("sensitive", variable.sensitive);
        json.flag("ephemeral", variable.ephemeral);
        json.text("deprecated", variable.deprecated.as_deref().unwrap_or_default());
    });
}
