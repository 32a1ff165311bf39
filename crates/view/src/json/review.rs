//! `show -digest -json` and `why -json`. Unlike the other documents, these hold no sensitive value.

use terrane_engine::{Cause, CauseKind, Link, Location, Mode, RootId, Summary};

use super::stream::action;
use super::writer::Writer;
use crate::review::causes::{Directories, cause_code};
use crate::review::differences::{Difference, Side};
use crate::review::digest::{Group, Member};
use crate::review::{Answer, Review};
use crate::wording::{public_import_id, streamed_action, streamed_reason};

impl Review<'_> {
    pub fn json(&self) -> String {
        let is_report = self.mode() == Mode::RefreshOnly;
        let (groups, drift) = if is_report {
            (&self.digest.drift, &[][..])
        } else {
            (&self.digest.groups, &self.digest.drift[..])
        };
        Writer::line(|json| {
            json.key("format_version").string("1.0");
            json.key("errored").literal(self.has_failed());
            let Summary { import, add, change, destroy, forget, .. } = self.summary();
            let counts = [
                ("add", add),
                ("change", change),
                ("import", import),
                ("remove", destroy),
                ("forget", forget),
            ];
            json.key("changes")
                .object(|json| counts.iter().for_each(|(name, count)| json.key(name).literal(count)));
            json.key("groups").objects(groups, |json, group| self.group(json, group));
            json.optional("drift", |json| json.objects(drift, |json, group| self.group(json, group)));
            json.optional("folded", |json| {
                json.objects(&self.digest.folded, |json, it| self.identity(json, it))
            });
            json.optional("outputs", |json| json.array(|json| self.outputs(json)));
            json.optional("actions", |json| json.array(|json| self.actions(json)));
            json.optional("deferred", |json| json.array(|json| self.deferred(json)));
            json.optional("diagnostics", |json| json.array(|json| self.diagnostics(json)));
        })
    }

    fn actions(&self, json: &mut Writer) {
        for (root, plan) in self.plans() {
            for invocation in &plan.invocations.all {
                json.object(|json| {
                    json.key("address").display(&invocation.address);
                    json.text("root", self.directories.get(root).unwrap_or_default());
                    invocation.caller.iter().for_each(|caller| json.key("caller").display(caller));
                    json.text("event", invocation.event().map_or("", |event| event.keyword()));
                });
            }
        }
    }

    fn group(&self, json: &mut Writer, group: &Group<'_>) {
        json.key("action").string(action(group.first()));
        json.text("reason", group.likeness.reason.map_or("", streamed_reason));
        json.key("addresses").strings(group.members.iter().map(|member| &member.change.address));
        json.optional("forced_by", |json| json.strings(&group.likeness.forced_by));
        json.key("differences").objects(&group.likeness.differences, difference);
        let unknowns = group.unknowns();
        json.key("unknown").strings(unknowns.keys());
        json.key("members").objects(&group.members, |json, member| {
            self.identity(json, member);
            let own = group.unknowns_of(member);
            if own.len() != unknowns.len() {
                json.key("unknown").strings(own);
            }
            let ends = self.first_cause(member).map_or(&[][..], |first| &first.ends);
            json.optional("causes", |json| {
                json.objects(ends, |json, (root, address, it)| {
                    json.key("address").string(address);
                    json.text("root", self.directories.get(*root).unwrap_or_default());
                    cause(json, &self.directories, *root, it);
                })
            });
        });
    }

    fn identity(&self, json: &mut Writer, Member { root, change, .. }: &Member<'_>) {
        json.key("address").display(&change.address);
        json.text("root", self.directories.get(*root).unwrap_or_default());
        change.deposed.iter().for_each(|key| json.key("deposed").display(key));
        change.moved_from.iter().for_each(|source| json.key("previous_address").display(source));
        if change.importing.is_some() {
            json.key("importing")
                .object(|json| json.text("id", public_import_id(change).unwrap_or_default()));
        }
    }

    fn outputs(&self, json: &mut Writer) {
        for (root, plan) in self.plans() {
            for (name, action, found) in self.output_changes(root, plan) {
                json.object(|json| {
                    json.key("name").string(name);
                    json.text("root", self.directories.get(root).unwrap_or_default());
                    json.key("action").string(streamed_action(action));
                    json.key("differences").objects(&found.all, difference);
                    json.key("unknown").strings(&found.unknown);
                });
            }
        }
    }

    fn deferred(&self, json: &mut Writer) {
        for (root, plan) in self.plans() {
            for name in plan.deferred.names() {
                json.object(|json| {
                    json.key("address").string(&name);
                    json.text("root", self.directories.get(root).unwrap_or_default());
                });
            }
        }
    }

    fn diagnostics(&self, json: &mut Writer) {
        for (root, _) in self.plans() {
            for notice in self.roots[root.index()].notices {
                json.object(|json| {
                    json.key("severity").string(if notice.is_error { "error" } else { "warning" });
                    json.key("summary").string(&notice.summary);
                    json.key("detail").string(&notice.detail);
                    json.text("address", notice.address.as_deref().unwrap_or_default());
                    json.text("root", self.directories.get(root).unwrap_or_default());
                    location(json, &self.directories, root, notice.location.as_ref());
                });
            }
        }
    }
}

impl Writer {
    fn objects<T>(&mut self, items: &[T], members: impl Fn(&mut Writer, &T)) {
        self.array(|json| items.iter().for_each(|item| json.object(|json| members(json, item))));
    }
}

/// A side that is absent or hidden is left out.
fn difference(json: &mut Writer, difference: &Difference) {
    json.key("path").string(&difference.path);
    for (name, side) in [("before", &difference.before), ("after", &difference.after)] {
        match side {
            Side::Absent => {}
            Side::Known(value) => {
                json.key(name).value(value);
                if !value.is_wholly_known() {
                    json.key("after_unknown").mask(value, |it| !it.is_known());
                }
            }
            Side::Unknown => json.flag("after_unknown", true),
            Side::Secret => json.flag(&format!("{name}_sensitive"), true),
            Side::Unmarked => json.flag("same_value", true),
        }
    }
    json.flag("forces_replacement", difference.forces_replacement);
}

fn location(json: &mut Writer, directories: &Directories<'_>, root: RootId, location: Option<&Location>) {
    if let Some(location) = location {
        json.key("file").string(&directories.file(root, location));
        json.key("line").literal(location.line);
    }
}

fn cause(json: &mut Writer, directories: &Directories<'_>, root: RootId, cause: &Cause) {
    json.key("kind").string(cause_code(&cause.kind));
    json.key("certain").literal(cause.is_certain);
    match &cause.kind {
        CauseKind::ProviderDefault(name) | CauseKind::ChangedOutside(name) => json.text("attribute", name),
        CauseKind::File(name) | CauseKind::Impure(name) => json.text("function", name),
        CauseKind::ChangedEarlier(names) => {
            json.key("references").array(|json| names.iter().for_each(|name| json.string(name)));
        }
        _ => {}
    }
    location(json, directories, root, cause.location.as_ref());
}

impl Answer<'_> {
    pub fn json(&self) -> String {
        Writer::line(|json| {
            json.key("format_version").string("1.0");
            json.key("address").string(&self.address);
            json.text("root", self.directories.get(self.root).unwrap_or_default());
            let otherwise = if self.chain.is_empty() { "noop" } else { "update" };
            if !self.is_unplanned {
                json.key("action").string(self.change.map_or(otherwise, action));
            }
            json.flag("unplanned", self.is_unplanned);
            json.text("deferred", self.wait.as_deref().unwrap_or_default());
            json.key("chain").objects(&self.chain, |json, link| self.link_members(json, link));
        })
    }

    fn link_members(&self, json: &mut Writer, link: &Link) {
        let directories = &self.directories;
        json.key("address").string(&link.address);
        json.text("root", directories.get(link.root).unwrap_or_default());
        json.text("action", link.action.map_or("", streamed_action));
        location(json, directories, link.root, link.location.as_ref());
        json.key("attributes").objects(&link.attributes, |json, attribute| {
            json.key("path").string(&attribute.name);
            json.flag("forces_replacement", attribute.forces_replacement);
            location(json, directories, link.root, attribute.location.as_ref());
        });
        json.key("sources").array(|json| link.sources.iter().for_each(|source| json.literal(source)));
        json.optional("causes", |json| {
            json.objects(&link.causes, |json, it| cause(json, directories, link.root, it))
        });
    }
}
