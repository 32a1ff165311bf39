//! Versions, as they are really spelled.
//!
//! The `semver` crate is ruled out: the reference also takes `2024.01.05`, `1.0.0-rc.01` and `1.2.3.4`.

mod constraints;

use std::cmp::Ordering;
use std::fmt;

pub use constraints::{Constraints, Versioned};

/// The release of OpenTofu that terrane gives as its level, to tools that choose flags by it.
pub const LANGUAGE_VERSION: Version = Version::release([1, 11, 5]);

/// Displayed in normal form: with at least three numbers, and without a `v` or leading zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    numbers: [u64; 3],
    /// Only a module's version can have more than three numbers.
    further: Vec<u64>,
    pre: String,
    build: String,
}

/// Reads a module's version: `v1.2`, `1.2.3.4` and `1.0beta` are all accepted.
pub fn parse_version(text: &str) -> Result<Version, String> {
    parse_with_precision(text).map(|(version, _)| version)
}

/// Also gives how many numbers were written.
fn parse_with_precision(text: &str) -> Result<(Version, usize), String> {
    let invalid = || format!("{text:?} is not a version such as \"1.2.3\"");
    let rest = text.strip_prefix('v').unwrap_or(text);
    let (rest, build) = rest.split_once('+').map_or((rest, None), |(rest, build)| (rest, Some(build)));
    let (numbers, pre) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
    let pre = (!pre.is_empty()).then(|| pre.strip_prefix('-').unwrap_or(pre));
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-~".contains(c));
    if !pre.iter().chain(&build).flat_map(|label| label.split('.')).all(is_word) {
        return Err(invalid());
    }
    let parts: Vec<u64> =
        numbers.split('.').map(str::parse).collect::<Result<_, _>>().map_err(|_| invalid())?;
    let version = Version {
        numbers: std::array::from_fn(|index| parts.get(index).copied().unwrap_or(0)),
        further: parts.get(3..).unwrap_or_default().to_vec(),
        pre: pre.unwrap_or_default().to_owned(),
        build: build.unwrap_or_default().to_owned(),
    };
    Ok((version, parts.len()))
}

impl Version {
    pub(crate) const fn release(numbers: [u64; 3]) -> Version {
        Version { numbers, further: Vec::new(), pre: String::new(), build: String::new() }
    }

    /// Reads a provider's version, which has no `v`, at most three numbers, and a dash before a pre-release.
    pub fn parse(text: &str) -> Result<Version, String> {
        let numbers = text.split(['-', '+']).next().unwrap_or_default();
        let is_plain = numbers.chars().all(|c| c.is_ascii_digit() || c == '.');
        let version = parse_version(text).ok().filter(|version| is_plain && version.further.is_empty());
        version.ok_or_else(|| format!("{text:?} is not a version such as \"1.2.3\""))
    }

    /// Zero beyond the last.
    fn number(&self, index: usize) -> u64 {
        self.numbers.iter().chain(&self.further).nth(index).copied().unwrap_or(0)
    }

    /// Which is newer. What follows a `+` does not count.
    pub fn cmp_precedence(&self, other: &Version) -> Ordering {
        let count = 3 + self.further.len().max(other.further.len());
        let numbers = |version: &Version| (0..count).map(|index| version.number(index)).collect::<Vec<_>>();
        (numbers(self).cmp(&numbers(other)))
            .then(self.pre.is_empty().cmp(&other.pre.is_empty()))
            .then_with(|| ranked(&self.pre).cmp(ranked(&other.pre)))
    }
}

/// Numbers come before words.
fn ranked(label: &str) -> impl Iterator<Item = Result<u64, &str>> {
    label.split('.').map(|word| word.parse().map_err(|_| word))
}

impl Ord for Version {
    fn cmp(&self, other: &Version) -> Ordering {
        self.cmp_precedence(other).then_with(|| {
            (&self.build, &self.pre, &self.further).cmp(&(&other.build, &other.pre, &other.further))
        })
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Version) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<_> = self.numbers.iter().chain(&self.further).map(u64::to_string).collect();
        f.write_str(&numbers.join("."))?;
        let labels = [('-', &self.pre), ('+', &self.build)];
        labels
            .iter()
            .filter(|(_, label)| !label.is_empty())
            .try_for_each(|(sign, label)| write!(f, "{sign}{label}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_normal_form() {
        for (text, normal, suits_a_provider) in [
            ("2024.01.05", "2024.1.5", true),
            ("1.2", "1.2.0", true),
            ("1.0.0-rc.01+b-1", "1.0.0-rc.01+b-1", true),
            ("v1.2.0", "1.2.0", false),
            ("1.2.3.4", "1.2.3.4", false),
            ("1.0beta", "1.0.0-beta", false),
        ] {
            assert_eq!(parse_version(text).unwrap().to_string(), normal);
            assert_eq!(Version::parse(text).is_ok(), suits_a_provider, "{text}");
        }
        for text in ["", "1.", "1.x", "1.0-", "1.0+", "1.0-a..b", "1.0-a/b", "V1"] {
            assert!(parse_version(text).is_err(), "{text}");
        }
    }

    #[test]
    fn versions_are_ordered_by_number_and_then_by_pre_release() {
        let rising = ["1.2.3-2", "1.2.3-10", "1.2.3-a", "1.2.3-a.1", "1.2.3", "1.2.3.4", "1.02.10"];
        assert!(
            rising.map(|text| parse_version(text).unwrap()).is_sorted_by(|a, b| a.cmp_precedence(b).is_lt())
        );
    }
}
