//! Warnings of what no order of the roots can make sure of.

use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Mode, Reason, ResourceChange, Wish};
use terrane_state::{Attributes, Object};
use terrane_value::Value;

use super::locking::{Bystander, LockedMember};
use super::staging::Staging;
use super::{LockedEstate, RootId};

const MOST_LISTED: usize = 10;
/// A shorter id is part of many texts by chance.
const SHORTEST_ID: usize = 4;

impl LockedEstate<'_> {
    pub(super) fn order_warnings(&self) -> Result<Diagnostics, Diagnostics> {
        let (staging, mut warnings) = (self.staging()?, Diagnostics::new());
        for (id, member) in self.roots.iter_enumerated() {
            warnings.extend(unplaced_reads(member));
            if member.destroys() {
                warnings.extend(self.bystanders.iter().filter_map(|it| left_out_users(member, it)));
            }
            if member.plan.as_ref().is_some_and(|plan| plan.mode == Mode::Normal && plan.leaves_work()) {
                let is_upstream = staging.uses.closure(staging.uses.dependencies(id).iter().copied());
                let upstream =
                    self.roots.indices().filter(|&it| is_upstream[it] && self.roots[it].destroys());
                warnings.extend(upstream.filter_map(|upstream| self.late_users(&staging, id, upstream)));
            }
        }
        Ok(warnings)
    }

    /// The objects of one root that wait, or are destroyed, after a destroy `upstream`.
    fn late_users(&self, staging: &Staging, id: RootId, upstream: RootId) -> Option<Diagnostic> {
        let (member, owner) = (&self.roots[id], &self.roots[upstream]);
        let destroyed = |root: RootId, unless| {
            let all = self.roots[root].changes();
            all.filter(move |(at, it)| it.destroys() && staging.stages[root].place_of(*at) != unless)
                .map(|it| it.1)
        };
        let late =
            destroyed(id, Wish::First).filter_map(|it| Some((it.address.clone(), member.object_of(it)?)));
        let mut users = late.chain(member.waiting_objects()).peekable();
        users.peek()?;
        let leads_there = staging.uses.reversed().closure([upstream]);
        let early = || destroyed(upstream, Wish::Last);
        let is_exported = |it: &&ResourceChange| {
            owner.locked.state().outputs.values().any(|output| holds_id(&output.value, it))
        };
        let users = users.filter(|(_, object)| member.has_read(object, |it| leads_there[it]));
        let pairs = users.take(MOST_LISTED).filter_map(|(user, object)| {
            let used = early()
                .find(|it| mentions(object, it))
                .or_else(|| early().find(is_exported))
                .or_else(|| early().next())?;
            Some((used, user))
        });
        let hint = "The later one is replaced by creating first, or waits for new values. Give the earlier one \
                    create_before_destroy, or destroy the later one in a run of its own.";
        Some(warning(owner.name, member.name, pairs)?.hint(hint))
    }
}

fn left_out_users(owner: &LockedMember<'_>, bystander: &Bystander<'_>) -> Option<Diagnostic> {
    let location = owner.location();
    let loaded = bystander.loaded.as_ref().filter(|it| it.all_reads().any(|(_, read)| *read == location))?;
    let state = loaded.storage.store.read().ok()?.state;
    let outputs = || owner.locked.state().outputs.values();
    let destroyed = owner.changes().map(|it| it.1).filter(|it| it.destroys());
    let exported: Vec<_> =
        destroyed.filter(|it| outputs().any(|output| holds_id(&output.value, it))).collect();
    let pairs =
        state.instances().filter(|(it, _)| it.resource.is_managed()).filter_map(|(user, instance)| {
            let object = instance.current.as_ref()?;
            Some((*exported.iter().find(|it| mentions(object, it))?, user))
        });
    Some(warning(owner.name, bystander.name, pairs)?.hint("Take that root along, with -with-dependents."))
}

fn warning<'c>(
    owner: &str,
    reader: &str,
    pairs: impl Iterator<Item = (&'c ResourceChange, AbsResourceInstance)>,
) -> Option<Diagnostic> {
    let line = |(used, user): (&ResourceChange, _)| {
        format!("\n  - {} in {owner} goes before {user} in {reader}", used.address)
    };
    let list: String = pairs.take(MOST_LISTED).map(line).collect();
    let detail = format!("These objects are destroyed while another that may use them still exists:{list}");
    (!list.is_empty()).then(|| Diagnostic::warning("Some destroys cannot go downstream first", detail))
}

fn id_of(change: &ResourceChange) -> Option<&str> {
    change.before.get("id").and_then(Value::as_str).filter(|id| id.len() >= SHORTEST_ID)
}

fn holds_id(value: &Value, change: &ResourceChange) -> bool {
    value.as_str().zip(id_of(change)).is_some_and(|(text, id)| text.contains(id))
        || value.children().iter().any(|it| holds_id(it, change))
}

fn mentions(object: &Object, change: &ResourceChange) -> bool {
    matches!((&object.attributes, id_of(change)), (Attributes::Json(json), Some(id)) if json.as_str().contains(id))
}

/// The reads of a state that are left to the apply, and that no link accounts for.
fn unplaced_reads(member: &LockedMember<'_>) -> Diagnostics {
    let is_linked =
        |change: &ResourceChange| member.links.current.iter().any(|it| it.source == change.address.config());
    let reads = member.changes().map(|it| it.1).filter(|it| it.provider.config.provider.is_builtin());
    let unplaced = reads.filter(|it| it.reason == Some(Reason::ReadBecauseConfigUnknown) && !is_linked(it));
    let warnings = unplaced.map(|change| {
        let detail = format!(
            "Which state {} reads is known only during the apply, so it may be read before its root is applied.",
            change.address
        );
        Diagnostic::warning("A root may be out of order", detail).hint("Build its settings from variables and locals.")
    });
    warnings.collect::<Diagnostics>().in_root(member.name)
}
