//! A backend's settings: from its block, from `-backend-config`, and from the user.

use std::collections::BTreeMap;
use std::path::Path;

use terrane_config::{Backend, Module, read_source};
use terrane_diag::{Diagnostic, Diagnostics, Source, did_you_mean};
use terrane_store::backend_schema;
use terrane_syntax::{Body, parse_expression, parse_file};
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Str, Value, convert};

use crate::{Root, failure};

/// Reads the settings of one `backend` block.
pub struct Settings<'a> {
    root: &'a Root,
    module: &'a Module,
    block: &'a Backend,
    schema: Block,
}

impl<'a> Settings<'a> {
    pub fn new(root: &'a Root, module: &'a Module, block: &'a Backend) -> Result<Self, Diagnostics> {
        let schema = backend_schema(&block.kind).map_err(|error| error.or_at(block.span))?.clone();
        Ok(Settings { root, module, block, schema })
    }

    pub fn of_block(&self) -> Result<Value, Diagnostics> {
        self.decode(&self.block.body)
    }

    /// `block` with each `-backend-config` over it, and then the answers for what is still missing.
    pub fn complete(&self, block: &Value, overrides: &[String]) -> Result<Value, Diagnostics> {
        let mut settings: BTreeMap<Str, Value> = members(block).collect();
        for given in overrides {
            match given.split_once('=') {
                Some((name, text)) => settings.extend([(name.into(), self.parse(name, text)?)]),
                // An empty argument drops those before it, which undoes a wrapper's.
                None if given.is_empty() => settings = members(block).collect(),
                None => settings.extend(
                    members(&self.read_file(Path::new(given))?).filter(|(_, value)| !value.is_null()),
                ),
            }
        }
        for (name, attribute) in self.schema.attributes.iter().filter(|(_, attribute)| attribute.required) {
            if settings.get(name).is_none_or(Value::is_null) {
                settings.insert(name.clone(), self.ask(name, attribute)?);
            }
        }
        Ok(Value::object(settings))
    }

    /// Any setting may be left for `-backend-config` to give.
    fn decode(&self, body: &Body) -> Result<Value, Diagnostics> {
        let mut partial = self.schema.clone();
        for attribute in partial.attributes.values_mut() {
            (attribute.required, attribute.optional) = (false, true);
        }
        let value = self.root.evaluate_early(self.module, |evaluator| evaluator.decode(body, &partial))?;
        let (kind, detail) = match value.deep_marks() {
            marks if marks.is_sensitive() => {
                ("sensitive", "Settings are kept in the data folder and in saved plans.")
            }
            marks if marks.is_ephemeral() => {
                ("ephemeral", "Settings are kept in the data folder and in saved plans.")
            }
            _ if !value.is_wholly_known() => ("unknown", "Settings are needed before anything is planned."),
            _ => return Ok(value.unmark_deep().0),
        };
        let error =
            Diagnostic::error(format!("Backend config contains {kind} values"), detail).at(self.block.span);
        Err(error.hint("Give credentials through the backend's environment variables.").into())
    }

    fn read_file(&self, path: &Path) -> Result<Value, Diagnostics> {
        let mut diags = Diagnostics::new();
        let body = parse_file(&*read_source(self.root.environment(), path)?, &mut diags);
        self.root.host().check(diags)?;
        self.decode(&body)
    }

    /// Text is literal for a string, number or boolean, and an expression otherwise.
    fn parse(&self, name: &str, text: &str) -> Result<Value, Diagnostics> {
        let Some(attribute) = self.schema.attributes.get(name) else {
            let detail = format!("The {:?} backend has no setting named {name:?}.", self.block.kind);
            let hint = did_you_mean(name, self.schema.attributes.keys());
            return Err(Diagnostic::error("Invalid backend configuration argument", detail)
                .maybe_hint(hint)
                .into());
        };
        let value = if attribute.ty.is_primitive() {
            Value::from(text)
        } else {
            let mut diags = Diagnostics::new();
            let expr =
                parse_expression(&Source::register(format!("-backend-config={name}"), text), &mut diags);
            self.root.host().check(diags)?;
            terrane_lang::constant(&expr)?
        };
        convert(&value, &attribute.config_type())
            .map_err(|error| failure(format!("Invalid backend setting {name:?}"), error))
    }

    fn ask(&self, name: &str, attribute: &Attribute) -> Result<Value, Diagnostics> {
        let (frontend, explanation) =
            (self.root.frontend(), format!("The {:?} backend needs this setting.", self.block.kind));
        let answer =
            if frontend.can_ask() { frontend.ask(name, &explanation, attribute.sensitive)? } else { None };
        let missing = || {
            Diagnostic::error(
                "Missing required backend setting",
                format!("{name:?} is not set. {explanation}"),
            )
            .at(self.block.span)
            .hint(format!("Set it in the block, or with -backend-config={name}=VALUE."))
        };
        self.parse(name, &answer.filter(|text| !text.is_empty()).ok_or_else(missing)?)
    }
}

fn members(object: &Value) -> impl Iterator<Item = (Str, Value)> {
    object.as_fields().into_iter().flatten().map(|(name, value)| (name.clone(), value.clone()))
}
