//! `file`: copies a file, a folder or some text to a host.

use std::io;
use std::path::{Path, PathBuf};

use terrane_engine::ProvisionerRun;
use terrane_environment::Environment;
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Type, Value};

use super::ssh::{self, Connection};

pub fn schema() -> Block {
    Block::new([
        ("source", Attribute::optional(Type::String)),
        ("content", Attribute::optional(Type::String)),
        ("destination", Attribute::required(Type::String)),
    ])
}

pub fn validate(arguments: &Value) -> Result<(), String> {
    super::exactly_one(arguments, &["source", "content"])
}

pub fn run(run: &ProvisionerRun<'_>, environment: &Environment) -> Result<(), String> {
    validate(run.arguments)?;
    let destination = ssh::text(run.arguments, "destination").ok_or("The destination must not be empty.")?;
    let failed = |error: io::Error| super::failure(run, "Upload failed", &error);
    if let Some(content) = run.arguments.get("content").and_then(Value::as_str) {
        return ssh::connected(run, environment, async |host| {
            host.upload(content.as_bytes(), content.len() as u64, destination, 0o644).await.map_err(failed)
        });
    }
    let source = ssh::text(run.arguments, "source").unwrap_or_default();
    let path = local_path(source, environment);
    // Before connecting, which may take minutes.
    fs_err::metadata(&path).map_err(failed)?;
    ssh::connected(run, environment, async |host| {
        copy(host, &path, source.ends_with('/'), destination).await.map_err(failed)
    })
}

async fn copy(host: &Connection, path: &Path, only_contents: bool, destination: &str) -> io::Result<()> {
    let metadata = fs_err::metadata(path)?;
    if metadata.is_dir() {
        host.upload_folder(path, only_contents, destination).await
    } else {
        host.upload(fs_err::File::open(path)?, metadata.len(), destination, 0o644).await
    }
}

fn local_path(source: &str, environment: &Environment) -> PathBuf {
    source
        .strip_prefix("~/")
        .and_then(|rest| Some(environment.home()?.join(rest)))
        .unwrap_or_else(|| environment.resolve(source))
}
