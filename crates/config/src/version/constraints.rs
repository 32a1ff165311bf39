//! Constraints on versions, such as `>= 1.2, < 2.0`.

use std::cmp::{Ordering, Reverse};
use std::fmt;
use std::ops::Range;

use super::{Version, parse_with_precision};

/// What a constraint is about. The reference reads the two kinds by slightly different rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Versioned {
    /// `~> 1` means `~> 1.0`, and what follows a `+` must match where it is named.
    Provider,
    /// `~> 1` means `>= 1`, and there can be more than three numbers. `required_version` is read so too.
    Module,
}

/// In the order that a lock file lists constraints on one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~>`, with how many numbers must stay the same. The narrowest comes first.
    Compatible(Reverse<usize>),
    AtMost,
    Less,
    NotEqual,
}

/// Longer spellings first.
const OPERATORS: [(&str, Operator); 7] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Compatible(Reverse(0))),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Constraint {
    version: Version,
    operator: Operator,
}

impl Constraint {
    fn parse(text: &str, versioned: Versioned) -> Result<Constraint, String> {
        let written =
            OPERATORS.iter().find_map(|(sign, operator)| Some((text.strip_prefix(sign)?, *operator)));
        let (rest, operator) = written.unwrap_or((text, Operator::Equal));
        let (mut version, precision) = parse_with_precision(rest.trim_start())?;
        match versioned {
            Versioned::Provider if precision > 3 => {
                return Err("a provider's version has three numbers".into());
            }
            Versioned::Provider => {}
            Versioned::Module => version.build.clear(),
        }
        let fixed = (precision - 1).max(usize::from(versioned == Versioned::Provider));
        let is_compatible = matches!(operator, Operator::Compatible(_));
        Ok(Constraint {
            version,
            operator: if is_compatible { Operator::Compatible(Reverse(fixed)) } else { operator },
        })
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.version);
        let is_same = order == Ordering::Equal && ["", &version.build].contains(&self.version.build.as_str());
        match self.operator {
            Operator::Greater => order == Ordering::Greater,
            Operator::AtLeast => order != Ordering::Less,
            Operator::Equal => is_same,
            Operator::Compatible(Reverse(fixed)) => {
                order != Ordering::Less
                    && (0..fixed).all(|index| version.number(index) == self.version.number(index))
            }
            Operator::AtMost => order != Ordering::Greater,
            Operator::Less => order == Ordering::Less,
            Operator::NotEqual => !is_same,
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = &self.version;
        match self.operator {
            Operator::Equal => write!(f, "{version}"),
            Operator::Compatible(Reverse(fixed)) => {
                let numbers: Vec<_> = (0..=fixed).map(|index| version.number(index).to_string()).collect();
                let dash = if version.pre.is_empty() { "" } else { "-" };
                write!(f, "~> {}{dash}{}", numbers.join("."), version.pre)
            }
            operator => {
                let sign = OPERATORS.iter().find(|(_, it)| *it == operator).map_or("", |(sign, _)| sign);
                write!(f, "{sign} {version}")
            }
        }
    }
}

/// Constraints that must all hold. The default allows every release.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints {
    /// Sorted, without repeats.
    all: Vec<Constraint>,
    written: String,
}

impl Constraints {
    pub fn parse(text: &str, versioned: Versioned) -> Result<Constraints, String> {
        let all = text
            .split(',')
            .map(|part| Constraint::parse(part.trim(), versioned))
            .collect::<Result<_, _>>()?;
        let mut constraints = Constraints { all, written: text.to_owned() };
        constraints.normalise();
        Ok(constraints)
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The text that was parsed.
    pub fn as_written(&self) -> &str {
        &self.written
    }

    pub fn extend(&mut self, other: &Constraints) {
        if other.all.iter().all(|constraint| self.all.contains(constraint)) {
            return;
        }
        self.written = if self.is_empty() {
            other.written.clone()
        } else {
            format!("{}, {}", self.written, other.written)
        };
        self.all.extend_from_slice(&other.all);
        self.normalise();
    }

    /// A pre-release is allowed only by a constraint that names it exactly.
    pub fn allows(&self, version: &Version) -> bool {
        let is_eligible = version.pre.is_empty() || self.all.iter().any(|it| it.operator == Operator::Equal);
        is_eligible && self.all.iter().all(|constraint| constraint.allows(version))
    }

    /// Whether any release in a range is allowed. The first that is lies at a bound, or just after one.
    pub(crate) fn allows_any(&self, releases: &Range<Version>) -> bool {
        let bounds = self.all.iter().map(|it| it.version.numbers).chain([releases.start.numbers]);
        bounds
            .flat_map(|[major, minor, patch]| [patch, patch.saturating_add(1)].map(|it| [major, minor, it]))
            .map(Version::release)
            .any(|release| releases.contains(&release) && self.allows(&release))
    }

    fn normalise(&mut self) {
        self.all.sort();
        self.all.dedup();
    }
}

/// The canonical form, as a lock file holds it: `>= 1.0.0, ~> 1.2`.
impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.all.iter().map(Constraint::to_string).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_version;

    #[test]
    fn modules_and_providers_differ_as_in_the_reference() {
        let allows = |constraint, version| {
            [Versioned::Provider, Versioned::Module].map(|versioned| {
                Constraints::parse(constraint, versioned)
                    .is_ok_and(|it| it.allows(&parse_version(version).unwrap()))
            })
        };
        assert_eq!([allows("~> 1", "1.5.0"), allows("~> 1", "2.1.0")], [[true, true], [false, true]]);
        assert_eq!(
            [allows("~> 1.2.3.4", "1.2.3.9"), allows("~> 1.2.3.4", "1.2.4")],
            [[false, true], [false, false]]
        );
        assert_eq!(
            [allows("1.0.0+a", "1.0.0+a"), allows("1.0.0+a", "1.0.0+b")],
            [[true, true], [false, true]]
        );
    }

    #[test]
    fn constraints_choose_versions() {
        for (constraint, version, allowed) in [
            ("~> 1.2", "1.9.0", true),
            ("~> 1.2", "2.0.0", false),
            ("~> 1.2.3", "1.2.9", true),
            ("~> 1.2.3", "1.3.0", false),
            (">= 1, != 1.5.0, <2", "1.5.0", false),
            (">= 1, != 1.5.0, <2", "v1.6", true),
            (">= 1.0.0", "2.0.0-beta1", false),
            ("2.0.0-beta1", "2.0.0-beta1", true),
        ] {
            let allows = Constraints::parse(constraint, Versioned::Provider)
                .unwrap()
                .allows(&parse_version(version).unwrap());
            assert_eq!(allows, allowed, "{constraint} on {version}");
        }
    }

    #[test]
    fn the_canonical_form_is_sorted_and_has_no_repeats() {
        let mut constraints = Constraints::parse("< 4, ~>3.1", Versioned::Provider).unwrap();
        constraints.extend(&Constraints::parse(">= 3, = 3.2.0, ~> 3.1", Versioned::Provider).unwrap());
        assert_eq!(constraints.to_string(), ">= 3.0.0, ~> 3.1, 3.2.0, < 4.0.0");
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["", "1.2,", "^1.2", "1.x", ">= 1 < 2", "1.2.3.4"] {
            assert!(Constraints::parse(text, Versioned::Provider).is_err(), "{text}");
        }
    }
}
