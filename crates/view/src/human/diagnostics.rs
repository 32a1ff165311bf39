//! Errors and warnings, with the source that they are about.

use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Severity, Span};

use crate::excerpt::Excerpt;
use crate::style::{Paint, Style, counted, put};

/// Of a longer range, only the first lines are quoted.
const MAX_LINES: usize = 8;
/// Of a longer line, only this many characters on each side of where the range starts.
const MARGIN: usize = 120;

/// Starts with a blank line.
pub fn diagnostic(diagnostic: &Diagnostic, style: Style) -> String {
    let (word, paint) = match diagnostic.severity {
        Severity::Error => ("Error:", Paint::Danger),
        Severity::Warning => ("Warning:", Paint::Caution),
    };
    let mut out = format!("\n{} {}\n", style.tint(paint, word), style.tint(Paint::Bold, &diagnostic.summary));
    if diagnostic.root.is_some() || diagnostic.address.is_some() || diagnostic.span.is_some() {
        out.push('\n');
    }
    if let Some(root) = &diagnostic.root {
        put!(out, "  in the root {root}\n");
    }
    if let Some(address) = &diagnostic.address {
        put!(out, "  with {address}{}\n", if diagnostic.span.is_some() { "," } else { "" });
    }
    if let Some(span) = diagnostic.span {
        quote(&mut out, span, "", paint, style);
    }
    for value in &diagnostic.values {
        let (bar, traversal) = (style.tint(Paint::Dim, "│"), style.tint(Paint::Bold, &value.traversal));
        put!(out, "    {bar} {traversal} {}\n", value.statement);
    }
    for label in &diagnostic.labels {
        out.push('\n');
        quote(&mut out, label.span, &label.message, Paint::Cyan, style);
    }
    if !diagnostic.detail.is_empty() {
        put!(out, "\n{}\n", diagnostic.detail.trim_end());
    }
    if let Some(hint) = &diagnostic.hint {
        put!(out, "\n{} {hint}\n", style.tint(Paint::Cyan, "Hint:"));
    }
    out
}

/// Warnings that share a summary and have a place are folded into the first.
pub fn warnings(warnings: &[Diagnostic], compact: bool, style: Style) -> String {
    let mut groups: Vec<(&Diagnostic, usize)> = Vec::new();
    let mut by_summary = FxHashMap::default();
    for warning in warnings {
        let next = groups.len();
        let position =
            if warning.span.is_some() { *by_summary.entry(&warning.summary).or_insert(next) } else { next };
        match groups.get_mut(position) {
            Some((_, more)) => *more += 1,
            None => groups.push((warning, 0)),
        }
    }
    if compact && !groups.is_empty() {
        return listed(&groups, style);
    }
    let mut out = String::new();
    for (first, more) in groups {
        out.push_str(&diagnostic(first, style));
        if more > 0 {
            let noun = if first.is_error() { "more similar error" } else { "more similar warning" };
            put!(out, "\n(and {} elsewhere)\n", counted(more, noun));
        }
    }
    out
}

fn listed(groups: &[(&Diagnostic, usize)], style: Style) -> String {
    let mut out = format!("\n{}\n\n", style.tint(Paint::Caution, "Warnings:"));
    for (first, more) in groups {
        put!(out, "- {}\n", first.summary);
        if let Some(excerpt) = first.span.and_then(Excerpt::of) {
            let others = if *more > 0 { format!(" (and {more} more)") } else { String::new() };
            put!(out, "  on {} line {}{others}\n", excerpt.source.name, excerpt.start.line);
        }
    }
    out + "\nLeave out -compact-warnings to see them in full.\n"
}

/// The lines of `span`, with carets and `message` under the range if it is within one line.
fn quote(out: &mut String, span: Span, message: &str, paint: Paint, style: Style) {
    let Some(excerpt) = Excerpt::of(span) else { return };
    let context = excerpt.context().map(|header| format!(", in {header}")).unwrap_or_default();
    put!(*out, "  on {} line {}{context}:\n", excerpt.source.name, excerpt.start.line);
    let mut pointer = (String::new(), 0);
    for number in excerpt.lines().take(MAX_LINES) {
        let [before, inside, after] = excerpt.split_line(number);
        let (before, inside, after) = (last_part(before), first_part(inside), first_part(after));
        let label = format!("{number:4}: ");
        put!(*out, "{label}{before}{}{after}\n", style.tint(Paint::Bold, &inside));
        let blank = label.chars().chain(before.chars()).map(|it| if it == '\t' { it } else { ' ' });
        pointer = (blank.collect(), inside.chars().count().max(1));
    }
    if excerpt.lines().count() == 1 {
        let carets = format!("{} {message}", "^".repeat(pointer.1));
        put!(*out, "{}{}\n", pointer.0, style.tint(paint, carets.trim_end()));
    } else if !message.is_empty() {
        put!(*out, "      {}\n", style.tint(paint, message));
    }
}

fn first_part(text: &str) -> String {
    match text.char_indices().nth(MARGIN) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

fn last_part(text: &str) -> String {
    match text.char_indices().nth_back(MARGIN) {
        Some((start, _)) => format!("…{}", printable(&text[start..])),
        None => printable(text),
    }
}

/// A file that is not text must not be able to drive the terminal.
fn printable(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace(|it: char| it.is_control() && it != '\t', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use terrane_diag::Source;

    use super::*;

    #[test]
    fn the_range_is_pointed_at() {
        let source = Source::register("a.tf", "output \"o\" {\n\tvalue = é + x\n}\n");
        let error = Diagnostic::error("Bad", "Why.").at(source.span(27, 28)).hint("Do this.");
        let expected = "\nError: Bad\n\n  on a.tf line 2, in output \"o\":\n   2: \tvalue = é + x\n      \t            ^\n\nWhy.\n\nHint: Do this.\n";
        assert_eq!(diagnostic(&error, Style::default()), expected);
    }

    #[test]
    fn a_huge_line_is_cut_and_control_characters_are_replaced() {
        let source = Source::register("b.tf", format!("{0}\x1b{0}", "x".repeat(100_000)));
        let text =
            diagnostic(&Diagnostic::error("Bad", "").at(source.span(100_000, 100_001)), Style::default());
        assert!(text.len() < 600 && !text.contains('\x1b'));
    }

    #[test]
    fn like_warnings_are_folded() {
        let source = Source::register("c.tf", "a\nb\nc\n");
        let all = [0, 2, 4].map(|at| Diagnostic::warning("Old", "").at(source.span(at, at + 1)));
        assert!(
            warnings(&all, false, Style::default()).ends_with("(and 2 more similar warnings elsewhere)\n")
        );
        assert!(warnings(&all, true, Style::default()).contains("- Old\n  on c.tf line 1 (and 2 more)\n"));
    }
}
