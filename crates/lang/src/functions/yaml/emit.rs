//! Writes a value as YAML in block style, with every string quoted or literal.
//!
//! The text ends up in arguments, where one different byte is a change, so it must equal the reference's. That
//! comes from a Go port of LibYAML, and the rules for folding, for choosing a style and for long keys originate
//! there. LibYAML itself is ruled out: it differs in what it escapes and in where it ends a document.

use terrane_value::{Fields, Kind, Value};

/// A quoted string is folded at the first space beyond this column.
const WIDTH: usize = 80;
/// A longer key is written after `?`.
const LONGEST_SIMPLE_KEY: usize = 128;
const STEP: usize = 2;

/// `value` is wholly known.
pub fn encode(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0);
    if value.depth() == 0 && value.as_str().is_none() {
        // The reference closes a document that is one plain scalar.
        out.push_str("...\n");
    }
    out
}

/// How a value is laid out.
enum Shape<'a> {
    Word(String),
    Text(&'a str),
    Sequence(&'a [Value]),
    Mapping(&'a Fields),
}

fn shape(value: &Value) -> Shape<'_> {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(_) => Shape::Word("null".into()),
        Kind::Bool(value) => Shape::Word(value.to_string()),
        Kind::Number(number) => Shape::Word(number.to_string()),
        Kind::String(text) => Shape::Text(text),
        Kind::Map(fields) | Kind::Object(fields) if fields.is_empty() => Shape::Word("{}".into()),
        Kind::Map(fields) | Kind::Object(fields) => Shape::Mapping(fields),
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) if items.is_empty() => {
            Shape::Word("[]".into())
        }
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => Shape::Sequence(items),
    }
}

/// Writes from where `out` ends to the end of the value's last line. Its later lines start at `indent`.
fn node(out: &mut String, value: &Value, indent: usize) {
    let later = |position: usize| if position == 0 { 0 } else { indent };
    match shape(value) {
        Shape::Word(word) => out.extend([&word, "\n"]),
        Shape::Text(text) => string(out, text, indent.max(STEP)),
        Shape::Sequence(items) => {
            for (position, item) in items.iter().enumerate() {
                pad(out, later(position));
                out.push_str("- ");
                node(out, item, indent + STEP);
            }
        }
        Shape::Mapping(fields) => {
            for (position, (key, value)) in fields.iter().enumerate() {
                pad(out, later(position));
                entry(out, key, value, indent);
            }
        }
    }
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
        out.push_str("? ");
        string(out, key, indent + STEP);
        pad(out, indent);
        out.push_str(": ");
        return node(out, value, indent + STEP);
    }
    out.extend(["\"", &escaped(key), "\":"]);
    let (starts_line, indent) = match shape(value) {
        Shape::Sequence(_) => (true, indent),
        Shape::Mapping(_) => (true, indent + STEP),
        Shape::Word(_) | Shape::Text(_) => (false, indent + STEP),
    };
    out.push(if starts_line { '\n' } else { ' ' });
    pad(out, if starts_line { indent } else { 0 });
    node(out, value, indent);
}

fn string(out: &mut String, text: &str, indent: usize) {
    let has_trailing_space = text.split(is_break).any(|line| line.ends_with(' '));
    if text.contains('\n') && text.chars().all(is_printable) && !has_trailing_space {
        literal(out, text, indent);
    } else {
        quoted(out, text, indent);
    }
}

/// A fold takes the place of the first space after a word, and reads back as that space.
fn quoted(out: &mut String, text: &str, indent: usize) {
    out.push('"');
    let mut column = out.chars().rev().take_while(|c| !is_break(*c)).count();
    let escaped = escaped(text);
    let mut words = escaped.split(' ').peekable();
    let mut previous: Option<&str> = None;
    while let Some(word) = words.next() {
        let is_final_space = word.is_empty() && words.peek().is_none();
        match previous.replace(word) {
            None => {}
            Some(previous) if column > WIDTH && !previous.is_empty() && !is_final_space => {
                // A second space would be taken for indentation.
                let guard = if word.is_empty() { "\\" } else { "" };
                out.extend(["\n", &" ".repeat(indent), guard]);
                column = indent + guard.len();
            }
            Some(_) => {
                out.push(' ');
                column += 1;
            }
        }
        out.push_str(word);
        column += word.chars().count();
    }
    out.push_str("\"\n");
}

fn literal(out: &mut String, text: &str, indent: usize) {
    let margin = if text.starts_with(|c| c == ' ' || is_break(c)) { "2" } else { "" };
    let (chomping, last_break) = match text.strip_suffix(is_break) {
        None => ("-", "\n"),
        Some(rest) if rest.is_empty() || rest.ends_with(is_break) => ("+", ""),
        Some(_) => ("", ""),
    };
    out.extend(["|", margin, chomping, "\n"]);
    for line in text.split_inclusive(is_break) {
        pad(out, if line.starts_with(is_break) { 0 } else { indent });
        out.push_str(line);
    }
    out.push_str(last_break);
}

fn pad(out: &mut String, spaces: usize) {
    out.extend(std::iter::repeat_n(' ', spaces));
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// The characters that YAML names by a letter after a backslash.
const NAMED: [(char, char); 15] = [
    ('\0', '0'),
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\t', 't'),
    ('\n', 'n'),
    ('\x0b', 'v'),
    ('\x0c', 'f'),
    ('\r', 'r'),
    ('\x1b', 'e'),
    ('"', '"'),
    ('\\', '\\'),
    ('\u{85}', 'N'),
    ('\u{a0}', '_'),
    ('\u{2028}', 'L'),
    ('\u{2029}', 'P'),
];

fn escaped(text: &str) -> String {
    // After a leading byte order mark, the reference escapes every character.
    let escapes_all = text.starts_with('\u{feff}');
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if !escapes_all && is_printable(c) && !is_break(c) && c != '"' && c != '\\' {
            out.push(c);
            continue;
        }
        match (NAMED.iter().find(|(named, _)| *named == c), u32::from(c)) {
            (Some((_, letter)), _) => out.extend(['\\', *letter]),
            (None, code @ ..=0xff) => out.push_str(&format!("\\x{code:02X}")),
            (None, code @ ..=0xffff) => out.push_str(&format!("\\u{code:04X}")),
            (None, code) => out.push_str(&format!("\\U{code:08X}")),
        }
    }
    out
}
