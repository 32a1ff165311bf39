//! Which workspace `init` makes and selects, where there is no default one to fall back on.

use terrane_diag::{Diagnostic, Diagnostics, Severity};
use terrane_store::{DEFAULT_WORKSPACE, Hosted, Store};

use super::{UNUSABLE, foreign_execution};
use crate::workspace::{check_workspace_name, workspaces_of};
use crate::{Root, Storage, Tone, failure};

/// Before any state is copied: makes the workspace that the block names. One that only `TF_WORKSPACE` names must exist.
pub fn prepare(root: &Root, storage: &Storage) -> Result<(), Diagnostics> {
    let Some(hosted) = storage.store.backend().hosted() else { return Ok(()) };
    let Some(only) = hosted.only_workspace() else { return Ok(()) };
    if let Some(other) = root.workspace_override().filter(|chosen| *chosen != only) {
        return Err(failure(
            UNUSABLE,
            format!("The settings allow only {only:?}, and TF_WORKSPACE is {other:?}."),
        ));
    }
    let workspaces = storage.record.as_ref().and_then(|record| record.config.get("workspaces"));
    let is_written = workspaces.is_some_and(|it| it["name"].as_str().is_some_and(|name| !name.is_empty()));
    let made = if is_written { hosted.register(only) } else { hosted.check_membership(only) };
    Ok(made.map_err(|error| error.into_diagnostic(UNUSABLE))?)
}

/// Selects a workspace that exists: `wanted` if it does.
pub fn select(root: &Root, storage: &mut Storage, hosted: &Hosted, wanted: &str) -> Result<(), Diagnostics> {
    let names = workspaces_of(&storage.store)?;
    let name = match (root.workspace_override(), &names[..]) {
        (Some(chosen), _) => {
            hosted.check_membership(chosen).map_err(|error| error.into_diagnostic(UNUSABLE))?;
            chosen.to_owned()
        }
        _ if names.iter().any(|name| name == wanted) => wanted.to_owned(),
        (None, [only]) => only.clone(),
        (None, []) => create_first(root, hosted)?,
        (None, _) => choose(root, &names)?,
    };
    if name != root.workspace()? {
        root.record_workspace(&name)?;
        root.frontend().announce(Tone::Plain, &format!("The workspace {name:?} is now selected."));
    }
    storage.store = storage.store.with_workspace(&name);
    if let Some(mut refusal) = foreign_execution(&storage.store)? {
        // The state can still be read, edited and moved away.
        refusal.severity = Severity::Warning;
        root.frontend().warn(refusal);
    }
    Ok(())
}

fn create_first(root: &Root, hosted: &Hosted) -> Result<String, Diagnostics> {
    let detail = "The organization has no workspace with the tags or the prefix.";
    let name = ask(root, "What shall the first workspace be called?", detail)?.ok_or_else(|| {
        Diagnostic::error("No existing workspaces", detail)
            .hint("Create one with \"terrane workspace new NAME\", and run init again.")
    })?;
    check_workspace_name(&name)?;
    hosted.register(&name).map_err(|error| error.into_diagnostic("Cannot create the workspace"))?;
    Ok(name)
}

fn choose(root: &Root, names: &[String]) -> Result<String, Diagnostics> {
    let list: String = (1..).zip(names).map(|(number, name)| format!("{number}. {name}\n")).collect();
    let answer = ask(root, "Which workspace do you want to select?", &list)?.unwrap_or_default();
    let by_number = || names.get(answer.parse::<usize>().ok()?.checked_sub(1)?);
    by_number().or(names.iter().find(|name| **name == answer)).cloned().ok_or_else(|| {
        Diagnostic::error("Currently selected workspace does not exist", format!("The backend has:\n{list}"))
            .hint("Choose one with \"terrane workspace select NAME\" or TF_WORKSPACE, and run init again.")
            .into()
    })
}

/// The name that the default workspace's state gets in a migration.
pub fn name_for_default(root: &Root) -> Result<String, Diagnostics> {
    let detail = "Where tags or a prefix select the workspaces, there is no default one.";
    let name = match root.workspace_override() {
        Some(chosen) => Some(chosen.to_owned()),
        None => ask(root, "What shall the default workspace be called?", detail)?,
    };
    let name = name.filter(|name| name != DEFAULT_WORKSPACE).ok_or_else(|| {
        Diagnostic::error("The default workspace needs a name", detail).hint("Give the name in TF_WORKSPACE.")
    })?;
    check_workspace_name(&name)?;
    Ok(name)
}

/// How a migration renames the other workspaces: a text in which `*` stands for the old name.
pub fn name_pattern(root: &Root) -> Result<String, Diagnostics> {
    let explanation = "Their names must be unique in the whole organization. Give a pattern such as shop-*,\nor nothing to keep them.";
    let pattern = ask(root, "What shall the named workspaces be called?", explanation)?.unwrap_or("*".into());
    if pattern.matches('*').count() != 1 {
        return Err(failure(
            "Invalid pattern",
            "It must have one *, which stands for a workspace's old name.",
        ));
    }
    check_workspace_name(&pattern.replace('*', "name"))?;
    Ok(pattern)
}

/// A name such as `prod` may be another configuration's, and approval of a copy is none to overwrite that.
pub fn check_not_anothers(target: &Store) -> Result<(), Diagnostics> {
    let Some(hosted) = target.backend().hosted().filter(|hosted| hosted.uses_tags()) else { return Ok(()) };
    match hosted.check_membership(target.workspace()) {
        Err(error) if !target.read()?.state.is_empty() => {
            let detail = format!("{error} It holds a state, which may be another configuration's.");
            Err(Diagnostic::error("Cannot copy the workspaces", detail).hint("Choose other names.").into())
        }
        _ => Ok(()),
    }
}

fn ask(root: &Root, question: &str, explanation: &str) -> Result<Option<String>, Diagnostics> {
    let frontend = root.frontend();
    let answer = if frontend.can_ask() { frontend.ask(question, explanation, false)? } else { None };
    Ok(answer.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}
