//! The configuration and the providers of one run, as its test file changes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_addr::{
    AbsProviderConfig, ConfigResource, InstanceKey, LocalProviderConfig, ModulePath, ProviderInstance,
};
use terrane_config::{
    Config, Module, Name, Output, Overrides, ProviderConfig, TestFile, TestProvider, TestRun,
    provider_instances,
};
use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_engine::{Inputs, Substitutes, Transcript, conceal_secrets};
use terrane_lang::{Evaluator, FunctionContext};
use terrane_provider::{Factories, Provider};
use terrane_syntax::{Body, Expr, ExprKind};
use terrane_value::Value;

use super::mock::{Defaults, MockProvider};
use super::variables::{TestScope, known};

pub struct Stage<'a> {
    pub config: Config,
    /// Only those that the module declares.
    pub inputs: Inputs,
    /// The others, which assertions can still read.
    pub other_inputs: Inputs,
    pub functions: FunctionContext,
    pub warnings: Diagnostics,
    factories: &'a Factories,
    scope: TestScope,
    /// By their addresses in the root module, with the canonical host.
    providers: BTreeMap<AbsProviderConfig, (LocalProviderConfig, &'a TestProvider)>,
    overridden: BTreeMap<ConfigResource, Value>,
    started: Mutex<BTreeMap<ProviderInstance, Arc<dyn Provider>>>,
    transcript: Transcript,
}

impl<'a> Stage<'a> {
    pub fn new(
        (file, run): (&'a TestFile, &'a TestRun),
        config: &Config,
        (inputs, scope): (Inputs, TestScope),
        factories: &'a Factories,
        functions: FunctionContext,
    ) -> Result<Stage<'a>, Diagnostics> {
        let (inputs, other_inputs) =
            inputs.into_iter().partition(|(name, _)| config.module.variables.contains_key(name));
        let mut stage = Stage {
            config: config.clone(),
            inputs,
            other_inputs,
            functions,
            warnings: Diagnostics::new(),
            factories,
            scope,
            providers: BTreeMap::new(),
            overridden: BTreeMap::new(),
            started: Mutex::default(),
            transcript: Transcript::default(),
        };
        let passed = run
            .providers
            .iter()
            .filter_map(|it| Some((&it.in_child.config, file.providers.get(&it.in_parent.config)?)));
        for (name, provider) in passed.chain(file.providers.iter().filter(|_| run.providers.is_empty())) {
            stage.replace_provider(name, provider)?;
        }
        // The run's come last, and so win.
        for overrides in [&file.overrides, &run.overrides] {
            stage.apply_overrides(overrides, config)?;
        }
        Ok(stage)
    }

    /// The outputs of the earlier runs.
    pub fn runs(&self) -> &Value {
        &self.scope.runs
    }

    /// The module gets an empty block, and [`Substitutes::provider`] supplies the provider itself.
    fn replace_provider(
        &mut self,
        name: &LocalProviderConfig,
        written: &'a TestProvider,
    ) -> Result<(), Diagnostics> {
        let provider = self.config.module.provider_for(&name.local_name);
        if !self.config.provider_requirements().keys().any(|required| required.same_as(&provider)) {
            return Ok(());
        }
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
        };
        self.providers.insert(address.canonical(), (name.clone(), written));
        let (address, body) = (name.clone(), Body::default());
        let empty = ProviderConfig { address, provider, body, is_empty: true, ..written.config.clone() };
        Arc::make_mut(&mut self.config.module).provider_configs.insert(name.clone(), empty);
        Ok(())
    }

    fn apply_overrides(&mut self, overrides: &Overrides, original: &Config) -> Result<(), Diagnostic> {
        let missing = |kind: &str, target: String, span: &Span| {
            let detail = "The module that this run tests does not declare the target of this override.";
            Diagnostic::error(format!("{kind} not found: {target}"), detail).at(*span)
        };
        for (target, (values, span)) in &overrides.resources {
            original.resource(target).ok_or_else(|| missing("Resource", target.to_string(), span))?;
            self.overridden.insert(target.clone(), values.clone());
        }
        for (target, (outputs, span)) in &overrides.modules {
            let module = &original
                .descendant(target)
                .ok_or_else(|| missing("Module", target.to_string(), span))?
                .module;
            for name in outputs.keys().filter(|name| !module.outputs.contains_key(*name)) {
                let detail =
                    format!("{target} declares no such output, so the override's value is not used.");
                let warning = Diagnostic::warning(format!("Output not found: {name}"), detail).at(*span);
                self.warnings.push(warning.maybe_hint(did_you_mean(name, module.outputs.keys())));
            }
            let child = target
                .names()
                .iter()
                .try_fold(&mut self.config, |parent, name| parent.children.get_mut(name));
            if let Some(child) = child {
                child.module = Arc::new(hollowed(module, outputs));
                child.children.clear();
                child.provider_instances.clear();
            }
        }
        Ok(())
    }

    fn start(
        &self,
        address: &ProviderInstance,
        name: &LocalProviderConfig,
        written: &TestProvider,
    ) -> Started {
        let factory = self.factories.get(&address.config.provider)?;
        if let Some(mock) = &written.mock {
            return Ok(Arc::new(MockProvider::new(factory.clone(), Defaults::ByType(mock.defaults.clone()))));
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
}

type Started = Result<Arc<dyn Provider>, Diagnostics>;

impl Substitutes for Stage<'_> {
    fn transcript(&self) -> Option<&Transcript> {
        Some(&self.transcript)
    }

    fn provider(&self, address: &ProviderInstance) -> Option<Started> {
        let (name, written) = self.providers.get(&address.config.canonical())?;
        if let Some(running) = self.started.lock().get(address) {
            return Some(Ok(running.clone()));
        }
        let started = self.start(address, name, written);
        Some(started.inspect(|provider| _ = self.started.lock().insert(address.clone(), provider.clone())))
    }

    fn resource(&self, address: &ConfigResource, provider: &ProviderInstance) -> Option<Arc<dyn Provider>> {
        let in_mock = || {
            let (_, written) = self.providers.get(&provider.config.canonical())?;
            written.mock.as_ref()?.overrides.resources.get(address).map(|(values, _)| values)
        };
        let values = self.overridden.get(address).or_else(in_mock)?;
        let factory = self.factories.get(&provider.config.provider).ok()?;
        Some(Arc::new(MockProvider::new(factory.clone(), Defaults::Fixed(values.clone()))))
    }
}

/// A module that takes the same arguments, declares nothing, and has constant outputs.
fn hollowed(module: &Module, values: &BTreeMap<Name, Expr>) -> Module {
    let output = |(name, output): (&Name, &Output)| {
        let expr = values.get(name).cloned().unwrap_or_else(|| Expr::new(ExprKind::Null, output.expr.span));
        (name.clone(), Output { expr, depends_on: Vec::new(), preconditions: Vec::new(), ..output.clone() })
    };
    let mut variables = module.variables.clone();
    variables.values_mut().for_each(|variable| variable.validations.clear());
    Module {
        dir: module.dir.clone(),
        variables,
        outputs: module.outputs.iter().map(output).collect(),
        required_providers: module.required_providers.clone(),
        ..Module::default()
    }
}
