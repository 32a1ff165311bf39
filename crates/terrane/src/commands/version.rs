//! `terrane version`

use terrane_install::{LOCK_FILE, LockFile, Platform};
use terrane_view::Versions;

use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    // The version is wanted most when something is broken, so a faulty lock file does not hide it.
    let locks = LockFile::load(&cli.resolve(LOCK_FILE)).map(|file| file.providers).unwrap_or_default();
    let locked = locks.iter().map(|(name, lock)| (name.to_string(), lock.version.to_string()));
    let versions = Versions::new(Platform::current().to_string(), locked.collect());
    cli.ui.show(args.json, |json| Ok(if json { versions.json() } else { versions.human() }))?;
    Ok(SUCCESS)
}
