//! The time that the providers alone need for a command, which no engine can beat.
//!
//! `floor validate`, `floor plan` or `floor apply` runs that command in the current folder and records its calls. It
//! then times the same calls on one fresh process for each provider, from the start to the end of those processes. They
//! go out as fast as the default `-parallelism` allows, with no configuration, graph, state or output between them.
//! `bench/race --floor` runs it.

mod recording;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use terrane_diag::Diagnostics;
use terrane_engine::{Inputs, PlanOptions};
use terrane_provider::{Provider, end_plugins};
use terrane_root::{DEFAULT_PARALLELISM, Host, Root, failure};
use terrane_store::LockPurpose;

use recording::{Call, Tape};

fn main() -> ExitCode {
    let command = std::env::args().nth(1).unwrap_or_default();
    let measured = Root::open(&Host::from_process(), ".").and_then(|root| {
        let tape = record(&root, &command)?;
        end_plugins();
        replay(&root, &tape)
    });
    match measured {
        Ok(time) => println!("floor: {:.6} s", time.as_secs_f64()),
        Err(errors) => {
            eprintln!("{errors:?}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn record(root: &Root, command: &str) -> Result<Arc<Tape>, Diagnostics> {
    let (host, tape) = (root.host(), Arc::new(Tape::default()));
    let mut locked = root.lock(if command == "apply" { LockPurpose::Apply } else { LockPurpose::Plan })?;
    locked.providers = tape.attach(&locked.providers);
    let options = PlanOptions { inputs: locked.inputs()?, ..PlanOptions::default() };
    match command {
        "validate" => {
            host.check(terrane_engine::validate(&root.context(&locked.config, &locked.providers)?))?
        }
        "plan" => drop(host.accept(locked.plan(&options))?),
        "apply" => {
            let plan = host.accept(locked.plan(&options))?;
            host.accept(locked.apply(&plan, &Inputs::new()))?;
        }
        _ => return Err(failure("Unknown command", "Give validate, plan or apply.")),
    }
    locked.close().map(|_| tape)
}

/// A fresh process, which is configured once.
struct Callee {
    provider: Arc<dyn Provider>,
    configuration: Option<Call>,
    is_configured: OnceLock<bool>,
}

impl Callee {
    fn configure(&self) -> bool {
        *self.is_configured.get_or_init(|| self.configuration.iter().all(|call| call(&*self.provider)))
    }
}

fn replay(root: &Root, tape: &Tape) -> Result<Duration, Diagnostics> {
    let (factories, calls, mut used) = (root.providers()?, tape.calls.lock(), tape.providers.lock());
    let began = Instant::now();
    let mut callees = Vec::new();
    for (address, configuration) in used.drain(..) {
        let provider = factories.get(&address)?.start()?;
        callees.push(Callee { provider, configuration, is_configured: OnceLock::new() });
    }
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for callee in &callees {
            scope.spawn(|| callee.configure());
        }
        for _ in 0..DEFAULT_PARALLELISM {
            scope.spawn(|| {
                while let Some(entry) = calls.get(next.fetch_add(1, Relaxed)) {
                    let callee = &callees[entry.provider];
                    let is_ready = !entry.needs_configuration || callee.configure();
                    failures.fetch_add(usize::from(!(is_ready && (entry.call)(&*callee.provider))), Relaxed);
                }
            });
        }
    });
    end_plugins();
    match failures.into_inner() {
        0 => Ok(began.elapsed()),
        count => Err(failure("The replay failed", format!("{count} of {} calls gave errors.", calls.len()))),
    }
}
