//! The names of stored objects, where they differ from what the settings spell.

use terrane_diag::Diagnostic;

/// Joins as the reference does: as a path, so empty segments and `.` go, and `..` takes the one before with it.
pub fn joined(parts: &[&str]) -> String {
    let mut kept = Vec::new();
    for segment in parts.iter().flat_map(|part| part.split('/')) {
        match segment {
            "" | "." => {}
            ".." if kept.last().is_some_and(|last| *last != "..") => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    kept.join("/")
}

/// For [`crate::Backend::misplaced_state`].
pub fn misplaced(right: &str, former: &str) -> Diagnostic {
    let detail = format!(
        "These settings name {right}, for OpenTofu as for terrane, and there is no state there. An earlier release \
         of terrane took them to name {former}, which holds one. That state is not used, since it may be another \
         configuration's."
    );
    Diagnostic::warning("A state exists under another name", detail).hint(
        "If it is this configuration's, move it before you apply: download it to a file, run \"terrane state push \
         FILE\", and delete it under the old name.",
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn parts_are_joined_as_a_cleaned_path() {
        for (parts, name) in [
            (["env:", "a", "b//./c"], "env:/a/b/c"),
            (["", "a", "../k"], "k"),
            (["..", "../a", "../../k"], "../../../k"),
            ([".", "a b", "...k"], "a b/...k"),
        ] {
            assert_eq!(super::joined(&parts), name);
        }
    }
}
