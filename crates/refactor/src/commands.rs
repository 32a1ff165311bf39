//! The same moves as shell commands for another engine.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, InstanceKey, TERRAFORM_HOST};

use crate::RootId;
use crate::rearrange::{Rearrangement, Relocation};

/// `folders` has the folder of each root.
pub fn commands(plan: &Rearrangement, folders: &[String]) -> String {
    let is_terraform =
        plan.arrived.iter().flat_map(|state| state.providers()).any(|it| &*it.host == TERRAFORM_HOST);
    let engine = if is_terraform { "terraform" } else { "tofu" };
    let inside = |root: RootId| match folders[root].as_str() {
        "." => engine.to_owned(),
        folder => format!("{engine} -chdir={}", quoted(folder)),
    };
    let mut script = String::new();
    for (root, moves) in RootId::enumerate(&plan.within) {
        for (from, to) in one_at_a_time(moves) {
            let _ = writeln!(script, "{} state mv {} {}", inside(root), quoted(&from), quoted(&to));
        }
    }
    for (&(source, destination), moves) in &plan.between {
        let [from_file, to_file] =
            [source, destination].map(|RootId(root)| format!("\"$PWD\"/automove-{root}.tfstate"));
        let _ = writeln!(script, "{} state pull > {from_file}", inside(source));
        let _ = writeln!(script, "{} state pull > {to_file}", inside(destination));
        for (from, to) in moves {
            let _ = writeln!(
                script,
                "{engine} state mv -backup=/dev/null -backup-out=/dev/null -state={from_file} -state-out={to_file} {} {}",
                quoted(from),
                quoted(to)
            );
        }
        let _ = writeln!(script, "{} state push {to_file} &&", inside(destination));
        let _ = writeln!(script, "{} state push {from_file} &&\nrm {from_file} {to_file}", inside(source));
    }
    for (root, address) in
        RootId::enumerate(&plan.duplicates).flat_map(|(root, all)| all.iter().map(move |it| (root, it)))
    {
        let _ = writeln!(script, "{} state rm {}", inside(root), quoted(address));
    }
    script
}

fn quoted(word: impl ToString) -> String {
    format!("'{}'", word.to_string().replace('\'', r"'\''"))
}

/// Orders moves so that each finds its destination free. A ring is opened through a spare key.
fn one_at_a_time(moves: &[Relocation]) -> Vec<Relocation> {
    let sources: FxHashSet<_> = moves.iter().map(|(from, _)| from).collect();
    let mut arriving: FxHashMap<_, _> = moves.iter().map(|(from, to)| (to, from)).collect();
    let mut ordered = Vec::new();
    let (free, blocked): (Vec<_>, Vec<_>) = moves.iter().partition(|(_, to)| !sources.contains(to));
    for (from, to) in free.into_iter().chain(blocked) {
        if arriving.remove(to).is_none() {
            continue;
        }
        let spare = sources
            .contains(to)
            .then(|| AbsResourceInstance { key: InstanceKey::from("automove-spare"), ..from.clone() });
        ordered.push((from.clone(), spare.clone().unwrap_or_else(|| to.clone())));
        let mut vacated = from;
        while let Some(next) = arriving.remove(vacated) {
            ordered.push((next.clone(), vacated.clone()));
            vacated = next;
        }
        ordered.extend(spare.map(|spare| (spare, to.clone())));
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(moves: &[(&str, &str)]) -> Vec<String> {
        let address = |name: &str| format!("t.{name}").parse().unwrap();
        let moves: Vec<Relocation> = moves.iter().map(|(from, to)| (address(from), address(to))).collect();
        one_at_a_time(&moves).iter().map(|(from, to)| format!("{from} {to}")).collect()
    }

    #[test]
    fn a_shift_starts_at_its_free_end_and_a_ring_goes_through_a_spare_key() {
        assert_eq!(ordered(&[("a", "b"), ("b", "c")]), ["t.b t.c", "t.a t.b"]);
        let spare = r#"t.a["automove-spare"]"#;
        assert_eq!(
            ordered(&[("a", "b"), ("b", "a")]),
            [format!("t.a {spare}"), "t.b t.a".into(), format!("{spare} t.b")]
        );
    }

    #[test]
    fn a_key_stays_one_word() {
        assert_eq!(quoted(r#"t.a["it's $(x)"]"#), r#"'t.a["it'\''s $(x)"]'"#);
    }
}
