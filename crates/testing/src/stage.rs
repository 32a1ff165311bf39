//! The configuration and the providers of one run, as its test file changes them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use terrane_addr::{
    AbsProviderConfig, AbsResourceInstance, InstanceKey, LocalProviderConfig, ModuleInstance, ModulePath,
    ProviderInstance, ResourceMode,
};
use terrane_config::{
    Condition, Config, Module, Name, Output, OverrideDuring, ProviderConfig, TestProvider, TestRun,
    provider_instances,
};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Inputs, Substitutes, Transcript, conceal_secrets};
use terrane_lang::{Evaluator, FunctionContext};
use terrane_provider::{Factories, Provider};
use terrane_syntax::{Body, Expr, ExprKind};
use terrane_value::Value;

use crate::mock::{Foresight, Given, MockProvider, Recipe};
use crate::overrides::OverrideTable;
use crate::providers::Passed;
use crate::variables::{TestScope, known};

pub struct Stage<'a> {
    pub config: Config,
    /// Only those that the module declares.
    pub inputs: Inputs,
    pub scope: TestScope<'a>,
    pub functions: FunctionContext,
    run: &'a TestRun,
    factories: &'a Factories,
    /// By their addresses in the root module, with the canonical host.
    providers: BTreeMap<AbsProviderConfig, Replacement<'a>>,
    overrides: OverrideTable<'a>,
    /// For the mocks that have no `override_during`.
    foresight: Foresight,
    has_untimed_mocks: AtomicBool,
    has_late_mocks: AtomicBool,
    started: Mutex<BTreeMap<ProviderInstance, Arc<dyn Provider>>>,
    transcript: Transcript,
}

/// A block of the test file, in place of one of the module's.
struct Replacement<'a> {
    name: &'a LocalProviderConfig,
    written: &'a TestProvider,
    /// Of a mock, by mode and type.
    defaults: BTreeMap<(ResourceMode, Name), Given>,
}

impl<'a> Stage<'a> {
    pub fn new(
        run: &'a TestRun,
        config: &Config,
        scope: TestScope<'a>,
        passed: Vec<Passed<'a>>,
        factories: &'a Factories,
    ) -> Result<Stage<'a>, Diagnostics> {
        let file = scope.file;
        let mut stage = Stage {
            config: config.clone(),
            inputs: scope.inputs()?,
            scope,
            functions: file.functions.clone(),
            run,
            factories,
            providers: BTreeMap::new(),
            overrides: OverrideTable::default(),
            foresight: Foresight::All,
            has_untimed_mocks: AtomicBool::new(false),
            has_late_mocks: AtomicBool::new(false),
            started: Mutex::default(),
            transcript: Transcript::default(),
        };
        passed.into_iter().try_for_each(|passed| stage.replace_provider(passed))?;
        stage.overrides.add(&file.file.overrides, None, config, file)?;
        stage.overrides.add(&run.overrides, None, config, file)?;
        stage.overrides.whole_modules().for_each(|path| hollow_out(&mut stage.config, path));
        Ok(stage)
    }

    /// Whether a managed resource was mocked without an `override_during`.
    pub fn has_untimed_mocks(&self) -> bool {
        self.has_untimed_mocks.load(Relaxed)
    }

    /// Whether mocked values were kept from a plan, as only Terraform does.
    pub fn withholds_values(&self) -> bool {
        self.has_late_mocks.load(Relaxed) || self.foresight != Foresight::All
    }

    /// Gets ready for another plan.
    pub fn restart(&mut self, foresight: Foresight) {
        self.foresight = foresight;
        self.transcript = Transcript::default();
    }

    /// The module gets an empty block, and [`Substitutes::provider`] supplies the provider itself.
    fn replace_provider(
        &mut self,
        Passed { name, provider, written }: Passed<'a>,
    ) -> Result<(), Diagnostics> {
        self.config.provider_instances.remove(name);
        if let Some(for_each) = &written.config.for_each {
            let collection = Evaluator::new(&self.scope, &self.functions).eval(for_each)?;
            self.config
                .provider_instances
                .insert(name.clone(), provider_instances(&collection, for_each.span)?);
        }
        let address = AbsProviderConfig {
            module: ModulePath::root(),
            provider: provider.clone(),
            alias: name.alias.clone(),
        }
        .canonical();
        let (file, mut defaults) = (self.scope.file, BTreeMap::new());
        if let Some(mock) = &written.mock {
            self.overrides.add(&mock.overrides, Some((&address, mock.during)), &self.config, file)?;
            for (kind, values) in &mock.defaults {
                defaults.insert(kind.clone(), Given::new(values, mock.during, file)?);
            }
        }
        self.providers.insert(address, Replacement { name, written, defaults });
        let blocks = &mut Arc::make_mut(&mut self.config.module).provider_configs;
        blocks.retain(|other, block| other.alias != name.alias || !block.provider.same_as(&provider));
        let (address, body) = (name.clone(), Body::default());
        blocks.insert(
            name.clone(),
            ProviderConfig { address, provider, body, is_empty: true, ..written.config.clone() },
        );
        Ok(())
    }

    fn start(
        &self,
        address: &ProviderInstance,
        &Replacement { name, written, .. }: &Replacement<'_>,
    ) -> Started {
        let factory = self.factories.get(&address.config.provider)?;
        if written.mock.is_some() {
            return Ok(Arc::new(MockProvider::new(factory.clone(), Recipe::default())));
        }
        let mut scope = self.scope.clone();
        if let (InstanceKey::Str(key), Some(instances)) =
            (&address.key, self.config.provider_instances.get(name))
        {
            scope.each = instances
                .get(key)
                .map(|value| Value::object([("key", key.clone().into()), ("value", value.clone())]));
        }
        let schema = factory.schema()?;
        let settings =
            Evaluator::new(&scope, &self.functions).decode(&written.config.body, &schema.provider.block)?;
        let secrets = schema.provider.block.mark_sensitive(&known(settings, written.config.span)?);
        let (settings, provider) = (secrets.unmark_deep().0, factory.start()?);
        let mut diags = Diagnostics::new();
        let place = |mut found: Diagnostic, _: Option<&_>| {
            conceal_secrets(&mut found, &secrets);
            found.or_at(written.config.span)
        };
        let is_valid = provider.validate_provider_config(&settings).report(&mut diags, place).is_some();
        let is_ready = is_valid && provider.configure(&settings).report(&mut diags, place).is_some();
        if is_ready { Ok(provider) } else { Err(diags) }
    }

    /// What the objects of one instance are made of, if it is mocked or overridden.
    fn recipe(&self, address: &AbsResourceInstance, provider: &AbsProviderConfig) -> Option<Recipe> {
        let (resource, overriding) = (&address.resource, self.overrides.resource(address, provider));
        let (given, during) = match overriding {
            Some(given) => (Some(given), given.during),
            None => {
                let replacement = self.providers.get(provider)?;
                let mock = replacement.written.mock.as_ref()?;
                let given = replacement.defaults.get(&(resource.mode, resource.type_name.clone()));
                (given, given.map_or(mock.during, |given| given.during))
            }
        };
        let foresight = match during {
            _ if !resource.is_managed() => Foresight::All,
            Some(OverrideDuring::Plan) => Foresight::All,
            Some(OverrideDuring::Apply) => {
                self.has_late_mocks.store(true, Relaxed);
                Foresight::Nothing
            }
            None => {
                self.has_untimed_mocks.store(true, Relaxed);
                self.foresight
            }
        };
        // An object that a later run makes again is another object, but a read gives the same each time.
        let occasion = if resource.is_managed() { &*self.run.name } else { &*self.run.state_key };
        Some(Recipe {
            given: given.cloned(),
            is_override: overriding.is_some(),
            foresight,
            seed: format!("{occasion} {address}"),
            remarks: self.scope.file.remarks.clone(),
        })
    }
}

type Started = Result<Arc<dyn Provider>, Diagnostics>;

impl Substitutes for Stage<'_> {
    fn transcript(&self) -> Option<&Transcript> {
        Some(&self.transcript)
    }

    fn provider(&self, address: &ProviderInstance) -> Option<Started> {
        let replacement = self.providers.get(&address.config.canonical())?;
        if let Some(running) = self.started.lock().get(address) {
            return Some(Ok(running.clone()));
        }
        let started = self.start(address, replacement);
        Some(started.inspect(|provider| _ = self.started.lock().insert(address.clone(), provider.clone())))
    }

    fn resource(
        &self,
        address: &AbsResourceInstance,
        provider: &ProviderInstance,
    ) -> Option<Arc<dyn Provider>> {
        let recipe = self.recipe(address, &provider.config.canonical())?;
        let factory = self.factories.get(&provider.config.provider).ok()?;
        Some(Arc::new(MockProvider::new(factory.clone(), recipe)))
    }

    fn module(&self, address: &ModuleInstance) -> Option<Value> {
        self.overrides.module(address).cloned()
    }
}

/// Leaves a call only its variables and the names of its outputs, so that no provider is needed for its content.
fn hollow_out(config: &mut Config, path: &ModulePath) {
    let Some(child) = path.names().iter().try_fold(config, |parent, name| parent.children.get_mut(name))
    else {
        return;
    };
    let module = &child.module;
    let output = |(name, output): (&Name, &Output)| {
        let expr = Expr::new(ExprKind::Null, output.expr.span);
        (name.clone(), Output { expr, depends_on: Vec::new(), preconditions: Vec::new(), ..output.clone() })
    };
    let reads_only_variables = |rule: &Condition| {
        let mut references =
            [&rule.condition, &rule.error_message].into_iter().flat_map(Expr::free_traversals);
        references.all(|reference| &*reference.root == "var")
    };
    let mut variables = module.variables.clone();
    variables.values_mut().for_each(|variable| variable.validations.retain(reads_only_variables));
    child.module = Arc::new(Module {
        dir: module.dir.clone(),
        variables,
        outputs: module.outputs.iter().map(output).collect(),
        required_providers: module.required_providers.clone(),
        ..Module::default()
    });
    child.children.clear();
    child.provider_instances.clear();
}
