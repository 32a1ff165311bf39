//! Reads the structure of one YAML document.

use rustc_hash::FxHashMap;
use terrane_value::{Kind, MAX_DEPTH, Str, Type, Value};

use super::cursor::Cursor;
use super::resolve::{self, STANDARD_TAGS, Style};
use super::scalar;
use crate::functions::function::CallResult;
use crate::functions::limits;

pub fn decode(text: &str) -> CallResult {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace(['\r', '\u{85}'], "\n");
    if let Some(at) = text.find(|c: char| c.is_control() && c != '\n' && c != '\t') {
        let mut cursor = Cursor::new(&text[..at]);
        cursor.take_while(|_| true);
        return Err(cursor.error("a control character is not allowed"));
    }
    let handles = FxHashMap::from_iter([("!", "!"), ("!!", STANDARD_TAGS)]);
    let mut parser =
        Parser { cursor: Cursor::new(&text), anchors: FxHashMap::default(), handles, depth: 0, merged: 0 };
    let value = parser.document()?;
    if !parser.anchors.is_empty() {
        limits::check_spelled_out(&value)?;
    }
    Ok(value)
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    /// `None` while the anchored node is being read.
    anchors: FxHashMap<&'a str, Option<Value>>,
    /// What the start of a tag stands for.
    handles: FxHashMap<&'a str, &'a str>,
    depth: usize,
    /// How many entries `<<` has copied.
    merged: usize,
}

#[derive(Default)]
struct Properties<'a> {
    anchor: Option<&'a str>,
    tag: Option<String>,
}

/// Where a block node stands.
#[derive(Clone, Copy)]
struct Place {
    /// The least column at which its content may start a line.
    indent: usize,
    /// A collection may start on the current line, as it may after `-`.
    is_compact: bool,
    /// A sequence may be as far left as the key that it belongs to.
    is_in_mapping: bool,
}

type Entries = Vec<(Str, Value)>;

impl<'a> Parser<'a> {
    fn document(&mut self) -> CallResult {
        self.cursor.skip_to_token(false)?;
        while self.cursor.column == 0 && self.cursor.peek() == Some('%') {
            self.directive()?;
        }
        if self.cursor.at_marker("---") {
            self.cursor.take_while(|c| c == '-');
        } else if self.cursor.at_document_end() {
            return Err(self.cursor.error("there is no document"));
        }
        let value = self.block_node(Place { indent: 0, is_compact: false, is_in_mapping: false })?;
        self.cursor.skip_to_token(false)?;
        while self.cursor.at_marker("...") {
            self.cursor.take_while(|c| c == '.');
            self.cursor.skip_to_token(false)?;
        }
        match self.cursor.rest {
            "" => Ok(value),
            _ if self.cursor.at_marker("---") => Err(self.cursor.error("only one document is allowed")),
            _ => Err(self.cursor.error("there is text after the end of the document")),
        }
    }

    fn directive(&mut self) -> CallResult<()> {
        let start = self.cursor;
        match self.cursor.take_line().split_whitespace().collect::<Vec<_>>()[..] {
            ["%YAML", "1.1", ..] => {}
            ["%TAG", handle, prefix, ..] => drop(self.handles.insert(handle, prefix)),
            _ => return Err(start.error("the only directives are %YAML 1.1 and %TAG")),
        }
        self.cursor.skip_to_token(false)
    }

    fn block_node(&mut self, mut place: Place) -> CallResult {
        let mut properties = Properties::default();
        loop {
            self.cursor.skip_to_token(false)?;
            let cursor = self.cursor;
            let is_block_scalar = matches!(cursor.peek(), Some('|' | '>'));
            let outdent = usize::from(is_block_scalar || place.is_in_mapping && cursor.at("-"));
            if cursor.at_document_end() || cursor.starts_line && cursor.column + outdent < place.indent {
                return self.scalar(properties, "", Style::Plain);
            }
            if cursor.starts_line || place.is_compact {
                if cursor.at("-") {
                    return self.collection(properties, "seq", Self::block_sequence);
                } else if cursor.at("?") || starts_key(cursor) {
                    return self.collection(properties, "map", Self::block_mapping);
                }
            }
            if is_block_scalar {
                let text = scalar::block(&mut self.cursor, place.indent)?;
                return self.scalar(properties, &text, Style::Block);
            }
            if !self.property(&mut properties)? {
                return self.inline_content(properties, place.indent, false);
            }
            place.is_compact = false;
        }
    }

    fn block_sequence(&mut self) -> CallResult {
        let (column, mut items) = (self.cursor.column, Vec::new());
        loop {
            self.cursor.advance();
            if self.cursor.peek() == Some('\t') {
                return Err(self.cursor.error("a tab is used for indentation"));
            }
            items.push(self.block_node(Place {
                indent: column + 1,
                is_compact: true,
                is_in_mapping: false,
            })?);
            if !self.continues_at(column)? || !self.cursor.at("-") {
                return Ok(Value::tuple(items));
            }
        }
    }

    fn block_mapping(&mut self) -> CallResult {
        let (column, mut entries) = (self.cursor.column, Entries::new());
        let place = |is_compact| Place { indent: column + 1, is_compact, is_in_mapping: true };
        loop {
            let start = self.cursor;
            let (key, has_value) = if start.at("?") {
                self.cursor.advance();
                (self.block_node(place(true))?, self.continues_at(column)? && self.cursor.at(":"))
            } else if starts_key(start) {
                (self.inline_node(column + 1, false)?, true)
            } else {
                return Err(start.error("a key followed by \": \" is expected"));
            };
            self.cursor.skip_to_token(false)?;
            let has_value = has_value && self.cursor.eat(':');
            let value =
                if has_value { self.block_node(place(start.at("?")))? } else { Value::null(Type::Dynamic) };
            self.add_entry(&mut entries, &key, value, start)?;
            if !self.continues_at(column)? {
                return Ok(Value::object(entries));
            }
        }
    }

    /// Whether the next token belongs to the block collection at `column`.
    fn continues_at(&mut self, column: usize) -> CallResult<bool> {
        self.cursor.skip_to_token(false)?;
        match self.cursor {
            cursor if cursor.at_document_end() => Ok(false),
            cursor if !cursor.starts_line => Err(cursor.error("there is unexpected text after a value")),
            cursor if cursor.column > column => Err(cursor.error("the indentation fits no earlier line")),
            cursor => Ok(cursor.column == column),
        }
    }

    /// A later entry wins, even if it is merged in.
    fn add_entry(
        &mut self,
        entries: &mut Entries,
        key: &Value,
        value: Value,
        start: Cursor,
    ) -> CallResult<()> {
        let name = match key.kind() {
            Kind::String(name) if &**name == "<<" => {
                for mapping in value.as_seq().map_or(std::slice::from_ref(&value), |_| value.children()) {
                    let other =
                        || start.error("only a mapping or a sequence of mappings can be merged with <<");
                    let fields = mapping.as_fields().ok_or_else(other)?;
                    self.merged += fields.len();
                    limits::check_items(self.merged)?;
                    entries.extend(fields.iter().map(|(name, value)| (name.clone(), value.clone())));
                }
                return Ok(());
            }
            Kind::String(name) => name.clone(),
            Kind::Bool(value) => value.to_string().into(),
            Kind::Number(value) => value.to_string().into(),
            _ => return Err(start.error("a key must be a string, a number or a bool")),
        };
        entries.push((name, value));
        Ok(())
    }

    fn inline_node(&mut self, indent: usize, in_flow: bool) -> CallResult {
        let mut properties = Properties::default();
        self.cursor.skip_to_token(true)?;
        while self.property(&mut properties)? {
            self.cursor.skip_to_token(true)?;
        }
        self.inline_content(properties, indent, in_flow)
    }

    fn inline_content(&mut self, properties: Properties<'a>, indent: usize, in_flow: bool) -> CallResult {
        let has_properties = properties.anchor.is_some() || properties.tag.is_some();
        match self.cursor.peek() {
            Some('[') => self.collection(properties, "seq", |parser| parser.flow_sequence(indent)),
            Some('{') => self.collection(properties, "map", |parser| parser.flow_mapping(indent)),
            Some('*') if !has_properties => self.alias(),
            Some('"' | '\'') => {
                let text = scalar::quoted(&mut self.cursor)?;
                self.scalar(properties, &text, Style::Quoted)
            }
            _ if scalar::starts_plain(&self.cursor, in_flow) && !self.cursor.at_document_end() => {
                let text = scalar::plain(&mut self.cursor, indent, in_flow)?;
                self.scalar(properties, &text, Style::Plain)
            }
            Some(',' | ':' | ']' | '}') if has_properties => self.scalar(properties, "", Style::Plain),
            _ => Err(self.cursor.error("a value is expected")),
        }
    }

    fn flow_sequence(&mut self, indent: usize) -> CallResult {
        let mut items = Vec::new();
        self.flow_entries(']', indent, |parser, key, value, start| {
            let Some(value) = value else {
                items.push(key);
                return Ok(());
            };
            let mut pair = Entries::new();
            parser.add_entry(&mut pair, &key, value, start)?;
            items.push(Value::object(pair));
            Ok(())
        })?;
        Ok(Value::tuple(items))
    }

    fn flow_mapping(&mut self, indent: usize) -> CallResult {
        let mut entries = Entries::new();
        self.flow_entries('}', indent, |parser, key, value, start| {
            parser.add_entry(&mut entries, &key, value.unwrap_or(Value::null(Type::Dynamic)), start)
        })?;
        Ok(Value::object(entries))
    }

    /// Gives `take` each entry in brackets: a node, and its value if it is a key.
    fn flow_entries(
        &mut self,
        closer: char,
        indent: usize,
        mut take: impl FnMut(&mut Self, Value, Option<Value>, Cursor) -> CallResult<()>,
    ) -> CallResult<()> {
        self.cursor.advance();
        while !self.eat_in_flow(closer)? {
            let start = self.cursor;
            let is_explicit = self.cursor.eat('?');
            let node = self.inline_node(indent, true)?;
            let mut value = is_explicit.then_some(Value::null(Type::Dynamic));
            self.cursor.skip_to_token(true)?;
            if (is_explicit || self.cursor.line == start.line) && self.cursor.eat(':') {
                self.cursor.skip_to_token(true)?;
                let is_empty = self.cursor.rest.starts_with([',', closer]);
                value =
                    Some(if is_empty { Value::null(Type::Dynamic) } else { self.inline_node(indent, true)? });
            }
            take(self, node, value, start)?;
            if !self.eat_in_flow(',')? && self.cursor.peek() != Some(closer) {
                return Err(self.cursor.error(&format!("\",\" or \"{closer}\" is expected")));
            }
        }
        Ok(())
    }

    fn eat_in_flow(&mut self, wanted: char) -> CallResult<bool> {
        self.cursor.skip_to_token(true)?;
        Ok(self.cursor.eat(wanted))
    }

    /// Reads an anchor or a tag, if one is next.
    fn property(&mut self, properties: &mut Properties<'a>) -> CallResult<bool> {
        match self.cursor.peek() {
            Some('&') if properties.anchor.is_none() => properties.anchor = Some(self.anchor_name()?),
            Some('!') if properties.tag.is_none() => {
                let written = self.cursor.take_while(|c| !c.is_whitespace());
                let verbatim = written.strip_prefix("!<").and_then(|rest| rest.strip_suffix('>'));
                let (handle, suffix) = written.split_at(written.rfind('!').map_or(0, |at| at + 1));
                let expanded = || format!("{}{suffix}", self.handles.get(handle).unwrap_or(&handle));
                properties.tag = Some(verbatim.map_or_else(expanded, str::to_owned));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn anchor_name(&mut self) -> CallResult<&'a str> {
        self.cursor.advance();
        let name = self.cursor.take_while(is_anchor_character);
        match !name.is_empty() && self.cursor.peek().is_none_or(|c| " \t\n?:,]}%@`".contains(c)) {
            true => Ok(name),
            false => {
                Err(self.cursor.error("an anchor's name may have only letters, digits, \"_\" and \"-\""))
            }
        }
    }

    fn alias(&mut self) -> CallResult {
        let start = self.cursor;
        let name = self.anchor_name()?;
        match self.anchors.get(name) {
            Some(Some(value)) if self.depth + value.depth() > MAX_DEPTH => Err(limits::too_deep()),
            Some(Some(value)) => Ok(value.clone()),
            Some(None) => Err(start.error("an alias is inside the node that it refers to").quoting(name)),
            None => Err(start.error("an alias refers to no earlier anchor").quoting(name)),
        }
    }

    fn scalar(&mut self, properties: Properties<'a>, text: &str, style: Style) -> CallResult {
        let tag = properties.tag.as_deref();
        let value = resolve::scalar(text, style, tag)
            .map_err(|why| self.cursor.error(why).quoting(tag.unwrap_or(text)))?;
        self.anchors.extend(properties.anchor.map(|name| (name, Some(value.clone()))));
        Ok(value)
    }

    fn collection(
        &mut self,
        properties: Properties<'a>,
        kind: &str,
        read: impl FnOnce(&mut Self) -> CallResult,
    ) -> CallResult {
        if let Some(tag) = properties.tag.filter(|tag| tag.strip_prefix(STANDARD_TAGS) != Some(kind)) {
            return Err(self.cursor.error("a tag is not supported").quoting(&tag));
        }
        if self.depth == MAX_DEPTH {
            return Err(limits::too_deep());
        }
        self.anchors.extend(properties.anchor.map(|name| (name, None)));
        self.depth += 1;
        let value = read(self)?;
        self.depth -= 1;
        self.anchors.extend(properties.anchor.map(|name| (name, Some(value.clone()))));
        Ok(value)
    }
}

fn is_anchor_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Whether a scalar or an alias comes next, followed by a colon on the same line.
fn starts_key(mut ahead: Cursor) -> bool {
    let line = ahead.line;
    while matches!(ahead.peek(), Some('&' | '!')) {
        ahead.take_while(|c| !matches!(c, ' ' | '\t' | '\n'));
        ahead.take_blanks();
    }
    match ahead.peek() {
        Some('"' | '\'') if scalar::quoted(&mut ahead).is_ok() => {}
        Some('*') => drop((ahead.advance(), ahead.take_while(is_anchor_character))),
        _ if scalar::starts_plain(&ahead, false) => drop(scalar::plain_line(&mut ahead, false)),
        _ => {}
    }
    ahead.take_blanks();
    ahead.line == line && ahead.at(":")
}
