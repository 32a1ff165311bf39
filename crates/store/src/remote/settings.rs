//! Reading a backend's settings, each of which may also come from the environment.
//!
//! Errors are sentence fragments. They name settings and never quote them, since any may be a secret.

use terrane_environment::Environment;
use terrane_value::schema::{Attribute, Block, Nesting};
use terrane_value::{Type, Value};

/// Optional attributes of one type, from names separated by spaces.
pub fn optional(ty: Type, names: &'static str) -> Vec<(&'static str, Attribute)> {
    names.split_whitespace().map(|name| (name, Attribute::optional(ty.clone()))).collect()
}

pub fn required(names: &'static str) -> Vec<(&'static str, Attribute)> {
    names.split_whitespace().map(|name| (name, Attribute::required(Type::String))).collect()
}

pub fn nested(
    name: &'static str,
    attributes: &[Vec<(&'static str, Attribute)>],
) -> Vec<(&'static str, Attribute)> {
    vec![(name, Attribute { optional: true, ..Attribute::nested(Nesting::Single, block(attributes)) })]
}

pub fn block(attributes: &[Vec<(&'static str, Attribute)>]) -> Block {
    Block::new(attributes.concat())
}

/// The text of a file whose path may start with `~/`.
pub fn read_file(environment: &Environment, path: &str) -> Result<String, String> {
    let in_home = path.strip_prefix("~/").zip(environment.home()).map(|(rest, home)| home.join(rest));
    let text = fs_err::read_to_string(in_home.unwrap_or_else(|| environment.resolve(path)));
    Ok(text.map_err(|error| error.to_string())?.trim_start_matches('\u{feff}').to_owned())
}

#[derive(Clone)]
pub struct Settings {
    value: Value,
    pub environment: Environment,
}

impl Settings {
    pub fn new(environment: &Environment, schema: &Block, value: &Value) -> Result<Settings, String> {
        let value = schema.coerce(&value.unmark_deep().0).map_err(|error| error.to_string())?;
        match value.unknown_paths().first() {
            Some(path) => Err(format!("{path:#} is not known yet")),
            None => Ok(Settings { value, environment: environment.clone() }),
        }
    }

    /// The first of these variables that is set.
    pub fn variable(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.environment.variable(name)).map(str::to_owned)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.value.get(name).filter(|value| !value.is_null())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.as_str() != Some(""))
    }

    /// The setting, even if it is empty.
    pub fn exact_text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// The setting, or else the first of the environment's `variables`. Empty counts as unset.
    pub fn text(&self, name: &str, variables: &[&str]) -> Option<String> {
        self.exact_text(name)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
            .or_else(|| self.variable(variables))
    }

    pub fn required_text(&self, name: &str, variables: &[&str]) -> Result<String, String> {
        self.text(name, variables).ok_or_else(|| match variables.first() {
            Some(variable) => format!("{name:?} or the environment variable {variable} must be set"),
            None => format!("{name:?} must not be empty"),
        })
    }

    pub fn flag(&self, name: &str, variables: &[&str]) -> Result<Option<bool>, String> {
        let parse = |text: String| match text.to_lowercase().as_str() {
            "1" | "t" | "true" => Ok(true),
            "0" | "f" | "false" => Ok(false),
            _ => Err(format!("{} must be true or false", variables.join(" or "))),
        };
        self.get(name)
            .and_then(Value::as_bool)
            .map(Ok)
            .or_else(|| self.variable(variables).map(parse))
            .transpose()
    }

    pub fn is_on(&self, name: &str, variables: &[&str]) -> Result<bool, String> {
        Ok(self.flag(name, variables)?.unwrap_or(false))
    }

    pub fn count(&self, name: &str, variables: &[&str]) -> Result<Option<u32>, String> {
        let text = self
            .get(name)
            .and_then(Value::as_number)
            .map(ToString::to_string)
            .or_else(|| self.variable(variables));
        text.map(|text| {
            text.parse().map_err(|_| format!("{name:?} must be a whole number, and not negative"))
        })
        .transpose()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        self.get(name)
            .iter()
            .flat_map(|list| list.children())
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    }

    pub fn map(&self, name: &str) -> Vec<(String, String)> {
        let entries = self.get(name).and_then(Value::as_fields).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned()))).collect()
    }

    pub fn nested(&self, name: &str) -> Option<Settings> {
        Some(Settings { value: self.get(name)?.clone(), environment: self.environment.clone() })
    }

    pub fn at_most_one_of(&self, first: &str, second: &str) -> Result<(), String> {
        if self.has(first) && self.has(second) {
            Err(format!("{first:?} and {second:?} cannot both be set"))
        } else {
            Ok(())
        }
    }

    /// For what the reference can do and terrane cannot.
    pub fn refuse(&self, name: &str, variables: &[&str]) -> Result<(), String> {
        match variables.iter().find(|variable| self.variable(&[variable]).is_some()) {
            _ if self.has(name) => Err(format!("{name:?} is not supported by terrane")),
            Some(variable) => Err(format!("the environment variable {variable} is not supported by terrane")),
            None => Ok(()),
        }
    }
}
