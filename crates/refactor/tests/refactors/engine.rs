//! The engine in this process, with the built-in provider and files in memory.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use terrane_addr::{AbsResourceInstance, Provider};
use terrane_config::{Config, EarlyInputs, Loader, Snapshot};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Context, Inputs, Interrupt, Plan, PlanOptions, ProvisionerRun, Provisioners, Silent};
use terrane_lang::FunctionContext;
use terrane_provider::{Builtin, Factories, RemoteStates};
use terrane_refactor::{Findings, Options, RootModule};
use terrane_state::{Intent, Sink, State, Update};
use terrane_value::schema::Block;
use terrane_value::{Str, Value};

pub fn with_blocks(files: &Snapshot, blocks: &str) -> Snapshot {
    let mut files = files.clone();
    files.folders.entry(".".into()).or_default().entry("moves.tf".into()).or_default().push_str(blocks);
    files
}

pub fn plan(files: &Snapshot, state: &State) -> Result<Plan, Diagnostics> {
    let (plan, diagnostics) = terrane_engine::plan(&context(&load(files)?), state, &PlanOptions::default());
    plan.filter(|_| !diagnostics.has_errors()).ok_or(diagnostics)
}

pub fn create(files: &Snapshot) -> Result<State, Diagnostics> {
    let plan = plan(files, &State::default())?;
    let (state, diagnostics) =
        terrane_engine::apply(&context(&load(files)?), &plan, &Inputs::new(), &Nothing);
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(state) }
}

pub fn discover(files: &Snapshot, state: &State) -> Result<Findings, Diagnostics> {
    let config = load(files)?;
    let root = RootModule {
        context: context(&config),
        state,
        inputs: &Inputs::new(),
        has_other_workspaces: &|| false,
    };
    let reload = |_, blocks: &str| load(&with_blocks(files, blocks));
    terrane_refactor::discover(
        &[root],
        &Options { rules: &[], refresh: true, reload: &reload, accept: &|_| Ok(false) },
    )
}

fn load(mut files: &Snapshot) -> Result<Config, Diagnostics> {
    let early =
        EarlyInputs { variable: &|_| Ok(None), workspace: "default", functions: &FunctionContext::default() };
    let (config, diagnostics) = Loader::new(files).load(Path::new("."), &early, &mut files);
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(config) }
}

fn context(config: &Config) -> Context<'_> {
    static INTERRUPT: Interrupt = Interrupt::new();
    static PROVIDERS: LazyLock<Factories> = LazyLock::new(|| {
        let mut providers = Factories::new();
        providers.insert(Provider::builtin(), Arc::new(Builtin::new(Arc::new(Nothing))));
        providers
    });
    Context {
        config,
        providers: &PROVIDERS,
        provisioners: &Nothing,
        substitutes: None,
        neighbours: None,
        workspace: "default",
        original_dir: ".".into(),
        functions: FunctionContext::default(),
        parallelism: 1,
        observer: &Silent,
        interrupt: &INTERRUPT,
    }
}

/// No storage, no other states and no provisioners.
struct Nothing;

impl Sink for Nothing {
    fn begin(&self, _: &State) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn intent(&self, _: Intent<'_>) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn barrier(&self) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn record(&self, _: Vec<Update>) -> Result<(), Diagnostic> {
        Ok(())
    }
}

impl RemoteStates for Nothing {
    fn validate(&self, _: &str, _: &Value) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn outputs(
        &self,
        _: &AbsResourceInstance,
        _: &str,
        _: &Value,
        _: &str,
    ) -> Result<Option<Vec<(Str, Value)>>, Diagnostic> {
        Ok(Some(Vec::new()))
    }
}

impl Provisioners for Nothing {
    fn schema(&self, _: &str) -> Option<&Block> {
        None
    }

    fn connection_schema(&self) -> &Block {
        static EMPTY: LazyLock<Block> = LazyLock::new(Block::default);
        &EMPTY
    }

    fn validate(&self, _: &str, _: &Value) -> Result<(), String> {
        Ok(())
    }

    fn run(&self, run: &ProvisionerRun<'_>) -> Result<(), String> {
        Err(format!("there is no provisioner {}", run.kind))
    }
}
