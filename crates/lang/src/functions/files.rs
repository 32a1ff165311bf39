//! Paths, files and templates.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{self, Algorithm};
use md5::{Digest, Md5};
use terrane_environment::Environment;
use terrane_value::{Type, Value};

use super::crypto::hexadecimal;
use super::encoding::base64;
use super::function::{Call, CallResult, Function, any, string};
use super::{CallError, glob, limits};

pub(super) fn functions() -> Vec<Function> {
    let of_path = |name, body| Function::of_strings(name, &["path"], body);
    let template =
        |name, first, vars, body| Function::new(name, [string(first), vars], Type::Dynamic, body).unrefined();
    let textual = [
        of_path("basename", |call| Ok(base_name(call.text(0)).into())),
        of_path("dirname", |call| Ok(clean(call.text(0).trim_end_matches(|c| c != '/')).into())),
    ];
    let contextual = [
        of_path("abspath", absolute),
        of_path("pathexpand", |call| expand_home(call).map(Value::string)),
        of_path("file", |call| read_text(call).map(Value::string)),
        of_path("filebase64", |call| read(call).map(base64)),
        of_path("filemd5", file_md5),
        of_path("filesha1", |call| file_digest(call, &digest::SHA1_FOR_LEGACY_USE_ONLY).map(hexadecimal)),
        of_path("filesha256", |call| file_digest(call, &digest::SHA256).map(hexadecimal)),
        of_path("filesha512", |call| file_digest(call, &digest::SHA512).map(hexadecimal)),
        of_path("filebase64sha256", |call| file_digest(call, &digest::SHA256).map(base64)),
        of_path("filebase64sha512", |call| file_digest(call, &digest::SHA512).map(base64)),
        Function::new("fileexists", [string("path")], Type::Bool, exists),
        Function::new("fileset", [string("path"), string("pattern")], Type::set(Type::String), file_set),
        template("templatefile", "path", any("vars"), |call| render(call, call.text(0), &read_text(call)?)),
        template("templatestring", "data", any("vars").or_marked(), |call| {
            render(call, "<template string>", call.text(0))
        }),
    ];
    textual.into_iter().chain(contextual.map(Function::contextual)).collect()
}

/// Removes `.`, `..` and repeated slashes without looking at the disk.
pub fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if is_absolute => {}
            _ => parts.push(part),
        }
    }
    match (is_absolute, parts.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".to_owned(),
        (false, joined) => joined,
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn absolute(call: &Call) -> CallResult {
    // Like a shell, the reference keeps the links by which the user came here.
    Ok(clean(&environment(call).logical_dir().join(call.text(0)).to_string_lossy()).into())
}

fn environment<'a>(call: &'a Call) -> &'a Environment {
    &call.context().settings.environment
}

fn expand_home(call: &Call) -> CallResult<String> {
    let path = call.text(0);
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.to_owned()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err(CallError::at(0, "cannot expand another user's home folder").quoting(path));
    }
    let home = environment(call).home().ok_or_else(|| CallError::at(0, "the home folder is unknown"))?;
    Ok(clean(&format!("{}/{rest}", home.to_string_lossy())))
}

fn path_argument(call: &Call) -> CallResult<PathBuf> {
    Ok(environment(call).resolve(clean(&expand_home(call)?)))
}

fn unreadable(call: &Call, error: &io::Error) -> CallError {
    let message = match error.kind() {
        io::ErrorKind::NotFound => "no file exists at this path".to_owned(),
        _ => format!("cannot read the file ({error})"),
    };
    CallError::at(0, message).quoting(call.text(0))
}

/// Passes a file on in pieces, so that hashing needs no memory.
fn stream(call: &Call, mut take: impl FnMut(&[u8]) -> CallResult<()>) -> CallResult<()> {
    let mut file = File::open(path_argument(call)?).map_err(|error| unreadable(call, &error))?;
    let is_endless = !file.metadata().is_ok_and(|file| file.is_file());
    let (mut buffer, mut total) = (vec![0; 1 << 16], 0);
    loop {
        let length = file.read(&mut buffer).map_err(|error| unreadable(call, &error))?;
        if length == 0 {
            return Ok(());
        }
        total += if is_endless { length } else { 0 };
        limits::check_bytes(total)?;
        take(&buffer[..length])?;
    }
}

fn read(call: &Call) -> CallResult<Vec<u8>> {
    let mut bytes = Vec::new();
    stream(call, |piece| {
        limits::check_bytes(bytes.len() + piece.len()).map(|()| bytes.extend_from_slice(piece))
    })?;
    Ok(bytes)
}

fn read_text(call: &Call) -> CallResult<String> {
    let binary =
        |_| CallError::at(0, "the file is not valid UTF-8; filebase64 reads any file").quoting(call.text(0));
    String::from_utf8(read(call)?).map_err(binary)
}

fn file_digest(call: &Call, algorithm: &'static Algorithm) -> CallResult<digest::Digest> {
    let mut hash = digest::Context::new(algorithm);
    stream(call, |piece| {
        hash.update(piece);
        Ok(())
    })?;
    Ok(hash.finish())
}

fn file_md5(call: &Call) -> CallResult {
    let mut hash = Md5::new();
    stream(call, |piece| {
        hash.update(piece);
        Ok(())
    })?;
    Ok(hexadecimal(hash.finalize()))
}

fn exists(call: &Call) -> CallResult {
    match fs::metadata(path_argument(call)?) {
        Ok(file) if file.is_file() => Ok(true.into()),
        Ok(file) => {
            let kind = if file.is_dir() { "a directory" } else { "a device, a pipe or a socket" };
            Err(CallError::at(0, format!("this is {kind}, not a file")).quoting(call.text(0)))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false.into()),
        Err(error) => Err(unreadable(call, &error)),
    }
}

fn file_set(call: &Call) -> CallResult {
    let (base, dir) = (environment(call).resolve("."), clean(call.text(0)));
    let found = glob::files(&base, &clean(&format!("{dir}/{}", call.text(1))))?;
    Ok(Value::set(Type::String, found.iter().map(|path| relative(&base.join(&dir), path).into()).collect()))
}

fn relative(dir: &Path, path: &Path) -> String {
    let parts = |path: &Path| -> Vec<String> {
        path.iter().filter(|part| *part != ".").map(|part| part.to_string_lossy().into_owned()).collect()
    };
    let (from, to) = (parts(dir), parts(path));
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    clean(&("../".repeat(from.len() - shared) + &to[shared..].join("/")))
}

fn render(call: &Call, name: &str, text: &str) -> CallResult {
    let variables = call.args[1]
        .as_fields()
        .ok_or_else(|| CallError::at(1, "the variables must be a map or an object"))?;
    if let Some(invalid) = variables.keys().find(|name| !terrane_syntax::is_identifier(name)) {
        return Err(CallError::at(1, "the name of a template variable is not an identifier").quoting(invalid));
    }
    call.context().templates.render(name, text, variables).map(|result| result.with_marks(call.outer_marks()))
}
