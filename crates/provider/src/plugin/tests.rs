//! The host against real providers from the test mirror, and against scripts that misbehave.

use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use terrane_diag::Diagnostics;
use terrane_value::schema::Block;
use terrane_value::{Path as ValuePath, Value, json};

use super::*;
use crate::{ApplyRequest, ImportTarget, PlanRequest, RawState, ReadRequest};

/// A provider from the mirror that `TF_CLI_CONFIG_FILE` names.
pub(super) fn mirrored(name: &str) -> Spec {
    let environment = Environment::of_process();
    let settings =
        environment.variable("TF_CLI_CONFIG_FILE").expect("tests/lab/env.sh names the test mirror");
    let settings = std::fs::read_to_string(settings).unwrap();
    let mirror = settings.split('"').find(|text| text.starts_with('/')).unwrap();
    let only_entry = |folder: PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let namespaces = Path::new(mirror).join("registry.opentofu.org").read_dir().unwrap();
    let versions =
        namespaces.map(|namespace| namespace.unwrap().path().join(name)).find(|path| path.exists()).unwrap();
    Spec {
        address: Address::implied(name),
        launch: Launch::Executable(only_entry(only_entry(only_entry(versions)))),
        environment,
        shortcuts: Shortcuts::default(),
    }
}

fn script(folder: &Path, text: &str) -> PluginFactory {
    let (source, path) = (folder.join("source"), folder.join("provider"));
    std::fs::write(&source, format!("#!/bin/sh\n{text}\n")).unwrap();
    std::fs::set_permissions(&source, std::fs::Permissions::from_mode(0o755)).unwrap();
    // Copied by another process, or a fork in a parallel test could keep it open for writing.
    assert!(std::process::Command::new("cp").arg(&source).arg(&path).status().unwrap().success());
    PluginFactory::new(Address::implied("script"), path, Environment::of_process())
}

/// A real provider that records the id of each of its processes.
struct Recorded {
    folder: tempfile::TempDir,
    factory: PluginFactory,
}

impl Recorded {
    fn new(name: &str) -> Recorded {
        Recorded::with(name, Shortcuts::default())
    }

    fn with(name: &str, shortcuts: Shortcuts) -> Recorded {
        let Launch::Executable(real) = mirrored(name).launch else { unreachable!() };
        let folder = tempfile::tempdir().unwrap();
        let factory = script(folder.path(), &format!("echo $$ >> \"$0.pids\"; exec '{}'", real.display()));
        let factory = PluginFactory::of(Spec { shortcuts, ..factory.plugin.spec.clone() });
        Recorded { factory: factory.with_cache(folder.path(), "h1:test"), folder }
    }

    /// The same package in the next run.
    fn again(&self) -> PluginFactory {
        PluginFactory::of(self.factory.plugin.spec.clone()).with_cache(self.folder.path(), "h1:test")
    }

    fn pids(&self) -> Vec<Pid> {
        let text = std::fs::read_to_string(self.folder.path().join("provider.pids")).unwrap_or_default();
        text.lines().map(|line| Pid::from_raw(line.parse().unwrap()).unwrap()).collect()
    }

    fn configured(&self) -> (Arc<dyn Provider>, Arc<ProviderSchema>) {
        let (schema, provider) = (self.factory.schema().unwrap(), self.factory.start().unwrap());
        assert_eq!(provider.configure(&schema.provider.block.empty_value()).diagnostics, []);
        (provider, schema)
    }
}

fn object(block: &Block, text: &str) -> Value {
    block.coerce(&json::decode_implied(text).unwrap()).unwrap()
}

fn await_exit(pid: Pid) {
    while test_kill_process(pid).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

#[test]
#[ignore = "needs the lab"]
fn one_process_serves_a_resource_from_plan_to_import() {
    let random = Recorded::new("random");
    let (provider, schema) = random.configured();
    let (type_name, private, identity, provider_meta) = ("random_integer", &[][..], None, None);
    let block = &schema.resources.get(type_name).unwrap().block;
    let (prior, config) = (&block.null_value(), &object(block, r#"{"min": 4, "max": 4}"#));

    let request =
        PlanRequest { type_name, prior, proposed: config, config, private, identity, provider_meta };
    let planned = &provider.plan(request).value.unwrap().object.value;
    assert!(!planned.get("result").unwrap().is_known());
    let request = ApplyRequest { type_name, prior, planned, config, private, identity, provider_meta };
    let current = &provider.apply(request).value.unwrap().object.value;
    assert_eq!(current.get("result").unwrap().as_i64(), Some(4));

    let stored = json::encode(current, block.implied_type()).unwrap();
    assert_eq!(provider.upgrade_state(type_name, 0, RawState::Json(&stored)).value.as_ref(), Some(current));
    let read = provider.read(ReadRequest { type_name, current, private, identity, provider_meta });
    assert_eq!(&read.value.unwrap().value, current);
    assert_eq!(
        &provider.import(type_name, ImportTarget::Id("4,4,4")).value.unwrap()[0].object.value,
        current
    );

    let [pid] = random.pids()[..] else { panic!("one process") };
    drop(provider);
    await_exit(pid);
}

#[test]
#[ignore = "needs the lab"]
fn diagnostics_name_the_attribute() {
    let random = Recorded::new("random");
    let config = object(
        &random.factory.schema().unwrap().resources.get("random_string").unwrap().block,
        r#"{"length": 0}"#,
    );
    let response = random.factory.shared().unwrap().validate_resource_config("random_string", &config);
    assert_eq!((response.value, &response.diagnostics[0].path), (None, &Some(ValuePath::attr("length"))));
}

#[test]
#[ignore = "needs the lab"]
fn functions_are_called_without_configuring() {
    let time = PluginFactory::of(mirrored("time")).shared().unwrap();
    let parsed = time.call_function("duration_parse", &[Value::string("2h")]).unwrap();
    assert_eq!(parsed.get("minutes").unwrap().as_i64(), Some(120));
    assert!(time.call_function("duration_parse", &[Value::string("soon")]).is_err());
}

#[test]
#[ignore = "needs the lab"]
fn only_a_provider_with_a_fixed_schema_is_not_asked_again() {
    for (caches_schema, processes) in [(true, 1), (false, 2)] {
        let restapi = Recorded::with("restapi", Shortcuts { caches_schema, ..Shortcuts::default() });
        for factory in [&restapi.factory, &restapi.again()] {
            assert_eq!(factory.schema().unwrap().resources.names().collect::<Vec<_>>(), ["restapi_object"]);
        }
        assert_eq!(restapi.pids().len(), processes);
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_crash_is_one_error() {
    let null = Recorded::new("null");
    let (provider, schema) = null.configured();
    kill_process(null.pids()[0], Signal::KILL).unwrap();
    let mut diagnostics = Diagnostics::new();
    for instance in ["a", "b"] {
        let response = provider.validate_provider_config(&schema.provider.block.empty_value());
        response.report(&mut diagnostics, |error, _| error.about(instance));
    }
    collapse_plugin_failures(&mut diagnostics);
    let [error] = &diagnostics[..] else { panic!("{diagnostics}") };
    assert!(error.summary.contains("crashed") && error.detail.contains("SIGKILL"), "{error}");
}

#[test]
fn a_failed_start_quotes_the_crash_but_no_log() {
    let folder = tempfile::tempdir().unwrap();
    let factory = script(folder.path(), "echo 'panic: oh no' >&2; echo '[DEBUG] hunter2' >&2; exit 2");
    let error = factory.schema().unwrap_err();
    assert!(error.detail.contains("exit status: 2") && error.detail.ends_with("panic: oh no"), "{error}");
}

#[test]
#[ignore = "needs the lab"]
fn a_busy_process_is_replaced_unless_an_ephemeral_resource_is_open() {
    let random = Recorded::with("random", Shortcuts { restarts: true, ..Shortcuts::default() });
    let (provider, schema) = random.configured();
    let config =
        object(&schema.ephemeral_resources.get("random_password").unwrap().block, r#"{"length": 8}"#);
    let call =
        || assert!(!provider.validate_provider_config(&schema.provider.block.empty_value()).has_errors());

    let opened = provider.open_ephemeral("random_password", &config).value.unwrap();
    (0..=instance::CALLS_PER_PROCESS).for_each(|_| call());
    assert_eq!(random.pids().len(), 1);

    assert!(!provider.close_ephemeral("random_password", &opened.lease.private).has_errors());
    while random.pids().len() == 1 {
        call();
    }
    await_exit(random.pids()[0]);
    assert!(provider.open_ephemeral("random_password", &config).value.is_some());
}

#[test]
#[ignore = "needs the lab"]
fn a_shared_process_serves_the_next_phase_while_it_is_free_and_alive() {
    let shortcuts = Shortcuts { restarts: true, shares_process: true, ..Shortcuts::default() };
    let null = Recorded::with("null", shortcuts);
    drop(null.configured());
    let held = null.configured();
    assert_eq!(null.pids().len(), 1);

    drop((held, null.configured()));
    assert_eq!(null.pids().len(), 2);

    kill_process(null.pids()[1], Signal::KILL).unwrap();
    while null.factory.pool.lock().reusable.as_ref().is_some_and(|it| it.is_running()) {
        std::thread::yield_now();
    }
    drop(null.configured());
    assert_eq!(null.pids().len(), 3);
}

#[test]
fn a_development_build_of_a_known_provider_may_only_be_restarted() {
    let (program, environment) = (std::env::current_exe().unwrap(), Environment::of_process());
    let [released, overridden] = [PluginFactory::new, PluginFactory::overridden]
        .map(|create| create(Address::implied("random"), program.clone(), environment.clone()).plugin);
    assert!(released.verdicts.is_some() && overridden.verdicts.is_none());
    assert_eq!(overridden.spec.shortcuts, Shortcuts { restarts: true, ..Shortcuts::default() });
}

#[test]
fn a_provider_is_tuned_unless_the_user_has_done_so() {
    let folder = tempfile::tempdir().unwrap();
    let spec = script(folder.path(), r#"echo "$GOGC/$GOMEMLIMIT" >&2"#).plugin.spec.clone();
    let settings = |environment| {
        let error = PluginFactory::of(Spec { environment, ..spec.clone() }).schema().unwrap_err();
        error.detail.lines().last().unwrap().to_owned()
    };
    assert_eq!(settings(Environment::default()), format!("400/{}", memory::available().unwrap() / 2));
    assert_eq!(settings(Environment::default().with_variable("GOMEMLIMIT", "1GiB")), "400/1GiB");
    assert_eq!(settings(Environment::default().with_variable("GOGC", "50")), "50/");
}

#[test]
fn the_watchdog_kills_when_its_input_ends() {
    runtime().block_on(async {
        let mut sleeper = tokio::process::Command::new("sleep").arg("600").spawn().unwrap();
        let mut watchdog = command::watchdog(sleeper.id().unwrap()).spawn().unwrap();
        drop(watchdog.stdin.take());
        assert!(!sleeper.wait().await.unwrap().success());
    });
}
