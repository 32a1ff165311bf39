//! What the text of a scalar means.

use std::sync::LazyLock;

use regex::Regex;
use terrane_value::{Number, Type, Value, convert};

use crate::functions::encoding::decode_base64;
use crate::functions::time::Timestamp;

pub(super) const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Quoted,
    Block,
}

pub(super) fn scalar(text: &str, style: Style, tag: Option<&str>) -> Result<Value, &'static str> {
    let kind = tag.map(|tag| tag.strip_prefix(STANDARD_TAGS).unwrap_or("custom"));
    match (kind, style) {
        (Some("binary"), _) => {
            decode_base64(text).map(|_| text.into()).ok_or("a !!binary value is not Base64")
        }
        (Some("str"), _) | (None | Some("null" | "bool" | "int" | "float" | "timestamp"), Style::Quoted) => {
            Ok(text.into())
        }
        // The reference resolves a block scalar like a plain one, and then makes a string of the result.
        (None, Style::Block) => match typed(text)? {
            Some(value) => convert(&value, &Type::String).map_err(|_| "a block scalar is not a string"),
            None => Ok(text.into()),
        },
        (None, _) => Ok(typed(text)?.unwrap_or_else(|| text.into())),
        (Some("null"), _) => Ok(typed(text)?.unwrap_or(Value::null(Type::Dynamic))),
        (Some("bool" | "int" | "float" | "timestamp"), _) => {
            typed(text)?.ok_or("a value does not fit its tag")
        }
        _ => Err("a tag is not supported"),
    }
}

/// `None` for an ordinary string.
fn typed(text: &str) -> Result<Option<Value>, &'static str> {
    Ok(Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::null(Type::Dynamic),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Number::infinity(false).into(),
        "-.inf" | "-.Inf" | "-.INF" => Number::infinity(true).into(),
        ".nan" | ".NaN" | ".NAN" => return Err("NaN is not a number that the language has"),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            return Ok(number(text)?.map(Value::number).or_else(|| timestamp(text)));
        }
        _ => return Ok(None),
    }))
}

fn number(text: &str) -> Result<Option<Number>, &'static str> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) =
            text.strip_prefix(prefix).filter(|it| !it.is_empty() && it.chars().all(|c| c.is_digit(radix)))
        {
            return u64::from_str_radix(digits, radix)
                .map(|it| Some(it.into()))
                .map_err(|_| "a number exceeds 64 bits");
        }
    }
    let is_decimal = text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    match is_decimal.then(|| Number::parse(text)) {
        Some(Err(terrane_value::NumberError::Limit)) => {
            Err("a number exceeds the limit of about 100,000 digits")
        }
        other => Ok(other.and_then(Result::ok)),
    }
}

/// A date, perhaps with a time, rewritten in RFC 3339.
fn timestamp(text: &str) -> Option<Value> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let time = r"(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,]\d+)?(Z|[+-]\d\d:\d\d)?)?";
        Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?){time}$")).expect("the pattern is valid")
    });
    let found = PATTERN.captures(text)?;
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    if part(4).starts_with(['T', 't']) == part(8).is_empty() {
        return None;
    }
    let [year, month, day, hour, minute, second] = [1, 2, 3, 5, 6, 7].map(part);
    let zone = if part(8).is_empty() { "Z" } else { part(8) };
    let padded = format!("{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}{zone}");
    Timestamp::parse(&padded).map(|time| time.to_string().into())
}
