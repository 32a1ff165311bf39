//! `login` and `logout`.

use std::process::Stdio;

use terrane_addr::Provider;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::{CliConfig, LoginMethod, TokenPage};
use terrane_store::DEFAULT_HOST;

use crate::{Root, Tone, failure};

const OTHER_SOURCES: &str =
    "A TF_TOKEN_ variable comes first, and with TF_CLI_CONFIG_FILE set no other file is read.";

impl Root {
    /// Gets a token for the host and stores it. Nothing is contacted before the user agrees. False if they do not.
    pub fn login(&self, host: Option<&str>) -> Result<bool, Diagnostics> {
        let (host, config, frontend) = (&normal_host(host)?, self.cli_config()?, self.frontend());
        let failed = |error| failure("Cannot log in", format!("Cannot log in to {host}: {error}."));
        let store = config.token_store(host).map_err(failed)?;
        let explanation = format!("The token will be kept in {store}.");
        if !frontend.confirm(&format!("Do you want to log in to {host} with your browser?"), &explanation)? {
            return Ok(false);
        }
        let token = match config.login_method(host).map_err(failed)? {
            LoginMethod::TokenPage(page) => {
                self.open_in_browser(page.address().map_err(failed)?.as_str());
                self.ask_for_token(host, &page)?
            }
            LoginMethod::Authorization(authorization) => {
                self.open_in_browser(authorization.address.as_str());
                authorization.finish(&|| !self.host().interrupt.is_requested()).map_err(failed)?
            }
        };
        store.store(&token).map_err(failed)?;
        frontend.announce(Tone::Success, &format!("Success! The token for {host} is in {store}."));
        if !self.fresh_cli_config().gives_token(host, Some(&token)) {
            frontend.warn(Diagnostic::warning("The new token is not the one in use", OTHER_SOURCES));
        }
        Ok(true)
    }

    fn ask_for_token(&self, host: &str, page: &TokenPage<'_>) -> Result<String, Diagnostics> {
        let explanation = "Make a token on that page, and paste it here.";
        let answer =
            self.frontend().ask(&format!("Token for {host}:"), explanation, true)?.unwrap_or_default();
        let token = answer.trim();
        if token.is_empty() || !token.chars().all(|letter| letter.is_ascii_graphic()) {
            return Err(failure("Cannot log in", "The answer is no token."));
        }
        let owner =
            page.owner(token).map_err(|error| failure("The token was not accepted", format!("{error}.")))?;
        self.frontend().announce(Tone::Plain, &format!("The token belongs to {owner}."));
        Ok(token.to_owned())
    }

    fn open_in_browser(&self, address: &str) {
        let line = format!("Open this page, if your browser does not:\n  {address}\n");
        self.frontend().announce(Tone::Plain, &line);
        let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let mut command = self.environment().command(self.environment().variable("BROWSER").unwrap_or(usual));
        // A machine without a browser is no error, and a browser may stay open for long.
        drop(command.arg(address).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn());
    }

    /// Forgets the stored token, which stays valid on the host.
    pub fn logout(&self, host: Option<&str>) -> Result<(), Diagnostics> {
        let (host, config) = (&normal_host(host)?, self.cli_config()?);
        let failed = |error| failure("Cannot log out", format!("Cannot log out of {host}: {error}."));
        let store = config.token_store(host).map_err(failed)?;
        let line = match store.forget().map_err(failed)? {
            true => format!(
                "Removed the token for {host} from {store}. It stays valid until you revoke it there."
            ),
            false => format!("No credentials for {host} are stored."),
        };
        self.frontend().announce(Tone::Plain, &line);
        if !self.fresh_cli_config().gives_token(host, None) {
            let detail =
                "It comes from a TF_TOKEN_ variable or a credentials block, which logout does not change.";
            self.frontend().warn(Diagnostic::warning(format!("There is still a token for {host}"), detail));
        }
        Ok(())
    }

    fn fresh_cli_config(&self) -> CliConfig {
        CliConfig::load(self.environment(), &self.cwd).0
    }
}

fn normal_host(given: Option<&str>) -> Result<String, Diagnostics> {
    let host = given.unwrap_or(DEFAULT_HOST);
    Provider::normalize_host(host).map_err(|why| failure("Invalid hostname", format!("{host:?} {why}.")))
}
