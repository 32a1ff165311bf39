//! Many addresses in few words: `module.app["eu","us"].aws_instance.web[0-11,13]`.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleStep};

use crate::style::put;

/// The width to which lists are filled.
pub(super) const WIDTH: usize = 110;

/// One or more addresses.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Compact {
    /// With the dot that follows it.
    pub module: String,
    pub resource: String,
}

impl std::fmt::Display for Compact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.module, self.resource)
    }
}

/// Addresses are merged where they differ in one key. Of each list of keys, at most `most_keys` are written.
pub(super) fn compact<'a>(
    addresses: impl Iterator<Item = &'a AbsResourceInstance>,
    most_keys: usize,
) -> Vec<Compact> {
    let mut resources = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
    for address in addresses {
        resources
            .entry((&address.module, &address.resource, address.key.is_none()))
            .or_default()
            .push(&address.key);
    }
    let mut entries: Vec<(&[ModuleStep], Compact)> = Vec::new();
    for ((module, resource, _), keys) in resources {
        entries.push((
            module.steps(),
            Compact { module: String::new(), resource: format!("{resource}{}", key_list(&keys, most_keys)) },
        ));
    }
    for depth in (1..=entries.iter().map(|(steps, _)| steps.len()).max().unwrap_or(0)).rev() {
        let mut merged = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        for (steps, rest) in entries {
            let (outer, last) = steps.split_at(steps.len().min(depth - 1));
            let call = last.first().map(|step| (&step.name, step.key.is_none()));
            merged.entry((outer, call, rest)).or_default().extend(last.first().map(|step| &step.key));
        }
        entries = Vec::from_iter(merged.into_iter().map(|((outer, call, rest), keys)| match call {
            Some((name, _)) => (
                outer,
                Compact {
                    module: format!("module.{name}{}.{}", key_list(&keys, most_keys), rest.module),
                    ..rest
                },
            ),
            None => (outer, rest),
        }));
    }
    entries.into_iter().map(|(_, text)| text).collect()
}

fn key_list(keys: &[&InstanceKey], most: usize) -> String {
    let follows = |a: &&InstanceKey, b: &&InstanceKey| matches!((a, b), (InstanceKey::Int(a), InstanceKey::Int(b)) if a.checked_add(1) == Some(*b));
    let (mut out, mut written) = (String::new(), 0);
    for run in keys.chunk_by(follows).take(most) {
        out.push(if written == 0 { '[' } else { ',' });
        written += run.len();
        match run {
            [InstanceKey::Int(first), .., InstanceKey::Int(last)] => put!(out, "{first}-{last}"),
            [InstanceKey::Int(only)] => put!(out, "{only}"),
            [InstanceKey::Str(only)] => out.push_str(&terrane_syntax::quote(only)),
            _ => return String::new(),
        }
    }
    if written < keys.len() {
        put!(out, " and {} more", keys.len() - written);
    }
    out + "]"
}

/// The items with commas between them, in lines of about [`WIDTH`].
pub(super) fn filled(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() + 2 <= WIDTH => put!(*line, ", {item}"),
            Some(line) => {
                line.push(',');
                lines.push(item);
            }
            None => lines.push(item),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_that_differ_in_one_key_are_merged() {
        let texts = [
            "a.b[0]",
            "a.b[1]",
            "a.b[2]",
            "a.b[7]",
            "a.c",
            r#"a.d["x"]"#,
            r#"a.d["y"]"#,
            r#"a.d["z"]"#,
            "module.m[0].a.b",
            "module.m[1].a.b",
            "module.m[1].a.c[0]",
            "module.m[2].a.c[1]",
            "module.n.module.o[4].a.b",
        ];
        let addresses: Vec<AbsResourceInstance> = texts.iter().map(|it| it.parse().unwrap()).collect();
        let expected = [
            "a.b[0-2,7]",
            "a.c",
            r#"a.d["x","y" and 1 more]"#,
            "module.m[0-1].a.b",
            "module.m[1].a.c[0]",
            "module.m[2].a.c[1]",
            "module.n.module.o[4].a.b",
        ];
        assert_eq!(compact(addresses.iter(), 2).iter().map(Compact::to_string).collect::<Vec<_>>(), expected);
    }
}
