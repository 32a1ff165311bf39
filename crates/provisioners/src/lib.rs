//! The provisioners that are built in: `local-exec`, and over SSH `remote-exec` and `file`.
//!
//! The engine knows them only as [`Provisioners`]. It decodes a block with the schema given here, and calls `run`
//! after a create or before a destroy. Local paths and commands belong to the root's folder, so [`BuiltIn`] is made
//! for one root. A run whose arguments hold a secret repeats neither them nor its output in an error.
//!
//! Internal to terrane: this crate offers no public API.

mod file;
mod local_exec;
mod remote_exec;
mod ssh;

use std::sync::LazyLock;

use terrane_engine::{ProvisionerRun, Provisioners};
use terrane_environment::{EmergencyStops, Environment};
use terrane_value::Value;
use terrane_value::schema::Block;

#[derive(Default)]
pub struct BuiltIn {
    pub environment: Environment,
    /// Each running command adds its own end here.
    pub stops: EmergencyStops,
}

impl Provisioners for BuiltIn {
    fn schema(&self, kind: &str) -> Option<&Block> {
        static LOCAL_EXEC: LazyLock<Block> = LazyLock::new(local_exec::schema);
        static REMOTE_EXEC: LazyLock<Block> = LazyLock::new(remote_exec::schema);
        static FILE: LazyLock<Block> = LazyLock::new(file::schema);
        match kind {
            "remote-exec" => Some(&REMOTE_EXEC),
            "file" => Some(&FILE),
            "local-exec" => Some(&LOCAL_EXEC),
            _ => None,
        }
    }

    fn connection_schema(&self) -> &Block {
        static CONNECTION: LazyLock<Block> = LazyLock::new(ssh::schema);
        &CONNECTION
    }

    fn validate(&self, kind: &str, arguments: &Value) -> Result<(), String> {
        match kind {
            "remote-exec" => remote_exec::validate(arguments),
            "file" => file::validate(arguments),
            _ => Ok(()),
        }
    }

    fn run(&self, run: &ProvisionerRun<'_>) -> Result<(), String> {
        match run.kind {
            "local-exec" => local_exec::run(run, self),
            "remote-exec" => remote_exec::run(run, &self.environment),
            "file" => file::run(run, &self.environment),
            other => Err(format!("There is no provisioner named {other:?}.")),
        }
    }
}

/// An unknown argument may still turn out null, so it counts only towards "at least one".
fn exactly_one(arguments: &Value, names: &[&str]) -> Result<(), String> {
    let given = || names.iter().filter_map(|name| arguments.get(name)).filter(|value| !value.is_null());
    if given().count() == 0 || given().filter(|value| value.is_known()).count() > 1 {
        return Err(format!("Exactly one of these must be set: {}.", names.join(", ")));
    }
    Ok(())
}

fn failure(run: &ProvisionerRun<'_>, what: &str, cause: &std::io::Error) -> String {
    if run.secret {
        format!("{what}: {}. The details are hidden, as they may hold secrets.", cause.kind())
    } else {
        format!("{what}: {cause}.")
    }
}
