//! Writing values as compact JSON.

use std::fmt::Write;

use super::types::push_type;
use crate::{Kind, PathError, Type, Value, convert};

/// Writes a wholly known value for `ty`, converting it first if it has another type.
pub fn encode(value: &Value, ty: &Type) -> Result<String, PathError> {
    let mut out = String::with_capacity(256);
    match value.ty().conforms_to(ty) {
        true => push_value(value, Some(ty), &mut out)?,
        false => push_value(&convert(value, ty)?, Some(ty), &mut out)?,
    }
    Ok(out)
}

/// Writes a wholly known value without any type in it, as `jsonencode` does.
pub fn encode_plain(value: &Value) -> Result<String, PathError> {
    let mut out = String::new();
    push_value(value, None, &mut out).map(|()| out)
}

fn push_value(value: &Value, ty: Option<&Type>, out: &mut String) -> Result<(), PathError> {
    if ty.is_some_and(Type::is_dynamic) && !value.ty().is_dynamic() {
        out.push_str("{\"value\":");
        push_value(value, None, out)?;
        out.push_str(",\"type\":");
        push_type(value.ty(), out);
        out.push('}');
        return Ok(());
    }
    match value.kind() {
        Kind::Unknown(_) => return Err(PathError::new("value is not known")),
        Kind::Number(number) if number.is_infinite() => {
            return Err(PathError::new("cannot serialize infinity as JSON"));
        }
        Kind::Null(_) => out.push_str("null"),
        Kind::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Kind::Number(number) => write!(out, "{number}").unwrap_or_default(),
        Kind::String(text) => push_string(text, out),
        _ => push_children(value, ty, out)?,
    }
    Ok(())
}

fn push_children(value: &Value, ty: Option<&Type>, out: &mut String) -> Result<(), PathError> {
    let keys = value.as_fields().map(|fields| fields.shared_keys());
    out.push(if keys.is_some() { '{' } else { '[' });
    for (position, child) in value.children().iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        if let Some(keys) = keys {
            push_string(&keys[position], out);
            out.push(':');
        }
        let child_type = ty.and_then(|ty| ty.child(position));
        push_value(child, child_type, out).map_err(|error| error.inside(value.step_to(position)))?;
    }
    out.push(if keys.is_some() { '}' } else { ']' });
    Ok(())
}

/// The bytes that may start what must be escaped. U+2028 and U+2029 start with 0xe2.
static NEEDS_CARE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = matches!(byte as u8, ..b' ' | b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2);
        byte += 1;
    }
    table
};

/// Appends a JSON string. As in the reference, characters that mean something in HTML are escaped too.
#[inline]
pub fn push_string(text: &str, out: &mut String) {
    out.push('"');
    // Looking at all bytes without a branch is quicker than stopping at the first, which is rare.
    if text.bytes().fold(false, |found, byte| found | needs_care(byte)) {
        push_escaped(text, out);
    } else {
        out.push_str(text);
    }
    out.push('"');
}

#[inline]
fn needs_care(byte: u8) -> bool {
    NEEDS_CARE[usize::from(byte)]
}

fn push_escaped(text: &str, out: &mut String) {
    let mut rest = text;
    while let Some(at) = rest.bytes().position(needs_care) {
        out.push_str(&rest[..at]);
        let mut characters = rest[at..].chars();
        match characters.next().unwrap_or_default() {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            escaped @ (..='\x7f' | '\u{2028}' | '\u{2029}') => {
                write!(out, "\\u{:04x}", u32::from(escaped)).unwrap_or_default();
            }
            other => out.push(other),
        }
        rest = characters.as_str();
    }
    out.push_str(rest);
}
