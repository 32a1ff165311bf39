//! `terrane login` and `terrane logout`

use terrane_root::failure;

use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The host, by default app.terraform.io
    hostname: Option<String>,
}

pub fn login(args: Args, cli: &Cli) -> Exit {
    let agreed = cli.root(&Default::default())?.login(args.hostname.as_deref())?;
    agreed.then_some(SUCCESS).ok_or_else(|| failure("Login cancelled", "Nothing was stored."))
}

pub fn logout(args: Args, cli: &Cli) -> Exit {
    cli.root(&Default::default())?.logout(args.hostname.as_deref()).map(|()| SUCCESS)
}
