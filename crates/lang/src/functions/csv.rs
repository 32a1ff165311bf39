//! Reads RFC 4180 strictly: a header, then rows of the same length.

use rustc_hash::FxHashSet;
use terrane_value::{Str, Type, Value, normalize};

use super::function::CallResult;
use super::{CallError, limits};

pub(super) fn decode(text: &str) -> CallResult {
    let text = text.strip_suffix('\r').unwrap_or(text).replace("\r\n", "\n");
    let mut reader = Reader { text: &text, rest: &text };
    let header =
        reader.record()?.ok_or_else(|| CallError::at(0, "invalid CSV: the header line is missing"))?;
    let mut seen = FxHashSet::default();
    if let Some(name) = header.iter().find(|name| !seen.insert(*name)) {
        return Err(CallError::at(0, "invalid CSV: a column name is repeated").quoting(name));
    }
    let mut rows = Vec::new();
    while let Some(fields) = reader.record()? {
        if fields.len() != header.len() {
            return Err(reader.error(&format!(
                "this line has {} comma-separated fields, but the first line has {}",
                fields.len(),
                header.len()
            )));
        }
        rows.push(Value::object(header.iter().cloned().zip(fields.into_iter().map(Value::string))));
        limits::check_items(rows.len() * header.len())?;
    }
    Ok(Value::list(Type::object(header.into_iter().map(|name| (name, Type::String))), rows))
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    /// Empty lines are skipped.
    fn record(&mut self) -> CallResult<Option<Vec<Str>>> {
        self.rest = self.rest.trim_start_matches('\n');
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut fields = vec![self.field()?];
        while self.eat(',') {
            fields.push(self.field()?);
        }
        match self.rest.chars().next() {
            None | Some('\n') => Ok(Some(fields)),
            Some('"')
                if self.rest.len() + '\u{feff}'.len_utf8() == self.text.len()
                    && self.text.starts_with('\u{feff}') =>
            {
                Err(self.error("a byte order mark stands before a quoted field"))
            }
            Some('"') => Err(self.error("a field that is not quoted holds a quote")),
            Some(_) => Err(self.error("there is text after a closing quote; only commas separate fields")),
        }
    }

    fn field(&mut self) -> CallResult<Str> {
        if !self.eat('"') {
            let (field, rest) =
                self.rest.split_at(self.rest.find([',', '\n', '"']).unwrap_or(self.rest.len()));
            self.rest = rest;
            return Ok(normalize(field.into()));
        }
        let mut field = String::new();
        loop {
            let (piece, rest) =
                self.rest.split_once('"').ok_or_else(|| self.error("a quote is not closed"))?;
            field.push_str(piece);
            self.rest = rest;
            if !self.eat('"') {
                return Ok(normalize(field.into()));
            }
            field.push('"');
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn error(&self, problem: &str) -> CallError {
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        CallError::at(0, format!("invalid CSV on line {line}: {problem}"))
    }
}
