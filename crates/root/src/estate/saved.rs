//! One file for the plans of several roots: a JSON list of the roots, and then each root's own plan file, which is
//! encrypted if that root says so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use terrane_addr::ConfigResource;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Observer, PlannedRoot, RootPlan};

use super::links::{Link, Links, reading_order};
use super::locking::LockedMember;
use super::secrets::Secrets;
use super::{Estate, LockedEstate, Member, RootId};
use crate::saved_plan::envelope::{Envelope, damaged};
use crate::{Root, SavedPlan, failure};

const ENVELOPE: Envelope = Envelope { magic: b"terrane plans\n\0", format: 1 };

#[derive(Serialize, Deserialize)]
struct Entry {
    directory: String,
    /// Its place in the order of locking.
    turn: usize,
    /// The position of a root in the list, and the data source that reads it.
    links: Vec<(usize, ConfigResource)>,
    stored_links: Vec<(usize, ConfigResource)>,
}

/// What a file holds beside the roots themselves, which are in an [`Estate`].
pub struct SavedEstate(IndexVec<RootId, SavedMember>);

struct SavedMember {
    turn: usize,
    links: Links,
    saved: SavedPlan,
}

impl SavedMember {
    fn foreign_secrets(&self) -> BTreeSet<String> {
        self.saved.file.provenance.annotations.foreign_secrets.clone()
    }
}

impl LockedEstate<'_> {
    /// Each root keeps those of the `findings` that are about it, and the first also those about none.
    pub fn save_plan(&self, findings: &[Diagnostic], path: &Path) -> Result<(), Diagnostics> {
        let (mut entries, mut plans) = (Vec::new(), Vec::new());
        let turns: Vec<RootId> = self.exchange.roots.values().copied().collect();
        for (id, LockedMember { name, locked, links, plan, .. }) in self.roots.iter_enumerated() {
            let plan =
                plan.as_ref().ok_or_else(|| failure("Cannot save the plan", format!("{name} has none.")))?;
            let is_own = |it: &&Diagnostic| it.root.as_deref().map_or(plans.is_empty(), |root| root == *name);
            let findings: Vec<_> = findings.iter().filter(is_own).cloned().collect();
            plans.push(locked.encode_plan(plan, None, &findings).map_err(|errors| errors.in_root(name))?);
            let [links, stored_links] = [&links.current, &links.stored]
                .map(|all| all.iter().map(|link| (link.upstream.index(), link.source.clone())).collect());
            let turn = turns.iter().position(|it| *it == id).unwrap_or_default();
            entries.push(Entry { directory: (*name).to_owned(), turn, links, stored_links });
        }
        let list = serde_json::to_vec(&entries).map_err(|error| failure("Cannot save the plan", error))?;
        let sections: Vec<&[u8]> = [&list].into_iter().chain(&plans).map(Vec::as_slice).collect();
        self.top.write_plan(path, &ENVELOPE.pack(&sections))
    }
}

impl SavedEstate {
    pub fn is_in(bytes: &[u8]) -> bool {
        bytes.starts_with(ENVELOPE.magic)
    }

    /// The roots are looked for below `top`, as when the plan was made.
    pub fn open<'a>(
        top: &'a Root,
        path: &Path,
        bytes: &[u8],
    ) -> Result<(Estate<'a>, SavedEstate), Diagnostics> {
        let (_, sections) = ENVELOPE.unpack(bytes)?;
        let (list, plans) = sections.split_first().ok_or_else(damaged)?;
        let entries: Vec<Entry> = serde_json::from_slice(list).map_err(|_| damaged())?;
        let is_sound = |entry: &Entry| {
            Path::new(&entry.directory)
                .components()
                .all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
                && entry.links.iter().chain(&entry.stored_links).all(|(upstream, _)| *upstream < plans.len())
        };
        if entries.len() != plans.len() || !entries.iter().all(is_sound) {
            return Err(damaged().into());
        }
        let (mut members, mut all) = (Vec::new(), IndexVec::new());
        for (Entry { directory, turn, links, stored_links }, plan) in entries.into_iter().zip(plans) {
            let mut member = Member::open(top, directory)?;
            let saved =
                member.root.decode_plan(path, plan.to_vec()).map_err(|it| it.in_root(&member.name))?;
            let [current, stored] = [links, stored_links].map(|all| {
                all.into_iter().map(|(at, source)| Link { upstream: RootId::new(at), source }).collect()
            });
            members.push(member);
            all.push(SavedMember { turn, links: Links { current, stored }, saved });
        }
        Ok((Estate { top, members, with_dependents: false }, SavedEstate(all)))
    }

    /// Hands the plans to `view`, each after those that it reads.
    pub fn show<R>(
        &self,
        estate: &Estate<'_>,
        view: impl FnOnce(&[RootPlan<'_>]) -> Result<R, Diagnostics>,
    ) -> Result<R, Diagnostics> {
        let order = reading_order(self.0.iter().map(|it| &it.links));
        let secrets = Secrets::upstream(
            &order,
            |id| Some(&self.0[id].saved.file.plan),
            |_| None,
            |id| self.0[id].foreign_secrets(),
        );
        let parts = order.order().into_iter().map(|id| {
            let (SavedMember { links, saved, .. }, member) = (&self.0[id], &estate.members[id.index()]);
            let depends_on: Vec<String> =
                links.upstream().iter().map(|it| estate.members[it.index()].name.clone()).collect();
            let providers = member.root.providers().map_err(|errors| errors.in_root(&member.name))?;
            Ok((member, saved, depends_on, providers, secrets[id].hidden_in(&saved.file.plan)))
        });
        let parts = parts.collect::<Result<Vec<_>, Diagnostics>>()?;
        let plans = parts.iter().map(|(member, saved, depends_on, providers, shown)| RootPlan {
            directory: &member.name,
            depends_on,
            plan: shown.as_ref().unwrap_or(&saved.file.plan),
            config: &saved.config,
            providers,
            provisioners: member.root.provisioners(),
        });
        view(&plans.collect::<Vec<_>>())
    }

    /// The same, for a review.
    pub(crate) fn review<R>(
        &self,
        estate: &Estate<'_>,
        view: impl FnOnce(&[PlannedRoot<'_>]) -> Result<R, Diagnostics>,
    ) -> Result<R, Diagnostics> {
        let members: BTreeMap<&str, _> =
            estate.members.iter().zip(&self.0).map(|it| (it.0.name.as_str(), it)).collect();
        self.show(estate, |plans| {
            let planned = plans.iter().map(|shown| {
                let (member, SavedMember { saved, .. }) = members[shown.directory];
                Ok(saved.planned(&member.root, shown.providers)?.shown_as(shown))
            });
            view(&planned.collect::<Result<Vec<_>, Diagnostics>>()?)
        })
    }

    /// Locks every state, and fails if any has changed since the plan was made.
    pub fn lock<'e>(
        self,
        estate: &'e Estate<'_>,
        observer: &'e dyn Observer,
    ) -> Result<LockedEstate<'e>, Diagnostics> {
        estate.check_variables()?;
        let secrets: Vec<_> = self.0.iter().map(SavedMember::foreign_secrets).collect();
        let mut turns: Vec<_> = self.0.into_iter().zip(&estate.members).enumerate().collect();
        turns.sort_by_key(|(_, (saved, _))| saved.turn);
        let mut roots = BTreeMap::new();
        for (id, (SavedMember { links, saved, .. }, Member { name, root, .. })) in turns {
            let lock = || {
                let (locked, plan) = root.lock_for_plan(saved)?;
                let inputs = locked.inputs_for_saved(&plan)?;
                Ok(LockedMember { plan: Some(plan), ..LockedMember::new(name, locked, inputs, links) })
            };
            roots.insert(id, lock().map_err(|errors: Diagnostics| errors.in_root(name))?);
        }
        let mut locked = LockedEstate::new(estate.top, roots.into_values().collect(), Vec::new(), observer)?;
        locked.roots.iter().zip(&secrets).for_each(|(it, secrets)| it.locked.note_foreign_secrets(secrets));
        locked.hide_secrets(&mut Diagnostics::new());
        Ok(locked)
    }
}
