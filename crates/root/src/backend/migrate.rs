//! Copying every workspace's state from one backend to another.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::State;
use terrane_store::{DEFAULT_WORKSPACE, LockPurpose, Store};

use super::{Held, Storage};
use crate::workspace::workspaces_of;
use crate::{Root, Tone};

const PURPOSE: LockPurpose = LockPurpose::Edit("migration");

pub struct Migration<'a> {
    from: Storage,
    to: Store,
    root: &'a Root,
    /// The states that the new backend now has too, still locked.
    copied: Vec<Held>,
}

impl<'a> Migration<'a> {
    pub fn new(from: Storage, to: &Storage, root: &'a Root) -> Self {
        Migration { from, to: to.store.clone(), root, copied: Vec::new() }
    }

    pub fn run(&mut self, approved: bool) -> Result<(), Diagnostics> {
        let mut pairs = Vec::new();
        for (source, target) in self.stores_to_copy()? {
            pairs.push((self.root.hold(&source, PURPOSE)?, self.root.hold(&target, PURPOSE)?));
        }
        let differs = |(source, target): &&(Held, Held)| !source.state().same_content(target.state());
        let pending: Vec<_> = pairs.iter().filter(differs).collect();
        if !pending.is_empty() && !approved && !self.ask(&pending)? {
            self.root.frontend().announce(Tone::Plain, "No state was copied.");
            return Ok(());
        }
        for (source, target) in pending {
            target.replace(source.state())?;
            let line = format!("- Copied {} to {}", source.store().location(), target.store().location());
            self.root.frontend().announce(Tone::Plain, &line);
        }
        for (source, target) in pairs {
            target.release()?;
            self.copied.push(source);
        }
        Ok(())
    }

    /// Each state that holds something, with its place on the new backend.
    fn stores_to_copy(&self) -> Result<Vec<(Store, Store)>, Diagnostics> {
        let mut sources = Vec::new();
        for name in workspaces_of(&self.from.store)? {
            let source = self.from.store.with_workspace(&name);
            if !source.read()?.state.is_empty() {
                sources.push(source);
            }
        }
        let has_workspaces = self.to.backend().has_workspaces();
        if !has_workspaces && sources.len() > 1 {
            let detail = "Several workspaces hold state, and the new backend has room for only one.";
            let error = Diagnostic::error("Cannot copy the workspaces", detail);
            return Err(error
                .hint("Use -reconfigure, and move one with \"state pull\" and \"state push\".")
                .into());
        }
        let pair = |source: Store| {
            let target =
                self.to.with_workspace(if has_workspaces { source.workspace() } else { DEFAULT_WORKSPACE });
            (source, target)
        };
        Ok(sources.into_iter().map(pair).filter(|(source, target)| !is_same_place(source, target)).collect())
    }

    fn ask(&self, pending: &[&(Held, Held)]) -> Result<bool, Diagnostics> {
        let line = |(source, target): &&(Held, Held)| {
            let fate = if target.state().is_empty() {
                ""
            } else {
                ", which holds a state that would be OVERWRITTEN"
            };
            format!("- {} to {}{fate}\n", source.store().location(), target.store().location())
        };
        let list: String = pending.iter().map(line).collect();
        let answer =
            self.root.frontend().confirm("Do you want to copy existing state to the new backend?", &list);
        answer.map_err(|errors| {
            errors.into_iter().map(|error| error.hint("-force-copy copies without asking.")).collect()
        })
    }

    /// Empties the states of a folder that had no backend, or a later `init -reconfigure` would offer them
    /// again. Their backups stay.
    pub fn retire_local_states(self) -> Result<(), Diagnostics> {
        for source in self.copied {
            if self.from.record.is_none() {
                source.save(&State::default())?;
            }
            source.release()?;
        }
        Ok(())
    }
}

fn is_same_place(a: &Store, b: &Store) -> bool {
    let file = |store: &Store| store.backend().files(store.workspace())?.state.canonicalize().ok();
    a.location() == b.location() || file(a).is_some_and(|path| Some(path) == file(b))
}
