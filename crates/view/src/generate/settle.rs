//! Finds arguments that describe an object and that its provider accepts.

use terrane_value::schema::{Attribute, Block};
use terrane_value::{Kind, Path, PathStep, Value};

/// The value of a configuration for `object`. Sensitive arguments keep their values.
pub(super) fn arguments(object: &Value, schema: &Block, rejected: &dyn Fn(&Value) -> Vec<Path>) -> Value {
    let mut config = without(object, schema, &|path, attribute, value| {
        // The legacy SDK declares `id` optional but refuses it, and stores "" for what was never set.
        let is_id = matches!(path.steps(), [step] if step.name() == Some("id")) && attribute.computed;
        let is_argument = schema.attribute_at(&path[..path.len() - 1]).is_none_or(|it| it.nested.is_some());
        is_id || !attribute.optional || (is_argument && value.as_str() == Some(""))
    });
    // Each turn removes an argument, so this ends.
    loop {
        let mut blamed = rejected(&config);
        blamed.retain(|path| !path.is_empty());
        match relaxed(&config, schema, &blamed) {
            Some(relaxed) => config = relaxed,
            None => return config,
        }
    }
}

/// `config` after the mildest remedy that changes it, which loses the least information.
fn relaxed(config: &Value, schema: &Block, blamed: &[Path]) -> Option<Value> {
    let is_blamed = |path: &Path| blamed.iter().any(|blamed| is_within(path, blamed));
    let clear = |unset: fn(&Value) -> bool| {
        without(config, schema, &|path, _, value| unset(value) && is_blamed(path))
    };
    let remedies: [&dyn Fn() -> Value; 3] =
        [&|| clear(|value| value.as_str() == Some("")), &|| clear(is_zero), &|| {
            let rival = rival(config, schema, blamed);
            without(config, schema, &|path, _, _| {
                rival.is_some_and(|it| it.len() == path.len() && is_within(path, it))
            })
        }];
    remedies.into_iter().map(|remedy| remedy()).find(|relaxed| relaxed != config)
}

/// Of arguments that exclude each other, one that the provider computes when it is left out. The last by
/// name goes, which keeps `name` over `name_prefix` and `zone` over `zone_id`.
fn rival<'p>(config: &Value, schema: &Block, blamed: &'p [Path]) -> Option<&'p Path> {
    let is_set = |path: &&Path| path.get(config).is_some_and(|value| !value.is_null());
    let is_computed = |path: &&Path| schema.attribute_at(path).is_some_and(|it| it.optional && it.computed);
    blamed.iter().filter(is_set).filter(is_computed).max_by_key(|path| path.to_string())
}

fn is_within(path: &Path, outer: &Path) -> bool {
    let same = |(a, b): (&PathStep, &PathStep)| a == b || (a.name().is_some() && a.name() == b.name());
    path.len() >= outer.len() && path.iter().zip(outer.iter()).all(same)
}

pub(super) fn is_zero(value: &Value) -> bool {
    match value.kind() {
        Kind::Bool(value) => !value,
        Kind::Number(number) => number.is_zero(),
        Kind::String(text) => text.is_empty(),
        _ => value.children().is_empty(),
    }
}

/// Nulls the attributes, at any depth, that are not required and that `unwanted` picks.
pub(super) fn without(
    value: &Value,
    schema: &Block,
    unwanted: &dyn Fn(&Path, &Attribute, &Value) -> bool,
) -> Value {
    value.transform(&mut |path, value| {
        let attribute = schema.attribute_at(path).filter(|_| matches!(path.last(), Some(PathStep::Attr(_))));
        match attribute {
            Some(attribute)
                if !attribute.required && !value.is_null() && unwanted(path, attribute, &value) =>
            {
                Value::null(value.ty().clone())
            }
            _ => value,
        }
    })
}
