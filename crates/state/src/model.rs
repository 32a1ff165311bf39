//! The whole state, and the operations that keep it well formed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use terrane_addr::{
    AbsProviderConfig, AbsResource, AbsResourceInstance, DeposedKey, InstanceKey, Name, Provider,
    ProviderInstance, Target,
};
use terrane_value::Value;

use crate::pairing::pair_up;
use crate::{ByKey, CheckResults, Json, Object, UnknownFields};

/// No resource is without instances, and no instance without objects. The methods keep it so.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Tells unrelated states apart. Empty until the state is first stored.
    pub lineage: String,
    /// Grows with each stored change.
    pub serial: u64,
    /// Copies of a state share each resource until one of them changes it.
    pub resources: BTreeMap<AbsResource, Arc<ResourceState>>,
    /// The root module's outputs.
    pub outputs: BTreeMap<Name, Output>,
    pub check_results: CheckResults,
    /// Check results about kinds of objects that a later version introduced, sorted.
    pub unknown_checks: Vec<Json>,
    pub unknown_fields: UnknownFields,
}

/// The keys of each resource's instances, in order.
pub type Listing = BTreeMap<AbsResource, Vec<InstanceKey>>;

/// The instances share one provider configuration, as the stored format requires. Only its key may differ.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceState {
    pub instances: ByKey<Instance>,
    pub unknown_fields: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub provider: ProviderInstance,
    pub current: Option<Arc<Object>>,
    /// Objects that were replaced and are still to be destroyed.
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// Wholly known, and without marks.
    pub value: Value,
    pub sensitive: bool,
    pub deprecated: Option<String>,
    pub unknown_fields: UnknownFields,
}

impl Output {
    pub fn new(value: Value, sensitive: bool) -> Self {
        Output { value, sensitive, deprecated: None, unknown_fields: UnknownFields::new() }
    }
}

impl Instance {
    pub fn new(provider: ProviderInstance) -> Self {
        Instance { provider, current: None, deposed: BTreeMap::new() }
    }

    /// The deposed object with this key, or the current one.
    pub fn object(&self, deposed: Option<DeposedKey>) -> Option<&Arc<Object>> {
        deposed.map_or(self.current.as_ref(), |key| self.deposed.get(&key))
    }

    /// The current object, then the deposed ones.
    pub fn objects(&self) -> impl Iterator<Item = (Option<DeposedKey>, &Arc<Object>)> {
        let deposed = self.deposed.iter().map(|(key, object)| (Some(*key), object));
        self.current.iter().map(|object| (None, object)).chain(deposed)
    }

    pub fn objects_mut(&mut self) -> impl Iterator<Item = &mut Arc<Object>> {
        self.current.iter_mut().chain(self.deposed.values_mut())
    }

    /// Stores or removes an object, and returns the one that was there.
    pub fn set(&mut self, deposed: Option<DeposedKey>, object: Option<Arc<Object>>) -> Option<Arc<Object>> {
        match (deposed, object) {
            (None, object) => std::mem::replace(&mut self.current, object),
            (Some(key), Some(object)) => self.deposed.insert(key, object),
            (Some(key), None) => self.deposed.remove(&key),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.current.is_none() && self.deposed.is_empty()
    }
}

impl ResourceState {
    pub fn provider_config(&self) -> Option<&AbsProviderConfig> {
        self.instances.values().next().map(|instance| &instance.provider.config)
    }

    /// Makes `config` that of every instance, and returns it in the spelling that is already in use.
    fn adopt_provider(&mut self, config: &AbsProviderConfig) -> AbsProviderConfig {
        if let Some(present) = self.provider_config().filter(|present| present.same_as(config)) {
            return present.clone();
        }
        self.instances.values_mut().for_each(|instance| instance.provider.config = config.clone());
        config.clone()
    }
}

impl State {
    /// Whether there are neither resources nor outputs.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub fn has_managed_resources(&self) -> bool {
        self.resources.keys().any(|address| address.resource.is_managed())
    }

    /// Whether all but lineage and serial is equal.
    pub fn same_content(&self, other: &State) -> bool {
        let State {
            lineage: _,
            serial: _,
            resources,
            outputs,
            check_results,
            unknown_checks,
            unknown_fields,
        } = self;
        *resources == other.resources
            && *outputs == other.outputs
            && *check_results == other.check_results
            && *unknown_checks == other.unknown_checks
            && *unknown_fields == other.unknown_fields
    }

    /// Gives up its own copy of each instance that `other` has too, so that two states that were read apart take
    /// the memory of one.
    pub fn share_with(&mut self, other: &State) {
        for (_, ours, theirs) in pair_up(&mut self.resources, &other.resources) {
            let Some((ours, theirs)) = ours.zip(theirs) else { continue };
            if ours == theirs {
                ours.clone_from(theirs);
                continue;
            }
            for (_, ours, theirs) in pair_up(Arc::make_mut(ours).instances.iter_mut(), &theirs.instances) {
                if let Some((ours, theirs)) = ours.zip(theirs).filter(|(ours, theirs)| *ours == *theirs) {
                    ours.clone_from(theirs);
                }
            }
        }
    }

    pub fn instance(&self, address: &AbsResourceInstance) -> Option<&Instance> {
        self.resources.get(&address.abs_resource())?.instances.get(&address.key)
    }

    /// Adds the resource if it is missing, so the caller must leave an instance in it.
    pub(crate) fn resource_mut(&mut self, address: AbsResource) -> &mut ResourceState {
        Arc::make_mut(self.resources.entry(address).or_default())
    }

    /// The deposed object with this key, or the current one.
    pub fn object(&self, address: &AbsResourceInstance, deposed: Option<DeposedKey>) -> Option<&Arc<Object>> {
        self.instance(address)?.object(deposed)
    }

    /// All instances, in the order of their addresses.
    pub fn instances(&self) -> impl Iterator<Item = (AbsResourceInstance, &Instance)> {
        self.resources.iter().flat_map(|(address, resource)| instances_of(address, resource))
    }

    pub fn listing(&self) -> Listing {
        let keys = |resource: &ResourceState| resource.instances.keys().cloned().collect();
        self.resources.iter().map(|(address, resource)| (address.clone(), keys(resource))).collect()
    }

    /// The addresses of the instances that `target` contains, in order.
    pub fn select(&self, target: &Target) -> Vec<AbsResourceInstance> {
        let addresses = |(address, resource)| instances_of(address, resource).map(|(address, _)| address);
        match target {
            Target::Module(_) => {
                let inside = self.resources.iter().filter(|(address, _)| target.contains_resource(address));
                inside.flat_map(addresses).collect()
            }
            Target::Resource(address) => {
                self.resources.get_key_value(address).into_iter().flat_map(addresses).collect()
            }
            Target::Instance(address) => {
                self.instance(address).map(|_| address.clone()).into_iter().collect()
            }
        }
    }

    /// Stores or removes one object. An object that takes another's place is a later view of the same thing,
    /// so it inherits the fields that we do not know.
    pub fn set_object(
        &mut self,
        address: &AbsResourceInstance,
        deposed: Option<DeposedKey>,
        provider: &ProviderInstance,
        object: Option<Arc<Object>>,
    ) {
        let Some(mut object) = object else { return self.remove_object(address, deposed) };
        let resource = self.resource_mut(address.abs_resource());
        let provider = resource.adopt_provider(&provider.config).instance(provider.key.clone());
        let instance =
            resource.instances.get_or_insert_with(address.key.clone(), || Instance::new(provider.clone()));
        instance.provider = provider;
        if let Some(earlier) = instance.object(deposed).filter(|earlier| !earlier.unknown_fields.is_empty())
            && object.unknown_fields.is_empty()
        {
            Arc::make_mut(&mut object).unknown_fields = earlier.unknown_fields.clone();
        }
        instance.set(deposed, Some(object));
    }

    fn remove_object(&mut self, address: &AbsResourceInstance, deposed: Option<DeposedKey>) {
        let resource = self.resources.get_mut(&address.abs_resource()).map(Arc::make_mut);
        let Some(instance) = resource.and_then(|resource| resource.instances.get_mut(&address.key)) else {
            return;
        };
        instance.set(deposed, None);
        if instance.is_empty() {
            self.remove_instance(address);
        }
    }

    /// Stores an instance with all its objects, in place of any that was there.
    pub fn insert_instance(&mut self, address: &AbsResourceInstance, mut instance: Instance) {
        if instance.is_empty() {
            self.remove_instance(address);
            return;
        }
        let resource = self.resource_mut(address.abs_resource());
        instance.provider.config = resource.adopt_provider(&instance.provider.config);
        resource.instances.insert(address.key.clone(), instance);
    }

    pub fn remove_instance(&mut self, address: &AbsResourceInstance) -> Option<Instance> {
        let Entry::Occupied(mut resource) = self.resources.entry(address.abs_resource()) else { return None };
        let instance = Arc::make_mut(resource.get_mut()).instances.remove(&address.key);
        if resource.get().instances.is_empty() {
            resource.remove();
        }
        instance
    }

    /// Stores or removes an output, which keeps the fields that we do not know.
    pub fn set_output(&mut self, name: Name, output: Option<Output>) {
        let earlier = self.outputs.remove(&name);
        if let Some(mut output) = output {
            if let Some(earlier) = earlier.filter(|_| output.unknown_fields.is_empty()) {
                output.unknown_fields = earlier.unknown_fields;
            }
            self.outputs.insert(name, output);
        }
    }

    /// The provider of each resource, so with repeats.
    pub fn providers(&self) -> impl Iterator<Item = &Provider> {
        self.resources.values().filter_map(|resource| Some(&resource.provider_config()?.provider))
    }

    /// Gives each resource the provider that `replacement` returns for it, if any.
    pub fn replace_providers(
        &mut self,
        mut replacement: impl FnMut(&AbsResource, &Provider) -> Option<Provider>,
    ) {
        for (address, resource) in &mut self.resources {
            let provider =
                resource.provider_config().and_then(|config| replacement(address, &config.provider));
            if let Some(provider) = provider {
                for instance in Arc::make_mut(resource).instances.values_mut() {
                    instance.provider.config.provider = provider.clone();
                }
            }
        }
    }
}

fn instances_of<'a>(
    address: &'a AbsResource,
    resource: &'a Arc<ResourceState>,
) -> impl Iterator<Item = (AbsResourceInstance, &'a Instance)> {
    resource.instances.iter().map(|(key, instance)| (address.instance(key.clone()), instance))
}
