//! `terrane init`

use std::path::PathBuf;

use terrane_diag::Diagnostics;
use terrane_root::{BackendOptions, Frontend, InitOptions, Milestone, failure};

use crate::args::{InputFlag, LockFlags, RootFlags, VariableFlags};
use crate::ui::Downloads;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Choose the newest modules and providers that the constraints allow
    #[arg(long)]
    upgrade: bool,
    /// Do not install modules
    #[arg(long, default_value_t = true)]
    get: bool,
    /// First copy this module into the working directory, which must hold no configuration
    #[arg(long, value_name = "SOURCE")]
    from_module: Option<String>,
    /// Take providers only from this folder; may be repeated
    #[arg(long, value_name = "PATH")]
    plugin_dir: Vec<String>,
    /// With "readonly", fail rather than change the versions in the lock file
    #[arg(long, value_name = "MODE", value_parser = ["readonly"])]
    lockfile: Option<String>,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    #[command(flatten)]
    input: InputFlag,
    /// Print a stream of JSON events
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true, alias = "create-default-workspace")]
    enable_pluggable_state_storage_experiment: bool,
    #[command(flatten)]
    backend: BackendFlags,
    #[command(flatten)]
    roots: RootFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Args)]
struct BackendFlags {
    /// Leave the backend as it is
    #[arg(long, alias = "cloud", default_value_t = true)]
    backend: bool,
    /// Add to the backend's settings, as KEY=VALUE or from a file; may be repeated
    #[arg(long, value_name = "SETTINGS")]
    backend_config: Vec<String>,
    /// Use a changed backend as it is, copying no state from the old one
    #[arg(long)]
    reconfigure: bool,
    /// Copy the states to a changed backend, after asking
    #[arg(long)]
    migrate_state: bool,
    /// The same, without asking
    #[arg(long)]
    force_copy: bool,
    #[command(flatten)]
    lock: LockFlags,
    /// A workspace's version of Terraform is never checked
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

impl Args {
    fn options(self) -> InitOptions {
        let BackendFlags { backend, backend_config, reconfigure, migrate_state, force_copy, .. } =
            self.backend;
        InitOptions {
            upgrade: self.upgrade,
            skip_modules: !self.get,
            from_module: self.from_module,
            plugin_dirs: self.plugin_dir.iter().filter(|dir| !dir.is_empty()).map(PathBuf::from).collect(),
            keep_lock_file: self.lockfile.is_some(),
            test_directory: self.test_directory,
            backend: BackendOptions {
                skip: !backend,
                settings: backend_config,
                reconfigure,
                migrate_state,
                force_copy,
            },
        }
    }
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let ui = &*cli.ui;
    ui.warn_on_stdout();
    ui.allow_input(args.input.may_ask);
    ui.start_events(args.json);
    if args.enable_pluggable_state_storage_experiment {
        return Err(failure(
            "Unsupported option",
            "Terraform's experiment with state in providers is not supported.",
        ));
    }
    if args.upgrade && args.lockfile.is_some() {
        return Err(failure("Incompatible options", "The -upgrade flag conflicts with -lockfile=readonly."));
    }
    let root = cli.root(&args.variables)?.with_locking(args.backend.lock.options());
    let (estate, options) = (args.roots.estate(&root)?, args.options());
    if let Some(estate) = estate {
        estate.init(&options, &Downloads::new(ui))?;
    } else if !root.init(&options, &Downloads::new(ui))? {
        ui.reach(
            Milestone::Empty,
            "terrane initialized in an empty directory! There are no configuration files here.",
        );
        return Ok(SUCCESS);
    }
    ui.report(Diagnostics::new());
    ui.reach(Milestone::Success, "\nterrane has been successfully initialized!");
    if !ui.in_automation {
        ui.reach(Milestone::NextSteps, "Run \"terrane plan\" next, and \"terrane init\" again when modules, providers or the backend change.");
    }
    Ok(SUCCESS)
}
