//! Cloning with the `git` program, which knows the user's SSH set-up and credential helpers.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use terrane_environment::Environment;
use terrane_http::escape;

use super::fetch::{Address, redacted};
use crate::error::{Error, Result, bail};
use crate::platform::set_mode;

/// Set inside Git's hooks, where they would turn every command on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

pub(super) fn clone(
    environment: &Environment,
    mut address: Address,
    scratch: &Path,
    dir: &Path,
) -> Result<()> {
    let (reference, depth, key) = (address.take("ref"), address.take("depth"), address.take("sshkey"));
    // git undoes the escape where it is not sent on to a server.
    let escaped = |c: char| if c.is_ascii_graphic() { c.to_string() } else { escape(&c.to_string()) };
    let url: String = address.rest().chars().map(escaped).collect();
    check(&url, reference.as_deref())?;
    let ssh_command = key.map(|key| ssh_command(environment, &key, scratch)).transpose()?;
    let git = Git { environment, ssh_command, url: &url };
    let depth = depth
        .and_then(|depth| depth.parse::<u32>().ok())
        .filter(|depth| *depth > 0)
        .map(|it| format!("--depth={it}"));
    let branch = depth.as_ref().and(reference.as_ref()).map(|reference| format!("--branch={reference}"));

    fs_err::create_dir_all(dir)?;
    let options = depth.iter().chain(&branch).map(String::as_str);
    git.run(dir, ["clone", "--quiet"].into_iter().chain(options).chain(["--", &url, "."]))?;
    if let Some(reference) = reference.filter(|_| branch.is_none()) {
        git.run(dir, ["checkout", "--quiet", &reference, "--"])?;
    }
    if dir.join(".gitmodules").exists() {
        git.run(
            dir,
            ["submodule", "--quiet", "update", "--init", "--recursive"].into_iter().chain(depth.as_deref()),
        )?;
    }
    Ok(())
}

/// Nothing in a source may become an option, or name a transport that runs a command. A remote helper, as in
/// `codecommit::REGION://REPOSITORY`, is a program that the user has installed.
fn check(url: &str, reference: Option<&str>) -> Result<()> {
    let (schemes, rest) = url.split_once("://").unwrap_or_default();
    let is_allowed = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
            && !["ext", "fd"].contains(&scheme.to_lowercase().as_str())
    };
    if !schemes.split("::").all(is_allowed) || rest.starts_with('-') {
        bail!("this is not the URL of a repository");
    }
    match reference {
        Some(reference) if reference.starts_with('-') => {
            bail!("the ref {reference:?} must not start with a dash")
        }
        _ => Ok(()),
    }
}

/// Writes the key to a file in `scratch`, and gives the command that uses it.
fn ssh_command(environment: &Environment, key: &str, scratch: &Path) -> Result<String> {
    let key = BASE64_STANDARD.decode(key).map_err(|_| Error::new("the sshkey parameter is not Base64"))?;
    let file = environment.absolute(scratch.join("key"));
    fs_err::write(&file, "")?;
    set_mode(&file, 0o600)?;
    fs_err::write(&file, key)?;
    let ssh = environment.variable("GIT_SSH_COMMAND").unwrap_or("ssh");
    Ok(format!("{ssh} -i '{}'", file.to_string_lossy().replace('\'', r"'\''")))
}

struct Git<'a> {
    environment: &'a Environment,
    url: &'a str,
    ssh_command: Option<String>,
}

impl Git<'_> {
    fn run<'w>(&self, dir: &Path, words: impl IntoIterator<Item = &'w str>) -> Result<()> {
        let mut command = self.environment.command("git");
        command
            .args(words)
            .current_dir(dir)
            .envs(self.ssh_command.iter().map(|ssh| ("GIT_SSH_COMMAND", ssh)));
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        let output = command.output().map_err(|error| Error::new(error).within("cannot run git"))?;
        let complaint = String::from_utf8_lossy(&output.stderr).trim().replace(self.url, &redacted(self.url));
        if output.status.success() {
            Ok(())
        } else {
            bail!("git failed: {}", complaint.trim_end_matches('.'))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn a_source_cannot_become_an_option() {
        assert!(check("ssh://git@host/r.git", Some("release/v1")).is_ok());
        assert!(check("codecommit::eu-west-1://profile@r", None).is_ok());
        assert!(check("file:///r", Some("--orphan=x")).is_err());
        for url in ["--upload-pack=x://y", "ext::true x://y", "ext::x://y", "ssh://-oOption=x/r", "host:r"] {
            assert!(check(url, None).is_err(), "{url}");
        }
    }
}
