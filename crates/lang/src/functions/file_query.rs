//! What a function asked of the file system, in a form that can be asked again.

use std::path::Path;

use aws_lc_rs::digest::{Context, SHA256};
use terrane_value::{Fields, Value};

use super::{CallContext, CallError, FunctionContext, TemplateRenderer, lookup};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileQuery {
    pub function: String,
    /// The first is the path, which is relative if it lies in the folder, since a plan may be applied in another.
    pub arguments: Vec<String>,
    pub is_secret: bool,
}

impl FileQuery {
    /// `None` for other functions, and for arguments that are not known or may not be stored.
    pub(crate) fn of(function: &str, arguments: &[Value], settings: &FunctionContext) -> Option<FileQuery> {
        let (function, arguments) = match function {
            "templatefile" => ("file", arguments.get(..1)?),
            _ if function.starts_with("file") => (function, arguments),
            _ => return None,
        };
        let text = |it: &Value| it.as_str().filter(|_| !it.marks().is_ephemeral()).map(str::to_owned);
        let mut texts: Vec<String> = arguments.iter().map(text).collect::<Option<_>>()?;
        let (path, environment) = (Path::new(texts.first()?), &settings.environment);
        let inside =
            path.strip_prefix(environment.dir()).or_else(|_| path.strip_prefix(environment.logical_dir()));
        if let Ok(inside) = inside {
            texts[0] = format!("./{}", inside.display());
        }
        let is_secret = arguments.iter().any(Value::is_sensitive);
        Some(FileQuery { function: function.to_owned(), arguments: texts, is_secret })
    }

    /// A digest of what the function gives now. `None` if it fails, as for a missing file.
    pub fn digest(&self, settings: &FunctionContext) -> Option<String> {
        let arguments: Vec<Value> = self.arguments.iter().map(|text| text.as_str().into()).collect();
        let result =
            lookup(&self.function)?.call(&arguments, &CallContext { settings, templates: &NoTemplates });
        result.ok().as_ref().map(digest_of)
    }

    pub fn is_outside_the_folder(&self) -> bool {
        self.arguments.first().is_some_and(|path| Path::new(path).is_absolute())
    }
}

/// Saved plans hold these, so the method must not change.
pub(crate) fn digest_of(result: &Value) -> String {
    let mut hash = Context::new(&SHA256);
    for part in std::iter::once(result).chain(result.children()) {
        let text = part.as_str().unwrap_or(if part.as_bool() == Some(true) { "true" } else { "" });
        hash.update(&(text.len() as u64).to_le_bytes());
        hash.update(text.as_bytes());
    }
    hex::encode(hash.finish())
}

struct NoTemplates;

impl TemplateRenderer for NoTemplates {
    fn render(&self, _: &str, _: &str, _: &Fields) -> Result<Value, CallError> {
        Err(CallError::new("templates are not rendered here"))
    }
}
