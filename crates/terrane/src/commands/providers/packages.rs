//! `terrane providers lock` and `terrane providers mirror`

use std::path::PathBuf;

use terrane_install::{Mirror, Platform};
use terrane_view::Paint;

use crate::args::VariableFlags;
use crate::ui::Downloads;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
struct Platforms {
    /// A platform such as linux_amd64, instead of this machine's; may be repeated
    #[arg(long, value_name = "OS_ARCH")]
    platform: Vec<Platform>,
}

impl Platforms {
    fn or_current(self) -> Vec<Platform> {
        if self.platform.is_empty() { vec![Platform::current()] } else { self.platform }
    }
}

#[derive(clap::Args)]
pub struct LockArgs {
    /// Only these providers, by source address
    providers: Vec<String>,
    /// Ask this filesystem mirror instead of the registries
    #[arg(long, value_name = "PATH", conflicts_with = "net_mirror")]
    fs_mirror: Option<PathBuf>,
    /// Ask this network mirror instead of the registries
    #[arg(long, value_name = "URL")]
    net_mirror: Option<String>,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    /// Accepted for Terraform's scripts; the checksums still come from the source
    #[arg(long)]
    enable_plugin_cache: bool,
    #[command(flatten)]
    platforms: Platforms,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Args)]
pub struct MirrorArgs {
    /// The folder to fill
    dir: PathBuf,
    /// Take the newest versions that are allowed, rather than the locked ones
    #[arg(long, default_value_t = true)]
    lock_file: bool,
    #[command(flatten)]
    platforms: Platforms,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn lock(args: LockArgs, cli: &Cli) -> Exit {
    let folder = args.fs_mirror.map(|dir| Mirror::Folders(vec![dir]));
    let mirror = folder.or(args.net_mirror.map(Mirror::Network)).unwrap_or(Mirror::None);
    let (root, platforms) = (cli.root(&args.variables)?, args.platforms.or_current());
    let line = match root.lock_providers(
        &args.providers,
        mirror,
        &platforms,
        &args.test_directory,
        &Downloads::new(&cli.ui),
    )? {
        true => "\nSuccess! terrane has updated the lock file.",
        false => "\nSuccess! The lock file was checked, and needs no changes.",
    };
    cli.ui.say_in(Paint::Success, line);
    Ok(SUCCESS)
}

pub fn mirror(args: MirrorArgs, cli: &Cli) -> Exit {
    let platforms = args.platforms.or_current();
    cli.root(&args.variables)?.mirror_providers(
        &args.dir,
        &platforms,
        args.lock_file,
        &Downloads::new(&cli.ui),
    )?;
    Ok(SUCCESS)
}
