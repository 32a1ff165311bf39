//! Causes in words, and the names of things in one of several roots.

use terrane_engine::{Cause, CauseKind, FirstCause, Location, PlannedRoot, RootId};

/// How many ends of a chain one line names.
const NAMED: usize = 3;

/// For each root its folder, or `None` if it is the only one.
pub(crate) struct Directories<'a>(pub Vec<Option<&'a str>>);

impl<'a> Directories<'a> {
    pub fn of(roots: &[PlannedRoot<'a>]) -> Self {
        Directories(roots.iter().map(|root| root.directory).collect())
    }

    pub fn get(&self, root: RootId) -> Option<&'a str> {
        self.0.get(root.index()).copied().flatten()
    }

    pub fn name(&self, root: RootId, address: &str) -> String {
        self.get(root)
            .map_or_else(|| address.to_owned(), |directory| format!("[{}] {address}", one_line(directory)))
    }

    /// The file as it is reached from where the command was typed.
    pub fn file(&self, root: RootId, location: &Location) -> String {
        let directory = self.get(root).filter(|it| *it != ".").unwrap_or_default();
        std::path::Path::new(directory).join(&location.file).display().to_string()
    }

    pub fn place(&self, root: RootId, location: &Location) -> String {
        format!("{}:{}", one_line(&self.file(root, location)), location.line)
    }

    /// What follows the address of the link that has this cause.
    pub fn predicate(&self, root: RootId, cause: &Cause) -> String {
        let at =
            cause.location.as_ref().map(|it| format!(" at {}", self.place(root, it))).unwrap_or_default();
        let [has, was] = if cause.is_certain { ["has", "was"] } else { ["may have", "may have been"] };
        match &cause.kind {
            CauseKind::Variable { is_given: false } => format!("{has} changed: it takes its default{at}"),
            CauseKind::Variable { .. } if cause.location.is_some() => format!("{has} changed: it is set{at}"),
            CauseKind::Variable { .. } => format!("{has} changed: it is set by -var or the environment"),
            CauseKind::Edit => format!("{was} edited{at}"),
            CauseKind::ChangedEarlier(names) => {
                format!(
                    "reads {}{at}, which may have changed since it was applied",
                    one_line(&names.join(", "))
                )
            }
            CauseKind::BlockAdded => format!("{was} added to the configuration{at}"),
            CauseKind::BlockRemoved => "was removed from the configuration".into(),
            CauseKind::ProviderDefault(name) if cause.location.is_some() => {
                format!("takes {name} from a provider default that changed{at}")
            }
            CauseKind::ProviderDefault(name) => {
                format!("does not set {name}, and the provider default differs")
            }
            CauseKind::ChangedOutside(name) if name.is_empty() => {
                "was not read before, so it may have changed outside".into()
            }
            CauseKind::ChangedOutside(name) => format!("had {name} changed outside of terrane"),
            CauseKind::DeletedOutside => "was deleted outside of terrane".into(),
            CauseKind::File(function) => format!("reads a file that may have changed, with {function}(){at}"),
            CauseKind::Impure(function) => {
                format!("calls {function}(){at}, which gives a new value in each run")
            }
            CauseKind::Tainted => "is tainted".into(),
            CauseKind::ReplaceFlag => "was named by -replace".into(),
            CauseKind::DestroyFlag => "is part of a destroy".into(),
            CauseKind::Deposed => "has a deposed object, left from an earlier replacement".into(),
            CauseKind::Moved => "has a new address".into(),
            CauseKind::Imported => "is named by an import block".into(),
            CauseKind::TooLong => "has causes that lie too far back to be followed".into(),
        }
    }

    /// One line. A cause within `subject` itself is told without its address, so that like objects share the line.
    pub fn first_cause(&self, first: &FirstCause, subject: (RootId, &str)) -> String {
        let mut seen = rustc_hash::FxHashSet::default();
        let ends: Vec<_> = first
            .ends
            .iter()
            .filter(|(root, address, cause)| seen.insert((root, address, &cause.kind)))
            .collect();
        let told = ends.iter().take(NAMED).map(|(root, address, cause)| {
            let name = if (*root, address.as_str()) == subject {
                "it".to_owned()
            } else {
                self.name(*root, address)
            };
            format!("{name} {}", self.predicate(*root, cause))
        });
        told.chain((ends.len() > NAMED).then(|| "and more".to_owned())).collect::<Vec<_>>().join("; ")
    }
}

/// A file's name can hold anything.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// The `kind` of a cause in JSON.
pub(crate) fn cause_code(kind: &CauseKind) -> &'static str {
    match kind {
        CauseKind::Variable { .. } => "variable",
        CauseKind::Edit => "edit",
        CauseKind::ChangedEarlier(_) => "changed_earlier",
        CauseKind::BlockAdded => "block_added",
        CauseKind::BlockRemoved => "block_removed",
        CauseKind::ProviderDefault(_) => "provider_default",
        CauseKind::ChangedOutside(_) => "changed_outside",
        CauseKind::DeletedOutside => "deleted_outside",
        CauseKind::File(_) => "file",
        CauseKind::Impure(_) => "impure_function",
        CauseKind::Tainted => "tainted",
        CauseKind::ReplaceFlag => "requested",
        CauseKind::DestroyFlag => "destroy",
        CauseKind::Deposed => "deposed",
        CauseKind::Moved => "moved",
        CauseKind::Imported => "imported",
        CauseKind::TooLong => "too_long",
    }
}
