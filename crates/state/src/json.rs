//! JSON text in one canonical form, so that equal content is equal text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use terrane_value::json::{self, Node, Reader, Token, push_string};
use terrane_value::{Number, PathError, Type, Value};

pub use terrane_value::json::SyntaxError as JsonError;

/// What another version wrote and we do not understand, kept to be written back.
pub type UnknownFields = BTreeMap<String, Json>;

/// Compact JSON with sorted members and one way to write each number and character.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Json(Arc<str>);

impl Json {
    pub fn parse(text: &str) -> Result<Json, JsonError> {
        let mut reader = Reader::new(text);
        let json = Canonicaliser::default().read(&mut reader)?;
        reader.finish().map(|()| json)
    }

    /// The stored form of a wholly known value that a schema gives the type `ty`. Marks are dropped.
    pub fn from_value(value: &Value, ty: &Type) -> Result<Json, PathError> {
        Ok(Json::parse(&json::encode(value, ty)?)?)
    }

    pub fn to_value(&self, ty: &Type) -> Result<Value, PathError> {
        json::decode(&self.0, ty)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn node(&self) -> Node<'_> {
        // The text was written from valid JSON.
        Node::parse(&self.0).unwrap_or(Node::Null)
    }
}

/// Never shows the text, which may hold secrets.
impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} bytes of JSON)", self.0.len())
    }
}

/// Copies JSON into the canonical form. It keeps its buffers from one value to the next.
#[derive(Default)]
pub(crate) struct Canonicaliser<'a> {
    out: String,
    /// The name of each member of the open objects, and where in `out` it is.
    members: Vec<(Cow<'a, str>, std::ops::Range<usize>)>,
}

impl<'a> Canonicaliser<'a> {
    pub fn read(&mut self, reader: &mut Reader<'a>) -> Result<Json, JsonError> {
        self.text(reader).map(|text| Json(text.into()))
    }

    pub fn text(&mut self, reader: &mut Reader<'a>) -> Result<&str, JsonError> {
        self.out.clear();
        self.value(reader)?;
        Ok(&self.out)
    }

    fn value(&mut self, reader: &mut Reader<'a>) -> Result<(), JsonError> {
        match reader.peek()? {
            Token::Null => reader.expect_null().map(|()| self.out.push_str("null")),
            Token::Bool => reader.bool().map(|flag| self.out.push_str(if flag { "true" } else { "false" })),
            Token::Number => reader.number().map(|number| self.out.push_str(&plain_number(number))),
            Token::String => reader.string().map(|text| push_string(&text, &mut self.out)),
            Token::Array => {
                self.out.push('[');
                reader.array(|reader| self.value(reader).map(|()| self.out.push(',')))?;
                close(&mut self.out, ']');
                Ok(())
            }
            Token::Object => self.object(reader),
        }
    }

    fn object(&mut self, reader: &mut Reader<'a>) -> Result<(), JsonError> {
        self.out.push('{');
        let (start, first) = (self.out.len(), self.members.len());
        reader.object(|reader, name| {
            let from = self.out.len();
            push_string(&name, &mut self.out);
            self.out.push(':');
            self.value(reader)?;
            self.out.push(',');
            self.members.push((name, from..self.out.len()));
            Ok(())
        })?;
        self.sort(start, first);
        self.members.truncate(first);
        close(&mut self.out, '}');
        Ok(())
    }

    /// Orders the members from the `first` on, which were written from `start` on.
    fn sort(&mut self, start: usize, first: usize) {
        let members = &mut self.members[first..];
        let is_pair = matches!(members, [(first, _), (second, _)] if first == "type" && second == "value");
        if !is_pair && members.is_sorted_by(|a, b| a.0.bytes().lt(b.0.bytes())) {
            return;
        }
        members.sort_by(|a, b| a.0.cmp(&b.0));
        if let [(ty, type_text), (value, _)] = members
            && (&**ty, &**value) == ("type", "value")
            && looks_like_type(&self.out[type_text.start + "\"type\":".len()..type_text.end - 1])
        {
            // The reference puts a value of dynamic type before its type.
            members.reverse();
        }
        // Of two members with one name, the later wins.
        let kept = || members.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last).map(|(_, text)| text);
        if kept().try_fold(start, |next, text| (text.start == next).then_some(text.end)).is_none() {
            let sorted: String = kept().map(|text| &self.out[text.clone()]).collect();
            self.out.replace_range(start.., &sorted);
        }
    }
}

/// Writes `1e-05` and `1.0`, as tools that reformat JSON leave them, the way the engines do.
fn plain_number(text: &str) -> Cow<'_, str> {
    /// More than a double has, and few enough to be parsed exactly.
    const LONGEST: usize = 100;
    let stays = match text.split_once(['e', 'E']) {
        Some((_, exponent)) => text.len() > LONGEST || exponent.trim_start_matches(['+', '-']).len() > 3,
        None if text.contains('.') => return text.trim_end_matches('0').trim_end_matches('.').into(),
        None => true,
    };
    let number = (!stays).then(|| Number::parse(text).ok()).flatten();
    number.map_or(text.into(), |number| number.to_string().into())
}

/// Whether canonical text could be the JSON form of a type.
fn looks_like_type(text: &str) -> bool {
    matches!(text, "\"string\"" | "\"number\"" | "\"bool\"") || text.starts_with("[\"")
}

/// Ends an array or an object, in place of the comma after its last item.
pub(crate) fn close(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}

/// Lays compact JSON out with two spaces for each level and a final line break.
#[derive(Default)]
pub(crate) struct Indenter {
    out: Vec<u8>,
    depth: usize,
}

impl Indenter {
    /// A piece must not end inside a string, nor between the brackets of something empty.
    pub fn push(&mut self, compact: &str) {
        self.depth = indent(compact.as_bytes(), self.depth, &mut self.out);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.out.push(b'\n');
        self.out.shrink_to_fit();
        self.out
    }
}

/// Gives the depth at the end.
fn indent(bytes: &[u8], mut depth: usize, out: &mut Vec<u8>) -> usize {
    out.reserve(bytes.len() * 2);
    let mut position = 0;
    let break_line = |out: &mut Vec<u8>, depth: usize| {
        out.push(b'\n');
        out.resize(out.len() + 2 * depth, b' ');
    };
    while let Some(&byte) = bytes.get(position) {
        let length = match (byte, bytes.get(position + 1)) {
            (b'"', _) => string_length(&bytes[position..]),
            (b'[' | b'{', Some(b']' | b'}')) => 2,
            _ => 1,
        };
        if matches!(byte, b']' | b'}') {
            depth = depth.saturating_sub(1);
            break_line(out, depth);
        }
        out.extend_from_slice(&bytes[position..position + length]);
        match byte {
            b'[' | b'{' if length == 1 => {
                depth += 1;
                break_line(out, depth);
            }
            b',' => break_line(out, depth),
            b':' => out.push(b' '),
            _ => {}
        }
        position += length;
    }
    depth
}

/// The length of the string that `bytes` starts with, with its quotes.
fn string_length(bytes: &[u8]) -> usize {
    let mut position = 1;
    while let Some(&byte) = bytes.get(position) {
        match byte {
            b'"' => return position + 1,
            b'\\' => position += 2,
            _ => position += 1,
        }
    }
    bytes.len()
}
