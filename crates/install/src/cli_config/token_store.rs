//! Where `login` keeps a token: with the credentials helper, or else in the peers' `credentials.tfrc.json`.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Map, Value as Json, json};

use super::credentials::find_helper;
use super::{CliConfig, config_dir, parse_host};
use crate::error::{Error, Result, bail};
use crate::files;
use crate::platform::in_home;

pub struct TokenStore<'a> {
    config: &'a CliConfig,
    host: &'a str,
    file: PathBuf,
    /// All that the file holds, of which only the host's entry is ever changed.
    document: Map<String, Json>,
}

impl CliConfig {
    /// `host` is in normal form.
    pub fn token_store<'a>(&'a self, host: &'a str) -> Result<TokenStore<'a>> {
        let dir = config_dir(&self.environment).or_else(|| in_home(&self.environment, ".terraform.d"));
        let file = dir.ok_or_else(|| Error::new("HOME is not set"))?.join("credentials.tfrc.json");
        let text = files::read_optional(&file)?.unwrap_or_default();
        let document = match text.trim_start_matches('\u{feff}').trim() {
            "" => Map::new(),
            // The parser's own message could quote a token.
            text => serde_json::from_str(text).map_err(|error| {
                Error::new(format!("{} is not a JSON object, at line {}", file.display(), error.line()))
            })?,
        };
        Ok(TokenStore { config: self, host, file, document })
    }

    /// Whether a variable or a file that was read gives this token for the host, or with `None` gives none.
    pub fn gives_token(&self, host: &str, token: Option<&str>) -> bool {
        self.token_for(host).is_ok_and(|found| found.as_deref() == token)
    }
}

impl TokenStore<'_> {
    fn is_host(&self, name: &str) -> bool {
        parse_host(name).is_ok_and(|host| host == self.host)
    }

    fn is_in_file(&self) -> bool {
        let entries = self.document.get("credentials").and_then(Json::as_object);
        entries.is_some_and(|entries| entries.keys().any(|name| self.is_host(name)))
    }

    /// An entry in the file would hide the helper's.
    fn helper(&self) -> Option<&(String, Vec<String>)> {
        self.config.credentials_helper.as_ref().filter(|_| !self.is_in_file())
    }

    pub fn store(&self, token: &str) -> Result<()> {
        let entry = json!({ "token": token });
        match self.helper() {
            Some(helper) => self.tell_helper(helper, "store", &entry.to_string()),
            None => self.rewrite(Some(entry)),
        }
    }

    /// False if there was nothing to forget.
    pub fn forget(&self) -> Result<bool> {
        match self.helper() {
            Some(helper) => self.tell_helper(helper, "forget", "").map(|()| true),
            None if self.is_in_file() => self.rewrite(None).map(|()| true),
            None => Ok(false),
        }
    }

    fn rewrite(&self, entry: Option<Json>) -> Result<()> {
        let mut document = self.document.clone();
        let Some(entries) = document.entry("credentials").or_insert(json!({})).as_object_mut() else {
            bail!("\"credentials\" in {} is not an object", self.file.display());
        };
        entries.retain(|name, _| !self.is_host(name));
        entries.extend(entry.map(|entry| (self.host.to_owned(), entry)));
        Ok(files::write_with_mode(&self.file, format!("{:#}\n", Json::Object(document)).as_bytes(), 0o600)?)
    }

    fn tell_helper(&self, (name, args): &(String, Vec<String>), verb: &str, input: &str) -> Result<()> {
        let environment = &self.config.environment;
        let Some(program) = find_helper(environment, name) else {
            bail!("the credentials helper {name:?} is not in the plugins folder");
        };
        let mut command = environment.command(program);
        command.args(args).args([verb, self.host]).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        // A helper that does not read has failed, and says why.
        drop(child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes())));
        let output = child.wait_with_output()?;
        if !output.status.success() {
            bail!(
                "the credentials helper {name:?} failed: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            );
        }
        Ok(())
    }
}

impl fmt::Display for TokenStore<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.helper() {
            Some((name, _)) => write!(f, "the credentials helper {name:?}"),
            None => write!(f, "the file {}", self.file.display()),
        }
    }
}
