//! Outputs that a plan removes while another root reads them.

use std::collections::BTreeSet;

use terrane_addr::ConfigResource;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Mode, Plan, Reason, outputs_read};
use terrane_value::Str;

use super::LockedEstate;
use super::locking::{LockedMember, only_builtin};
use crate::Root;

impl LockedEstate<'_> {
    pub(super) fn removed_outputs(&self, mode: Mode) -> Diagnostics {
        let mut found = Diagnostics::new();
        for (id, owner) in self.roots.iter_enumerated() {
            let changes = owner.plan.iter().flat_map(|plan| &plan.outputs);
            let gone: BTreeSet<&Str> =
                changes.filter(|(_, it)| it.after.is_null() && !it.before.is_null()).map(|it| it.0).collect();
            if gone.is_empty() {
                continue;
            }
            for reader in self.roots.iter().filter(|_| mode != Mode::Destroy) {
                let links = reader.links.current.iter().filter(|link| link.upstream == id);
                let sources = links.map(|link| link.source.clone()).collect();
                // A plan that went through without the output has a default for it.
                if !reader.plan.as_ref().is_some_and(|plan| has_read(plan, &sources)) {
                    found.extend(errors(
                        owner,
                        &gone,
                        reader.name,
                        reader.locked.root(),
                        &reader.locked.config,
                        &sources,
                    ));
                }
            }
            for bystander in &self.bystanders {
                let Some(loaded) = &bystander.loaded else {
                    let detail = format!(
                        "{} removes outputs, and {} cannot be loaded to see if it reads them.",
                        owner.name, bystander.name
                    );
                    found.push(
                        Diagnostic::warning("A root was not checked", detail)
                            .hint("Run \"terrane init -recursive\"."),
                    );
                    continue;
                };
                let location = owner.location();
                let sources: BTreeSet<_> =
                    loaded.all_reads().filter(|it| it.1 == location).map(|it| it.0.clone()).collect();
                let is_empty =
                    || loaded.storage.store.read().is_ok_and(|it| !it.state.has_managed_resources());
                if !(sources.is_empty() || (mode == Mode::Destroy && is_empty())) {
                    found.extend(errors(
                        owner,
                        &gone,
                        bystander.name,
                        bystander.root,
                        &loaded.config,
                        &sources,
                    ));
                }
            }
        }
        found
    }
}

/// Whether the plan was made with the outputs at hand, and left neither the read to its apply nor anything to a later round.
fn has_read(plan: &Plan, sources: &BTreeSet<ConfigResource>) -> bool {
    let mut unread = plan.changes.iter().filter(|it| {
        it.reason == Some(Reason::ReadBecauseConfigUnknown)
            || it.after.get("outputs").is_some_and(|it| !it.is_known())
    });
    !plan.errored && plan.deferred.is_empty() && !unread.any(|it| sources.contains(&it.address.config()))
}

fn errors(
    owner: &LockedMember<'_>,
    gone: &BTreeSet<&Str>,
    name: &str,
    root: &Root,
    config: &Config,
    sources: &BTreeSet<ConfigResource>,
) -> Diagnostics {
    let read = || {
        let providers = root.providers().or_else(|_| only_builtin(root))?;
        Ok::<_, Diagnostics>(outputs_read(&root.context(config, &providers)?, sources))
    };
    let read = if sources.is_empty() { Vec::new() } else { read().unwrap_or_default() };
    let errors = gone.iter().filter_map(|output| read.iter().find(|(name, _)| name == *output)).map(
        |(output, place)| {
            let detail =
                format!("The plan of {} removes its output {output:?}, which {name} reads.", owner.name);
            let hint = format!("Change {name} first, or in the same run.");
            Diagnostic::error("An output is still in use", detail).at(*place).hint(hint)
        },
    );
    errors.collect::<Diagnostics>().in_root(name)
}
