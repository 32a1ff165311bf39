//! Making the nodes.

use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use terrane_addr::AbsProviderConfig;
use terrane_config::{Config, ModuleCall, Resource};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Evaluator, NoVariables};
use terrane_provider::data_store::schema_with_store;
use terrane_state::State;
use terrane_value::Value;

use super::{
    Declared, Graph, ImportBlock, ModuleId, ModuleNode, Node, NodeId, NodeKind, ROOT, ResourceNode,
    resource_schema,
};
use crate::Context;
use crate::data_store::{blocks_that_keep_a_store, schema_for_written_store};

impl<'a> Graph<'a> {
    pub(super) fn declare(&mut self, context: &Context<'a>, state: &State) {
        let stored: FxHashSet<_> = state.providers().collect();
        self.spellings = stored.iter().map(|&provider| (provider.canonical(), provider.clone())).collect();
        // Each module has its start and its end, and a few nodes have no name.
        self.nodes.reserve(context.config.walk().map(|config| named_in(config) + 3).sum());
        self.resources.reserve(context.config.walk().map(|config| config.module.resources.len()).sum());
        let mut first_calls = FxHashMap::default();
        let mut pending = vec![(context.config, None)];
        while let Some((config, caller)) = pending.pop() {
            let first_call =
                *first_calls.entry(Arc::as_ptr(&config.module)).or_insert(self.modules.next_idx());
            let module = self.declare_module(config, caller, first_call);
            self.declare_contents(context, module);
            let calls = config.module.module_calls.values().rev();
            pending.extend(
                calls.filter_map(|call| Some((config.children.get(&call.name)?, Some((module, &**call))))),
            );
        }
        for module in self.modules.indices() {
            let config = self.modules[module].config;
            config.module.imports.iter().for_each(|block| self.declare_import(ImportBlock { module, block }));
        }
        for address in blocks_that_keep_a_store(state) {
            let kind = self.find_resource(&address).map(|node| &mut self.nodes[node].kind);
            if let Some(NodeKind::Resource(it)) = kind
                && let Some(schema) = schema_with_store(&it.block.provider, &address.resource.type_name)
            {
                it.schema = schema.clone();
            }
        }
        let mut stored: Vec<_> = stored.into_iter().collect();
        stored.sort();
        for provider in stored {
            self.default_provider(context, &self.qualified(provider));
        }
    }

    pub(super) fn add(&mut self, module: ModuleId, kind: NodeKind<'a>) -> NodeId {
        self.nodes.push(Node { module, kind, edges: Vec::new(), faults: Diagnostics::new() })
    }

    pub(super) fn add_named(&mut self, module: ModuleId, name: Declared<'a>, kind: NodeKind<'a>) -> NodeId {
        let node = self.add(module, kind);
        let ModuleNode { names, expand, is_repeat, .. } = &mut self.modules[module];
        if !*is_repeat {
            Arc::make_mut(names).insert(name, node.index() - expand.index());
        }
        debug_assert_eq!(self.find(module, name), Some(node));
        node
    }

    fn declare_module(
        &mut self,
        config: &'a Config,
        caller: Option<(ModuleId, &'a ModuleCall)>,
        first_call: ModuleId,
    ) -> ModuleId {
        let module = self.modules.next_idx();
        let (expand, close) = (self.add(module, NodeKind::Expand), self.add(module, NodeKind::Close));
        let children = FxHashMap::with_capacity_and_hasher(config.children.len(), FxBuildHasher);
        let is_repeat = first_call != module;
        let names = match is_repeat {
            true => self.modules[first_call].names.clone(),
            false => Arc::new(FxHashMap::with_capacity_and_hasher(named_in(config), FxBuildHasher)),
        };
        let outputs = Vec::new();
        self.modules.push(ModuleNode { config, caller, expand, close, children, outputs, is_repeat, names });
        if let Some((parent, call)) = caller {
            self.modules[parent].children.insert(&call.name, module);
        }
        module
    }

    fn declare_contents(&mut self, context: &Context<'a>, module: ModuleId) {
        let config = self.modules[module].config;
        let contents = &config.module;
        for variable in contents.variables.values() {
            self.add_named(module, Declared::Variable(&variable.name), NodeKind::Variable(variable));
        }
        for local in contents.locals.values() {
            self.add_named(module, Declared::Local(&local.name), NodeKind::Local(local));
        }
        for block in contents.provider_configs.values() {
            let (provider, alias) = (block.provider.clone(), block.address.alias.clone());
            self.add_provider(
                context,
                module,
                AbsProviderConfig { module: config.path.clone(), provider, alias },
                Some(block),
            );
        }
        for block in contents.resources.values() {
            self.declare_resource(context, module, block);
        }
        self.declare_actions(context, module);
        self.declare_lists(context, module);
        for output in contents.outputs.values() {
            let node = self.add_named(module, Declared::Output(&output.name), NodeKind::Output(output));
            self.modules[module].outputs.push(node);
        }
        for check in contents.checks.values() {
            self.add(module, NodeKind::Check(check));
        }
    }

    fn declare_resource(&mut self, context: &Context<'a>, module: ModuleId, block: &'a Resource) {
        let config = self.modules[module].config;
        let mut faults = Diagnostics::new();
        let schema = resource_schema(context.providers, &block.provider, &block.address)
            .map(|schema| schema_for_written_store(block).unwrap_or(schema));
        let place = |error: Diagnostic| {
            // A provider that is missing is reported once, not at each of its resources.
            if context.providers.schema(&block.provider).is_ok() { error.at(block.type_span) } else { error }
        };
        let resource = ResourceNode {
            address: block.address.in_module(&config.path),
            block,
            schema: faults.absorb(schema.map_err(place)).unwrap_or_default(),
            binding: None,
            provider_meta: faults.absorb(provider_meta(context, config, block)).flatten(),
            imports: Vec::new(),
            self_reference: None,
            is_in_process: context
                .providers
                .get(&block.provider)
                .is_ok_and(|factory| factory.is_in_process()),
        };
        self.resources.insert(resource.address.clone(), self.nodes.next_idx());
        let node = self.add_named(
            module,
            Declared::Resource(&block.address),
            NodeKind::Resource(Box::new(resource)),
        );
        self.nodes[node].faults = faults;
    }

    fn declare_import(&mut self, import: ImportBlock<'a>) {
        let relative = &import.block.resource;
        let target =
            relative.resource.in_module(&self.modules[import.module].config.path.join(&relative.module));
        match self.find_resource(&target).map(|node| &mut self.nodes[node].kind) {
            Some(NodeKind::Resource(resource)) => resource.imports.push(import),
            _ if import.module == ROOT => drop(self.add(ROOT, NodeKind::Adoption(import.block, None))),
            // Loading has found the target, so a test has overridden its module.
            _ => {}
        }
    }
}

fn named_in(Config { module, .. }: &Config) -> usize {
    module.variables.len() + module.locals.len() + module.resources.len() + module.outputs.len()
}

fn provider_meta(
    context: &Context<'_>,
    config: &Config,
    block: &Resource,
) -> Result<Option<Value>, Diagnostics> {
    let Some(meta) = config.module.provider_metas.get(&block.provider) else { return Ok(None) };
    let Ok(provider) = context.providers.schema(&block.provider) else { return Ok(None) };
    let Some(schema) = &provider.provider_meta else {
        let detail = format!("The provider {} takes no provider_meta block.", block.provider.for_display());
        return Err(Diagnostic::error("Unsupported provider_meta block", detail).at(meta.span).into());
    };
    Evaluator::new(&NoVariables, &context.functions).decode(&meta.body, &schema.block).map(Some)
}
