//! Functions that search and replace.

mod dialect;

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::{Captures, Regex, RegexBuilder};
use rustc_hash::FxHashMap;
use terrane_value::{Type, Value};

use super::function::{Call, CallResult, Function, string};
use super::{CallError, limits};

const MOST_CACHED: usize = 1000;
const LARGEST_PROGRAM: usize = 128 << 20;

pub(super) fn functions() -> Vec<Function> {
    let params = || [string("pattern"), string("string")];
    vec![
        Function::new("regex", params(), Type::Dynamic, first_match).typed_by(match_type),
        Function::new("regexall", params(), Type::list(Type::Dynamic), all_matches)
            .typed_by(|args| match_type(args).map(Type::list)),
        Function::of_strings("replace", &["str", "substr", "replace"], replace),
    ]
}

struct Pattern {
    regex: Regex,
    group_names: Vec<Option<String>>,
}

impl Pattern {
    /// Compiling costs far more than matching, and every instance of a block uses the same patterns.
    fn compile(position: usize, source: &str) -> CallResult<Arc<Pattern>> {
        static CACHE: LazyLock<Mutex<FxHashMap<String, Arc<Pattern>>>> = LazyLock::new(Mutex::default);
        if let Some(pattern) = CACHE.lock().get(source) {
            return Ok(pattern.clone());
        }
        let invalid =
            |why: &str| CallError::at(position, format!("invalid regular expression: {why}")).quoting(source);
        let translation = dialect::translate(source).map_err(invalid)?;
        let built =
            RegexBuilder::new(&translation.pattern).size_limit(LARGEST_PROGRAM).nest_limit(1000).build();
        let regex = built.map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => {
                CallError::limit("the regular expression exceeds the size limit")
            }
            _ => invalid("it has an unknown class, or exceeds the nesting limit"),
        })?;
        let pattern = Arc::new(Pattern { regex, group_names: translation.group_names });
        let mut cache = CACHE.lock();
        if cache.len() == MOST_CACHED {
            cache.clear();
        }
        cache.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    fn match_type(&self) -> CallResult<Type> {
        let names: Vec<&str> = self.group_names.iter().flatten().map(String::as_str).collect();
        match (self.group_names.len(), names.len()) {
            (0, _) => Ok(Type::String),
            (groups, 0) => Ok(Type::tuple(vec![Type::String; groups])),
            (groups, named) if groups == named => {
                Ok(Type::object(names.into_iter().map(|name| (name, Type::String))))
            }
            _ => Err(CallError::at(0, "a pattern cannot have both named and unnamed groups")),
        }
    }

    fn value_of(&self, found: &Captures) -> Value {
        let groups = found
            .iter()
            .skip(1)
            .map(|group| group.map_or(Value::null(Type::String), |it| it.as_str().into()));
        match self.group_names.first() {
            None => found[0].into(),
            Some(None) => Value::tuple(groups.collect()),
            Some(Some(_)) => Value::object(self.group_names.iter().flatten().map(String::as_str).zip(groups)),
        }
    }

    /// Writes `template` with `$1`, `$name` and `${name}` replaced. A group that does not exist is empty.
    fn expand(&self, template: &str, found: &Captures, out: &mut String) -> CallResult<()> {
        let mut rest = template;
        while let Some((literal, after)) = rest.split_once('$') {
            out.push_str(literal);
            match group_reference(after) {
                Some((name, after)) => {
                    out.push_str(self.group(name, found).unwrap_or_default());
                    rest = after;
                }
                None => {
                    out.push('$');
                    rest = after.strip_prefix('$').unwrap_or(after);
                }
            }
            limits::check_bytes(out.len())?;
        }
        out.push_str(rest);
        limits::check_bytes(out.len())
    }

    fn group<'t>(&self, name: &str, found: &Captures<'t>) -> Option<&'t str> {
        let group = match name.parse().ok().filter(|_| name == "0" || !name.starts_with('0')) {
            Some(number) => found.get(number),
            None => (1..)
                .zip(&self.group_names)
                .find_map(|(at, it)| found.get(at).filter(|_| it.as_deref() == Some(name))),
        };
        group.map(|group| group.as_str())
    }
}

/// The name after a `$`, and the text after that.
fn group_reference(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('{').unwrap_or(text);
    let (name, after) =
        inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len()));
    let after = if text.starts_with('{') { after.strip_prefix('}')? } else { after };
    (!name.is_empty()).then_some((name, after))
}

fn match_type(args: &[Value]) -> CallResult<Type> {
    args[0].as_str().map_or(Ok(Type::Dynamic), |source| Pattern::compile(0, source)?.match_type())
}

fn first_match(call: &Call) -> CallResult {
    let pattern = Pattern::compile(0, call.text(0))?;
    let found = pattern.regex.captures(call.text(1));
    Ok(pattern
        .value_of(&found.ok_or_else(|| CallError::new("the pattern did not match any part of the string"))?))
}

fn all_matches(call: &Call) -> CallResult {
    let pattern = Pattern::compile(0, call.text(0))?;
    let mut items = Vec::new();
    for found in pattern.regex.captures_iter(call.text(1)) {
        items.push(pattern.value_of(&found));
        limits::check_items(items.len() * found.len())?;
    }
    Ok(Value::list(call.element_type(), items))
}

fn replace(call: &Call) -> CallResult {
    let (text, search, replacement) = (call.text(0), call.text(1), call.text(2));
    let Some(source) = search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        limits::check_bytes(text.matches(search).count().saturating_mul(replacement.len()))?;
        return Ok(text.replace(search, replacement).into());
    };
    let pattern = Pattern::compile(1, source)?;
    let (mut out, mut copied) = (String::new(), 0);
    for found in pattern.regex.captures_iter(text) {
        let whole = found.get_match();
        out.push_str(&text[copied..whole.start()]);
        pattern.expand(replacement, &found, &mut out)?;
        copied = whole.end();
    }
    Ok((out + &text[copied..]).into())
}
