//! The import guard: an import must not lead to the loss of what it adopts.
//!
//! Each imported object's own plan is judged as it is made. What an import means for the other objects of the
//! state is judged once the plan is whole.

mod across_roots;
mod dependents;
mod sameness;
mod twins;

use std::collections::BTreeSet;

use terrane_addr::Target;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_value::{Path, Value};

pub use self::across_roots::guard_across_roots;
use super::planning::Planning;
use super::policy::Policy;
use super::{Moved, Setting};
use crate::differences::{Difference, attribute_name, differences, listed, overlap};
use crate::graph::NodeId;
use crate::schedule::Reported;
use crate::walk::Subject;
use crate::{ImportGuard, Plan, PlanOptions, Reason, ResourceChange, Selection};

impl Setting<'_> {
    /// Judges what the imports of a finished plan do to other objects.
    pub(super) fn guard_plan(&self, plan: &Plan, options: &PlanOptions<'_>) -> Diagnostics {
        let imports: Vec<_> = plan.changes.iter().filter(|change| change.importing.is_some()).collect();
        if imports.is_empty() || options.import_guard == ImportGuard::Off {
            return Diagnostics::new();
        }
        let twins = self.twins(&imports, &plan.prior_state);
        // What a partial plan leaves out is destroyed by the next whole one, which no longer knows of the import.
        let outlook = (!matches!(plan.selection, Selection::All) && !twins.is_empty()).then(|| {
            let moved = Moved { state: plan.prior_state.clone(), ..Moved::default() };
            self.outlook(&moved, twins.iter().map(|twin| Target::Instance(twin.address.clone())), options)
        });
        let outlook = outlook.as_ref().unwrap_or(plan);
        let verdicts = twins.iter().filter_map(|twin| {
            self.judge_waiting_twin(twin, plan)
                .or_else(|| self.judge_twin(twin, outlook, !options.skip_refresh))
        });
        verdicts.chain(self.replaced_dependents(&imports, plan, &options.inputs)).collect()
    }

    /// Judges what the next apply does to other objects because of the `import` command. `moved` has the object.
    pub(super) fn guard_command(
        &self,
        import: &ResourceChange,
        moved: &Moved,
        options: &PlanOptions<'_>,
    ) -> Diagnostics {
        let twins = self.twins(&[import], &moved.state);
        let is_downstream = self.downstream(&[import]);
        let dependents = moved.state.resources.keys().filter(|it| {
            let (block, own) = (it.config(), import.address.config());
            it.resource.is_managed()
                && block != own
                && self.graph.find_resource(&block).is_some_and(|node| is_downstream[node])
        });
        let mut targets: Vec<Target> = dependents.cloned().map(Target::Resource).collect();
        targets.extend(twins.iter().map(|twin| Target::Instance(twin.address.clone())));
        if targets.is_empty() {
            return Diagnostics::new();
        }
        let outlook = self.outlook(moved, targets, options);
        let verdicts = twins.iter().filter_map(|twin| self.judge_twin(twin, &outlook, true));
        verdicts.chain(self.replaced_dependents(&[import], &outlook, &options.inputs)).collect()
    }

    /// What the next plan does with `targets`, as far as that can be told. Its errors are for that plan to report.
    fn outlook(
        &self,
        moved: &Moved,
        targets: impl IntoIterator<Item = Target>,
        options: &PlanOptions<'_>,
    ) -> Plan {
        let targets: BTreeSet<Target> = targets.into_iter().collect();
        let options = PlanOptions {
            selection: Selection::Only(targets.into_iter().map(Into::into).collect()),
            ..options.clone()
        };
        Planning::run(self, moved, &options, Policy::outlook(&options)).finish(
            self,
            &options,
            None,
            &mut Diagnostics::new(),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Guard<'p, 'a> {
    planning: &'p Planning<'a>,
    level: ImportGuard,
}

impl<'p, 'a> Guard<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>, level: ImportGuard) -> Self {
        Guard { planning, level }
    }

    /// Judges the real plan of an object that is being imported.
    pub fn judge(
        &self,
        node: Option<NodeId>,
        subject: &Subject<'_>,
        change: &ResourceChange,
        config: &Value,
    ) -> Reported {
        let guard = self.level;
        let is_judged = self.planning.policy.protects.covers(&change.address);
        if guard == ImportGuard::Off || !is_judged {
            return Ok(());
        }
        let address = &change.address;
        let all = differences(&subject.schema.block.mark_sensitive(&change.before), &change.after);
        let (fate, blamed, way_out) = if change.action.is_replace() {
            ("replaced", forcing(all, &change.replace_paths), "-import-guard=off")
        } else {
            ("changed", configured(all, config), "-import-guard=no-destroy")
        };
        let list = listed(&blamed);
        if !change.action.is_replace() && (blamed.is_empty() || guard == ImportGuard::NoDestroy) {
            if !blamed.is_empty() {
                let detail = format!(
                    "{address} differs from its configuration. An apply overwrites or removes:{list}"
                );
                let warning = Diagnostic::warning("The imported object will be updated", detail);
                subject.report.add(
                    subject.placed(warning.hint("To keep these values, put them in the configuration.")),
                );
            }
            return Ok(());
        }
        let cause = match change.reason {
            Some(Reason::ReplaceByRequest) => "because -replace names it.".to_owned(),
            Some(Reason::ReplaceByTriggers) => "because of its replace_triggered_by.".to_owned(),
            _ if blamed.is_empty() => {
                let names: Vec<String> = change.replace_paths.iter().map(attribute_name).collect();
                format!("because of {}.", names.join(", "))
            }
            _ => format!("because it differs from its configuration:{list}"),
        };
        let detail = format!(
            "{address} would be {fate} after the import, {cause}{}",
            self.unknown_sources(node, &blamed, config)
        );
        let hint = format!(
            "Nothing was imported. Make the configuration match the object, or list the arguments in \
             lifecycle.ignore_changes. To import it anyway, use {way_out}."
        );
        self.planning.draft.note_refusal();
        Err(subject.fail(
            Diagnostic::error(format!("Import refused: the object would be {fate}"), detail).hint(hint),
        ))
    }

    /// Says so if an argument differs only because what it reads does not exist yet.
    fn unknown_sources(&self, node: Option<NodeId>, blamed: &[Difference], config: &Value) -> String {
        let unknown: Vec<String> = blamed
            .iter()
            .filter(|it| is_unknown_in(config, &it.path))
            .map(|it| attribute_name(&it.path))
            .collect();
        if unknown.is_empty() {
            return String::new();
        }
        let graph = self.planning.walk.graph;
        let ancestors = node.map_or(&[][..], |node| graph.resource_ancestors(node));
        let sources: Vec<String> = ancestors
            .iter()
            .filter(|&&it| self.planning.draft.is_creating(it))
            .map(|&it| graph.name(it))
            .collect();
        let unknown = unknown.join(", ");
        if sources.is_empty() {
            return format!("\n\nThe value of {unknown} is still unknown, so it cannot be shown to match.");
        }
        format!(
            "\n\nThe value of {unknown} is still unknown, because it may come from what is not imported or created \
             yet: {}. Import that first.",
            sources.join(", ")
        )
    }
}

fn forcing(mut all: Vec<Difference>, replace_paths: &[Path]) -> Vec<Difference> {
    all.retain(|difference| replace_paths.iter().any(|path| overlap(path, &difference.path)));
    all
}

/// Leaves out what the provider merely computes anew, unless that is all there is.
fn configured(all: Vec<Difference>, config: &Value) -> Vec<Difference> {
    let (own, computed): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| it.after.is_known() || is_unknown_in(config, &it.path));
    if own.is_empty() { computed } else { own }
}

fn is_unknown_in(config: &Value, path: &Path) -> bool {
    let mut value = config;
    for step in path.iter() {
        match value.at(step) {
            Some(inner) => value = inner,
            None => return !value.is_known(),
        }
    }
    !value.is_wholly_known()
}
