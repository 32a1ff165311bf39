//! The plan of one root with all blocks so far, and what its schemas say of each instance.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, Name};
use terrane_engine::{Action, Context, Difference, Survey, Surveyed, Surveyor, Verdict, differences};
use terrane_provider::{ProviderSchema, RemoteObject};
use terrane_state::State;
use terrane_value::schema::Schema;
use terrane_value::{Type, Value};

use super::facts::Facts;
use crate::{Location, RootId};

pub(crate) struct Outlook<'o> {
    pub root: RootId,
    pub context: &'o Context<'o>,
    pub surveyor: &'o Surveyor<'o>,
    pub survey: &'o Survey,
    /// As the last apply left it, before any block or refresh.
    pub stored: &'o State,
    /// Whether real objects may be read.
    pub refresh: bool,
}

/// A surveyed instance with its schemas.
#[derive(Clone)]
pub(crate) struct Entry<'o> {
    pub surveyed: &'o Surveyed,
    pub schema: Arc<Schema>,
    pub provider: Arc<ProviderSchema>,
}

/// Objects that stay, by each text with which another object can refer to them.
pub(super) type Parents<'o> = FxHashMap<&'o str, Vec<Entry<'o>>>;

impl<'o> Outlook<'o> {
    fn entries(&self, is_wanted: impl Fn(&Surveyed) -> bool) -> Vec<Entry<'o>> {
        let entry = |surveyed: &'o Surveyed| {
            let provider = self.context.providers.schema(&surveyed.change.provider.config.provider).ok()?;
            Some(Entry { surveyed, schema: self.surveyor.schema(&surveyed.change)?, provider })
        };
        self.survey.instances.iter().filter(|it| is_wanted(it)).filter_map(entry).collect()
    }

    /// The instances that would get a new object.
    pub fn destinations(&self) -> Vec<Entry<'o>> {
        self.entries(|it| it.change.action == Action::Create && !it.is_spoken_for && it.config.is_some())
    }

    /// The objects that would be destroyed because nothing declares them.
    pub fn sources(&self) -> Vec<Entry<'o>> {
        self.entries(|it| it.change.action == Action::Delete && !it.is_spoken_for && self.is_movable(it))
    }

    /// A block that is about an instance is about its deposed objects too, and those are still to be destroyed.
    fn is_movable(&self, surveyed: &Surveyed) -> bool {
        let stored = self.survey.state.instance(&surveyed.change.address);
        !surveyed.is_undecided && stored.is_some_and(|it| it.deposed.is_empty())
    }

    pub(super) fn parents(&self) -> Parents<'o> {
        let mut parents = Parents::default();
        for entry in self.entries(|it| matches!(it.change.action, Action::NoOp | Action::Update)) {
            entry.names().into_iter().for_each(|name| parents.entry(name).or_default().push(entry.clone()));
        }
        parents
    }

    /// Whether both are served by one provider, or by two that are configured alike.
    pub(super) fn share_provider(&self, first: &Entry<'_>, second: &Entry<'_>) -> bool {
        let [first, second] = [first, second].map(|it| &it.surveyed.change.provider);
        let settings = |provider| self.surveyor.provider_settings(provider).filter(Value::is_wholly_known);
        first.same_as(second)
            || (first.config.provider.same_as(&second.config.provider)
                && settings(first).is_some_and(|own| settings(second) == Some(own)))
    }

    /// What would be edited with `object` at `destination`. `None` if it would not be kept there.
    pub fn edits(&self, destination: &Entry<'_>, object: &RemoteObject) -> Option<Vec<Difference>> {
        let Verdict { action, planned, .. } = self.surveyor.judge(destination.surveyed, object)?;
        let before = destination.schema.block.mark_sensitive(&object.value);
        (!action.is_replace()).then(|| configured_edits(&before, &planned, destination.config()))
    }

    pub fn location(&self, entry: &Entry<'_>) -> Location {
        Location { root: self.root, address: entry.address().clone() }
    }
}

/// Leaves out what the provider merely computes anew.
pub(super) fn configured_edits(before: &Value, after: &Value, config: &Value) -> Vec<Difference> {
    let mut edits = differences(before, after);
    edits.retain(|edit| edit.after.is_known() || edit.path.get(config).is_some_and(|it| !it.is_null()));
    edits
}

impl<'o> Entry<'o> {
    pub fn address(&self) -> &'o AbsResourceInstance {
        &self.surveyed.change.address
    }

    pub fn type_name(&self) -> &'o Name {
        &self.address().resource.type_name
    }

    /// The refreshed object.
    pub fn object(&self) -> &'o Value {
        &self.surveyed.change.before
    }

    /// Null where nothing is declared.
    pub fn config(&self) -> &'o Value {
        self.surveyed.config.as_ref().unwrap_or(&self.surveyed.change.after)
    }

    /// An attribute such as a region, which the provider's own setting fills in. All its objects share it.
    pub fn is_scope(&self, name: &str) -> bool {
        self.provider.provider.block.attributes.contains_key(name)
            && self.schema.block.attributes.get(name).is_some_and(|it| it.optional && it.computed)
    }

    /// Whether configuration describes the object with it. Maps hold labels, which say nothing of what it is.
    pub(super) fn is_setting(&self, name: &str) -> bool {
        let is_settable = match self.schema.block.attributes.get(name) {
            Some(it) => (it.required || it.optional) && !it.write_only && !matches!(it.ty, Type::Map(_)),
            None => self.schema.block.block_types.contains_key(name),
        };
        // The SDKs add these two to a type, and keep them in the state alone.
        is_settable && !matches!(name, "id" | "timeouts") && !self.is_scope(name)
    }

    pub(super) fn is_computed_only(&self, name: &str) -> bool {
        self.schema.block.attributes.get(name).is_some_and(|it| it.computed && !it.optional)
    }

    pub(super) fn settings_of(&self, value: &Value) -> Facts {
        Facts::of(value, |name| self.is_setting(name))
    }

    /// Its id, and its own longer or shorter forms of that, such as a name, an ARN or a URL that end alike.
    pub(super) fn names(&self) -> Vec<&'o str> {
        let last_part = |text: &'o str| text.rsplit(['/', ':']).next().unwrap_or(text);
        let identity = self.surveyed.change.before_identity.iter().flat_map(|it| it.as_fields()).flatten();
        let is_required = |name: &str| {
            self.schema
                .identity
                .as_ref()
                .and_then(|it| it.block.attributes.get(name))
                .is_some_and(|it| it.required)
        };
        let identity = identity.filter(|(name, _)| is_required(name)).map(|(_, value)| value);
        let mut keys = self.object().get("id").into_iter().chain(identity).filter_map(Value::as_str);
        let Some(id) = keys.find(|it| !it.is_empty()) else { return Vec::new() };
        let texts = self.object().children().iter().filter_map(Value::as_str);
        let mut names: Vec<&str> =
            texts.filter(|it| !it.is_empty() && last_part(it) == last_part(id)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// Things by the texts that they hold, to find the few that are worth a question to the provider.
pub(crate) struct Holders<T>(FxHashMap<String, Vec<T>>);

impl<T: Copy + PartialEq> Holders<T> {
    pub fn new<'v>(things: impl IntoIterator<Item = (T, &'v Value)>) -> Self {
        let mut holders = FxHashMap::<_, Vec<T>>::default();
        for (thing, value) in things {
            for fact in Facts::of(value, |_| true).0.into_iter().filter(|it| it.is_telling()) {
                let all = holders.entry(fact.text).or_default();
                all.extend((all.last() != Some(&thing)).then_some(thing));
            }
        }
        Holders(holders)
    }

    pub fn of(&self, text: &str) -> &[T] {
        self.0.get(text).map_or(&[], Vec::as_slice)
    }

    /// The holders of each telling value in `wanted`, rarest first. A value that none holds comes first.
    pub fn by_rarity(&self, wanted: &Value) -> Vec<&[T]> {
        let mut lists: Vec<_> = Facts::of(wanted, |_| true).telling().map(|it| self.of(&it.text)).collect();
        lists.sort_by_key(|holders| holders.len());
        lists
    }

    /// Some holders of the rarest values that any has.
    pub fn shortlist(&self, wanted: &Value) -> Vec<T> {
        const VALUES: usize = 3;
        const HOLDERS: usize = 64;
        let lists = self.by_rarity(wanted).into_iter().filter(|holders| !holders.is_empty()).take(VALUES);
        let mut chosen = Vec::new();
        for &thing in lists.flat_map(|holders| holders.iter().take(HOLDERS)) {
            chosen.extend((!chosen.contains(&thing)).then_some(thing));
        }
        chosen
    }
}

/// An entry is known by its address.
impl PartialEq for Entry<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.surveyed, other.surveyed)
    }
}
