//! Functions of strings. Lengths and offsets count grapheme clusters.

use terrane_value::{Type, Value};
use unicode_general_category::GeneralCategory::{NonspacingMark, OtherLetter, SpacingMark};
use unicode_general_category::get_general_category;
use unicode_segmentation::UnicodeSegmentation;

use super::function::{Call, CallResult, Function, number, param, string};
use super::{CallError, limits};

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| Function::of_strings(name, &["str"], body);
    let binary = |name, second, body| Function::of_strings(name, &["str", second], body);
    let test = |name, second, body| Function::new(name, [string("str"), string(second)], Type::Bool, body);
    vec![
        unary("lower", |call| Ok(call.text(0).chars().map(lower).collect::<String>().into())),
        unary("upper", |call| Ok(call.text(0).chars().map(upper).collect::<String>().into())),
        unary("title", title),
        unary("strrev", |call| {
            Ok(clusters(call.text(0)).collect::<Vec<_>>().into_iter().rev().collect::<String>().into())
        }),
        unary("chomp", |call| Ok(call.text(0).trim_end_matches(['\r', '\n']).into())),
        unary("trimspace", |call| Ok(call.text(0).trim().into())),
        binary("trim", "cutset", |call| Ok(call.text(0).trim_matches(|c| call.text(1).contains(c)).into())),
        binary("trimprefix", "prefix", |call| {
            Ok(call.text(0).strip_prefix(call.text(1)).unwrap_or(call.text(0)).into())
        }),
        binary("trimsuffix", "suffix", |call| {
            Ok(call.text(0).strip_suffix(call.text(1)).unwrap_or(call.text(0)).into())
        }),
        test("endswith", "suffix", |call| Ok(call.text(0).ends_with(call.text(1)).into())),
        test("strcontains", "substr", |call| Ok(call.text(0).contains(call.text(1)).into())).unrefined(),
        Function::new("startswith", [string("str").or_unknown(), string("prefix")], Type::Bool, starts_with),
        Function::new("substr", [string("str"), number("offset"), number("length")], Type::String, substring),
        Function::new("indent", [number("spaces"), string("str")], Type::String, indent),
        Function::new("split", [string("separator"), string("str")], Type::list(Type::String), split),
        Function::new("join", [string("separator")], Type::String, join)
            .variadic(param("lists", Type::list(Type::String))),
    ]
}

pub(super) fn length(text: &str) -> usize {
    if is_simple(text) { text.len() } else { clusters(text).count() }
}

/// Whether each byte is a grapheme cluster.
fn is_simple(text: &str) -> bool {
    text.is_ascii() && !text.contains('\r')
}

/// Splits after `count` grapheme clusters, or at the end.
pub(super) fn split_after(text: &str, count: usize) -> (&str, &str) {
    text.split_at(clusters(text).take(count).map(str::len).sum())
}

/// The reference follows Unicode 15.0, in which a virama does not yet join two consonants.
fn clusters(text: &str) -> impl Iterator<Item = &str> {
    let is_joined = |before: char, c: char| {
        let follows_mark =
            matches!(get_general_category(before), NonspacingMark | SpacingMark) || before == '\u{200d}';
        // The Thai and Lao vowels "am" are letters that always attach.
        follows_mark && get_general_category(c) == OtherLetter && !matches!(c, '\u{e33}' | '\u{eb3}')
    };
    text.graphemes(true).flat_map(move |mut rest| {
        std::iter::from_fn(move || {
            let joint =
                rest.chars().zip(rest.char_indices().skip(1)).find(|(before, (_, c))| is_joined(*before, *c));
            let (cluster, after) = rest.split_at(joint.map_or(rest.len(), |(_, (at, _))| at));
            rest = after;
            (!cluster.is_empty()).then_some(cluster)
        })
    })
}

/// Case changes one character into one, so `İ` loses its dot and `ß` stays.
fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn upper(c: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(c) + by).unwrap_or(c);
    match c {
        // Greek letters with an iota below have a capital of their own.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ if c.to_uppercase().len() > 1 => c,
        _ => c.to_uppercase().next().unwrap_or(c),
    }
}

fn title_case(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but does not start words with them.
        'ა'..='ჿ' => c,
        _ => upper(c),
    }
}

fn title(call: &Call) -> CallResult {
    let separates = |c: char| match c.is_ascii() {
        true => !c.is_ascii_alphanumeric() && c != '_',
        false => c.is_whitespace(),
    };
    let with_previous = call.text(0).chars().zip(" ".chars().chain(call.text(0).chars()));
    Ok(with_previous
        .map(|(c, previous)| if separates(previous) { title_case(c) } else { c })
        .collect::<String>()
        .into())
}

fn starts_with(call: &Call) -> CallResult {
    let prefix = call.text(1);
    let Some(promise) = call.args[0].refinement() else { return Ok(call.text(0).starts_with(prefix).into()) };
    let known = promise.prefix.as_deref().unwrap_or_default();
    Ok(if known.len() >= prefix.len() { known.starts_with(prefix).into() } else { call.unknown() })
}

fn substring(call: &Call) -> CallResult {
    let (text, offset, count) = (call.text(0), call.whole(1)?, call.whole(2)?);
    let skipped = usize::try_from(offset)
        .unwrap_or_else(|_| length(text).saturating_sub(offset.unsigned_abs() as usize));
    let rest = split_after(text, skipped).1;
    Ok(match usize::try_from(count) {
        // The reference reads a length of 0 after a negative offset as "the rest".
        Ok(count) if count > 0 || offset >= 0 => split_after(rest, count).0.into(),
        _ => rest.into(),
    })
}

fn indent(call: &Call) -> CallResult {
    let spaces =
        usize::try_from(call.whole(0)?).map_err(|_| CallError::at(0, "the number must not be negative"))?;
    limits::check_bytes(spaces.saturating_mul(call.text(1).matches('\n').count().max(1)))?;
    Ok(call.text(1).replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

fn split(call: &Call) -> CallResult {
    let (separator, text) = (call.text(0), call.text(1));
    let pieces = || text.split(separator).filter(|piece| !separator.is_empty() || !piece.is_empty());
    limits::check_items(pieces().count())?;
    Ok(Value::list(Type::String, pieces().map(Value::string).collect()))
}

fn join(call: &Call) -> CallResult {
    let (separator, lists) = (call.text(0), &call.args[1..]);
    if lists.is_empty() {
        return Err(CallError::new("at least one list is required"));
    }
    if !lists.iter().all(Value::is_wholly_known) {
        return Ok(call.unknown());
    }
    let mut pieces = Vec::new();
    for (position, list) in (1..).zip(lists) {
        for (index, item) in list.children().iter().enumerate() {
            pieces.push(
                item.as_str().ok_or_else(|| CallError::at(position, format!("element {index} is null")))?,
            );
        }
    }
    limits::check_bytes(pieces.iter().map(|piece| piece.len() + separator.len()).sum())?;
    Ok(pieces.join(separator).into())
}
