//! Planning all roots side by side.

use std::sync::Arc;

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Dag, Forecast, Mode, Plan, PlanOptions, Selection, guard_across_roots};

use super::exchange::{Exchange, Offer, Reads};
use super::links::Link;
use super::locking::LockedMember;
use super::{LockedEstate, RootId};
use crate::failure;
use crate::providers::prestart;

index_vec::define_index_type! {
    /// A place in the order in which the plans of one pass start.
    struct TurnId = u32;
}

/// One root's part of a pass.
#[derive(Default)]
struct Attempt {
    plan: Option<Plan>,
    diagnostics: Diagnostics,
    reads: Reads,
}

/// Leaves an offer even after a panic, since other threads wait for one.
struct Promise<'e>(&'e Exchange, RootId, Offer);

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.0.offer(self.1, std::mem::take(&mut self.2));
    }
}

impl LockedEstate<'_> {
    /// The plans are then in [`LockedEstate::plans`]. After errors some are missing or incomplete.
    pub fn plan(&mut self, options: &PlanOptions<'_>) -> Diagnostics {
        let names_objects =
            options.replaces() || options.invoke.is_some() || !matches!(options.selection, Selection::All);
        if names_objects && self.roots.len() > 1 {
            let error = Diagnostic::error(
                "Incompatible options",
                "The addresses of -target, -exclude, -replace and -invoke do not say which root they are in.",
            );
            return error.hint("Choose one root with -root.").into();
        }
        if options.generator.is_some() {
            return failure("Incompatible options", "-generate-config-out cannot be used with -recursive.");
        }
        let (mut diagnostics, mut pending) = (Diagnostics::new(), self.order.clone());
        self.roots.iter_mut().for_each(|member| (member.plan, member.shown) = (None, None));
        // A link that only a plan can find may come too late for its reader, which then is planned again.
        loop {
            let (mut cut_off, mut has_new_link) = (Vec::new(), false);
            for (id, attempt) in self.pass(&pending, options) {
                let member = &mut self.roots[id];
                attempt
                    .reads
                    .links
                    .into_iter()
                    .for_each(|link| has_new_link |= member.links.current.insert(link));
                if attempt.reads.is_cut_off {
                    cut_off.push(id);
                } else {
                    member.plan = attempt.plan;
                    diagnostics.extend(attempt.diagnostics.in_root(member.name));
                }
            }
            let is_ordered = diagnostics.absorb(self.put_in_order()).is_some();
            pending = self.order.iter().copied().filter(|it| cut_off.contains(it)).collect();
            if pending.is_empty() || !has_new_link || !is_ordered {
                break;
            }
        }
        diagnostics.extend(self.removed_outputs(options.mode));
        diagnostics.extend(guard_across_roots(&self.plans(), options));
        if !pending.is_empty() {
            let names: Vec<&str> = pending.iter().map(|&it| self.roots[it].name).collect();
            let detail = format!("These read a root whose plan failed: {}.", names.join(", "));
            diagnostics.extend(failure("Some roots were not planned", detail));
        }
        if !diagnostics.has_errors() {
            let warnings = self.hold_deletes().and_then(|()| self.order_warnings());
            diagnostics.extend(warnings.unwrap_or_else(|errors| errors));
        }
        self.hide_secrets(&mut diagnostics);
        diagnostics
    }

    fn pass(&self, pending: &[RootId], options: &PlanOptions<'_>) -> Vec<(RootId, Attempt)> {
        // A destroy takes the roots from the end, so each finds the others as they are stored.
        let foresees = options.mode != Mode::Destroy;
        for (turn, &id) in pending.iter().enumerate() {
            self.exchange.offer(id, if foresees { Offer::Awaited(turn) } else { Offer::Stored });
        }
        let attempts = Mutex::new(Vec::new());
        Dag::<TurnId>::with_steps(pending.len()).run(self.top.host().parallelism, |turn| {
            let (id, member) = (pending[turn.index()], &self.roots[pending[turn.index()]]);
            let mut promise =
                Promise(&self.exchange, id, if foresees { Offer::Failed } else { Offer::Stored });
            let attempt = guarded(|| self.attempt(member, options))
                .unwrap_or_else(|diagnostics| Attempt { diagnostics, ..Attempt::default() });
            if let Some(plan) = attempt.plan.as_ref().filter(|plan| foresees && !plan.errored) {
                promise.2 = self.offer_of(member, plan, &attempt.reads.links);
            }
            attempts.lock().push((turn, attempt));
            true
        });
        let mut attempts = attempts.into_inner();
        attempts.sort_by_key(|(turn, _)| *turn);
        attempts.into_iter().map(|(turn, attempt)| (pending[turn.index()], attempt)).collect()
    }

    /// `links` lead to the roots that the plan has read.
    fn offer_of<'l>(
        &self,
        member: &LockedMember<'_>,
        plan: &Plan,
        links: impl IntoIterator<Item = &'l Link>,
    ) -> Offer {
        let locked = &member.locked;
        let upstream: Vec<_> =
            links.into_iter().filter_map(|link| self.exchange.forecast(link.upstream)).collect();
        locked.root().context(&locked.config, &locked.providers).map_or(Offer::Failed, |context| {
            Offer::Planned(Arc::new(Forecast::of(&context, plan, locked.state(), &upstream)))
        })
    }

    fn attempt(&self, member: &LockedMember<'_>, options: &PlanOptions<'_>) -> Attempt {
        let locked = &member.locked;
        let mut attempt = Attempt::default();
        if self.top.host().interrupt.is_requested() {
            attempt.diagnostics = failure("Interrupted", "No object was changed.");
        } else if member.links.current.iter().any(|link| self.exchange.has_failed(link.upstream)) {
            attempt.reads.is_cut_off = true;
        } else {
            member.take_reads();
            prestart(&locked.config, &locked.providers);
            (attempt.plan, attempt.diagnostics) =
                locked.plan(&PlanOptions { inputs: member.inputs.clone(), ..options.clone() });
            attempt.reads = member.take_reads();
        }
        attempt
    }

    /// Reads again what the plans read, and fails if any of it has changed.
    pub fn verify(&self) -> Diagnostics {
        let planned = || {
            self.order
                .iter()
                .map(|&id| (id, &self.roots[id]))
                .filter_map(|(id, it)| Some((id, it, it.plan.as_ref()?)))
        };
        for (id, member, plan) in planned().filter(|(.., plan)| plan.mode != Mode::Destroy) {
            self.exchange.offer(id, self.offer_of(member, plan, &member.links.current));
        }
        planned().flat_map(|(_, it, plan)| it.locked.verify(plan, &it.inputs).in_root(it.name)).collect()
    }
}

impl LockedMember<'_> {
    pub(super) fn take_reads(&self) -> Reads {
        self.locked.neighbourhood.as_ref().map(|it| std::mem::take(&mut *it.reads.lock())).unwrap_or_default()
    }
}

/// A fault of terrane's own in one root must not pass for success, nor stop the others.
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Diagnostics> {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    result.map_err(|_| failure("Internal error", "terrane met a fault of its own. Finished work is kept."))
}
