//! Reading a state file.

use std::collections::BTreeMap;
use std::ops::Range;

use terrane_addr::AbsResource;
use terrane_environment::cores;
use terrane_value::json::Reader;

use super::resource::{Kept, ResourceReader};
use super::{FormatError, Read, checks, output, unsigned};
use crate::pairing::pair_up;
use crate::{Listing, State};

/// How a resource ends in a file that any of the engines has laid out.
const RESOURCE_END: &str = "\n    }";
/// In the file's object, and in its array.
const RESOURCE_DEPTH: usize = 2;
/// Fewer bytes are read before a thread has started.
const LEAST_PART: usize = 100_000;

pub(super) fn state(text: &str) -> Result<State, FormatError> {
    state_in_parts(text, cores::parts(text.len(), LEAST_PART))
}

pub(crate) fn state_in_parts(text: &str, parts: usize) -> Result<State, FormatError> {
    whole_file(text, parts).map(|(state, resources)| State { resources, ..state })
}

pub(super) fn listing(text: &str) -> Option<Listing> {
    whole_file(text, cores::parts(text.len(), LEAST_PART)).ok().map(|(_, listing)| listing)
}

type Resources<T> = BTreeMap<AbsResource, T>;

/// Resources that another core has read, and where the last of them ends.
type Part<T> = (Resources<T>, usize);

fn whole_file<T: Kept>(text: &str, parts: usize) -> Result<(State, Resources<T>), FormatError> {
    let (mut reader, mut file) = (Reader::new(text), FileReader::default());
    let read = cores::reading_ahead(
        text,
        RESOURCE_END,
        parts,
        |range| part(text, range),
        |ahead| reader.object(|reader, name| file.member(reader, &name, ahead)),
    );
    let read = read.and_then(|()| reader.finish());
    match file.version {
        Some(version @ ..4) => Err(FormatError::TooOld(version)),
        Some(version @ 5..) => Err(FormatError::TooNew(version)),
        Some(4) => Ok(read.map(|()| (file.state, file.resources))?),
        None if file.state.unknown_fields.contains_key("encryption_version") => Err(FormatError::Encrypted),
        None => Err(read.map_or_else(FormatError::from, |()| FormatError::NoVersion)),
    }
}

fn part<T: Kept>(text: &str, range: Range<usize>) -> Option<Part<T>> {
    let mut reader = Reader::inside(text, range.start, RESOURCE_DEPTH);
    let (mut entries, mut resources) = (ResourceReader::default(), Resources::new());
    while reader.position() < range.end && reader.comma() {
        entries.read(&mut reader, &mut resources).ok()?;
    }
    Some((resources, reader.position()))
}

#[derive(Default)]
struct FileReader<'a, T> {
    version: Option<u64>,
    /// Without its resources.
    state: State,
    resources: Resources<T>,
    entries: ResourceReader<'a>,
}

impl<'a, T: Kept> FileReader<'a, T> {
    fn member(
        &mut self,
        reader: &mut Reader<'a>,
        name: &str,
        ahead: &dyn Fn(usize) -> Option<Part<T>>,
    ) -> Read<()> {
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
            "resources" => reader.array(|reader| self.resource(reader, ahead))?,
            "check_results" => checks::read(reader, &mut self.state)?,
            _ => drop(self.state.unknown_fields.insert(name.to_owned(), self.entries.objects.json(reader)?)),
        }
        Ok(())
    }

    /// Reads one, and takes over those after it that have been read already.
    fn resource(&mut self, reader: &mut Reader<'a>, ahead: &dyn Fn(usize) -> Option<Part<T>>) -> Read<()> {
        self.entries.read(reader, &mut self.resources)?;
        while let Some((mut later, end)) = ahead(reader.position()) {
            // A resource that is listed in both is read again, and so joined and checked.
            if pair_up(&self.resources, &later).any(|(_, ours, theirs)| ours.and(theirs).is_some()) {
                break;
            }
            self.resources.append(&mut later);
            *reader = Reader::inside(reader.text(), end, RESOURCE_DEPTH);
        }
        Ok(())
    }
}
