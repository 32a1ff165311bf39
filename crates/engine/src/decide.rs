//! What it takes to bring one object in line with its configuration. Plan, apply and the search for
//! moves all ask the same question.

use terrane_config::IgnoreChanges;
use terrane_provider::{PlanRequest, Planned, RemoteObject};
use terrane_value::{Marks, Path, PathError, Value};

use crate::differences::overlap;
use crate::object::{assert_plan_valid, ignore_all_changes, ignore_changes, proposed_new};
use crate::schedule::Reported;
use crate::walk::Subject;
use crate::{Action, Reason};

const INVALID_PLAN: &str = "Provider produced invalid plan";

pub(crate) struct Question<'a> {
    /// With marks.
    pub config: &'a Value,
    pub prior: Option<&'a RemoteObject>,
    /// Why the object is to be replaced whatever has changed.
    pub forced: Option<Reason>,
    pub create_before_destroy: bool,
}

pub(crate) struct Decision {
    pub action: Action,
    pub reason: Option<Reason>,
    /// Its value carries marks.
    pub planned: RemoteObject,
    pub replace_paths: Vec<Path>,
}

impl Subject<'_> {
    pub fn decide(&self, question: &Question<'_>) -> Reported<Decision> {
        let replacement =
            if question.create_before_destroy { Action::CreateThenDelete } else { Action::DeleteThenCreate };
        let prior = match (question.prior, question.forced) {
            (None, _) => return self.plan_creation(question.config, &[]),
            (Some(_), reason @ Some(Reason::ReplaceBecauseTainted)) => {
                return Ok(Decision {
                    action: replacement,
                    reason,
                    ..self.plan_creation(question.config, &[])?
                });
            }
            (Some(prior), _) => prior,
        };
        let before = prior.value.unmark_deep().0;
        let planned = self.plan_update(question.config, prior, &before)?;
        let replace_paths = self.changed_paths(&planned, &before)?;
        if let Some(reason) =
            question.forced.or((!replace_paths.is_empty()).then_some(Reason::ReplaceBecauseCannotUpdate))
        {
            // The new object is made from the whole configuration, with nothing ignored.
            let creation = self.plan_creation(question.config, &planned.object.private)?;
            return Ok(Decision { action: replacement, reason: Some(reason), replace_paths, ..creation });
        }
        let is_same = planned.object.value.known_equals(&before) == Some(true);
        let after = self.marked(&planned.object.value, &self.kept_marks(question.config, &prior.value));
        let has_same_marks = || {
            after.paths_with(Marks::SENSITIVE)
                == self.schema.block.mark_sensitive(&prior.value).paths_with(Marks::SENSITIVE)
        };
        Ok(Decision {
            action: if is_same && has_same_marks() { Action::NoOp } else { Action::Update },
            reason: None,
            planned: RemoteObject { value: after, ..planned.object },
            replace_paths,
        })
    }

    fn plan_creation(&self, config: &Value, private: &[u8]) -> Reported<Decision> {
        let (plain, marks) = config.unmark_deep_with_paths();
        let nothing = RemoteObject { value: self.null(), private: private.to_vec(), identity: None };
        let planned = self.ask(&nothing, &nothing.value, &plain, config)?;
        Ok(Decision {
            action: Action::Create,
            reason: None,
            planned: RemoteObject { value: self.marked(&planned.object.value, &marks), ..planned.object },
            replace_paths: Vec::new(),
        })
    }

    fn plan_update(&self, config: &Value, prior: &RemoteObject, before: &Value) -> Reported<Planned> {
        let plain = config.unmark_deep().0;
        let ignored = self.ignored_paths();
        let wanted = match &ignored {
            None => ignore_all_changes(&self.schema.block, before, &self.without_store_input(plain)),
            Some(paths) if paths.is_empty() => plain,
            Some(paths) => ignore_changes(before, &plain, paths),
        };
        let mut planned = self.ask(prior, before, &wanted, config)?;
        // The old SDK may alter what it was told to keep.
        if planned.legacy_type_system {
            planned.object.value = match &ignored {
                None => before.clone(),
                Some(paths) => ignore_changes(before, &planned.object.value, paths),
            };
        }
        Ok(planned)
    }

    /// `None` for all.
    fn ignored_paths(&self) -> Option<Vec<Path>> {
        match self.block.map(|block| &block.lifecycle.ignore_changes) {
            Some(IgnoreChanges::All) => None,
            Some(IgnoreChanges::Paths(paths)) => Some(paths.iter().map(|(path, _)| path.clone()).collect()),
            None => Some(Vec::new()),
        }
    }

    fn ask(
        &self,
        prior: &RemoteObject,
        before: &Value,
        config: &Value,
        secrets: &Value,
    ) -> Reported<Planned> {
        let block = &self.schema.block;
        let response = self.provider().plan(PlanRequest {
            type_name: self.type_name(),
            prior: before,
            proposed: &proposed_new(block, before, config),
            config,
            private: &prior.private,
            identity: prior.identity.as_ref(),
            provider_meta: self.meta,
        });
        let mut planned = self.answer(response, secrets)?;
        let value = &planned.object.value;
        self.require_conformance(value, INVALID_PLAN)?;
        if value.is_null() || !value.is_known() {
            return Err(self.broken_contract(INVALID_PLAN, "planned no object where one is configured", &[]));
        }
        if !planned.legacy_type_system {
            let faults = assert_plan_valid(block, before, config, value);
            if !faults.is_empty() {
                let faults = hide_secrets(faults, &[secrets, &prior.value]);
                return Err(self.broken_contract(
                    INVALID_PLAN,
                    "planned values that contradict the configuration",
                    &faults,
                ));
            }
        }
        planned.object.value = block.without_write_only(value);
        Ok(planned)
    }

    /// Providers name every place that cannot be updated. Only those that change force a replacement.
    fn changed_paths(&self, planned: &Planned, before: &Value) -> Reported<Vec<Path>> {
        let mut changed = Vec::new();
        for path in &planned.requires_replace {
            let is_write_only = self.schema.block.attribute_at(path).is_some_and(|it| it.write_only);
            let is_changed = match (path.get(before), path.get(&planned.object.value)) {
                (Some(old), Some(new)) => old.known_equals(new) != Some(true),
                (Some(only), None) | (None, Some(only)) => !only.is_null(),
                (None, None) => {
                    let fault =
                        PathError { path: path.clone(), message: "there is no such attribute".into() };
                    return Err(self.broken_contract(
                        INVALID_PLAN,
                        "blamed a replacement on nothing",
                        &[fault],
                    ));
                }
            };
            if (is_changed || is_write_only) && !changed.contains(path) {
                changed.push(path.clone());
            }
        }
        Ok(changed)
    }

    /// An ignored attribute keeps its old value, so also its old sensitivity.
    fn kept_marks(&self, config: &Value, prior: &Value) -> Vec<(Path, Marks)> {
        let Some(ignored) = self.ignored_paths() else { return prior.marked_paths() };
        let is_ignored =
            |path: &Path| ignored.iter().any(|prefix| prefix.len() <= path.len() && overlap(prefix, path));
        let mut marks = config.marked_paths();
        if !ignored.is_empty() {
            marks.retain(|(path, _)| !is_ignored(path));
            marks.extend(prior.marked_paths().into_iter().filter(|(path, _)| is_ignored(path)));
        }
        marks
    }

    /// Ephemeral values reach only write-only attributes, which are null here.
    pub fn marked(&self, value: &Value, marks: &[(Path, Marks)]) -> Value {
        let marked = value.mark_paths(marks).without_marks_deep(Marks::EPHEMERAL);
        self.schema.block.mark_sensitive(&self.with_secret_store(marked, marks))
    }

    /// Lets the provider object to a destroy. Gives the private bytes for the apply.
    pub fn plan_destruction(&self, prior: &RemoteObject) -> Reported<Vec<u8>> {
        let null = self.null();
        let response = self.provider().plan(PlanRequest {
            type_name: self.type_name(),
            prior: &prior.value.unmark_deep().0,
            proposed: &null,
            config: &null,
            private: &prior.private,
            identity: prior.identity.as_ref(),
            provider_meta: self.meta,
        });
        let planned = self.answer(response, &prior.value)?.object;
        if !planned.value.is_null() {
            return Err(self.broken_contract(
                INVALID_PLAN,
                "planned an object where one is to be destroyed",
                &[],
            ));
        }
        Ok(planned.private)
    }
}

/// The checks see no marks, so their messages may quote what the configuration made sensitive.
pub(crate) fn hide_secrets(mut faults: Vec<PathError>, values: &[&Value]) -> Vec<PathError> {
    for fault in &mut faults {
        let attribute: Path = fault.path.iter().take(1).cloned().collect();
        let is_secret = |value: &&Value| attribute.get(value).is_some_and(|it| !it.deep_marks().is_empty());
        if values.iter().any(is_secret) {
            *fault = PathError {
                path: attribute,
                message: "inconsistent values for a sensitive attribute".into(),
            };
        }
    }
    faults
}
