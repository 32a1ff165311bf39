//! What every command is given.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_diag::Diagnostics;
use terrane_root::{Host, Root, failure};

use crate::args::VariableFlags;
use crate::signals;
use crate::ui::Ui;

pub struct Cli {
    pub ui: Arc<Ui>,
    /// In the folder that `-chdir` names.
    pub host: Host,
    /// Where the command was typed, if `-chdir` has left it.
    started_in: Option<PathBuf>,
}

impl Cli {
    pub fn new(host: Host, ui: Arc<Ui>, chdir: Option<&Path>) -> Result<Cli, Diagnostics> {
        let dir = chdir.unwrap_or(Path::new("."));
        let entered = host.environment.enter(dir);
        let environment = entered
            .map_err(|error| failure("Cannot change directory", format!("{}: {error}.", dir.display())))?;
        ui.flags.json_into.iter().try_for_each(|path| ui.open_json_file(&environment.resolve(path)))?;
        let started_in = chdir.map(|_| host.environment.dir().to_owned());
        let (interrupt, stops) = (signals::INTERRUPT.clone(), signals::STOPS.clone());
        Ok(Cli { host: Host { environment, interrupt, stops, frontend: ui.clone(), ..host }, ui, started_in })
    }

    pub fn root(&self, variables: &VariableFlags) -> Result<Root, Diagnostics> {
        self.root_at(Path::new("."), variables)
    }

    pub fn root_at(&self, dir: &Path, variables: &VariableFlags) -> Result<Root, Diagnostics> {
        let root = Root::open(&self.host, dir)?.with_variables(variables.0.clone());
        Ok(match &self.started_in {
            Some(cwd) => root.with_cwd(cwd.clone()),
            None => root,
        })
    }

    /// What to open for a path on the command line.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.host.environment.resolve(path)
    }
}
