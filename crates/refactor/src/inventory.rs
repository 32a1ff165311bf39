//! The objects and the addresses of a search, and the surveys that say what each address wants.

use indexmap::IndexSet;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, InstanceKey, Name, Provider, ProviderInstance};
use terrane_engine::{Action, Survey, Surveyed, Surveyor, Verdict, differences, overlap};
use terrane_provider::RemoteObject;
use terrane_state::State;
use terrane_value::Value;

use crate::ids::{ObjectId, ProviderClass};
use crate::ties::Matching;
use crate::{Location, RootId, RootModule};

/// How the key starts under which an object that had to make way is kept.
const DISPLACED: &str = "displaced";

/// Where objects are taken to be.
pub(crate) type Placement = FxHashMap<ObjectId, Location>;

/// A resource type and the providers that serve it alike. Objects move only within their kind.
pub(crate) type ResourceKind = (Name, ProviderClass);

/// The classes of provider configurations that have been met so far.
#[derive(Default)]
struct ProviderClasses {
    all: IndexSet<(Provider, ProviderSettings), FxBuildHasher>,
    /// Holds until the next survey, which may know more of the settings.
    by_address: FxHashMap<(RootId, ProviderInstance), ProviderClass>,
}

#[derive(PartialEq, Eq, Hash)]
enum ProviderSettings {
    Known(Value),
    /// Nothing says that it is like any other.
    Unknown(RootId, ProviderInstance),
}

pub(crate) struct Inventory<'b, 'a> {
    pub roots: &'b [RootModule<'a>],
    pub surveyors: &'b [Surveyor<'a>],
    /// By root, before any move of ours.
    pub first: &'b [Survey],
    /// In the order of their homes.
    pub objects: Vec<Object<'b>>,
    pub at_home: FxHashMap<Location, ObjectId>,
    providers: Mutex<ProviderClasses>,
}

/// A stored object, refreshed.
pub(crate) struct Object<'b> {
    pub home: Location,
    pub surveyed: &'b Surveyed,
}

/// A declared instance, as the latest survey saw it.
#[derive(Clone, Copy)]
pub(crate) struct DeclaredInstance<'s> {
    pub root: RootId,
    pub surveyed: &'s Surveyed,
}

/// The objects and the instances that are not right for each other as they stand.
#[derive(Default)]
pub(crate) struct Unsettled<'s> {
    pub sources: Vec<ObjectId>,
    pub destinations: Vec<DeclaredInstance<'s>>,
    /// The sources that are replaced only because of an unknown. Nothing but an exact fit moves one.
    pub doubtful: FxHashSet<ObjectId>,
    /// Objects that fit their own address.
    pub staying: Vec<ObjectId>,
    /// Whether some object can be judged only when more values are known.
    pub has_pending: bool,
}

impl Unsettled<'_> {
    /// Takes these pairs out. Their objects count as bystanders.
    pub fn settle(&mut self, pairs: &Matching) {
        if !pairs.is_empty() {
            let taken: FxHashSet<&Location> = pairs.values().map(|(to, _)| to).collect();
            self.destinations.retain(|instance| !taken.contains(&instance.location()));
            self.staying.extend(self.sources.extract_if(.., |object| pairs.contains_key(object)));
        }
    }
}

impl Object<'_> {
    /// Whether it is kept at the [`parking_place`] of a counted instance.
    pub fn has_lost_its_position(&self) -> bool {
        let InstanceKey::Str(key) = &self.home.address.key else { return false };
        let rest = key.strip_prefix(DISPLACED).filter(|_| self.surveyed.config.is_none());
        rest.is_some_and(|rest| rest.chars().all(|it| it == '-' || it.is_ascii_digit()))
    }

    /// The address that its author gave it, which the move implied by `count` may have changed.
    pub fn written_address(&self) -> &AbsResourceInstance {
        let stored = self.surveyed.change.moved_from.as_ref();
        stored.filter(|_| self.surveyed.is_implied_move).unwrap_or(&self.home.address)
    }
}

impl DeclaredInstance<'_> {
    pub fn location(&self) -> Location {
        Location { root: self.root, address: self.surveyed.change.address.clone() }
    }

    pub fn kind(&self, inventory: &Inventory<'_, '_>) -> ResourceKind {
        inventory.kind_of(self.root, self.surveyed)
    }
}

pub(crate) fn find<'s>(survey: &'s Survey, address: &AbsResourceInstance) -> Option<&'s Surveyed> {
    Some(&survey.instances[survey.instances.binary_search_by(|it| it.change.address.cmp(address)).ok()?])
}

pub(crate) fn declared_at<'s>(surveys: &'s [Survey], at: &Location) -> Option<DeclaredInstance<'s>> {
    let surveyed = find(&surveys[at.root], &at.address).filter(|it| it.config.is_some())?;
    Some(DeclaredInstance { root: at.root, surveyed })
}

/// Every declared instance of every root.
pub(crate) fn declared(surveys: &[Survey]) -> impl Iterator<Item = DeclaredInstance<'_>> {
    let all = RootId::enumerate(surveys).flat_map(|(root, survey)| {
        survey.instances.iter().map(move |surveyed| DeclaredInstance { root, surveyed })
    });
    all.filter(|instance| instance.surveyed.config.is_some())
}

pub(crate) fn is_declared(survey: &Survey, address: &AbsResourceInstance) -> bool {
    find(survey, address).is_some_and(|it| it.config.is_some())
}

impl<'b, 'a> Inventory<'b, 'a> {
    pub fn new(roots: &'b [RootModule<'a>], surveyors: &'b [Surveyor<'a>], first: &'b [Survey]) -> Self {
        let objects: Vec<_> = RootId::enumerate(first)
            .flat_map(|(root, survey)| survey.instances.iter().map(move |surveyed| (root, surveyed)))
            .filter(|(_, it)| !it.change.before.is_null() && it.change.importing.is_none())
            .map(|(root, surveyed)| Object {
                home: Location { root, address: surveyed.change.address.clone() },
                surveyed,
            })
            .collect();
        let at_home = ObjectId::enumerate(&objects).map(|(id, object)| (object.home.clone(), id)).collect();
        Inventory { roots, surveyors, first, objects, at_home, providers: Mutex::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = (ObjectId, &Object<'b>)> {
        ObjectId::enumerate(&self.objects)
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.objects.len()).map(ObjectId)
    }

    /// The object that is at an address, or was until `count` was added or removed.
    pub fn object_at(&self, mut location: Location) -> Option<ObjectId> {
        if !self.at_home.contains_key(&location) {
            location.address.key =
                if location.address.key.is_none() { InstanceKey::Int(0) } else { InstanceKey::None };
        }
        self.at_home.get(&location).copied()
    }

    pub fn kind(&self, object: ObjectId) -> ResourceKind {
        self.kind_of(self.objects[object].home.root, self.objects[object].surveyed)
    }

    /// Providers that are configured with the same values are alike, whatever their alias, module or root.
    fn kind_of(&self, root: RootId, surveyed: &Surveyed) -> ResourceKind {
        let (type_name, provider) = (&surveyed.change.address.resource.type_name, &surveyed.change.provider);
        let ProviderClasses { all, by_address } = &mut *self.providers.lock();
        let class = by_address.entry((root, provider.clone())).or_insert_with(|| {
            let config = provider.config.canonical();
            let settings = match self.surveyors[root].provider_settings(provider) {
                Some(settings) if settings.is_wholly_known() => ProviderSettings::Known(settings),
                _ => ProviderSettings::Unknown(root, config.instance(provider.key.clone())),
            };
            ProviderClass(all.insert_full((config.provider, settings)).0)
        });
        (type_name.clone(), *class)
    }

    pub fn stored(&self, object: ObjectId) -> Option<&'b terrane_state::Object> {
        let home = &self.objects[object].home;
        self.first[home.root].state.object(&home.address, None).map(|stored| &**stored)
    }

    pub fn remote(&self, object: ObjectId) -> RemoteObject {
        let change = &self.objects[object].surveyed.change;
        let private = self.stored(object).map(|stored| stored.private.clone()).unwrap_or_default();
        RemoteObject { value: change.before.clone(), private, identity: change.before_identity.clone() }
    }

    pub fn judge(&self, instance: DeclaredInstance<'_>, object: &RemoteObject) -> Option<Verdict> {
        self.surveyors[instance.root].judge(instance.surveyed, object)
    }

    /// What the plans would be with the objects placed so.
    pub fn survey(&self, placement: &Placement) -> Vec<Survey> {
        let mut states: Vec<State> = self.first.iter().map(|survey| survey.state.clone()).collect();
        let lifted: Vec<_> = (placement.iter())
            .filter_map(|(&object, to)| {
                let home = &self.objects[object].home;
                Some((to, states[home.root].remove_instance(&home.address)?))
            })
            .collect();
        for (to, instance) in lifted {
            let state = &mut states[to.root];
            if let Some(displaced) = state.remove_instance(&to.address) {
                state.insert_instance(
                    &parking_place(&to.address, |it| state.instance(it).is_some()),
                    displaced,
                );
            }
            state.insert_instance(&to.address, instance);
        }
        self.providers.lock().by_address.clear();
        states.into_iter().zip(self.surveyors).map(|(state, surveyor)| surveyor.survey(state)).collect()
    }

    /// Judges each object at its own address, with the configuration that `surveys` found under `placement`.
    pub fn unsettled<'s>(&self, surveys: &'s [Survey], placement: &Placement) -> Unsettled<'s> {
        let filled: FxHashSet<&Location> = placement.values().collect();
        let mut unsettled = Unsettled::default();
        for (id, object) in self.all() {
            let now = find(&surveys[object.home.root], &object.home.address);
            let is_disturbed = placement.contains_key(&id) || filled.contains(&object.home);
            match now.map(|surveyed| DeclaredInstance { root: object.home.root, surveyed }) {
                _ if object.surveyed.is_spoken_for => {
                    let is_kept = matches!(object.surveyed.change.action, Action::NoOp | Action::Update);
                    unsettled.staying.extend(is_kept.then_some(id));
                }
                Some(instance) if instance.surveyed.config.is_some() => {
                    self.judge_at_home(id, instance, is_disturbed, &mut unsettled)
                }
                Some(instance) if instance.surveyed.is_undecided => unsettled.has_pending = true,
                None if !is_disturbed => unsettled.has_pending = true,
                _ => unsettled.sources.push(id),
            }
        }
        unsettled.destinations.extend(declared(surveys).filter(|instance| {
            let change = &instance.surveyed.change;
            change.importing.is_none() && self.first[instance.root].state.instance(&change.address).is_none()
        }));
        unsettled
    }

    fn judge_at_home<'s>(
        &self,
        id: ObjectId,
        instance: DeclaredInstance<'s>,
        is_disturbed: bool,
        unsettled: &mut Unsettled<'s>,
    ) {
        let change = &instance.surveyed.change;
        let verdict = if is_disturbed {
            self.judge(instance, &self.remote(id))
        } else {
            Some(Verdict {
                action: change.action,
                planned: change.after.clone(),
                replace_paths: change.replace_paths.clone(),
            })
        };
        let before = &self.objects[id].surveyed.change.before;
        match verdict {
            Some(Verdict { action: Action::NoOp | Action::Update, .. }) => unsettled.staying.push(id),
            Some(verdict)
                if instance
                    .surveyed
                    .config
                    .as_ref()
                    .is_some_and(|it| surely_differs(before, it, &verdict)) =>
            {
                unsettled.sources.push(id);
                unsettled.destinations.push(instance);
            }
            // It may fit after all. But in a shift or a swap the unknown can wait for this very move.
            Some(_) => {
                unsettled.sources.push(id);
                unsettled.doubtful.insert(id);
                unsettled.has_pending = true;
            }
            None => unsettled.has_pending = true,
        }
    }
}

/// Whether a known value forces the replacement.
fn surely_differs(before: &Value, config: &Value, verdict: &Verdict) -> bool {
    let is_forcing = |path| verdict.replace_paths.iter().any(|forcing| overlap(forcing, path));
    let planned = differences(before, &verdict.planned);
    planned.iter().any(|it| it.after.is_wholly_known() && is_forcing(&it.path))
        || (config.is_wholly_known() && !verdict.replace_paths.is_empty())
}

/// A key of the same resource, so that its `prevent_destroy` and its provisioners still apply.
pub(crate) fn parking_place(
    address: &AbsResourceInstance,
    is_taken: impl Fn(&AbsResourceInstance) -> bool,
) -> AbsResourceInstance {
    let stem = match &address.key {
        InstanceKey::None => DISPLACED.to_owned(),
        InstanceKey::Int(index) => format!("{DISPLACED}-{index}"),
        InstanceKey::Str(key) => format!("{DISPLACED}-{key}"),
    };
    let mut place = AbsResourceInstance { key: stem.as_str().into(), ..address.clone() };
    for attempt in 2.. {
        if !is_taken(&place) {
            break;
        }
        place.key = format!("{stem}-{attempt}").as_str().into();
    }
    place
}
