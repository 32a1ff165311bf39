//! Guessing which address was meant.

use std::collections::BTreeSet;

use crate::AbsResourceInstance;
use crate::pattern::unquoted;

/// A hint that names the address closest to `given`, among `instances` and the resources and modules that hold them.
pub fn suggest_address(
    given: &str,
    instances: impl IntoIterator<Item = AbsResourceInstance>,
) -> Option<String> {
    let (mut candidates, mut resources) = (BTreeSet::new(), BTreeSet::new());
    for instance in instances {
        if given.ends_with(']') {
            candidates.insert(instance.to_string());
        }
        resources.insert(instance.abs_resource());
    }
    for resource in resources {
        let modules = (1..=resource.module.steps().len()).map(|depth| resource.module.ancestor(depth));
        candidates.extend(modules.map(|module| module.to_string()).chain([resource.to_string()]));
    }
    candidates.remove(given);
    suggest_among(given, candidates.iter())
}

/// The same, among whole addresses. One that only lacks its module, or its keys, is the likeliest.
pub fn suggest_among<S: AsRef<str>>(
    given: &str,
    candidates: impl Iterator<Item = S> + Clone,
) -> Option<String> {
    let completes = |it: &S| {
        it.as_ref().strip_suffix(given).is_some_and(|module| module.ends_with('.'))
            || (it.as_ref() != given && without_keys(it.as_ref()) == given)
    };
    let found = candidates.clone().find(completes).or_else(|| terrane_diag::closest(given, candidates))?;
    Some(format!("Did you mean {}?", found.as_ref()))
}

fn without_keys(address: &str) -> String {
    let mut is_in_key = false;
    let outside = unquoted(address).map(|(_, character)| character).filter(|&character| {
        let is_outside = !is_in_key && character != '[';
        is_in_key = !is_outside && character != ']';
        is_outside
    });
    outside.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typing_mistakes_and_missing_modules_are_guessed() {
        let known = ["a.database", "module.net[\"eu\"].b.subnet[0]", "a.web[\"blue\"]"];
        let guess = |given| suggest_address(given, known.iter().map(|it| it.parse().unwrap()));
        for (given, meant) in [
            ("a.databse", "a.database"),
            ("b.subnet", "module.net[\"eu\"].b.subnet"),
            ("module.net.b.subnet", "module.net[\"eu\"].b.subnet"),
            ("a.web[\"bleu\"]", "a.web[\"blue\"]"),
            ("module.ent[\"eu\"]", "module.net[\"eu\"]"),
        ] {
            assert_eq!(guess(given), Some(format!("Did you mean {meant}?")));
        }
        assert_eq!(guess("zzzzzzzzz.yyyyyyyy"), None);
    }
}
