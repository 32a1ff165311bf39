//! One apply of ours: the engine's part, played against a real session.

use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_state::{Intent, Mutation, Object, Sink, State, Status, Update};

use super::Simulation;
use super::world::{
    Author, Breach, Key, any_address, any_value, find, id_at, listing, object, objects, update,
};
use crate::tests::server::Reply;
use crate::{Coverage, LockPurpose, Locking, Session};

const STEPS: usize = 14;
/// With repeats, so that most of the addresses are among them.
const PLANNED: usize = 12;
/// About as many as a long apply makes on the disk and the backend.
const FAULTY_STEPS: u32 = 70;

struct Apply {
    session: Session,
    view: State,
    /// What its plan creates.
    planned: Vec<AbsResourceInstance>,
    under_way: Vec<(Key, Mutation)>,
    has_failed: bool,
    /// It is a first run that takes a state that appears for another first run's.
    expects_company: bool,
}

impl Simulation {
    /// Returns the warnings that the run ended with.
    pub(super) fn apply(&mut self) -> Result<String, Breach> {
        self.arm_faults();
        self.has_ended_well = false;
        let (stored, locks) = (self.machine.state(), !self.one_in(4));
        let opened =
            self.machine.store().open(Locking { enabled: locks, ..Locking::new(LockPurpose::Apply) });
        log!(
            self,
            "opens, locking: {locks}: {:?}",
            opened.as_ref().map(|it| listing(it.state())).map_err(|it| &it.summary)
        );
        match self.told.refusal.is_empty() {
            true => self.world.hand_over(&stored),
            false if opened.is_ok() => return Err(Breach::NotRefused),
            false => {}
        }
        let expects_company = stored.lineage.is_empty() && (!locks || self.machine.server.is_some());
        let findings = opened.ok().and_then(|session| {
            let view = session.state().clone();
            self.run(Apply {
                session,
                view,
                planned: Vec::new(),
                under_way: Vec::new(),
                has_failed: false,
                expects_company,
            })
        });
        self.machine.mend();
        Ok(findings.unwrap_or_default())
    }

    fn arm_faults(&mut self) {
        let mut at_some_step = |odds| (self.rng.u8(..odds) == 0).then(|| self.rng.u32(..FAULTY_STEPS));
        let (killed_at, full_at) = (at_some_step(2), at_some_step(4));
        log!(self, "terrane starts: killed at {killed_at:?}, disk full at {full_at:?}");
        let mut faults = self.machine.faults.lock();
        *faults = Default::default();
        (faults.killed_at, faults.full_at, faults.is_tight) = (killed_at, full_at, self.rng.bool());
    }

    fn is_dead(&self) -> bool {
        self.machine.faults.lock().is_dead()
    }

    /// Returns the warnings of a run that lived to show them.
    fn run(&mut self, mut apply: Apply) -> Option<String> {
        if !self.one_in(12) {
            apply.has_failed = !self.begin(&mut apply);
            for _ in 0..self.rng.usize(..STEPS) {
                if !self.is_dead() {
                    self.step(&mut apply);
                }
            }
            while !apply.under_way.is_empty() && !self.is_dead() {
                self.complete(&mut apply);
            }
            if self.one_in(3) {
                log!(self, "is killed");
                self.machine.faults.lock().killed_at = Some(0);
            }
            return self.finish(apply);
        }
        // The user says no to the plan.
        drop(apply);
        self.world.hand_over(&self.machine.state());
        None
    }

    fn begin(&mut self, apply: &mut Apply) -> bool {
        if self.rng.bool() {
            let keys: Vec<Key> = objects(&apply.view).map(|(key, _)| key).collect();
            keys.iter().for_each(|key| self.refresh(Author::Terrane, &mut apply.view, key));
        }
        if self.one_in(3) {
            let from = (any_address(&mut self.rng), None);
            self.move_object(Author::Terrane, &mut apply.view, &from);
        }
        log!(self, "begins with {}", listing(&apply.view));
        if self.has_notes {
            apply.planned = (0..PLANNED).map(|_| any_address(&mut self.rng)).collect();
            apply.session.expect_creates(apply.planned.iter().cloned());
            self.choose_reply();
        }
        let has_begun = apply.session.begin(&apply.view).is_ok();
        apply.session.stop_snapshots();
        if self.has_notes {
            self.keep_in_archive();
        }
        has_begun
    }

    fn step(&mut self, apply: &mut Apply) {
        match self.rng.u8(..12) {
            0..4 => self.start(apply),
            4..8 if !apply.under_way.is_empty() => self.complete(apply),
            4..8 => self.start(apply),
            8 | 9 => {
                self.choose_reply();
                let stored = apply.session.snapshot();
                log!(self, "takes a snapshot: {:?}", stored.map_err(|error| error.detail.clone()));
                self.keep_in_archive();
            }
            _ => drop(self.disturb(apply.expects_company)),
        }
    }

    fn choose_reply(&mut self) {
        let replies = [Reply::LostAndRetried, Reply::Lost, Reply::LostWithServer, Reply::RequestLost];
        let reply = replies.get(self.rng.usize(..3 * replies.len())).copied().unwrap_or_default();
        self.machine.server.iter().for_each(|server| *server.reply.lock() = reply);
    }

    fn start(&mut self, apply: &mut Apply) {
        let address = any_address(&mut self.rng);
        if apply.under_way.iter().any(|(key, _)| key.0 == address) {
            return;
        }
        let instance = apply.view.instance(&address);
        let deposed = instance.and_then(|instance| instance.deposed.keys().next().copied());
        let mutation = match instance {
            None => Mutation::Create,
            Some(_) if deposed.is_some() => Mutation::Delete,
            Some(_) => [Mutation::Update, Mutation::Delete, Mutation::Create][self.rng.usize(..3)],
        };
        if mutation == Mutation::Create && self.has_notes {
            // A plan creates at each address once at most.
            if !apply.planned.contains(&address) {
                return;
            }
            apply.planned.retain(|planned| *planned != address);
        }
        match apply.session.intent(Intent { addr: &address, deposed, mutation, size: 100 }) {
            Ok(()) => apply.under_way.push(((address, deposed), mutation)),
            Err(_) => apply.has_failed = true,
        }
    }

    /// The provider does one of the operations under way, or fails and leaves the object as it was.
    fn complete(&mut self, apply: &mut Apply) {
        let (key, mutation) = apply.under_way.swap_remove(self.rng.usize(..apply.under_way.len()));
        let earlier = apply.view.object(&key.0, key.1).map(|object| Object::clone(object));
        let Some(id) = self.target(apply, &key, mutation) else {
            apply.has_failed = true;
            return self.record(apply, vec![update(&key, earlier)]);
        };
        let value = (mutation != Mutation::Delete).then(|| any_value(&mut self.rng));
        log!(self, "  {mutation:?} {} {id} = {value:?}", key.0);
        self.world.confirm(Author::Terrane, &key, &id, value);
        let result = value.map(|value| object(Author::Terrane, &id, value));
        let provisions = mutation == Mutation::Create && self.one_in(3);
        let status = if provisions { Status::Tainted } else { Status::Ready };
        let mut updates = vec![update(&key, result.clone().map(|object| Object { status, ..object }))];
        if let Some(earlier) = earlier.filter(|_| mutation == Mutation::Create) {
            let deposed = (key.0.clone(), Some(DeposedKey(self.world.clock as u32)));
            self.world.moved(Author::Terrane, &earlier.id().unwrap(), &deposed);
            updates.push(update(&deposed, Some(earlier)));
        }
        self.record(apply, updates);
        if self.is_dead() {
            self.world.unheard(&id);
        } else if provisions && apply.session.barrier().is_ok() {
            drop(self.rng.bool().then(|| apply.session.snapshot()));
            self.record(apply, vec![update(&key, result)]);
        }
    }

    /// The id of the object that the operation makes or changes, unless it fails.
    fn target(&mut self, apply: &Apply, key: &Key, mutation: Mutation) -> Option<String> {
        if mutation == Mutation::Create {
            return self.world.free_id(&mut self.rng, &key.0, &apply.view);
        }
        // An object that a peer has taken to another address is beyond what any store can keep track of.
        let is_ours = |id: &String| {
            find(&self.machine.state(), id)
                .iter()
                .all(|(at, _)| at == key || id_at(apply.session.state(), at).as_ref() == Some(id))
        };
        id_at(&apply.view, key).filter(|id| self.world.value(id).is_some() && is_ours(id))
    }

    fn record(&mut self, apply: &mut Apply, updates: Vec<Update>) {
        updates.iter().for_each(|update| apply.view.apply(update));
        apply.has_failed |= apply.session.record(updates).is_err();
    }

    fn finish(&mut self, apply: Apply) -> Option<String> {
        self.choose_reply();
        let was_alive = !self.is_dead();
        let findings = apply
            .session
            .finish(&apply.view, if apply.has_failed { Coverage::Failed } else { Coverage::Whole });
        self.has_ended_well = !apply.has_failed && !self.is_dead() && !findings.has_errors();
        drop(apply);
        log!(self, "ends, dead: {}: {findings}", self.is_dead());
        if was_alive && (self.is_dead() || !findings.has_errors()) {
            self.world.hand_over(&self.machine.state());
        }
        let warnings = findings.iter().filter(|it| !it.is_error()).map(|it| format!("{}\n", it.detail));
        was_alive.then(|| warnings.collect())
    }
}
