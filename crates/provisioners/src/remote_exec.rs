//! `remote-exec`: runs scripts on a host.

use terrane_engine::ProvisionerRun;
use terrane_environment::Environment;
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::failure;
use super::ssh::{self, Connection};

pub fn schema() -> Block {
    Block::new([
        ("inline", Attribute::optional(Type::list(Type::String))),
        ("script", Attribute::optional(Type::String)),
        ("scripts", Attribute::optional(Type::list(Type::String))),
    ])
}

pub fn validate(arguments: &Value) -> Result<(), String> {
    super::exactly_one(arguments, &["inline", "script", "scripts"])
}

pub fn run(run: &ProvisionerRun<'_>, environment: &Environment) -> Result<(), String> {
    validate(run.arguments)?;
    let scripts = scripts(run, environment)?;
    (run.output)("Connecting to remote host via SSH...");
    ssh::connected(run, environment, async |host| {
        (run.output)("Connected!");
        for script in scripts {
            execute(host, script, run).await?;
        }
        Ok(())
    })
}

fn scripts(run: &ProvisionerRun<'_>, environment: &Environment) -> Result<Vec<Vec<u8>>, String> {
    let strings = |name: &str| {
        let given = run.arguments.get(name).filter(|value| !value.is_null())?;
        let items = if given.as_seq().is_some() { given.children() } else { std::slice::from_ref(given) };
        let texts: Option<Vec<&str>> =
            items.iter().map(|it| it.as_str().filter(|text| !text.is_empty())).collect();
        Some(texts.ok_or_else(|| format!("{name} must not hold a null or an empty string.")))
    };
    if let Some(lines) = strings("inline") {
        return Ok(vec![(lines?.join("\n") + "\n").into_bytes()]);
    }
    let paths = strings("script").or_else(|| strings("scripts")).transpose()?.unwrap_or_default();
    paths
        .into_iter()
        .map(|path| {
            fs_err::read(environment.resolve(path))
                .map_err(|error| failure(run, "Cannot read a script", &error))
        })
        .collect()
}

async fn execute(host: &Connection, mut script: Vec<u8>, run: &ProvisionerRun<'_>) -> Result<(), String> {
    let path = host.settings.script_path()?;
    let program =
        host.settings.quote(&if path.contains(['/', '\\']) { path.clone() } else { format!("./{path}") });
    let mut command = program.clone();
    if !host.settings.is_windows {
        if !script.starts_with(b"#!") {
            script.splice(..0, *b"#!/bin/sh\n");
        }
        command = format!("chmod 0700 {program} && {program}");
    }
    let uploaded = host.upload(script.as_slice(), script.len() as u64, &path, 0o700).await;
    uploaded.map_err(|error| failure(run, "Cannot upload the script", &error))?;
    let ended = host.run(&command, run.output).await;
    // The script may hold secrets. It may also have rebooted the host, so this is allowed to fail.
    let _ = host.upload(std::io::empty(), 0, &path, 0o700).await;
    ended.map_err(|cause| format!("The script failed: {cause}."))
}
