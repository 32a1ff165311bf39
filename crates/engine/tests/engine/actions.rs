//! What no provider of the lab can show of actions: write-only arguments, and a sink that fails.

use crate::bench::Bench;
use crate::fake::{fail, text};

fn triggering(trigger: &str, config: &str) -> String {
    format!(
        r#"resource fake_thing a {{;name = "a";lifecycle {{;action_trigger {{
          actions = [action.fake_ping.p];{trigger};}};}};}}
        action fake_ping p {{;config {{;name = "p";{config};}};}}"#
    )
}

#[test]
fn a_write_only_argument_reaches_the_provider_and_not_the_plan() {
    let lease = r#";ephemeral fake_lease key { name = "swordfish" }"#;
    let root =
        triggering("events = [after_create, before_destroy]", "password = ephemeral.fake_lease.key.name");
    let mut bench = Bench::new(&(root + lease));
    let plan = bench.open(&bench.save(&bench.plan())).unwrap();
    assert!(plan.invocations.all[0].config.get("password").unwrap().is_null());
    assert_eq!(bench.calls(&["invoke"]), [""; 0]);
    assert_eq!(bench.apply(&plan), [""; 0]);
    assert_eq!(text(&bench.first("invoke p").values[0], "password"), "swordfish");

    bench.script.log.lock().clear();
    bench.destroy();
    assert_eq!(bench.calls(&["invoke", "delete"]), ["invoke p", "delete a"]);
    assert_eq!(text(&bench.first("invoke p").values[0], "password"), "swordfish");
}

#[test]
fn no_action_starts_before_the_journal_has_it() {
    let mut bench = Bench::new(&triggering("events = [before_create]", ""));
    bench.sink_breaks_at = Some("barrier");
    assert_eq!(bench.run().len(), 1);
    assert_eq!(bench.calls(&["invoke", "create"]), [""; 0]);
}

#[test]
fn only_on_failure_taint_taints() {
    for (on_failure, errors, is_tainted) in [("halt", 1, false), ("continue", 0, false), ("taint", 1, true)] {
        let mut bench =
            Bench::new(&triggering(&format!("events = [after_create];on_failure = {on_failure}"), ""));
        bench.script.invoke.on("invoke p", fail);
        assert_eq!((bench.run().len(), bench.object("a").is_tainted()), (errors, is_tainted), "{on_failure}");
    }
}
