//! A plan as a person reviews it: like changes grouped, losses first, and each replacement with its cause.
//!
//! `differences` reduces a change to a flat list without secrets, and `digest` groups the changes whose lists are equal.
//! `text`, `markdown`, `html` and `json::digest` draw the groups. All take a list of plans, one for each root.

mod addresses;
mod appendices;
pub(crate) mod causes;
pub(crate) mod differences;
pub(crate) mod digest;
mod fitting;
mod html;
mod last_lines;
mod markdown;
mod picture;
mod secrets;
#[cfg(test)]
mod tests;
mod text;
mod why;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{
    FirstCause, FirstCauses, Mode, Notice, Plan, PlannedRoot, RootId, Summary, first_causes,
};

use self::causes::Directories;
use self::digest::{Digest, Member, Rank};
pub use self::last_lines::{Results, losses, placed, unfinished};
pub use self::markdown::COMMENT_LIMIT;
pub use self::why::Answer;
use crate::Schemas;

pub(crate) struct Reviewed<'a> {
    pub plan: &'a Plan,
    pub schemas: &'a dyn Schemas,
    pub notices: &'a [Notice],
}

pub struct Review<'a> {
    pub(crate) roots: Vec<Reviewed<'a>>,
    pub(crate) directories: Directories<'a>,
    pub(crate) digest: Digest<'a>,
    causes: FirstCauses,
    show_sensitive: bool,
}

impl<'a> Review<'a> {
    /// Asks the engine for the cause of each replacement.
    pub fn new(roots: &'a [PlannedRoot<'a>], show_sensitive: bool) -> Result<Self, Diagnostics> {
        let reviewed = |root: &'a PlannedRoot<'a>| Reviewed {
            plan: root.plan,
            schemas: root.context.providers,
            notices: &root.annotations.notices,
        };
        Ok(Review::of(
            roots.iter().map(reviewed).collect(),
            Directories::of(roots),
            first_causes(roots)?,
            show_sensitive,
        )?)
    }

    fn of(
        roots: Vec<Reviewed<'a>>,
        directories: Directories<'a>,
        causes: FirstCauses,
        show_sensitive: bool,
    ) -> Result<Self, Diagnostic> {
        let mut digest = Digest::of(&roots, show_sensitive)?;
        // The replacements that cause the others come before them.
        digest.groups.sort_by_cached_key(|group| {
            let key = (group.rank() == Rank::Replaced)
                .then(|| (group.members[0].root, group.first().address.clone()));
            (group.rank(), key.and_then(|key| causes.get(&key)).is_some_and(|first| !first.via.is_empty()))
        });
        Ok(Review { digest, roots, directories, causes, show_sensitive })
    }

    pub(crate) fn plans(&self) -> impl Iterator<Item = (RootId, &'a Plan)> + Clone {
        self.roots.iter().enumerate().map(|(position, root)| (RootId::new(position), root.plan))
    }

    pub(crate) fn summary(&self) -> Summary {
        Summary::of_all(self.plans().map(|(_, plan)| plan))
    }

    pub(crate) fn mode(&self) -> Mode {
        self.plans().next().map(|(_, plan)| plan.mode).unwrap_or_default()
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.plans().any(|(_, plan)| plan.errored)
    }

    /// Whether there is nothing to approve, and nothing waits.
    fn is_idle(&self) -> bool {
        self.plans().all(|(_, plan)| !plan.has_changes() && plan.deferred.is_empty())
    }

    pub(crate) fn first_cause(&self, member: &Member<'_>) -> Option<&FirstCause> {
        let key = member.change.action.is_replace().then(|| (member.root, member.change.address.clone()))?;
        self.causes.get(&key).filter(|cause| !cause.ends.is_empty())
    }

    /// The address, with its root if there are several.
    fn name(&self, member: &Member<'_>) -> String {
        self.directories.name(member.root, &crate::human::change::subject(member.change))
    }
}
