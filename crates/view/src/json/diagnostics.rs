//! Diagnostics, in `validate -json` and in the event stream.

use terrane_diag::{Diagnostic, Position};

use super::writer::{Writer, indented};
use crate::excerpt::Excerpt;

pub fn validation(diagnostics: &[Diagnostic]) -> String {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    indented(&Writer::line(|json| {
        json.key("format_version").string("1.0");
        json.key("valid").literal(errors == 0);
        json.key("error_count").literal(errors);
        json.key("warning_count").literal(diagnostics.len() - errors);
        json.key("diagnostics").array(|json| diagnostics.iter().for_each(|it| json.diagnostic(it)));
    }))
}

impl Writer {
    pub fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.object(|json| {
            json.key("severity").string(if diagnostic.is_error() { "error" } else { "warning" });
            json.key("summary").string(&diagnostic.summary);
            json.key("detail").string(&full_detail(diagnostic));
            json.text("address", diagnostic.address.as_deref().unwrap_or_default());
            json.text("root", diagnostic.root.as_deref().unwrap_or_default());
            if let Some(excerpt) = diagnostic.span.and_then(Excerpt::of) {
                json.key("range").object(|json| json.range(&excerpt));
                json.key("snippet").object(|json| json.snippet(&excerpt, diagnostic));
            }
        });
    }

    fn range(&mut self, excerpt: &Excerpt) {
        let Excerpt { start, end, .. } = *excerpt;
        // The reference widens an empty range to one character.
        let end =
            if start == end { Position { column: end.column + 1, byte: end.byte + 1, ..end } } else { end };
        self.key("filename").string(&excerpt.source.name);
        for (name, position) in [("start", start), ("end", end)] {
            self.key(name).object(|json| {
                json.key("line").literal(position.line);
                json.key("column").literal(position.column);
                json.key("byte").literal(position.byte);
            });
        }
    }

    fn snippet(&mut self, excerpt: &Excerpt, diagnostic: &Diagnostic) {
        let (source, lines) = (&excerpt.source, excerpt.lines());
        let code = source.line_range(*lines.start()).start..source.line_range(*lines.end()).end;
        match excerpt.context() {
            Some(header) => self.key("context").string(header),
            None => self.key("context").literal("null"),
        }
        self.key("code").string(&source.text[code.clone()]);
        self.key("start_line").literal(lines.start());
        let offset = |byte: usize| byte.clamp(code.start, code.end) - code.start;
        self.key("highlight_start_offset").literal(offset(excerpt.start.byte));
        self.key("highlight_end_offset").literal(offset(excerpt.end.byte.max(excerpt.start.byte + 1)));
        self.key("values").array(|json| {
            for value in &diagnostic.values {
                json.object(|json| {
                    json.key("traversal").string(&value.traversal);
                    json.key("statement").string(&value.statement);
                });
            }
        });
    }
}

/// The format has no members for other places or for a hint, so they join the detail.
fn full_detail(diagnostic: &Diagnostic) -> String {
    let labels = diagnostic.labels.iter().map(|label| format!("{}: {}", label.span, label.message));
    let paragraphs = [diagnostic.detail.clone()].into_iter().chain(labels).chain(diagnostic.hint.clone());
    paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}
