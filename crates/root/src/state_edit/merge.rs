//! The three-way merge of state files, as git asks for it.

use std::path::Path;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::Environment;
use terrane_state::{Conflict, FormatError, State};
use terrane_store::{LockPurpose, Locking, Store};

use crate::{Host, Root, VariableSource, failure};

pub struct StateMerge<'a> {
    /// The common ancestor, which is empty if there is none.
    pub base: &'a Path,
    /// The result replaces it.
    pub ours: &'a Path,
    pub theirs: &'a Path,
    /// Where the state is kept. The nearest configuration above it says how it is encrypted.
    pub kept_at: Option<&'a Path>,
    pub variables: Vec<VariableSource>,
}

impl StateMerge<'_> {
    pub fn run(self, host: &Host) -> Result<(), Diagnostics> {
        let read = |role, path| match fs_err::read(host.environment.resolve(path)) {
            Ok(bytes) => Ok((role, path, bytes)),
            Err(error) => Err(failure("Cannot read the state", format!("{error}."))),
        };
        let files = [read("BASE", self.base)?, read("OURS", self.ours)?, read("THEIRS", self.theirs)?];
        let mut store = Store::file(&host.environment.absolute(self.ours), Some("-".into()))
            .with_environment(&host.environment);

        let mut decoded = files.each_ref().map(|(_, _, bytes)| State::decode(bytes));
        if files[0].2.trim_ascii().is_empty() {
            decoded[0] = Ok(State::default());
        }
        if decoded.iter().any(|state| matches!(state, Err(FormatError::Encrypted))) {
            let dir = self.kept_at.and_then(|state| configuration_above(state, &host.environment));
            let root = Root::open(host, dir.unwrap_or(Path::new(".")))?.with_variables(self.variables);
            store = store.with_cipher(root.ciphers(&*root.storage_module()?)?.state);
        }
        let (mut states, mut errors) = (Vec::new(), Diagnostics::new());
        for (state, (role, path, bytes)) in decoded.into_iter().zip(&files) {
            states.extend(
                errors
                    .absorb(state.or_else(|_| store.decode(bytes, &format!("{role} ({})", path.display())))),
            );
        }
        let [base, ours, theirs] = &states[..] else { return Err(errors) };

        let name = self.kept_at.unwrap_or(self.ours);
        let merged =
            terrane_state::merge(base, ours, theirs).map_err(|conflicts| refusal(name, &conflicts))?;
        store.overwrite(Locking::new(LockPurpose::Edit("state-merge")), &merged)?;
        Ok(())
    }
}

fn configuration_above<'a>(state: &'a Path, environment: &Environment) -> Option<&'a Path> {
    let is_source =
        |name: &str| [".tf", ".tofu", ".tf.json", ".tofu.json"].iter().any(|end| name.ends_with(end));
    let has_sources = |dir: &&Path| {
        environment
            .resolve(dir)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| is_source(&entry.file_name().to_string_lossy()))
    };
    state.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()).find(has_sources)
}

fn refusal(name: &Path, conflicts: &[Conflict]) -> Diagnostic {
    let causes: String = conflicts.iter().map(|conflict| format!("\n  - {conflict}")).collect();
    Diagnostic::error("The states are in conflict", format!("{} is left as it was, because:{causes}", name.display())).hint(
        "Compare the sides with \"terrane state diff\", and keep one. Then import or destroy what only the other has.",
    )
}
