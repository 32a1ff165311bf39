//! What providers see of rounds.

use terrane_diag::Diagnostic;
use terrane_engine::{DeferralReason, Plan};
use terrane_provider::{ProviderDiagnostic, Response};

use crate::bench::{Bench, block};

fn defer<T>(answer: &mut Response<T>) {
    let error = Diagnostic::error("Deferred", "Its kind of object is not installed yet.");
    *answer = Response::error(ProviderDiagnostic::deferring(DeferralReason::AbsentPrereq, error));
}

fn waiting(plan: &Plan) -> Vec<(String, DeferralReason)> {
    plan.deferred.changes.iter().map(|it| (it.name(), it.deferral.reason)).collect()
}

#[test]
fn a_provider_may_put_off_a_plan_or_a_read() {
    let first = block("read", "") + &block("gone", "");
    let second =
        block("read", "zone = 2") + &block("planned", "") + &block("user", "input = fake_thing.planned.id");
    let mut bench = Bench::after(&first, &(second + &block("free", "")));
    bench.script.plan.on("plan-create planned", defer);
    bench.script.read.always(|_, answer| defer(answer));
    assert_eq!(bench.plan_errors(), ["Deferred"; 3]);

    bench.options.allows_deferral = true;
    let plan = bench.open(&bench.save(&bench.plan())).unwrap();
    let own =
        ["gone", "planned", "read"].map(|it| (format!("fake_thing.{it}"), DeferralReason::AbsentPrereq));
    assert_eq!(
        waiting(&plan),
        [&own[..], &[("fake_thing.user".into(), DeferralReason::DeferredPrereq)]].concat()
    );
    assert_eq!(bench.apply(&plan), [""; 0]);
    assert_eq!(bench.changes(), ["create free"]);
    assert!(bench.instance("gone").is_some() && bench.instance("read").is_some());

    bench.script.plan.clear();
    bench.script.read.clear();
    bench.converge();
    assert!(!bench.plan().leaves_work());
}

#[test]
fn a_provider_with_unknown_settings_is_not_called() {
    let config = |zone: &str| {
        let provider = "provider fake {;alias = \"inner\";region = fake_thing.cluster.id;};";
        block("cluster", zone) + provider + &block("pod", "provider = fake.inner")
    };
    let mut bench = Bench::after(&(config("") + &block("old", "provider = fake.inner")), &config("zone = 2"));
    bench.options.allows_deferral = true;
    let plan = bench.plan();
    assert_eq!(
        waiting(&plan),
        ["old", "pod"].map(|it| (format!("fake_thing.{it}"), DeferralReason::ProviderConfigUnknown))
    );
    assert_eq!(bench.apply(&plan), [""; 0]);
    assert_eq!(bench.calls(&["configure", "read"]), ["configure ", "read cluster", "configure "]);
    assert_eq!(bench.changes(), ["delete cluster", "create cluster"]);
}
