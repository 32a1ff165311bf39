//! What a plan holds beside the changes of objects, as lines that every form of the review shows.

use indexmap::IndexMap;
use terrane_engine::{Action, Notice, Plan, RootId};
use terrane_value::{Marks, Value};

use super::Review;
use super::differences::{Comparison, Differences};
use super::text::{difference, listed};
use crate::style::{Style, counted, put};

/// Outputs mostly repeat the differences of objects. If they have more than this, those of a large one are only counted.
const MOST_OUTPUT_LINES: usize = 12;
const MOST_OF_OUTPUT: usize = 2;
const MOST_UNKNOWN: usize = 8;

pub(super) struct Appendix {
    pub title: &'static str,
    /// What one line is, for a count of those that are left out.
    pub noun: &'static str,
    /// Each ends with a line break.
    pub lines: Vec<String>,
}

impl Review<'_> {
    /// Those that go before the `Plan:` line, and those that follow it. None is empty.
    pub(super) fn appendices(&self, style: Style) -> [Vec<Appendix>; 2] {
        let appendix = |title, noun, lines: &dyn Fn(RootId, &Plan) -> Vec<String>| {
            let lines =
                self.plans().flat_map(|(root, plan)| lines(root, plan)).map(|line| format!("  {line}\n"));
            Some(Appendix { title, noun, lines: lines.collect() }).filter(|it| !it.lines.is_empty())
        };
        let waiting = |root, plan: &Plan| {
            let line = |(name, cause)| self.directories.name(root, &format!("{name}: {cause}"));
            crate::deferred::entries(&plan.deferred).into_iter().map(line).collect()
        };
        let after = [
            // Review bots know this title.
            appendix("Changes to Outputs", "output line", &|root, plan| self.output_lines(root, plan, style)),
            appendix("These wait for a later round", "waiting block", &waiting),
        ];
        let before = appendix("Actions", "action line", &|root, plan| self.action_lines(root, plan, style));
        [before.into_iter().collect(), after.into_iter().flatten().collect()]
    }

    pub(crate) fn output_changes<'p>(
        &self,
        root: RootId,
        plan: &'p Plan,
    ) -> Vec<(&'p str, Action, Differences)> {
        let changed = plan.outputs.iter().filter(|(_, output)| output.action.is_change());
        let compared = changed.map(|(name, output)| {
            let marks = if output.sensitive { Marks::SENSITIVE } else { Marks::NONE };
            let [before, after] = [&output.before, &output.after].map(|it| it.clone().with_marks(marks));
            let path = self.directories.name(root, name);
            (&**name, output.action, Comparison::of(&path, [&before, &after], &[], self.show_sensitive))
        });
        compared.collect()
    }

    fn action_lines(&self, root: RootId, plan: &Plan, style: Style) -> Vec<String> {
        let mut lines = Vec::new();
        for invocation in &plan.invocations.all {
            let name = self.directories.name(root, &invocation.address.to_string());
            lines.push(format!("{name} {}", crate::human::invocations::predicate(invocation)));
            let arguments =
                invocation.config.as_fields().into_iter().flatten().filter(|(_, it)| !it.is_null());
            for (name, value) in arguments {
                let found =
                    Comparison::of(name, [&Value::null(value.ty().clone()), value], &[], self.show_sensitive);
                lines.extend(found.all.iter().map(|it| format!("    {}", difference(it, style))));
                lines.extend(found.unknown.iter().map(|path| format!("    + {path} = (known after apply)")));
            }
        }
        lines
    }

    fn output_lines(&self, root: RootId, plan: &Plan, style: Style) -> Vec<String> {
        let (mut lines, mut unknown) = (Vec::new(), Vec::new());
        let changes = self.output_changes(root, plan);
        let is_crowded = changes.iter().map(|(.., found)| found.all.len()).sum::<usize>() > MOST_OUTPUT_LINES;
        for (name, _, found) in changes {
            let name = self.directories.name(root, name);
            if found.all.len() > MOST_OF_OUTPUT && is_crowded {
                lines.push(format!("~ {name} ({})", counted(found.all.len(), "difference")));
                continue;
            }
            lines.extend(found.all.iter().map(|it| difference(it, style)));
            match &found.unknown[..] {
                [] if found.all.is_empty() => {
                    lines.push(format!("~ {name} (only in its type or its sensitivity)"))
                }
                [] => {}
                [only] => unknown.push(only.clone()),
                _ => unknown.push(format!("{name} (in part)")),
            }
        }
        let more = unknown.split_off(unknown.len().min(MOST_UNKNOWN)).len();
        unknown.extend((more > 0).then(|| format!("and {more} more")));
        lines.extend(listed("known after apply", unknown.into_iter(), style));
        lines
    }

    /// The errors or the warnings, each as a paragraph of plain text. Those that say the same are one.
    pub(super) fn notices(&self, errors: bool) -> Vec<String> {
        let mut alike = IndexMap::<_, Vec<(RootId, &Notice)>>::new();
        for (position, root) in self.roots.iter().enumerate() {
            for notice in root.notices.iter().filter(|it| it.is_error == errors) {
                alike
                    .entry((&notice.summary, &notice.detail))
                    .or_default()
                    .push((RootId::new(position), notice));
            }
        }
        alike.into_values().map(|all| self.notice(all[0], all.len() - 1)).collect()
    }

    fn notice(&self, (root, notice): (RootId, &Notice), more: usize) -> String {
        let mut out = format!("{}: {}\n", if notice.is_error { "Error" } else { "Warning" }, notice.summary);
        let address = notice.address.iter().map(|it| format!("with {}", self.directories.name(root, it)));
        let place = notice.location.iter().map(|it| format!("at {}", self.directories.place(root, it)));
        let mut whereabouts: Vec<_> = address.chain(place).collect();
        whereabouts.extend(
            self.directories.get(root).filter(|_| whereabouts.is_empty()).map(|it| format!("in {it}")),
        );
        whereabouts.extend((more > 0).then(|| format!("and {more} more")));
        if !whereabouts.is_empty() {
            put!(out, "  {}\n", whereabouts.join(", "));
        }
        put!(out, "{}\n", notice.detail.trim_end());
        notice.hint.iter().for_each(|hint| put!(out, "Hint: {hint}\n"));
        out.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), "\u{fffd}")
    }

    /// For `show -digest`. A run that plans has shown them as they came.
    pub fn notice_text(&self) -> String {
        [false, true]
            .into_iter()
            .flat_map(|errors| self.notices(errors))
            .map(|it| format!("\n{it}"))
            .collect()
    }
}
