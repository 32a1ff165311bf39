//! Reading a state and its resources.

use std::sync::Arc;

use terrane_addr::{
    AbsResource, AbsResourceInstance, DeposedKey, InstanceKey, ModuleInstance, Name, ProviderInstance,
    Resource, ResourceMode,
};
use terrane_value::json::{Reader, Token};

use super::object::ObjectReader;
use super::{FormatError, Read, address, checks, output, required, unsigned};
use crate::{Instance, Object, ResourceState, State, UnknownFields};

pub(super) fn state(text: &str) -> Result<State, FormatError> {
    whole_file(text, FileReader::default())
}

pub(super) fn addresses(text: &str) -> Result<Vec<AbsResourceInstance>, FormatError> {
    let stand_in = Some(Arc::new(ObjectReader::default().start().finish()));
    let state = whole_file(text, FileReader { stand_in, ..FileReader::default() })?;
    let mut addresses = Vec::with_capacity(state.resources.values().map(|it| it.instances.len()).sum());
    addresses.extend(state.instances().map(|(address, _)| address));
    Ok(addresses)
}

fn whole_file<'a>(text: &'a str, mut file: FileReader<'a>) -> Result<State, FormatError> {
    let mut reader = Reader::new(text);
    let read = reader.object(|reader, name| file.member(reader, &name)).and_then(|()| reader.finish());
    match file.version {
        Some(version @ ..4) => Err(FormatError::TooOld(version)),
        Some(version @ 5..) => Err(FormatError::TooNew(version)),
        Some(4) => Ok(read.map(|()| file.state)?),
        None if file.state.unknown_fields.contains_key("encryption_version") => Err(FormatError::Encrypted),
        None => Err(read.map_or_else(FormatError::from, |()| FormatError::NoVersion)),
    }
}

#[derive(Default)]
struct FileReader<'a> {
    version: Option<u64>,
    state: State,
    objects: ObjectReader<'a>,
    /// Takes the place of every object, where only the addresses are wanted.
    stand_in: Option<Arc<Object>>,
    /// Few addresses of modules and providers recur many times, and parsing one is slow.
    modules: rustc_hash::FxHashMap<String, ModuleInstance>,
    providers: rustc_hash::FxHashMap<String, ProviderInstance>,
}

/// One entry of `instances`.
struct Entry {
    key: InstanceKey,
    deposed: Option<DeposedKey>,
    provider: Option<ProviderInstance>,
    object: Arc<Object>,
}

impl<'a> FileReader<'a> {
    fn member(&mut self, reader: &mut Reader<'a>, name: &str) -> Read<()> {
        match name {
            "version" => self.version = Some(unsigned(reader)?),
            "terraform_version" | "serial" | "lineage" | "outputs" | "resources" | "check_results"
                if reader.null() => {}
            "terraform_version" => drop(reader.string()?),
            "serial" => self.state.serial = unsigned(reader)?,
            "lineage" => self.state.lineage = reader.string()?.into_owned(),
            "outputs" => reader.object(|reader, name| {
                output::read(reader).map(|output| drop(self.state.outputs.insert(name.into(), output)))
            })?,
            "resources" => reader.array(|reader| self.resource(reader))?,
            "check_results" => checks::read(reader, &mut self.state)?,
            _ => drop(self.state.unknown_fields.insert(name.to_owned(), self.objects.json(reader)?)),
        }
        Ok(())
    }

    fn resource(&mut self, reader: &mut Reader<'a>) -> Read<()> {
        let (mut module, mut mode, mut type_name, mut name) = (ModuleInstance::root(), None, None, None);
        let (mut provider, mut entries, mut unknown_fields) = (None, Vec::new(), UnknownFields::new());
        reader.object(|reader, field| {
            match &*field {
                "module" | "provider" | "instances" if reader.null() => {}
                "module" => module = cached(reader, &mut self.modules)?,
                "mode" => mode = Some(read_mode(reader)?),
                "type" => type_name = Some(Name::from(reader.string()?)),
                "name" => name = Some(Name::from(reader.string()?)),
                "provider" => provider = self.provider(reader)?,
                "instances" => reader.array(|reader| self.entry(reader).map(|entry| entries.push(entry)))?,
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
        if entries.is_empty() {
            return Ok(());
        }
        let address = AbsResource { module, resource };
        let resource = self.state.resource_mut(address.clone());
        resource.unknown_fields.append(&mut unknown_fields);
        if let Some(provider) =
            provider.as_ref().filter(|_| resource.instances.is_empty() && are_plain(&entries))
        {
            // Built at once, a map is quicker to make and half the size.
            let instance = |object| Instance { current: Some(object), ..Instance::new(provider.clone()) };
            resource.instances =
                entries.into_iter().map(|entry| (entry.key, instance(entry.object))).collect();
            return Ok(());
        }
        entries.into_iter().try_for_each(|entry| {
            let key = entry.key.clone();
            add(resource, provider.as_ref(), entry)
                .map_err(|fault| reader.error(format!("{address}{key} {fault}")))
        })
    }

    fn provider(&mut self, reader: &mut Reader<'a>) -> Read<Option<ProviderInstance>> {
        if reader.null() { Ok(None) } else { cached(reader, &mut self.providers).map(Some) }
    }

    fn entry(&mut self, reader: &mut Reader<'a>) -> Read<Entry> {
        let (mut key, mut deposed, mut provider) = (InstanceKey::None, None, None);
        let mut draft = self.objects.start();
        reader.object(|reader, field| {
            match &*field {
                "index_key" => key = read_key(reader)?,
                "deposed" if reader.null() => {}
                "deposed" => {
                    deposed = address(reader, |text| (!text.is_empty()).then(|| text.parse()).transpose())?;
                }
                "provider" => provider = self.provider(reader)?,
                "attributes" if self.stand_in.is_some() => reader.skip()?,
                _ => self.objects.member(reader, &field, &mut draft)?,
            }
            Ok(())
        })?;
        let object = self.stand_in.clone().unwrap_or_else(|| Arc::new(draft.finish()));
        Ok(Entry { key, deposed, provider, object })
    }
}

/// Whether each entry is a whole instance, with its resource's provider.
fn are_plain(entries: &[Entry]) -> bool {
    entries.is_sorted_by(|a, b| a.key < b.key)
        && entries.iter().all(|it| it.deposed.is_none() && it.provider.is_none())
}

/// Fails with the end of a sentence about the instance.
fn add(
    resource: &mut ResourceState,
    shared: Option<&ProviderInstance>,
    entry: Entry,
) -> Result<(), &'static str> {
    let provider = entry.provider.or_else(|| shared.cloned()).ok_or("has no provider")?;
    if resource.provider_config().is_some_and(|config| *config != provider.config) {
        return Err("has another provider configuration than the other instances of its resource");
    }
    let instance = resource.instances.entry(entry.key).or_insert_with(|| Instance::new(provider));
    instance.set(entry.deposed, Some(entry.object)).map_or(Ok(()), |_| Err("is there twice"))
}

fn cached<T>(reader: &mut Reader, cache: &mut rustc_hash::FxHashMap<String, T>) -> Read<T>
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
