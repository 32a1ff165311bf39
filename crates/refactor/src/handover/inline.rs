//! Inline blocks that became resources, and resources that became inline blocks.
//!
//! Either way there is a *parent*, which stays, and a resource that holds the parent's name. One element of an
//! attribute of the parent has the resource's other values. A setting that a parent has only once may be worded
//! quite differently in its two forms, and is then known by its name: `versioning` in `aws_s3_bucket_versioning`.

use terrane_state::Attributes;
use terrane_value::{Value, json};

use super::facts::{Fact, Facts, most};
use super::keys::{Clues, Found, KeyFinder, parts};
use super::outlook::Parents;
use super::vetoes::Import;
use super::{Entry, Handover, HandoverKind, Outlook};

/// A resource, and an object that it names.
struct Child<'c> {
    entry: &'c Entry<'c>,
    parent: &'c Entry<'c>,
    /// Where it holds the parent's name.
    anchor: Fact,
    /// What else it says.
    own: Facts,
}

impl<'c> Child<'c> {
    /// One for each parent that `value`, its object or its configuration, names.
    fn all(
        outlook: &Outlook<'_>,
        entry: &'c Entry<'c>,
        value: &Value,
        parents: &'c Parents<'c>,
    ) -> Vec<Self> {
        let facts = entry.settings_of(value);
        let is_text = |fact: &&Fact| value.get(&fact.attribute).is_some_and(|it| it.as_str().is_some());
        let named = facts.telling().filter(is_text).flat_map(|anchor| {
            parents.get(&*anchor.text).into_iter().flatten().map(move |parent| (anchor, parent))
        });
        let related = named.filter(|(_, parent)| {
            parent.type_name() != entry.type_name() && outlook.share_provider(entry, parent)
        });
        let child = |(anchor, parent): (&Fact, &'c Entry<'c>)| {
            let own = facts.0.iter().filter(|fact| fact.attribute != anchor.attribute).cloned();
            Child { entry, parent, anchor: anchor.clone(), own: Facts(own.collect()) }
        };
        related.map(child).collect()
    }

    /// The parent's attributes that could be the inline form, each with whether the configuration sets it.
    fn attributes(&self) -> impl Iterator<Item = (&'c str, &'c Value, bool)> {
        let (parent, names) = (self.parent, self.parent.names());
        let fields = parent.object().as_fields().into_iter().flatten();
        let settings = fields.filter(move |(name, value)| {
            parent.is_setting(name) && !value.as_str().is_some_and(|text| names.contains(&text))
        });
        settings.map(move |(name, value)| {
            let is_unset = |it: &Value| it.is_null() || it.as_seq().is_some_and(|_| it.children().is_empty());
            (&**name, value, !parent.config().get(name).is_none_or(is_unset))
        })
    }

    fn planned(&self, attribute: &str) -> Option<&'c Value> {
        self.parent.surveyed.change.after.get(attribute)
    }

    /// A document that is only laid out anew counts as left alone.
    fn is_left_alone(&self, attribute: &str, now: &Value) -> bool {
        let facts = |value| Facts::within(attribute, value).0;
        self.planned(attribute).is_some_and(|planned| facts(now) == facts(planned))
    }

    /// Whether the child's type is named after the attribute, in words that the parent's type does not have.
    fn is_named_after(&self, attribute: &str) -> bool {
        let (own, parent) = (self.entry.type_name(), self.parent.type_name());
        let mut type_words = own.strip_prefix(&**parent).unwrap_or(own).split('_').skip(1);
        let block = &self.entry.schema.block;
        let names = block.attributes.keys().chain(block.block_types.keys()).map(|it| &**it).chain([&**own]);
        let known: Vec<&str> = names.flat_map(|name| name.split('_')).collect();
        attribute.split('_').all(|word| known.contains(&word))
            && type_words.any(|word| attribute.split('_').any(|it| it == word))
    }

    fn is_described_by(&self, element: &Facts) -> bool {
        self.own.telling().next().is_some() && self.own.0.iter().all(|fact| element.element_holds(fact))
    }
}

/// What the last apply stored for an attribute of the parent, as far as it bears on the child.
struct Trace<'t> {
    attribute: &'t str,
    /// The element that has most of the child's values.
    element: Facts,
    /// The child is named after the attribute, and nobody has added to that since the last apply.
    is_namesake: bool,
}

/// The import for `destination`, if a parent held its object inline.
pub(super) fn split_out(
    outlook: &Outlook<'_>,
    finder: &mut KeyFinder,
    destination: &Entry<'_>,
    parents: &Parents<'_>,
) -> Option<Import> {
    Child::all(outlook, destination, destination.config(), parents).iter().find_map(|child| {
        traces(outlook, child).iter().find_map(|trace| {
            let found = finder
                .find(outlook, destination, &clues(child, trace)?, &|it| was_inline(child, trace, it))?;
            let kind = HandoverKind::SplitOut(trace.attribute.into());
            Some(Import::new(outlook, kind, child.parent, destination, found))
        })
    })
}

/// Goes by the stored state: what has appeared since the last apply was not written inline.
fn traces<'c>(outlook: &Outlook<'_>, child: &Child<'c>) -> Vec<Trace<'c>> {
    let change = &child.parent.surveyed.change;
    let stored = outlook.stored.object(change.moved_from.as_ref().unwrap_or(&change.address), None);
    let Some(Attributes::Json(stored)) = stored.map(|it| &it.attributes) else { return Vec::new() };
    let Ok(stored) = json::decode_implied(stored.as_str()) else { return Vec::new() };
    let trace = |(attribute, now, is_set): (&'c str, &Value, bool)| {
        // If the parent's plan empties the attribute, only a new object would bring the setting back.
        let is_kept =
            child.is_left_alone(attribute, now) || child.planned(attribute).is_some_and(|it| !it.is_known());
        let (earlier, now) =
            (stored.get(attribute).filter(|_| !is_set && is_kept)?, Facts::within(attribute, now));
        let is_namesake = child.is_named_after(attribute)
            && !now.is_blank()
            && now.is_within(&Facts::within(attribute, earlier));
        let held = |element: &Facts| child.own.telling().filter(|fact| element.element_holds(fact)).count();
        let element = Facts::by_element(attribute, earlier).into_iter().max_by_key(held)?;
        let has_half = held(&element) > 0 && 2 * held(&element) >= child.own.telling().count();
        (is_namesake || has_half).then_some(Trace { attribute, element, is_namesake })
    };
    child.attributes().filter_map(trace).collect()
}

fn clues<'c>(child: &'c Child<'c>, trace: &'c Trace<'c>) -> Option<Clues<'c>> {
    let mut parts = parts(child.entry, |fact| *fact == child.anchor || trace.element.element_holds(fact));
    let anchor = parts.iter().position(|part| part.attribute() == child.anchor.attribute)?;
    parts[..=anchor].rotate_right(1);
    let ids = trace.element.telling().filter(|fact| fact.name == "id").map(|fact| &*fact.text);
    Some(Clues { parts, ids: ids.collect(), earlier: child.parent.object() })
}

/// The object belongs to the parent, is the one that the trace describes, and is more like the child than not.
fn was_inline(child: &Child<'_>, trace: &Trace<'_>, found: &Found) -> bool {
    let read = child.entry.settings_of(&found.object.value);
    let is_named = found.key_facts().any(|fact| fact.is_telling() && *fact != child.anchor);
    let is_traced = is_named || trace.is_namesake || child.is_described_by(&trace.element);
    let verdicts: Vec<bool> =
        child.own.0.iter().filter(|it| !it.is_blank()).filter_map(|fact| read.under_its_name(fact)).collect();
    let is_alike = found.edits.is_empty() || !most(verdicts, |agrees| !agrees);
    read.under_its_name(&child.anchor) == Some(true) && is_traced && is_alike
}

/// The release of `source`, if a parent's configuration describes its object from now on.
pub(super) fn folded_in(
    outlook: &Outlook<'_>,
    source: &Entry<'_>,
    parents: &Parents<'_>,
) -> Option<Handover> {
    Child::all(outlook, source, source.object(), parents).iter().find_map(|child| {
        let (attribute, ..) =
            child.attributes().find(|&(name, now, is_set)| is_set && takes_over(child, name, now))?;
        Some(Handover {
            kind: HandoverKind::FoldedIn(attribute.into()),
            from: outlook.location(source),
            to: outlook.location(child.parent),
            import: None,
            edits: Vec::new(),
        })
    })
}

/// The parent reads the child's object as its own, is configured with it, and keeps it.
fn takes_over(child: &Child<'_>, attribute: &str, now: &Value) -> bool {
    let Some((configured, planned)) = child.parent.config().get(attribute).zip(child.planned(attribute))
    else {
        return false;
    };
    let describes = |value| Facts::by_element(attribute, value).iter().any(|it| child.is_described_by(it));
    let is_only_one = child.entry.object().get("id").and_then(Value::as_str) == Some(&child.anchor.text);
    let is_namesake = || {
        let configured = Facts::within(attribute, configured);
        child.is_named_after(attribute)
            && child.is_left_alone(attribute, now)
            && !configured.is_blank()
            && configured.is_within(&Facts::within(attribute, now))
    };
    [now, configured, planned].into_iter().all(describes) || (is_only_one && is_namesake())
}
