//! A configuration, a state and the scripted provider, wired to the engine.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_addr::{AbsResourceInstance, Provider};
use terrane_config::{Config, EarlyInputs, Loader, LocatedModule, ModuleLocator, ModuleRequest, Snapshot};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{
    Context, Inputs, Interrupt, Mode, ParsedPlan, Plan, PlanOptions, ProvisionerRun, Provisioners, Silent,
    decode_object,
};
use terrane_lang::FunctionContext;
use terrane_provider::Factories;
use terrane_state::{Instance, Intent, Object, Sink, State, Update};
use terrane_value::Value;
use terrane_value::schema::Block;

use crate::fake::{self, Call, Fake, Script};

pub struct Bench {
    pub script: Arc<Script>,
    pub state: State,
    pub options: PlanOptions<'static>,
    pub parallelism: usize,
    pub interrupt: Arc<Interrupt>,
    /// The call, such as `record a`, from which on the sink fails.
    pub sink_breaks_at: Option<&'static str>,
    config: Config,
    providers: Factories,
}

impl Bench {
    /// In `root` a semicolon stands for a line break, and what follows `---` is the module in `./m`.
    pub fn new(root: &str) -> Bench {
        let (script, schema) = (Arc::new(Script::default()), Arc::new(fake::schema()));
        let mut providers = Factories::new();
        for (address, is_in_process) in [(Provider::implied("fake"), false), (Provider::builtin(), true)] {
            let fake = Fake { script: script.clone(), schema: schema.clone(), is_in_process };
            providers.insert(address, Arc::new(fake));
        }
        Bench {
            script,
            state: State::default(),
            options: PlanOptions::default(),
            parallelism: 1,
            interrupt: Arc::default(),
            sink_breaks_at: None,
            config: load(root),
            providers,
        }
    }

    /// With `first` applied, and `second` as the configuration.
    pub fn after(first: &str, second: &str) -> Bench {
        let mut bench = Bench::new(first);
        bench.converge();
        bench.edit(second);
        bench
    }

    /// Also empties the log.
    pub fn edit(&mut self, root: &str) {
        self.config = load(root);
        self.script.log.lock().clear();
    }

    fn context<'a>(&'a self, provisioners: &'a NoProvisioners) -> Context<'a> {
        Context {
            config: &self.config,
            providers: &self.providers,
            provisioners,
            substitutes: None,
            neighbours: None,
            workspace: "default",
            original_dir: ".".into(),
            functions: FunctionContext::default(),
            parallelism: self.parallelism,
            observer: &Silent,
            interrupt: &self.interrupt,
        }
    }

    pub fn try_plan(&self) -> (Option<Plan>, Diagnostics) {
        terrane_engine::plan(&self.context(&NoProvisioners::default()), &self.state, &self.options)
    }

    pub fn plan(&self) -> Plan {
        let (plan, diagnostics) = self.try_plan();
        assert!(!diagnostics.has_errors(), "{diagnostics}");
        plan.expect("a plan without errors is there")
    }

    /// The errors of a plan that must not be applicable.
    pub fn plan_errors(&self) -> Vec<String> {
        let (plan, diagnostics) = self.try_plan();
        assert!(plan.is_none_or(|plan| plan.errored));
        errors(&diagnostics)
    }

    /// Gives the errors. Whatever they are, a working sink must have been told of every object.
    pub fn apply(&mut self, plan: &Plan) -> Vec<String> {
        let journal = Journal { bench: self, state: Mutex::new(Some(self.state.clone())) };
        let provisioners = NoProvisioners::default();
        let (state, diagnostics) =
            terrane_engine::apply(&self.context(&provisioners), plan, &Inputs::new(), &journal);
        if let Some(recorded) = journal.state.into_inner() {
            assert!(recorded.resources == state.resources && recorded.outputs == state.outputs);
        }
        self.state = state;
        errors(&diagnostics)
    }

    /// Before the plan is applied.
    pub fn save(&self, plan: &Plan) -> Vec<u8> {
        plan.encode(&self.state, &self.providers).expect("a plan can be saved")
    }

    pub fn open(&self, saved: &[u8]) -> Result<Plan, Diagnostic> {
        ParsedPlan::parse(saved)?.resolve(&self.state)
    }

    pub fn run(&mut self) -> Vec<String> {
        let plan = self.plan();
        self.apply(&plan)
    }

    pub fn converge(&mut self) {
        assert_eq!(self.run(), [""; 0]);
    }

    pub fn destroy(&mut self) {
        self.options.mode = Mode::Destroy;
        self.converge();
        assert!(self.state.resources.is_empty());
    }

    /// The stored `fake_thing` with this name.
    pub fn instance(&self, name: &str) -> Option<&Instance> {
        self.state.instance(&thing(name))
    }

    pub fn object(&self, name: &str) -> &Object {
        self.state.object(&thing(name), None).expect("the object is stored")
    }

    pub fn value(&self, name: &str) -> Value {
        let schema = fake::schema();
        let block = &schema.resources.get("fake_thing").expect("it is in the schema").block;
        decode_object(self.object(name), block).expect("the object fits its schema")
    }

    /// The logged calls with one of these verbs.
    pub fn calls(&self, verbs: &[&str]) -> Vec<String> {
        let log = self.script.log.lock();
        let is_wanted = |what: &String| what.split(' ').next().is_some_and(|verb| verbs.contains(&verb));
        log.iter().map(|call| call.what.clone()).filter(is_wanted).collect()
    }

    pub fn changes(&self) -> Vec<String> {
        self.calls(&["create", "update", "delete"])
    }

    pub fn first(&self, what: &str) -> Call {
        let found = self.script.log.lock().iter().find(|call| call.what == what).cloned();
        found.unwrap_or_else(|| panic!("there was no call {what:?}"))
    }
}

pub fn thing(name: &str) -> AbsResourceInstance {
    format!("fake_thing.{name}").parse().expect("the address is valid")
}

/// A `fake_thing` that carries its own name.
pub fn block(name: &str, body: &str) -> String {
    format!("resource fake_thing {name} {{;name = {name:?};{body};}};")
}

fn errors(diagnostics: &Diagnostics) -> Vec<String> {
    diagnostics.iter().filter(|it| it.is_error()).map(|it| it.summary.clone()).collect()
}

fn load(text: &str) -> Config {
    let mut files = Snapshot::default();
    for (folder, text) in [".", "m"].into_iter().zip(text.split("---")) {
        files.folders.entry(folder.into()).or_default().insert("main.tf".into(), text.replace(';', "\n"));
    }
    let functions = FunctionContext::default();
    let early = EarlyInputs { variable: &|_| Ok(None), workspace: "default", functions: &functions };
    let (config, diagnostics) = Loader::new(&files).load(Path::new("."), &early, &mut OneModule);
    assert!(!diagnostics.has_errors(), "{diagnostics}");
    config
}

struct OneModule;

impl ModuleLocator for OneModule {
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>> {
        requests.iter().map(|_| Ok(LocatedModule { dir: "m".into(), version: None })).collect()
    }
}

#[derive(Default)]
struct NoProvisioners(Block);

impl Provisioners for NoProvisioners {
    fn schema(&self, _: &str) -> Option<&Block> {
        None
    }

    fn connection_schema(&self) -> &Block {
        &self.0
    }

    fn validate(&self, kind: &str, _: &Value) -> Result<(), String> {
        Err(format!("there is no {kind}"))
    }

    fn run(&self, run: &ProvisionerRun<'_>) -> Result<(), String> {
        self.validate(run.kind, run.arguments)
    }
}

/// Logs beside the provider, so that the order of both shows.
struct Journal<'a> {
    bench: &'a Bench,
    /// `None` once it is broken.
    state: Mutex<Option<State>>,
}

impl Journal<'_> {
    fn write(&self, what: String, change: impl FnOnce(&mut State)) -> Result<(), Diagnostic> {
        let mut state = self.state.lock();
        state.take_if(|_| self.bench.sink_breaks_at == Some(&what));
        self.bench.script.note(what);
        state.as_mut().map(change).ok_or_else(|| Diagnostic::error("Disk full", "Nothing was written."))
    }
}

impl Sink for Journal<'_> {
    fn begin(&self, start: &State) -> Result<(), Diagnostic> {
        self.write("begin".into(), |state| state.clone_from(start))
    }

    fn intent(&self, Intent { addr, .. }: Intent<'_>) -> Result<(), Diagnostic> {
        self.write(format!("intent {}", addr.resource.name), |_| {})
    }

    fn barrier(&self) -> Result<(), Diagnostic> {
        self.write("barrier".into(), |_| {})
    }

    fn record(&self, updates: Vec<Update>) -> Result<(), Diagnostic> {
        let name = match &updates[0] {
            Update::Object { addr, .. } => &addr.resource.name,
            Update::Output { name, .. } => name,
        };
        self.write(format!("record {name}"), |state| updates.iter().for_each(|update| state.apply(update)))
    }
}
