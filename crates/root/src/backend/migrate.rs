//! Copying every workspace's state from one backend to another.

use std::collections::HashSet;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::State;
use terrane_store::{DEFAULT_WORKSPACE, Effect, Hosted, LockPurpose, Store};

use super::{Held, Storage, hosted};
use crate::workspace::workspaces_of;
use crate::{Root, Tone, failure};

const PURPOSE: LockPurpose = LockPurpose::Edit("migration");

pub struct Migration<'a> {
    from: Storage,
    to: Store,
    root: &'a Root,
    /// The states that the new backend now has too, still locked.
    copied: Vec<Held>,
}

/// One state on its way.
struct Transfer {
    source: Held,
    target: Store,
    /// `None` while the target's workspace does not exist, and so cannot be locked.
    held: Option<Held>,
}

impl Transfer {
    fn overwrites(&self) -> bool {
        self.held.as_ref().is_some_and(|held| !held.state().is_empty())
    }

    fn is_done(&self) -> bool {
        self.held.as_ref().is_some_and(|held| {
            held.state().same_content(self.source.state())
                && self.source.interrupted_runs().iter().all(|run| held.interrupted_runs().contains(run))
        })
    }
}

impl<'a> Migration<'a> {
    pub fn new(from: Storage, to: &Storage, root: &'a Root) -> Self {
        Migration { from, to: to.store.clone(), root, copied: Vec::new() }
    }

    /// Gives the new name of the selected workspace, if its state is on the new backend now.
    pub fn run(&mut self, approved: bool) -> Result<Option<String>, Diagnostics> {
        let routes = self.routes(approved)?;
        let mut transfers = Vec::new();
        for (source, target) in routes.iter().filter(|(source, target)| !is_same_place(source, target)) {
            transfers.push(self.begin(source, target)?);
        }
        let pending: Vec<_> = transfers.iter().filter(|transfer| !transfer.is_done()).collect();
        if !pending.is_empty() && !approved && !self.ask(&pending)? {
            self.root.frontend().announce(Tone::Plain, "No state was copied.");
            return Ok(None);
        }
        if let Some(service) = self.to.backend().hosted() {
            let registered = routes.iter().try_for_each(|(_, target)| service.register(target.workspace()));
            registered.map_err(|error| error.into_diagnostic("Cannot create the workspace"))?;
        }
        for transfer in transfers {
            self.finish(transfer)?;
        }
        let selected = routes.iter().find(|(source, _)| source.workspace() == self.from.store.workspace());
        Ok(selected.map(|(_, target)| target.workspace().to_owned()))
    }

    fn begin(&self, source: &Store, target: &Store) -> Result<Transfer, Diagnostics> {
        // A state must not move to where terrane cannot work on it.
        hosted::foreign_execution(target)?.map_or(Ok(()), Err)?;
        let exists = target.backend().hosted().map_or(Ok(true), |service| service.exists(target.workspace()));
        let exists = exists.map_err(|error| error.into_diagnostic("Cannot read the state"))?;
        if exists {
            hosted::check_not_anothers(target)?;
        }
        Ok(Transfer {
            source: self.root.hold(source, PURPOSE)?,
            held: exists.then(|| self.root.hold(target, PURPOSE)).transpose()?,
            target: target.clone(),
        })
    }

    fn finish(&mut self, transfer: Transfer) -> Result<(), Diagnostics> {
        let (is_done, was_locked) = (transfer.is_done(), transfer.held.is_some());
        let Transfer { source, target, held } = transfer;
        let held = held.map_or_else(|| self.root.hold(&target, PURPOSE), Ok)?;
        if !was_locked && !held.state().is_empty() {
            let detail = format!("Another run has stored a state in {} meanwhile.", target.location());
            return Err(failure("Cannot copy the workspaces", detail));
        }
        if !is_done {
            held.describe_as(Effect::Transfer);
            held.copy_from(&source)?;
            let line = format!("- Copied {} to {}", source.store().location(), target.location());
            self.root.frontend().announce(Tone::Plain, &line);
        }
        held.release()?;
        self.copied.push(source);
        Ok(())
    }

    /// Each state that holds something, with its place on the new backend.
    fn routes(&self, approved: bool) -> Result<Vec<(Store, Store)>, Diagnostics> {
        let mut sources = Vec::new();
        for name in workspaces_of(&self.from.store)? {
            let source = self.from.store.with_workspace(&name);
            let loaded = source.read()?;
            if !loaded.state.is_empty() || loaded.has_note {
                sources.push(source);
            }
        }
        let (mut routes, mut taken) = (Vec::new(), HashSet::new());
        let has_named = sources.iter().any(|source| source.workspace() != DEFAULT_WORKSPACE);
        let joins_others = self.from.store.backend().hosted().is_none()
            && self.to.backend().hosted().is_some_and(Hosted::uses_tags);
        let pattern = if has_named && joins_others && !approved {
            hosted::name_pattern(self.root)?
        } else {
            "*".into()
        };
        for source in sources {
            let name = self.new_name(&source, &pattern)?;
            if !taken.insert(name.clone()) {
                let detail = match only_workspace(&self.to) {
                    Some(_) => {
                        "Several workspaces hold state, and the new backend has room for only one.".to_owned()
                    }
                    None => format!("Two workspaces would get the name {name:?}."),
                };
                let error = Diagnostic::error("Cannot copy the workspaces", detail);
                return Err(error
                    .hint("Use -reconfigure, and move one with \"state pull\" and \"state push\".")
                    .into());
            }
            routes.push((source, self.to.with_workspace(&name)));
        }
        Ok(routes)
    }

    fn new_name(&self, source: &Store, pattern: &str) -> Result<String, Diagnostics> {
        let (name, from, to) = (source.workspace(), source.backend().hosted(), self.to.backend().hosted());
        if let Some(only) = only_workspace(&self.to) {
            return Ok(only.to_owned());
        }
        match from.zip(to).and_then(|(from, to)| to.name_for(from, name)) {
            Some(same) => Ok(same),
            None if to.is_some() && name == DEFAULT_WORKSPACE => hosted::name_for_default(self.root),
            None if to.is_none() && only_workspace(source).is_some() => Ok(DEFAULT_WORKSPACE.to_owned()),
            None => Ok(pattern.replace('*', name)),
        }
    }

    fn ask(&self, pending: &[&Transfer]) -> Result<bool, Diagnostics> {
        let line = |transfer: &&Transfer| {
            let fate =
                if transfer.overwrites() { ", which holds a state that would be OVERWRITTEN" } else { "" };
            format!("- {} to {}{fate}\n", transfer.source.store().location(), transfer.target.location())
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
                source.describe_as(Effect::Transfer);
                source.save(&State::default())?;
            }
            source.release()?;
        }
        Ok(())
    }
}

fn only_workspace(store: &Store) -> Option<&str> {
    match store.backend().hosted() {
        Some(service) => service.only_workspace(),
        None => (!store.backend().has_workspaces()).then_some(DEFAULT_WORKSPACE),
    }
}

fn is_same_place(a: &Store, b: &Store) -> bool {
    let file = |store: &Store| store.backend().files(store.workspace())?.state.canonicalize().ok();
    a.location() == b.location() || file(a).is_some_and(|path| Some(path) == file(b))
}
