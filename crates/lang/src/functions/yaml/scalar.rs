//! Reads the text of plain, quoted and block scalars.
//!
//! `indent` is the least column at which the content of the current node may start a line.

use super::cursor::Cursor;
use crate::functions::CallError;

pub(super) fn starts_plain(cursor: &Cursor, in_flow: bool) -> bool {
    match cursor.peek() {
        Some('-') => !cursor.at("-"),
        Some('?' | ':') => !in_flow && !cursor.at("?") && !cursor.at(":"),
        Some(c) => !" \t\n,[]{}#&*!|>'\"%@`".contains(c),
        None => false,
    }
}

/// The part of a plain scalar that lies on the current line.
pub(super) fn plain_line<'a>(cursor: &mut Cursor<'a>, in_flow: bool) -> &'a str {
    let start = cursor.rest;
    let mut ahead = *cursor;
    while let Some(c) = ahead.peek() {
        let is_comment = c == '#' && ahead.rest.len() < cursor.rest.len();
        if c == '\n' || is_comment || c == ':' && ahead.at(":") || in_flow && ",?[]{}".contains(c) {
            break;
        }
        ahead.advance();
        if c != ' ' && c != '\t' {
            *cursor = ahead;
        }
    }
    &start[..start.len() - cursor.rest.len()]
}

pub(super) fn plain(cursor: &mut Cursor, indent: usize, in_flow: bool) -> Result<String, CallError> {
    let mut text = plain_line(cursor, in_flow).to_owned();
    loop {
        let mut ahead = *cursor;
        ahead.take_blanks();
        let mut breaks = 0;
        while ahead.eat('\n') {
            breaks += 1;
            ahead.take_while(|c| c == ' ');
            if ahead.column < indent && ahead.peek() == Some('\t') {
                return Err(ahead.error("a tab is used for indentation"));
            }
            ahead.take_blanks();
        }
        if breaks == 0
            || ahead.at_document_end()
            || ahead.peek() == Some('#')
            || !in_flow && ahead.column < indent
        {
            return Ok(text);
        }
        let line = plain_line(&mut ahead, in_flow);
        if line.is_empty() {
            return Ok(text);
        }
        fold(&mut text, breaks);
        text.push_str(line);
        *cursor = ahead;
    }
}

/// One line break reads as a space; of several, the first is dropped.
fn fold(text: &mut String, breaks: usize) {
    match breaks {
        1 => text.push(' '),
        _ => text.extend(std::iter::repeat_n('\n', breaks - 1)),
    }
}

pub(super) fn quoted(cursor: &mut Cursor) -> Result<String, CallError> {
    let opening = *cursor;
    let quote = cursor.advance();
    let mut text = String::new();
    loop {
        let blanks = cursor.take_blanks();
        match skip_breaks(cursor) {
            0 => text.push_str(blanks),
            breaks => fold(&mut text, breaks),
        }
        let next = if cursor.at_document_end() { None } else { cursor.advance() };
        match next.ok_or_else(|| opening.error("a quoted string is not closed"))? {
            '\'' if quote == Some('\'') && cursor.eat('\'') => text.push('\''),
            c if Some(c) == quote => return Ok(text),
            '\\' if quote == Some('"') => match skip_breaks(cursor) {
                0 => text.push(escape(cursor).ok_or_else(|| cursor.error("an escape sequence is invalid"))?),
                breaks => text.extend(std::iter::repeat_n('\n', breaks - 1)),
            },
            c => text.push(c),
        }
    }
}

fn skip_breaks(cursor: &mut Cursor) -> usize {
    let mut breaks = 0;
    while cursor.eat('\n') {
        breaks += 1;
        cursor.take_blanks();
    }
    breaks
}

/// The letter after a backslash, and the character it stands for.
const ESCAPES: [(char, char); 15] = [
    ('0', '\0'),
    ('a', '\x07'),
    ('b', '\x08'),
    ('t', '\t'),
    ('n', '\n'),
    ('v', '\x0b'),
    ('f', '\x0c'),
    ('r', '\r'),
    ('e', '\x1b'),
    ('"', '"'),
    ('\\', '\\'),
    ('N', '\u{85}'),
    ('_', '\u{a0}'),
    ('L', '\u{2028}'),
    ('P', '\u{2029}'),
];

fn escape(cursor: &mut Cursor) -> Option<char> {
    let digits = match cursor.advance()? {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        c @ (' ' | '\t' | '\'') => return Some(c),
        c => return ESCAPES.iter().find(|(letter, _)| *letter == c).map(|(_, meaning)| *meaning),
    };
    char::from_u32((0..digits).try_fold(0, |code, _| Some(code << 4 | cursor.advance()?.to_digit(16)?))?)
}

/// A literal (`|`) or folded (`>`) scalar.
pub(super) fn block(cursor: &mut Cursor, indent: usize) -> Result<String, CallError> {
    let is_folded = cursor.advance() == Some('>');
    let (chomping, extra_indent) = block_header(cursor)?;
    let mut margin = extra_indent.map(|extra| indent.max(1) - 1 + extra);
    let mut text = String::new();
    let mut widest = indent.max(1);
    let mut breaks = 0;
    // Whether the previous line may be joined to the next; none before the first line.
    let mut joins: Option<bool> = None;
    loop {
        while margin.is_none_or(|margin| cursor.column < margin) && cursor.eat(' ') {}
        widest = widest.max(cursor.column);
        if margin.is_none_or(|margin| cursor.column < margin) && cursor.peek() == Some('\t') {
            return Err(cursor.error("a tab is used for indentation"));
        }
        if cursor.eat('\n') {
            breaks += 1;
            continue;
        }
        if cursor.column < *margin.get_or_insert(widest) || cursor.rest.is_empty() {
            break;
        }
        let line = cursor.take_line();
        let is_flush = is_folded && !line.starts_with([' ', '\t']);
        if is_flush && joins == Some(true) {
            fold(&mut text, breaks);
        } else {
            text.extend(std::iter::repeat_n('\n', breaks));
        }
        text.push_str(line);
        (joins, breaks) = (Some(is_flush), 0);
    }
    let kept = match chomping {
        Some('+') => breaks,
        None if joins.is_some() => breaks.min(1),
        _ => 0,
    };
    text.extend(std::iter::repeat_n('\n', kept));
    Ok(text)
}

fn block_header(cursor: &mut Cursor) -> Result<(Option<char>, Option<usize>), CallError> {
    let (mut chomping, mut extra_indent) = (None, None);
    loop {
        match cursor.peek() {
            Some(c @ ('+' | '-')) if chomping.is_none() => chomping = Some(c),
            Some(c @ '1'..='9') if extra_indent.is_none() => extra_indent = Some(c as usize - '0' as usize),
            _ => break,
        }
        cursor.advance();
    }
    cursor.take_blanks();
    if cursor.peek() == Some('#') {
        cursor.take_line();
    }
    if cursor.eat('\n') || cursor.rest.is_empty() {
        Ok((chomping, extra_indent))
    } else {
        Err(cursor.error("a block scalar's text must start on the next line"))
    }
}
