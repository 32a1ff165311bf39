//! One entry of `resources`.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{
    AbsResource, DeposedKey, InstanceKey, ModuleInstance, Name, ProviderInstance, Resource, ResourceMode,
};
use terrane_value::json::{Reader, Token};

use super::object::ObjectReader;
use super::{Read, address, required};
use crate::{Attributes, Instance, Object, ResourceState, UnknownFields};

/// Fails with the key of an instance, and the end of a sentence about it.
type Added = Result<(), (InstanceKey, &'static str)>;

/// What a reader keeps of a resource. A file may list one several times.
pub(super) trait Kept: Default + Send {
    const HAS_OBJECTS: bool;

    fn add(&mut self, listed: Listed<'_>) -> Added;
}

pub(super) struct Listed<'r> {
    provider: Option<ProviderInstance>,
    entries: std::vec::Drain<'r, Entry>,
    unknown_fields: UnknownFields,
}

/// One entry of `instances`.
struct Entry {
    key: InstanceKey,
    deposed: Option<DeposedKey>,
    provider: Option<Box<ProviderInstance>>,
    object: Option<Arc<Object>>,
}

impl Listed<'_> {
    /// The provider of all entries, if each is a whole instance and they are in order.
    fn plain_provider(&self) -> Option<&ProviderInstance> {
        let entries = self.entries.as_slice();
        let are_plain = entries.is_sorted_by(|a, b| a.key < b.key)
            && entries.iter().all(|it| it.deposed.is_none() && it.provider.is_none());
        self.provider.as_ref().filter(|_| are_plain)
    }

    /// `stand_in` takes the place of the objects that were not kept.
    fn add_each(mut self, resource: &mut ResourceState, stand_in: Option<&Arc<Object>>) -> Added {
        self.entries.try_for_each(|mut entry| {
            let key = entry.key.clone();
            entry.object = entry.object.or_else(|| stand_in.cloned());
            add_entry(resource, self.provider.as_ref(), entry).map_err(|fault| (key, fault))
        })
    }
}

impl Kept for Arc<ResourceState> {
    const HAS_OBJECTS: bool = true;

    fn add(&mut self, mut listed: Listed<'_>) -> Added {
        let resource = Arc::make_mut(self);
        resource.unknown_fields.append(&mut listed.unknown_fields);
        if let Some(provider) = listed.plain_provider().filter(|_| resource.instances.is_empty()).cloned() {
            // Built at once, a map is quicker to make and half the size.
            let instance = |current| Instance { current, ..Instance::new(provider.clone()) };
            resource.instances = listed.entries.map(|entry| (entry.key, instance(entry.object))).collect();
            return Ok(());
        }
        listed.add_each(resource, None)
    }
}

/// The keys alone, which cannot be joined with those of an earlier listing.
impl Kept for Vec<InstanceKey> {
    const HAS_OBJECTS: bool = false;

    fn add(&mut self, listed: Listed<'_>) -> Added {
        if !self.is_empty() {
            return Err((InstanceKey::None, "is listed twice"));
        }
        if listed.plain_provider().is_some() {
            self.extend(listed.entries.map(|entry| entry.key));
            return Ok(());
        }
        let stand_in = Arc::new(Object::new(0, Attributes::Flat(Arc::default())));
        let mut checked = ResourceState::default();
        listed.add_each(&mut checked, Some(&stand_in))?;
        self.extend(checked.instances.keys().cloned());
        Ok(())
    }
}

fn add_entry(
    resource: &mut ResourceState,
    shared: Option<&ProviderInstance>,
    entry: Entry,
) -> Result<(), &'static str> {
    let provider = entry.provider.as_deref().or(shared).ok_or("has no provider")?;
    if resource.provider_config().is_some_and(|config| *config != provider.config) {
        return Err("has another provider configuration than the other instances of its resource");
    }
    let instance = resource.instances.get_or_insert_with(entry.key, || Instance::new(provider.clone()));
    instance.set(entry.deposed, entry.object).map_or(Ok(()), |_| Err("is there twice"))
}

#[derive(Default)]
pub(super) struct ResourceReader<'a> {
    pub objects: ObjectReader<'a>,
    /// Of the resource that is being read.
    entries: Vec<Entry>,
    /// Few addresses of modules and providers recur many times, and parsing one is slow.
    modules: FxHashMap<String, ModuleInstance>,
    providers: FxHashMap<String, ProviderInstance>,
}

impl<'a> ResourceReader<'a> {
    pub fn read<T: Kept>(
        &mut self,
        reader: &mut Reader<'a>,
        all: &mut std::collections::BTreeMap<AbsResource, T>,
    ) -> Read<()> {
        let (mut module, mut mode, mut type_name, mut name) = (ModuleInstance::root(), None, None, None);
        let (mut provider, mut unknown_fields) = (None, UnknownFields::new());
        reader.object(|reader, field| {
            match &*field {
                "module" | "provider" | "instances" if reader.null() => {}
                "module" => module = cached(reader, &mut self.modules)?,
                "mode" => mode = Some(read_mode(reader)?),
                "type" => type_name = Some(Name::from(reader.string()?)),
                "name" => name = Some(Name::from(reader.string()?)),
                "provider" => provider = Some(cached(reader, &mut self.providers)?),
                "instances" => reader.array(|reader| self.entry::<T>(reader))?,
                // Terraform 0.12 wrote what the keys say anyway.
                "each" => reader.skip()?,
                _ => drop(unknown_fields.insert(field.into_owned(), self.objects.json(reader)?)),
            }
            Ok(())
        })?;
        let resource = Resource {
            mode: required(reader, mode, "a resource's \"mode\"")?,
            type_name: required(reader, type_name, "a resource's \"type\"")?,
            name: required(reader, name, "a resource's \"name\"")?,
        };
        if self.entries.is_empty() {
            return Ok(());
        }
        let address = AbsResource { module, resource };
        let listed = Listed { provider, entries: self.entries.drain(..), unknown_fields };
        let added = all.entry(address.clone()).or_default().add(listed);
        added.map_err(|(key, fault)| reader.error(format!("{address}{key} {fault}")))
    }

    fn entry<T: Kept>(&mut self, reader: &mut Reader<'a>) -> Read<()> {
        let (mut key, mut deposed, mut provider) = (InstanceKey::None, None, None);
        let mut draft = self.objects.start();
        reader.object(|reader, field| {
            match &*field {
                "index_key" => key = read_key(reader)?,
                "deposed" if reader.null() => {}
                "deposed" => {
                    deposed = address(reader, |text| (!text.is_empty()).then(|| text.parse()).transpose())?;
                }
                "provider" if reader.null() => provider = None,
                "provider" => provider = Some(Box::new(cached(reader, &mut self.providers)?)),
                "attributes" if !T::HAS_OBJECTS => reader.skip()?,
                _ => self.objects.member(reader, &field, &mut draft)?,
            }
            Ok(())
        })?;
        let object = T::HAS_OBJECTS.then(|| Arc::new(draft.finish()));
        self.entries.push(Entry { key, deposed, provider, object });
        Ok(())
    }
}

fn cached<T>(reader: &mut Reader, cache: &mut FxHashMap<String, T>) -> Read<T>
where
    T: Clone + std::str::FromStr<Err = terrane_diag::Diagnostic>,
{
    address(reader, |text| match cache.get(text) {
        Some(known) => Ok(known.clone()),
        None => text.parse().inspect(|parsed: &T| drop(cache.insert(text.to_owned(), parsed.clone()))),
    })
}

fn read_mode(reader: &mut Reader) -> Read<ResourceMode> {
    let word = reader.string()?;
    let modes = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral];
    let mode = modes.into_iter().find(|mode| mode.as_str() == word);
    mode.ok_or_else(|| reader.error(format!("{word:?} is not a resource mode")))
}

fn read_key(reader: &mut Reader) -> Read<InstanceKey> {
    match reader.peek()? {
        Token::Null if reader.null() => Ok(InstanceKey::None),
        Token::String => Ok(InstanceKey::Str(reader.string()?.into())),
        _ => {
            let text = reader.number()?;
            let in_any_notation = || text.parse::<terrane_value::Number>().ok()?.as_i64();
            let index = text.parse().ok().or_else(in_any_notation).filter(|index| *index >= 0);
            index
                .map(InstanceKey::Int)
                .ok_or_else(|| reader.error("expected a string or an index as the key"))
        }
    }
}
