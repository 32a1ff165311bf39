//! `format` and `formatlist`.

mod verb;

use terrane_value::{Refinement, Type, Value};

use super::function::{Call, CallResult, Function, any, string};
use super::{CallError, limits};
use verb::Verb;

pub(super) fn functions() -> Vec<Function> {
    let args = || any("args").or_null().or_unknown().or_dynamic();
    vec![
        Function::new("format", [string("format")], Type::String, format).variadic(args()),
        Function::new("formatlist", [string("format")], Type::list(Type::String), format_list)
            .variadic(args()),
    ]
}

fn format(call: &Call) -> CallResult {
    let (template, args) = (call.text(0), &call.args[1..]);
    if args.iter().all(Value::is_wholly_known) {
        return render(template, args).map(Value::string);
    }
    let prefix = template.split_once('%').and_then(|(literal, _)| Refinement::stable_prefix(literal));
    Ok(Value::refined(Type::String, Refinement { prefix, ..Refinement::not_null() }))
}

fn format_list(call: &Call) -> CallResult {
    let (template, args) = (call.text(0), &call.args[1..]);
    let (mut rows, mut is_unknown) = (None, false);
    for (position, argument) in (1..).zip(args).filter(|(_, argument)| !argument.is_null()) {
        let is_sequence = argument.ty().is_sequence();
        is_unknown |= argument.ty().is_dynamic() || is_sequence && !argument.is_known();
        match argument.length_bounds() {
            _ if !is_sequence => {}
            (least, most) if most != Some(least) => is_unknown = true,
            (length, _) if *rows.get_or_insert(length) != length => {
                return Err(CallError::at(position, "all lists must have the same length"));
            }
            _ => {}
        }
    }
    if is_unknown {
        return Ok(call.unknown());
    }
    let mut bytes = 0;
    let line = |row: usize| {
        let args: Vec<_> =
            args.iter().map(|it| it.as_seq().map_or(it, |items| &items[row]).clone()).collect();
        if !args.iter().all(Value::is_wholly_known) {
            return Ok(Value::unknown_not_null(Type::String));
        }
        let text = render(template, &args)?;
        bytes += text.len();
        limits::check_bytes(bytes).map(|()| text.into())
    };
    Ok(Value::list(Type::String, (0..rows.unwrap_or(1)).map(line).collect::<CallResult<_>>()?))
}

fn render(template: &str, args: &[Value]) -> CallResult<String> {
    let (mut out, mut rest) = (String::new(), template);
    let (mut next, mut used) = (1, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        out.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            out.push('%');
            rest = after;
            continue;
        }
        let offset = template.len() - after.len() - 1;
        let fault =
            |what: &str| CallError::at(0, format!("the verb at offset {offset} {what}")).quoting(template);
        let (verb, after) = Verb::parse(after).ok_or_else(|| fault("is malformed"))?;
        let position = verb.position.unwrap_or(next);
        let argument =
            args.get(position - 1).ok_or_else(|| fault("has no argument: there are not enough arguments"))?;
        out.push_str(&verb.write(position, argument)?);
        limits::check_bytes(out.len())?;
        (rest, next, used) = (after, position + 1, used.max(position));
    }
    if used < args.len() {
        return Err(CallError::at(used + 1, "too many arguments: no verb uses this one"));
    }
    Ok(out + rest)
}
