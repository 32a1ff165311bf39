//! The roots below one folder, planned and applied as one.
//!
//! A root is known by where its state lives, and a `terraform_remote_state` names such a place. So the *links* between
//! roots come from their configurations. Roots are planned side by side, and only the read of another root's outputs
//! waits for that root's plan (`exchange`). An apply runs them in order, with some destroys before or after (`staging`).
//! Each state stays a file of its own, written as by any apply.

mod applying;
mod discovery;
mod disorder;
mod exchange;
mod labels;
mod links;
mod locking;
mod planning;
mod removed_outputs;
mod saved;
mod secrets;
mod staging;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::Reporter;

pub use self::applying::Fate;
pub(crate) use self::exchange::Neighbourhood;
pub(crate) use self::labels::InRoot;
pub use self::locking::LockedEstate;
pub use self::saved::SavedEstate;
use crate::{Host, InitOptions, Root, Tone, VariableSource, failure};

index_vec::define_index_type! {
    /// One of the roots of a run.
    pub(crate) struct RootId = u32;
}

/// Which of the roots that are found take part. A folder stands for all the roots in and below it.
#[derive(Clone, Debug, Default)]
pub struct RootChoice {
    pub recursive: bool,
    /// All, if there are none.
    pub only: Vec<PathBuf>,
    /// Also the roots that read those, directly or not.
    pub with_dependents: bool,
    /// Not even opened.
    pub except: Vec<PathBuf>,
}

pub struct Estate<'a> {
    /// The folder that is searched, with the flags that all roots share.
    top: &'a Root,
    /// By name.
    members: Vec<Member>,
    with_dependents: bool,
}

struct Member {
    /// Its folder, from the top.
    name: String,
    root: Root,
    is_chosen: bool,
}

impl RootChoice {
    /// `None` for a run in `top` alone.
    pub fn estate<'a>(&self, top: &'a Root) -> Result<Option<Estate<'a>>, Diagnostics> {
        if !self.recursive && (self.with_dependents || !self.only.is_empty() || !self.except.is_empty()) {
            return Err(failure(
                "Missing option",
                "-root, -with-dependents and -exclude-root need -recursive.",
            ));
        }
        self.recursive.then(|| Estate::find(top, self)).transpose()
    }
}

impl<'a> Estate<'a> {
    fn find(top: &'a Root, choice: &RootChoice) -> Result<Estate<'a>, Diagnostics> {
        let resolve =
            |paths: &[PathBuf]| paths.iter().map(|it| folder_within(top, it)).collect::<Result<Vec<_>, _>>();
        let (only, except) = (resolve(&choice.only)?, resolve(&choice.except)?);
        let found = discovery::roots_below(top, &except)?;
        if let Some(empty) = only.iter().find(|folder| !found.iter().any(|it| it.starts_with(folder))) {
            return Err(no_roots(&name_of(empty)));
        }
        let member = |path: &PathBuf| {
            let is_chosen = only.is_empty() || only.iter().any(|folder| path.starts_with(folder));
            Ok(Member { is_chosen, ..Member::open(top, name_of(path))? })
        };
        let members = found.iter().map(member).collect::<Result<Vec<_>, Diagnostics>>()?;
        if members.is_empty() {
            return Err(no_roots("this folder"));
        }
        Ok(Estate { top, members, with_dependents: choice.with_dependents })
    }

    /// The chosen roots by name, for a command that takes them in any order.
    pub fn names(&self) -> Result<Vec<&str>, Diagnostics> {
        let is_chosen = match self.with_dependents {
            true => self.survey()?.1,
            false => self.members.iter().map(|member| member.is_chosen).collect(),
        };
        Ok(self.members.iter().zip(is_chosen).filter(|it| it.1).map(|it| it.0.name.as_str()).collect())
    }

    pub fn init(&self, options: &InitOptions, reporter: &dyn Reporter) -> Result<(), Diagnostics> {
        if options.from_module.is_some() {
            return Err(failure("Incompatible options", "-from-module cannot be used with -recursive."));
        }
        // Which roots read the chosen ones can be told only once all are initialised.
        let all =
            self.members.iter().filter(|it| it.is_chosen || self.with_dependents).map(|it| it.name.as_str());
        self.each_of(&all.collect::<Vec<_>>(), true, |root| root.init(options, reporter).map(drop))
    }

    /// Does `work` in each chosen root, also after a failure. `says_which` puts a heading before each.
    pub fn each(
        &self,
        says_which: bool,
        work: impl Fn(&Root) -> Result<(), Diagnostics>,
    ) -> Result<(), Diagnostics> {
        self.each_of(&self.names()?, says_which, work)
    }

    fn each_of(
        &self,
        names: &[&str],
        says_which: bool,
        work: impl Fn(&Root) -> Result<(), Diagnostics>,
    ) -> Result<(), Diagnostics> {
        let mut errors = Diagnostics::new();
        for member in self.members.iter().filter(|it| names.contains(&it.name.as_str())) {
            if self.top.host().interrupt.is_requested() {
                errors.extend(failure(
                    "Interrupted",
                    format!("{} and the roots after it were left out.", member.name),
                ));
                break;
            }
            if says_which {
                self.top.frontend().announce(Tone::Heading, &format!("\n=== Root {} ===", member.name));
            }
            errors.absorb(work(&member.root).map_err(|errors| errors.in_root(&member.name)));
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// The chosen roots, each with its name.
    pub fn into_roots(self) -> Result<Vec<(String, Root)>, Diagnostics> {
        let names: Vec<String> = self.names()?.into_iter().map(str::to_owned).collect();
        self.check_variables()?;
        Ok(self
            .members
            .into_iter()
            .filter(|it| names.contains(&it.name))
            .map(|it| (it.name, it.root))
            .collect())
    }

    /// What the command line gives must be meant for some root.
    fn check_variables(&self) -> Result<(), Diagnostics> {
        let modules: Vec<_> =
            self.members.iter().map(|it| it.root.loader().module(Path::new(".")).0).collect();
        let Some(first) = self.members.iter().find(|it| it.is_chosen) else { return Ok(()) };
        let variables = first.root.variables().map_err(|errors| errors.in_root(&first.name))?;
        self.top
            .host()
            .check(variables.undeclared_in_all(&modules.iter().map(|it| &**it).collect::<Vec<_>>()))
    }
}

impl Member {
    fn open(top: &Root, name: String) -> Result<Member, Diagnostics> {
        let files = &top.state_files;
        if files.state.is_some() || files.state_out.is_some() || files.backup.is_some() {
            return Err(failure(
                "Incompatible options",
                "-state, -state-out and -backup name one root's files.",
            ));
        }
        if top.data_dir.is_absolute() || top.data_dir.starts_with("..") {
            return Err(failure(
                "Incompatible options",
                "TF_DATA_DIR must lie within each root, or they would share it.",
            ));
        }
        let source = |source: &VariableSource| match source {
            VariableSource::File(path) => VariableSource::File(top.environment().absolute(path)),
            assignment => assignment.clone(),
        };
        let frontend =
            Arc::new(labels::Labelled { name: name.clone(), frontend: top.host().frontend.clone() });
        let root = Root::open(&Host { frontend, ..top.host().clone() }, &name)?;
        let mut root =
            root.with_variables(top.variable_sources.iter().map(source).collect()).with_locking(top.locking);
        root.is_member = true;
        Ok(Member { name, root, is_chosen: true })
    }
}

/// A folder on the command line, as a path from the top.
fn folder_within(top: &Root, path: &Path) -> Result<PathBuf, Diagnostics> {
    let real = |path| {
        fs_err::canonicalize(top.environment().absolute(path))
            .map_err(|it| failure("Cannot open the folder", it))
    };
    let inner = real(path)?.strip_prefix(real(Path::new("."))?).map(Path::to_owned);
    inner.map_err(|_| failure("Invalid root", format!("{} is not below this folder.", path.display())))
}

fn name_of(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".to_owned() } else { path.to_string_lossy().into_owned() }
}

fn no_roots(place: &str) -> Diagnostics {
    let error = Diagnostic::error("No roots were found", format!("There is none in or below {place}."));
    error.hint("A root is a folder with a backend or cloud block, or with a local state.").into()
}
