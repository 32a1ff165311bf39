//! Telling which of the listed objects the state has already.

use rustc_hash::FxHashMap;
use terrane_addr::AbsResourceInstance;
use terrane_provider::Listed;
use terrane_state::{Attributes, Object, State};
use terrane_value::{Value, json};

use crate::graph::ListNode;

/// Attributes that name an object beyond its account and region, which an `id` often does not.
const GLOBAL_NAMES: [&str; 2] = ["arn", "self_link"];

/// The stored objects of one resource type.
#[derive(Default)]
pub(super) struct Managed {
    by_identity: FxHashMap<Value, AbsResourceInstance>,
    /// Those whose identity is missing, outdated or partial, as OpenTofu and older providers leave it.
    by_id: FxHashMap<Option<String>, Vec<Unidentified>>,
}

struct Unidentified {
    address: AbsResourceInstance,
    attributes: Value,
    partial_identity: Option<Value>,
}

impl Managed {
    pub fn new(state: &State, list: &ListNode<'_>) -> Managed {
        let mut managed = Managed::default();
        let of_type = state.resources.iter().filter(|(address, _)| {
            address.resource.is_managed() && address.resource.type_name == list.block.type_name
        });
        for (resource, stored) in of_type {
            for (key, instance) in &stored.instances {
                let provider = &instance.provider.config.provider;
                if provider.is_legacy() || provider.same_as(&list.block.provider) {
                    instance
                        .objects()
                        .for_each(|(_, it)| managed.add(resource.instance(key.clone()), it, list));
                }
            }
        }
        managed
    }

    fn add(&mut self, address: AbsResourceInstance, object: &Object, list: &ListNode<'_>) {
        let stored = object.identity.as_ref().zip(list.resource.identity.as_ref());
        let current = stored.filter(|(stored, schema)| stored.schema_version == schema.version);
        let identity =
            current.and_then(|(stored, schema)| stored.json.to_value(schema.block.implied_type()).ok());
        if let Some(identity) = &identity {
            self.by_identity.insert(identity.clone(), address.clone());
        }
        if identity.as_ref().is_none_or(|it| it.is_null() || it.children().iter().any(Value::is_null)) {
            let entry = Unidentified { address, attributes: attributes(object), partial_identity: identity };
            self.by_id.entry(id_of(&entry.attributes)).or_default().push(entry);
        }
    }

    /// Whether identities alone cannot tell.
    pub fn needs_objects(&self) -> bool {
        !self.by_id.is_empty()
    }

    pub fn find(&self, listed: &Listed) -> Option<AbsResourceInstance> {
        let by_attributes = || {
            let id = listed.object.as_ref().and_then(id_of);
            let mut candidates = self.by_id.get(&id)?.iter();
            candidates.find(|stored| stored.is(listed, id.is_some())).map(|stored| &stored.address)
        };
        self.by_identity.get(&listed.identity).or_else(by_attributes).cloned()
    }
}

impl Unidentified {
    /// Nothing that both have may differ. Without an `id` in common, all of the identity has to be found.
    fn is(&self, listed: &Listed, shares_id: bool) -> bool {
        let is_set = |value: &&Value| !value.is_null() && value.as_str() != Some("");
        let stored = |name: &str| {
            let in_identity = self.partial_identity.as_ref().and_then(|it| it.get(name)).filter(is_set);
            in_identity.or_else(|| self.attributes.get(name).filter(is_set))
        };
        let agrees = |name: &str, found: &Value| stored(name).map(|it| it.known_equals(found) == Some(true));
        let identity = listed.identity.as_fields().into_iter().flatten().filter(|(_, value)| is_set(value));
        let of_identity: Vec<_> = identity.map(|(name, value)| agrees(name, value)).collect();
        let of_object = |name| agrees(name, listed.object.as_ref()?.get(name).filter(is_set)?);
        let of_names = GLOBAL_NAMES.map(of_object);
        let is_complete = !of_identity.is_empty() && !of_identity.contains(&None);
        !of_identity.iter().chain(&of_names).any(|it| *it == Some(false))
            && (shares_id || is_complete || of_names.contains(&Some(true)))
    }
}

/// As they are stored, whatever the version of their schema.
fn attributes(object: &Object) -> Value {
    match &object.attributes {
        Attributes::Json(text) => json::decode_implied(text.as_str()).unwrap_or_else(|_| Value::dynamic()),
        Attributes::Flat(entries) => {
            Value::object(entries.iter().map(|(name, text)| (name.as_str(), Value::string(text.as_str()))))
        }
    }
}

fn id_of(object: &Value) -> Option<String> {
    object.get("id")?.as_str().filter(|id| !id.is_empty()).map(str::to_owned)
}
