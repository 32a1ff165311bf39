//! The state file, format 4, as OpenTofu and Terraform read and write it.

mod checks;
mod object;
mod output;
pub(crate) mod read;
mod resource;
mod serde;
mod write;

use terrane_diag::Diagnostic;
use terrane_value::json::{Reader, push_string};

use crate::json::{Indenter, close};
use crate::{Json, JsonError, Listing, State, UnknownFields};

/// The version of the language that we implement, which state records as its writer's.
pub const LANGUAGE_VERSION: &str = "1.11.5";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("it is not UTF-8 text")]
    Binary,
    #[error("it starts with a byte order mark; save it as UTF-8 without one")]
    ByteOrderMark,
    #[error("it has the markers of a merge conflict; \"terrane state git-setup\" lets git merge states")]
    ConflictMarkers,
    #[error("{0}")]
    Malformed(#[from] JsonError),
    #[error("it is encrypted, and no encryption that could read it is configured")]
    Encrypted,
    #[error("it has no \"version\", so it is not a state")]
    NoVersion,
    #[error("it has format version {0}, which is not supported; one apply with OpenTofu upgrades it to 4")]
    TooOld(u64),
    #[error("it has format version {0}, and only version 4 is supported")]
    TooNew(u64),
}

/// The top-level field in which an apply that has not ended says what it creates.
const NOTE: &str = "terrane_unfinished";

impl State {
    /// An apply's note is about the place where a state is stored, and no part of its content, so it is dropped.
    pub fn decode(bytes: &[u8]) -> Result<State, FormatError> {
        State::decode_with_note(bytes).map(|(state, _)| state)
    }

    pub fn decode_with_note(bytes: &[u8]) -> Result<(State, Option<Json>), FormatError> {
        // PowerShell's `>` writes these, and the reference refuses them too.
        if matches!(bytes, [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(FormatError::ByteOrderMark);
        }
        let text = str::from_utf8(bytes).map_err(|_| FormatError::Binary)?;
        let has_markers = || text.lines().any(|line| line.starts_with("<<<<<<< "));
        let mut state = read::state(text)
            .map_err(|error| if has_markers() { FormatError::ConflictMarkers } else { error })?;
        let note = state.unknown_fields.remove(NOTE);
        Ok((state, note))
    }

    /// [`State::listing`] without the cost of keeping the objects. `None` for a file that is faulty or lists a resource
    /// twice, which takes [`State::decode`].
    pub fn decode_listing(bytes: &[u8]) -> Option<Listing> {
        read::listing(str::from_utf8(bytes).ok()?)
    }

    pub fn encode_with_note(&self, note: Option<Json>) -> Vec<u8> {
        let Some(note) = note else { return self.encode() };
        let mut noted = self.clone();
        noted.unknown_fields.insert(NOTE.to_owned(), note);
        noted.encode()
    }

    /// The canonical, indented bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut indenter = Indenter::default();
        write::state(self, &mut |piece| indenter.push(piece));
        indenter.finish()
    }

    /// The same content as [`State::encode`] on one line, for files that nobody reads.
    pub fn encode_compact(&self) -> String {
        let mut text = String::new();
        write::state(self, &mut |piece| text.push_str(piece));
        text
    }

    /// The same in pieces, so that a large state need not be held as text.
    pub fn write_compact(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        let mut written = Ok(());
        write::state(self, &mut |piece| {
            if written.is_ok() {
                written = out.write_all(piece.as_bytes());
            }
        });
        written
    }
}

type Read<T> = Result<T, JsonError>;

fn unsigned(reader: &mut Reader) -> Read<u64> {
    reader.number()?.parse().map_err(|_| reader.error("expected a whole number that is not negative"))
}

fn address<T>(reader: &mut Reader, parse: impl FnOnce(&str) -> Result<T, Diagnostic>) -> Read<T> {
    parse(&reader.string()?).map_err(|error| reader.error(error.detail.trim_end_matches('.')))
}

fn required<T>(reader: &Reader, value: Option<T>, what: &str) -> Read<T> {
    value.ok_or_else(|| reader.error(format!("{what} is missing from the object that ends")))
}

/// Writes compact JSON. Every value is followed by a comma, which closing its container takes back.
#[derive(Default)]
struct Writer(String);

impl Writer {
    fn finish(mut self) -> String {
        self.0.pop();
        self.0
    }

    fn key(&mut self, name: &str) -> &mut Self {
        push_string(name, &mut self.0);
        self.0.push(':');
        self
    }

    /// Writes what is JSON already.
    fn raw(&mut self, text: &str) {
        self.0.push_str(text);
        self.0.push(',');
    }

    fn string(&mut self, text: &str) {
        push_string(text, &mut self.0);
        self.0.push(',');
    }

    fn number(&mut self, number: impl Into<i128>) {
        use std::fmt::Write;
        write!(self.0, "{},", number.into()).unwrap_or_default();
    }

    fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.0.push('{');
        members(self);
        close(&mut self.0, '}');
        self.0.push(',');
    }

    fn array<T>(&mut self, items: impl IntoIterator<Item = T>, mut item: impl FnMut(&mut Self, T)) {
        self.0.push('[');
        items.into_iter().for_each(|each| item(self, each));
        close(&mut self.0, ']');
        self.0.push(',');
    }

    fn unknown_fields(&mut self, fields: &UnknownFields) {
        fields.iter().for_each(|(name, json)| self.key(name).raw(json.as_str()));
    }
}
