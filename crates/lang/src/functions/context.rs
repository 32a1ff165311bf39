//! What functions may ask of the world outside their arguments.

use std::time::SystemTime;

use terrane_environment::Environment;
use terrane_value::{Fields, Value};

use super::CallError;

/// Settings shared by every call of one phase of one command.
#[derive(Clone, Debug)]
pub struct FunctionContext {
    /// The folder that relative paths mean, and the user's home.
    pub environment: Environment,
    /// Impure functions give an unknown, so that a plan promises nothing that apply would contradict.
    pub pure_only: bool,
    /// What `plantimestamp` gives; it is unknown without one.
    pub plan_timestamp: Option<SystemTime>,
    pub clock: fn() -> SystemTime,
    /// Fills a buffer with random bytes.
    pub randomness: fn(&mut [u8]) -> std::io::Result<()>,
}

impl Default for FunctionContext {
    fn default() -> Self {
        FunctionContext {
            environment: Environment::default(),
            pure_only: false,
            plan_timestamp: None,
            clock: SystemTime::now,
            randomness: |buffer| getrandom::fill(buffer).map_err(|e| std::io::Error::other(e.to_string())),
        }
    }
}

/// The evaluator's side of `templatefile` and `templatestring`.
pub trait TemplateRenderer {
    /// Parses `text` as a template called `name` and evaluates it with `variables` as its only names.
    /// The renderer refuses references to other names, and bounds recursion.
    fn render(&self, name: &str, text: &str, variables: &Fields) -> Result<Value, CallError>;
}

/// The surroundings of one call.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub settings: &'a FunctionContext,
    pub templates: &'a dyn TemplateRenderer,
}
