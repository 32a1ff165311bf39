//! Base64, gzip, URL, JSON, YAML and CSV.

use std::io::Read;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use terrane_value::{Refinement, Type, Value, json};

use super::function::{Call, CallResult, Function, any, string};
use super::{CallError, charset, csv, gzip, limits, yaml};

/// The reference ignores stray bits in the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| Function::of_strings(name, &["str"], body);
    let decoder = |name, param, body| Function::new(name, [param], Type::Dynamic, body);
    vec![
        unary("base64encode", |call| Ok(base64(call.text(0)))),
        unary("base64decode", |call| utf8(base64_argument(call)?)),
        unary("base64gzip", |call| Ok(base64(gzip::compress(call.text(0).as_bytes())))),
        unary("base64gunzip", gunzip),
        unary("urlencode", |call| Ok(url_encode(call.text(0)).into())),
        unary("urldecode", url_decode),
        Function::of_strings("textencodebase64", &["string", "encoding"], |call| {
            charset::encode(call.text(0), call.text(1)).map(base64)
        }),
        Function::of_strings("textdecodebase64", &["source", "encoding"], |call| {
            charset::decode(&base64_argument(call)?, call.text(1)).map(Value::string)
        }),
        Function::new(
            "jsonencode",
            [any("val").or_null().or_unknown().or_dynamic()],
            Type::String,
            json_encode,
        ),
        decoder("jsondecode", string("str"), json_decode).typed_by(json_type).unrefined(),
        Function::new("yamlencode", [any("value").or_null().or_dynamic()], Type::String, yaml_encode)
            .unrefined(),
        decoder("yamldecode", string("src"), |call| yaml::decode(call.text(0))).unrefined(),
        decoder("csvdecode", string("str"), |call| csv::decode(call.text(0))),
    ]
}

pub(super) fn base64(bytes: impl AsRef<[u8]>) -> Value {
    BASE64.encode(bytes).into()
}

/// Line breaks are skipped.
pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

pub(super) fn base64_argument(call: &Call) -> CallResult<Vec<u8>> {
    decode_base64(call.text(0))
        .ok_or_else(|| CallError::at(0, "the text is not valid base64").quoting(call.text(0)))
}

pub(super) fn utf8(bytes: Vec<u8>) -> CallResult {
    String::from_utf8(bytes)
        .map(Value::string)
        .map_err(|_| CallError::at(0, "the decoded bytes are not valid UTF-8"))
}

fn gunzip(call: &Call) -> CallResult {
    let (packed, mut bytes) = (base64_argument(call)?, Vec::new());
    let mut reader = flate2::read::MultiGzDecoder::new(&packed[..]).take(limits::MAX_BYTES as u64 + 1);
    reader
        .read_to_end(&mut bytes)
        .map_err(|error| CallError::at(0, format!("the data is not valid gzip: {error}")))?;
    limits::check_bytes(bytes.len())?;
    utf8(bytes)
}

fn url_encode(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for byte in text.bytes() {
        match byte {
            b' ' => out.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => out.push(byte.into()),
            _ => out.extend(["%", &hex::encode_upper([byte])]),
        }
    }
    out
}

fn url_decode(call: &Call) -> CallResult {
    let text = call.text(0).replace('+', " ");
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let byte = piece.get(..2).and_then(|digits| hex::decode(digits).ok());
        bytes.extend(byte.ok_or_else(|| {
            CallError::at(0, "a % is not followed by two hexadecimal digits").quoting(&text)
        })?);
        bytes.extend(piece[2..].bytes());
    }
    utf8(bytes)
}

pub(super) fn to_json(value: &Value) -> CallResult<String> {
    limits::check_spelled_out(value)?;
    json::encode_plain(value).map_err(|error| CallError::new("the value has no JSON form").showing(error))
}

fn json_encode(call: &Call) -> CallResult {
    let value = &call.args[0];
    if value.is_wholly_known() {
        return to_json(value).map(Value::string);
    }
    let opening = match value.ty() {
        _ if !value.is_surely_not_null() => None,
        Type::String => Some("\""),
        ty if ty.is_mapping() => Some("{"),
        ty => ty.is_sequence().then_some("["),
    };
    Ok(Value::refined(Type::String, Refinement { prefix: opening.map(Into::into), ..Refinement::not_null() }))
}

/// The known start of an unknown string may give away the type.
fn json_type(args: &[Value]) -> CallResult<Type> {
    let prefix = args[0].refinement().and_then(|promise| promise.prefix.as_deref());
    match prefix.and_then(|prefix| prefix.trim_start().chars().next()) {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(CallError::at(0, "no JSON document starts the way this string does")),
    }
}

fn json_decode(call: &Call) -> CallResult {
    if call.text(0).starts_with('\u{feff}') {
        return Err(CallError::at(0, "invalid JSON: the text starts with a byte order mark"));
    }
    let invalid = |is_limit: bool, problem: String| match is_limit {
        true => CallError::limit(problem),
        false => CallError::at(0, "invalid JSON").showing(problem),
    };
    let mut reader = json::Reader::new(call.text(0));
    let document = reader.node().map_err(|error| {
        invalid(error.fault == json::Fault::Nesting, format!("{error}{}", likely_cause(reader.rest())))
    })?;
    // The reference stops reading at a closing bracket too many, and real policy files have them.
    if !reader.rest().trim_start().starts_with([']', '}']) {
        reader.finish().map_err(|error| invalid(false, error.to_string()))?;
    }
    json::from_node_implied(&document)
        .map_err(|error| invalid(exceeds_a_limit(&document, 0), error.to_string()))
}

fn exceeds_a_limit(node: &json::Node<'_>, depth: usize) -> bool {
    match node {
        _ if depth > terrane_value::MAX_DEPTH => true,
        json::Node::Number(text) => terrane_value::Number::parse(text).is_err(),
        json::Node::Array(items) => items.iter().any(|item| exceeds_a_limit(item, depth + 1)),
        json::Node::Object(members) => members.iter().any(|(_, member)| exceeds_a_limit(member, depth + 1)),
        _ => false,
    }
}

/// What people write in JSON files that JSON does not allow. `rest` is where reading stopped.
fn likely_cause(rest: &str) -> &'static str {
    match rest.trim_start().chars().next() {
        Some('/' | '#') => "; JSON has no comments",
        Some(']' | '}') => "; JSON allows no comma after the last element",
        Some('\'') => "; strings need double quotes",
        Some('N' | 'I') => "; JSON has no NaN, Infinity or None",
        _ => "",
    }
}

fn yaml_encode(call: &Call) -> CallResult {
    if !call.args[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    limits::check_spelled_out(&call.args[0])?;
    Ok(yaml::encode(&call.args[0]).into())
}
