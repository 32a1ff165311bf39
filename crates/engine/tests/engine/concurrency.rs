//! What runs side by side. Calls meet each other here, so no result depends on how fast they are.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex};

use crate::bench::{Bench, block};
use crate::fake::result;

/// Opens, and stays open, once enough have arrived.
struct Rendezvous {
    missing: Mutex<usize>,
    complete: Condvar,
}

impl Rendezvous {
    fn of(parties: usize) -> Arc<Rendezvous> {
        Arc::new(Rendezvous { missing: Mutex::new(parties), complete: Condvar::new() })
    }

    fn meet(&self) {
        /// Only turns a hang into a failure.
        const PATIENCE: Duration = Duration::from_secs(120);
        let mut missing = self.missing.lock();
        *missing = missing.saturating_sub(1);
        self.complete.notify_all();
        self.complete.wait_while_for(&mut missing, |missing| *missing > 0, PATIENCE);
        assert_eq!(std::mem::take(&mut *missing), 0, "some never came");
    }
}

#[test]
fn a_refresh_fills_every_slot_without_waiting_for_upstream_resources() {
    const SLOTS: usize = 8;
    let link = |at: usize| block(&format!("r{at}"), &format!("input = fake_thing.r{}.id", at - 1));
    let chain = block("r0", "") + &(1..SLOTS).map(link).collect::<String>();
    let mut bench = Bench::after(&chain, &chain);
    bench.parallelism = SLOTS;
    let all = Rendezvous::of(SLOTS);
    bench.script.read.always(move |_, _| all.meet());
    assert!(!bench.plan().has_changes());
    assert_eq!(bench.calls(&["read"]).len(), SLOTS);
}

#[test]
fn an_apply_fills_every_slot_and_no_more() {
    const SLOTS: usize = 4;
    let mut bench = Bench::new(&block("a", "count = 40"));
    bench.parallelism = SLOTS;
    let (all, threads) = (Rendezvous::of(SLOTS), Arc::new(Mutex::new(std::collections::HashSet::new())));
    let seen = threads.clone();
    bench.script.apply.always(move |_, _| {
        seen.lock().insert(std::thread::current().id());
        all.meet();
    });
    bench.converge();
    assert_eq!(threads.lock().len(), SLOTS);
}

#[test]
fn a_lease_is_renewed_during_a_long_operation_and_closed_with_its_newest_private_bytes() {
    let lease = r#"ephemeral fake_lease key { name = "key" };"#;
    let mut bench = Bench::new(&(block("a", "password = ephemeral.fake_lease.key.id") + lease));
    let plan = bench.plan();
    bench.script.log.lock().clear();
    let creating = Rendezvous::of(2);
    let renewing = creating.clone();
    bench.script.open.always(|_, it| result(it).lease.renew_at = Some(SystemTime::UNIX_EPOCH));
    bench.script.renew.always(move |_, _| renewing.meet());
    bench.script.apply.always(move |_, _| creating.meet());
    assert!(bench.apply(&plan).is_empty());
    assert_eq!(bench.calls(&["open", "renew", "close"]), ["open key", "renew key", "close renewed"]);
}

#[test]
fn an_interrupt_stops_the_reads_of_a_plan() {
    let text = block("a", "count = 3");
    let bench = Bench::after(&text, &text);
    let interrupt = bench.interrupt.clone();
    bench.script.read.always(move |_, _| interrupt.request());
    assert_eq!(bench.plan_errors(), ["Interrupted"]);
    assert_eq!(bench.calls(&["read", "stop"]), ["read a", "stop"]);
}

#[test]
fn an_interrupt_lets_the_operation_of_an_apply_finish_and_keeps_its_result() {
    let mut bench = Bench::new(&block("a", "count = 3"));
    let interrupt = bench.interrupt.clone();
    bench.script.apply.always(move |_, _| interrupt.request());
    assert_eq!(bench.run(), ["Interrupted"]);
    assert_eq!(bench.calls(&["create", "stop", "record"]), ["create a", "record a"]);
}

/// Large enough for the graph, the moves and their checks to be shared between cores.
#[test]
fn a_large_plan_and_its_findings_do_not_depend_on_the_number_of_threads() {
    const SIZE: usize = 1100;
    let renamed = |at: usize| {
        let kept = block(&format!("new{at}"), &format!("input = local.l{at}"));
        format!(
            "{kept}locals {{ l{at} = {at} }};moved {{;from = fake_thing.old[{at}];to = fake_thing.new{at};}};"
        )
    };
    let config: String = (0..SIZE - 1).map(renamed).collect();
    let mut bench = Bench::after(&block("old", &format!("count = {SIZE}")), "");
    let astray = format!("moved {{;from = fake_thing.old[{}];to = fake_thing.nowhere;}};", SIZE - 1);
    let misspelt = "output a { value = var.first };output b { value = var.second };";
    for (more, changes, findings) in [(&*astray, SIZE, 1), (misspelt, 0, 2)] {
        bench.edit(&(config.clone() + more));
        let [alone, shared] = [1, 10].map(|parallelism| {
            bench.parallelism = parallelism;
            let (plan, diagnostics) = bench.try_plan();
            (plan.map(|plan| (plan.changes, plan.prior_state)), diagnostics)
        });
        assert_eq!((alone.0.as_ref().map_or(0, |it| it.0.len()), alone.1.len()), (changes, findings));
        assert!(format!("{alone:?}") == format!("{shared:?}"));
    }
}
