//! The registry of source texts, and places in them.

use std::fmt;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

/// Append-only and process-wide, so that a span can be resolved wherever it ends up.
static SOURCES: RwLock<Vec<Arc<Source>>> = RwLock::new(Vec::new());

/// Names a registered [`Source`]. The default names none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceId(u32);

impl SourceId {
    pub fn source(self) -> Option<Arc<Source>> {
        let index = self.0.checked_sub(1)? as usize;
        SOURCES.read().unwrap_or_else(PoisonError::into_inner).get(index).cloned()
    }
}

/// A named text: a file, or a command-line argument.
#[derive(Debug)]
pub struct Source {
    pub id: SourceId,
    pub name: String,
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
}

/// A line and a column in characters, both counted from 1, with the byte offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub byte: usize,
}

impl Source {
    pub fn register(name: impl Into<String>, text: impl Into<String>) -> Arc<Source> {
        let mut sources = SOURCES.write().unwrap_or_else(PoisonError::into_inner);
        let id = SourceId(sources.len() as u32 + 1);
        let source =
            Arc::new(Source { id, name: name.into(), text: text.into(), line_starts: OnceLock::new() });
        sources.push(source.clone());
        source
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.id, start, end)
    }

    pub fn position(&self, byte: usize) -> Position {
        let byte = self.text.floor_char_boundary(byte);
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= byte);
        let before = &self.text[starts[line - 1]..byte];
        Position { line, column: before.trim_start_matches('\u{feff}').chars().count() + 1, byte }
    }

    /// The byte range of a line (counted from 1), without its line break.
    pub fn line_range(&self, line: usize) -> std::ops::Range<usize> {
        let starts = self.line_starts();
        let start = starts.get(line.saturating_sub(1)).copied().unwrap_or(self.text.len());
        let end = starts.get(line).copied().unwrap_or(self.text.len()).max(start);
        start..start + self.text[start..end].trim_end_matches(['\n', '\r']).len()
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        })
    }
}

/// A range of bytes in a source. The default span is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub source: SourceId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(source: SourceId, start: usize, end: usize) -> Span {
        let clamp = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        Span { source, start: clamp(start), end: clamp(end) }
    }

    /// From the start of this span to the end of `other`.
    #[must_use]
    pub fn to(self, other: Span) -> Span {
        Span { end: other.end.max(self.end), ..self }
    }

    pub fn encloses(self, inner: Span) -> bool {
        self.source == inner.source && self.start <= inner.start && inner.end <= self.end
    }

    pub fn is_nowhere(self) -> bool {
        self.source == SourceId::default()
    }

    /// The source text that the span covers.
    pub fn text(self) -> String {
        let source = self.source.source();
        source
            .and_then(|s| s.text.get(self.start as usize..self.end as usize).map(str::to_owned))
            .unwrap_or_default()
    }
}

/// `main.tf:3`
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source.source() {
            Some(source) => write!(f, "{}:{}", source.name, source.position(self.start as usize).line),
            None => f.write_str("an unknown place"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_characters_and_survive_odd_offsets() {
        let source = Source::register("a.tf", "a\r\né = 1\n");
        assert_eq!(source.position(5), Position { line: 2, column: 2, byte: 5 });
        assert_eq!(source.position(4).byte, 3);
        assert_eq!(source.position(999).line, 3);
        assert_eq!(&source.text[source.line_range(1)], "a");
        assert_eq!(source.span(3, 5).to_string(), "a.tf:2");
    }
}
