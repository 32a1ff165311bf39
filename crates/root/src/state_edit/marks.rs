//! Marking an instance for replacement, and forgetting instances.

use std::sync::Arc;

use terrane_addr::{AbsResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{Object, Status};
use terrane_store::LockPurpose;

use super::{LIST_HINT, StateEdit};
use crate::{Root, failure};

const MISSING: &str = "No such resource instance";

impl Root {
    /// Taints or untaints. False if the instance is missing, and may be.
    pub fn set_status(
        &self,
        address: &AbsResourceInstance,
        status: Status,
        allow_missing: bool,
    ) -> Result<bool, Diagnostics> {
        if status == Status::Tainted && !address.resource.is_managed() {
            let detail = format!("Resource instance {address} cannot be tainted: it is only read.");
            return Err(failure("Invalid address", detail));
        }
        let command = if status == Status::Tainted { "taint" } else { "untaint" };
        let held = self.hold(&self.storage()?.store, LockPurpose::Edit(command))?;
        let found = held.state().instance(address).and_then(|it| Some((&it.provider, it.current.as_ref()?)));
        match found {
            None if allow_missing => {
                let detail = format!("The state has no {address}, so nothing was changed.");
                self.frontend().warn(Diagnostic::warning(MISSING, detail));
            }
            None => {
                return Err(Diagnostic::error(MISSING, format!("The state has no {address}."))
                    .hint(LIST_HINT)
                    .into());
            }
            Some((_, object)) if status == Status::Ready && !object.is_tainted() => {
                return Err(failure(
                    "Resource instance is not tainted",
                    format!("{address} has no taint to remove."),
                ));
            }
            Some((provider, object)) => {
                let mut state = held.state().clone();
                state.set_object(
                    address,
                    None,
                    provider,
                    Some(Arc::new(Object { status, ..Object::clone(object) })),
                );
                held.save(&state)?;
            }
        }
        held.release()?;
        Ok(found.is_some())
    }

    /// Takes instances out of the state, and names them. Unless it is a dry run, there must be some.
    pub fn forget(
        &self,
        edit: StateEdit<'_>,
        targets: &[Target],
        dry_run: bool,
    ) -> Result<Vec<AbsResourceInstance>, Diagnostics> {
        let held = self
            .hold_for_edit(edit, if dry_run { LockPurpose::Plan } else { LockPurpose::Edit("state-rm") })?;
        let mut state = held.state().clone();
        let mut removed: Vec<_> = targets.iter().flat_map(|target| held.state().select(target)).collect();
        removed.retain(|address| state.remove_instance(address).is_some());
        if !dry_run && removed.is_empty() {
            let names: Vec<_> = targets.iter().map(Target::to_string).collect();
            let detail = format!("No matching objects found: the state has no {}.", names.join(" or "));
            return Err(Diagnostic::error("Invalid target address", detail).hint(LIST_HINT).into());
        } else if !dry_run {
            held.save(&state)?;
        }
        held.release()?;
        Ok(removed)
    }
}
