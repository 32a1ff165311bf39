//! Asking a provider for an object that could stand at a declared instance. Nothing is changed or reported.

use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_provider::{ImportTarget, RemoteObject};
use terrane_state::{Instance, Object};
use terrane_value::Value;

use super::{Surveyed, Surveyor};
use crate::Importing;

impl Surveyor<'_> {
    /// What the provider makes of `key` before any read. `None` if it refuses, or gives several objects.
    pub fn import(&self, destination: &Surveyed, key: &Importing) -> Option<RemoteObject> {
        self.with_subject(destination, |subject| {
            let target = match key {
                Importing::Id(id) => ImportTarget::Id(id),
                Importing::Identity(identity) => ImportTarget::Identity(identity),
            };
            let response = subject.provider().import(subject.type_name(), target);
            let mut found = subject.answer(response, &subject.null()).ok()?;
            found.retain(|it| !it.object.value.is_null());
            let only = found.pop().filter(|it| found.is_empty() && it.type_name == subject.type_name())?;
            only.object.value.ty().conforms_to(subject.schema.block.implied_type()).then_some(only.object)
        })
    }

    /// `None` if the provider of `destination` does not find the object.
    pub fn read(&self, destination: &Surveyed, object: &RemoteObject) -> Option<RemoteObject> {
        self.with_subject(destination, |subject| subject.refresh(object).ok()?)
    }

    /// What the data source that has the type of `destination` reads for `config`. `None` if it fails.
    pub fn look_up(&self, destination: &Surveyed, config: &Value) -> Option<Value> {
        self.with_subject(destination, |subject| {
            let mut source = subject.address.clone();
            source.resource.mode = ResourceMode::Data;
            subject
                .answer(subject.provider().validate_data_config(subject.type_name(), config), config)
                .ok()?;
            subject.answer(subject.provider().read_data(&source, config, subject.meta), config).ok()
        })
    }

    /// `object` as a state would hold it at `destination`.
    pub fn encode(&self, destination: &Surveyed, object: &RemoteObject) -> Option<Object> {
        self.with_subject(destination, |subject| subject.encode(object).ok())
    }

    /// The object at `from` in the type of `destination`, as a `moved` block would make it.
    pub fn convert(
        &self,
        destination: &Surveyed,
        from: &AbsResourceInstance,
        stored: &Instance,
    ) -> Option<RemoteObject> {
        self.with_subject(destination, |subject| {
            subject.convert(stored.current.as_ref()?, from, &stored.provider.config.provider).ok()
        })
    }
}
