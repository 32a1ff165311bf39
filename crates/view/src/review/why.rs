//! `terrane why`: finding what an address means, and telling its chain.

use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, Selector, suggest_address, suggest_among};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{
    Action, CauseKind, Inquiry, Link, Mode, PlannedRoot, ResourceChange, RootId, TracedAttribute,
};

use super::causes::Directories;
use crate::human::change::{is_shown, predicate};
use crate::style::{Paint, Style, put};

/// What `why` is about, and what it has found.
pub struct Answer<'a> {
    pub(crate) root: RootId,
    inquiry: Inquiry,
    pub(crate) chain: Vec<Link>,
    /// Says so if the address means several changes.
    pub warning: Option<Diagnostic>,
    pub(crate) address: String,
    pub(crate) directories: Directories<'a>,
    pub(crate) change: Option<&'a ResourceChange>,
    /// Why it is left to a later round, if it is.
    pub(crate) wait: Option<String>,
    /// Planning failed before it came to a decision.
    pub(crate) is_unplanned: bool,
    is_drift: bool,
}

impl<'a> Answer<'a> {
    /// `text` is an address or a pattern, perhaps after `[DIRECTORY]`. Of several changes, the gravest is taken.
    pub fn about(text: &str, roots: &[PlannedRoot<'a>]) -> Result<Self, Diagnostics> {
        let after =
            |root: &PlannedRoot<'_>| text.strip_prefix(&format!("[{}]", root.directory?)).map(str::trim);
        let given = roots.iter().find_map(after).unwrap_or(text);
        let chosen = roots.iter().enumerate().filter(|(_, root)| given == text || after(root).is_some());
        let chosen: Vec<_> = chosen.map(|(position, root)| (RootId::new(position), root)).collect();
        let mut all: Vec<Answer<'a>> = Vec::new();
        for &(id, root) in &chosen {
            let answer = |inquiry, address, change, wait| Answer {
                root: id,
                inquiry,
                chain: Vec::new(),
                warning: None,
                address,
                directories: Directories::of(roots),
                change,
                wait,
                is_unplanned: false,
                is_drift: root.plan.mode == Mode::RefreshOnly,
            };
            if let Some((name, _)) =
                given.strip_prefix("output.").and_then(|name| root.plan.outputs.get_key_value(name))
            {
                all.push(answer(Inquiry::Output(name.clone()), given.to_owned(), None, None));
                continue;
            }
            let (selector, plan): (Selector, _) = (given.parse()?, root.plan);
            let object = |it: &AbsResourceInstance, change, wait| {
                answer(Inquiry::Object(it.clone()), it.to_string(), change, wait)
            };
            let changes = if plan.mode == Mode::RefreshOnly { &plan.drift } else { &plan.changes };
            let changed = changes.iter().filter(|it| is_shown(it) && selector.contains(&it.address));
            all.extend(changed.map(|change| object(&change.address, Some(change), None)));
            let waiting = plan.deferred.changes.iter().find(|it| match it.pattern {
                Some(_) => selector.may_contain(&it.change.address.config()),
                None => selector.contains(&it.change.address),
            });
            all.extend(waiting.map(|it| Answer {
                address: it.name(),
                ..object(
                    &it.change.address,
                    None,
                    Some(crate::deferred::cause(&it.deferral, it.change.action == Action::Delete)),
                )
            }));
            let stored = plan.prior_state.instances().map(|(it, _)| it).filter(|it| selector.contains(it));
            let is_unplanned = |it: &AbsResourceInstance| plan.errored && plan.change(it).is_none();
            all.extend(stored.min_by_key(|it| !is_unplanned(it)).map(|it| Answer {
                address: given.to_owned(),
                is_unplanned: is_unplanned(&it),
                ..object(&it, None, None)
            }));
        }
        let changed = all.iter().filter_map(|it| Some((it.root, &it.change?.address)));
        let changes = changed.collect::<FxHashSet<_>>().len();
        let gravity = |it: &Answer<'_>| {
            (!it.change.is_some_and(ResourceChange::destroys), it.change.is_none(), it.wait.is_none())
        };
        let mut answer = all.into_iter().min_by_key(gravity).ok_or_else(|| unknown(given, &chosen))?;
        answer.warning = (changes > 1).then(|| {
            let detail = format!("{text} means {changes} changes, and this is about {}.", answer.name());
            Diagnostic::warning("Several changes match", detail).hint("Name one instance, as the plan does.")
        });
        answer.chain = terrane_engine::why(roots, answer.root, &answer.inquiry)?;
        Ok(answer)
    }

    fn name(&self) -> String {
        self.directories.name(self.root, &self.address)
    }

    pub fn text(&self, style: Style) -> String {
        let predicate = match (self.change, &self.wait) {
            (_, Some(cause)) => return format!("{} waits for a later round: {cause}.\n", self.name()),
            _ if self.is_unplanned => {
                return format!("{} was not planned, because planning failed.\n", self.name());
            }
            _ if self.chain.is_empty() => return format!("{} does not change in this plan.\n", self.name()),
            (Some(_), _) if self.is_drift => "differs from what the state says",
            (Some(change), _) => predicate(change),
            (None, _) => "changes",
        };
        let mut out = String::new();
        for (position, link) in self.chain.iter().enumerate() {
            out.push_str(if position == 0 { "" } else { "\n" });
            self.link(&mut out, link, (position == 0).then_some(predicate), style);
        }
        let causes = || self.chain.iter().flat_map(|link| &link.causes);
        let note = if causes().any(|cause| !cause.is_certain) {
            "No earlier variable or text is stored, so what \"may have\" changed is all that cannot be ruled out.\n\
             An edit to one of the lines on the way would do the same."
        } else if causes().any(|cause| matches!(cause.kind, CauseKind::Variable { .. })) {
            "An edit to one of the lines on the way would do the same."
        } else {
            return out;
        };
        put!(out, "\n{}\n", style.tint(Paint::Dim, note));
        out
    }

    fn link(&self, out: &mut String, link: &Link, predicate: Option<&str>, style: Style) {
        let name = |link: &Link| self.directories.name(link.root, &link.address);
        let at = |location: &Option<_>| {
            location
                .as_ref()
                .map(|it| format!(" ({})", self.directories.place(link.root, it)))
                .unwrap_or_default()
        };
        let fate = match link.action.filter(|_| !self.is_drift) {
            Some(action) if action.is_replace() => " is replaced",
            Some(Action::Create) => " is created",
            Some(Action::Update) => " is updated",
            Some(Action::Delete) => " is destroyed",
            Some(Action::Forget) => " is forgotten",
            Some(Action::Read) => " is read during the apply",
            _ => "",
        };
        put!(
            *out,
            "{}{}{}\n",
            style.tint(Paint::Bold, &name(link)),
            predicate.map_or(fate.to_owned(), |it| format!(" {it}")),
            style.tint(Paint::Dim, &at(&link.location))
        );
        for attribute in &link.attributes {
            let note = style.tint(
                Paint::Red,
                if attribute.forces_replacement { ", which forces the replacement" } else { "" },
            );
            put!(
                *out,
                "    {}{note}{}\n",
                attribute_change(attribute),
                style.tint(Paint::Dim, &at(&attribute.location))
            );
        }
        if !link.sources.is_empty() {
            let names: Vec<_> = link.sources.iter().map(|&source| name(&self.chain[source])).collect();
            put!(*out, "    follows from {}\n", names.join(", "));
        }
        for cause in &link.causes {
            put!(
                *out,
                "    {} it {}\n",
                style.tint(Paint::Cyan, "cause:"),
                self.directories.predicate(link.root, cause)
            );
        }
    }
}

fn attribute_change(TracedAttribute { name, before, after, .. }: &TracedAttribute) -> String {
    match before {
        Some(before) => format!("{name}: {before} -> {after}"),
        None if after.is_empty() => format!("through {name}"),
        None => format!("{name}: {after}"),
    }
}

fn unknown(given: &str, roots: &[(RootId, &PlannedRoot<'_>)]) -> Diagnostic {
    let plans = || roots.iter().map(|(_, root)| root.plan);
    let stored = plans().flat_map(|plan| plan.prior_state.instances().map(|(address, _)| address));
    let planned = plans().flat_map(|plan| plan.changes.iter().map(|change| change.address.clone()));
    let outputs: Vec<_> =
        plans().flat_map(|plan| plan.outputs.keys()).map(|name| format!("output.{name}")).collect();
    let hint = match given.starts_with("output.") {
        true => suggest_among(given, outputs.iter()),
        false => suggest_address(given, stored.chain(planned)),
    };
    Diagnostic::error("No such address in the plan", format!("The plan has nothing at {given}."))
        .maybe_hint(hint)
}
