//! Loading the roots, finding their links, and locking all their states.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use index_vec::IndexVec;
use terrane_addr::{ConfigResource, Provider};
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{
    Dag, Inputs, Observer, Plan, PlannedRoot, RootPlan, StateReader, state_readers, stored_state_readers,
};
use terrane_provider::{Builtin, Factories};
use terrane_store::{DEFAULT_WORKSPACE, LockPurpose};

use super::exchange::{Exchange, Neighbourhood};
use super::links::{Link, Links, ordered, reading_order};
use super::{Estate, Member, RootId};
use crate::backend::{OtherStates, StateLocation};
use crate::{LockedRoot, Root, Storage, Tone};

pub struct LockedEstate<'a> {
    pub(super) top: &'a Root,
    pub(super) roots: IndexVec<RootId, LockedMember<'a>>,
    /// Each root after those that it reads.
    pub(super) order: Vec<RootId>,
    /// The roots that were found and take no part.
    pub(super) bystanders: Vec<Bystander<'a>>,
    pub(super) exchange: Arc<Exchange>,
    pub(super) observer: &'a dyn Observer,
}

pub(super) struct LockedMember<'a> {
    pub name: &'a str,
    pub locked: LockedRoot<'a>,
    pub inputs: Inputs,
    pub links: Links,
    pub depends_on: Vec<String>,
    pub plan: Option<Plan>,
    /// The plan with the secrets of other roots hidden, if it can hold any.
    pub shown: Option<Plan>,
}

pub(super) struct Bystander<'a> {
    pub name: &'a str,
    pub root: &'a Root,
    /// `None` if it cannot be loaded, as before its `init`.
    pub loaded: Option<Loaded>,
}

pub(super) struct Loaded {
    pub config: Config,
    pub storage: Storage,
    location: StateLocation,
    /// Each `terraform_remote_state` whose place can be told without a plan.
    reads: Vec<(ConfigResource, StateLocation)>,
    /// Where the last apply found the others. Only a root that is not chosen has them, since it may get no plan.
    stored_reads: Vec<(ConfigResource, StateLocation)>,
}

impl Loaded {
    pub fn all_reads(&self) -> impl Iterator<Item = &(ConfigResource, StateLocation)> {
        self.reads.iter().chain(&self.stored_reads)
    }
}

type Survey = (Vec<Option<Loaded>>, Vec<bool>);

impl Estate<'_> {
    /// Loads every root, and tells which take part.
    pub(super) fn survey(&self) -> Result<Survey, Diagnostics> {
        let mut errors = Diagnostics::new();
        let load = |member: &Member| match load(member).map_err(|it| it.in_root(&member.name)) {
            Err(_) if !(member.is_chosen || self.with_dependents) => None,
            loaded => errors.absorb(loaded),
        };
        let all: Vec<Option<Loaded>> = self.members.iter().map(load).collect();
        let mut owners = BTreeMap::new();
        for (id, loaded) in all.iter().enumerate().filter_map(|(id, it)| Some((id, it.as_ref()?))) {
            let first = *owners.entry(&loaded.location).or_insert(id);
            let (one, other) = (&self.members[first], &self.members[id]);
            if first != id && (one.is_chosen || other.is_chosen || self.with_dependents) {
                let detail = format!(
                    "{} and {} both keep theirs at {}.",
                    one.name,
                    other.name,
                    loaded.storage.store.location()
                );
                let error = Diagnostic::error("Two roots share a state", detail);
                errors.push(error.hint(
                    "Each would destroy what the other declares. Give each its own, or use -exclude-root.",
                ));
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let mut readers = Dag::<RootId>::with_steps(all.len());
        for (id, loaded) in all.iter().enumerate().filter(|_| self.with_dependents) {
            let read =
                loaded.iter().flat_map(Loaded::all_reads).filter_map(|(_, location)| owners.get(location));
            read.for_each(|&owner| readers.wait(RootId::new(owner), RootId::new(id)));
        }
        let chosen =
            self.members.iter().enumerate().filter(|(_, it)| it.is_chosen).map(|(id, _)| RootId::new(id));
        let takes_part = readers.closure(chosen).raw;
        Ok((all, takes_part))
    }

    /// Says what was found, and locks and reads the state of every root that takes part.
    pub fn lock<'e>(
        &'e self,
        purpose: LockPurpose,
        observer: &'e dyn Observer,
    ) -> Result<LockedEstate<'e>, Diagnostics> {
        let (all, takes_part) = self.survey()?;
        self.check_variables()?;
        let (mut parts, mut bystanders) = (Vec::new(), Vec::new());
        for ((member, loaded), takes_part) in self.members.iter().zip(all).zip(takes_part) {
            match loaded {
                Some(loaded) if takes_part => parts.push((member, loaded)),
                loaded => bystanders.push(Bystander { name: &member.name, root: &member.root, loaded }),
            }
        }
        // One order for all runs, so that two cannot wait for each other.
        let mut by_location: Vec<_> =
            parts.into_iter().enumerate().map(|(id, it)| (RootId::new(id), it)).collect();
        let owners: BTreeMap<_, _> =
            by_location.iter().map(|(id, it)| (it.1.location.clone(), *id)).collect();
        let names: IndexVec<RootId, &str> = by_location.iter().map(|(_, it)| it.0.name.as_str()).collect();
        let link = |(id, (_, loaded)): &(RootId, (_, Loaded))| Links {
            current: links_of(*id, &loaded.reads, &owners),
            ..Links::default()
        };
        let links: IndexVec<RootId, Links> = by_location.iter().map(link).collect();
        self.announce(&names, &links, &bystanders)?;
        let asked = by_location
            .iter()
            .map(|(_, (member, it))| member.root.inputs(&it.config).map_err(|it| it.in_root(&member.name)));
        let inputs: IndexVec<RootId, Inputs> = asked.collect::<Result<_, _>>()?;
        by_location.sort_by(|a, b| a.1.1.location.cmp(&b.1.1.location));
        let mut roots = BTreeMap::new();
        for (id, (member, Loaded { config, storage, .. })) in by_location {
            let locked = LockedRoot::new(&member.root, storage, purpose, || Ok(config))
                .map_err(|it| it.in_root(&member.name))?;
            let stored = locked
                .call(|context| (Some(stored_state_readers(context, locked.state())), Diagnostics::new()))
                .0;
            let stored = links_of(id, &locations(&member.root, stored.unwrap_or_default())?, &owners);
            let links = Links { stored, ..links[id].clone() };
            roots.insert(id, LockedMember::new(&member.name, locked, inputs[id].clone(), links));
        }
        LockedEstate::new(self.top, roots.into_values().collect(), bystanders, observer)
    }

    fn announce(
        &self,
        names: &IndexVec<RootId, &str>,
        links: &IndexVec<RootId, Links>,
        bystanders: &[Bystander<'_>],
    ) -> Result<(), Diagnostics> {
        let mut text = String::from("Roots, in order:\n");
        for root in ordered(&reading_order(links.iter()), names)? {
            let read: Vec<&str> = links[root].upstream().into_iter().map(|it| names[it]).collect();
            let gap = if read.is_empty() { "" } else { ", which reads " };
            let member = self.members.iter().find(|it| it.name == names[root]);
            let workspace =
                member.and_then(|it| it.root.workspace().ok()).filter(|it| *it != DEFAULT_WORKSPACE);
            let workspace = workspace.map(|name| format!(" in workspace {name:?}")).unwrap_or_default();
            text += &format!("  {}{workspace}{gap}{}\n", names[root], read.join(", "));
        }
        if !bystanders.is_empty() {
            text += &format!(
                "Left out: {}\n",
                bystanders.iter().map(|it| it.name).collect::<Vec<_>>().join(", ")
            );
        }
        self.top.frontend().announce(Tone::Plain, &text);
        Ok(())
    }
}

fn load(Member { root, is_chosen, .. }: &Member) -> Result<Loaded, Diagnostics> {
    root.root_module()?;
    let (storage, config) = (root.storage()?, root.config()?);
    let (providers, inputs) = (only_builtin(root)?, root.variables()?.given_inputs(&config.module)?);
    let context = root.context(&config, &providers)?;
    let reads = locations(root, state_readers(&context, &inputs))?;
    let placed: BTreeSet<_> = reads.iter().map(|it| &it.0).collect();
    let blocks = config.walk().flat_map(|it| it.module.resources.values());
    let declared = blocks.filter(|it| it.provider.is_builtin() && !it.address.is_managed()).count();
    let mut stored_reads = Vec::new();
    if !is_chosen && declared > placed.len() {
        stored_reads = locations(root, stored_state_readers(&context, &storage.store.read()?.state))?;
        stored_reads.retain(|(source, _)| !placed.contains(source) && config.resource(source).is_some());
    }
    let location = StateLocation::of(&storage.store, root.environment());
    Ok(Loaded { location, config, storage, reads, stored_reads })
}

pub(super) fn only_builtin(root: &Root) -> Result<Factories, Diagnostics> {
    let mut providers = Factories::new();
    providers.insert(Provider::builtin(), Arc::new(Builtin::new(Arc::new(OtherStates::of(root)?))));
    Ok(providers)
}

/// Settings that name no state are for the plan to report.
fn locations(
    root: &Root,
    readers: Vec<StateReader>,
) -> Result<Vec<(ConfigResource, StateLocation)>, Diagnostics> {
    let states = OtherStates::of(root)?;
    let locate = |it: StateReader| {
        let store = states.open(&it.address, &it.backend, &it.config, &it.workspace).ok()?;
        Some((it.address.config(), StateLocation::of(&store, root.environment())))
    };
    Ok(readers.into_iter().filter_map(locate).collect())
}

fn links_of<C: FromIterator<Link>>(
    reader: RootId,
    reads: &[(ConfigResource, StateLocation)],
    owners: &BTreeMap<StateLocation, RootId>,
) -> C {
    let links = reads
        .iter()
        .filter_map(|(source, place)| Some(Link { upstream: *owners.get(place)?, source: source.clone() }));
    links.filter(|link| link.upstream != reader).collect()
}

impl<'a> LockedMember<'a> {
    pub fn new(name: &'a str, locked: LockedRoot<'a>, inputs: Inputs, links: Links) -> Self {
        LockedMember { name, locked, inputs, links, depends_on: Vec::new(), plan: None, shown: None }
    }

    pub fn location(&self) -> StateLocation {
        StateLocation::of(&self.locked.storage.store, self.locked.root().environment())
    }
}

impl<'a> LockedEstate<'a> {
    pub(super) fn new(
        top: &'a Root,
        mut roots: IndexVec<RootId, LockedMember<'a>>,
        bystanders: Vec<Bystander<'a>>,
        observer: &'a dyn Observer,
    ) -> Result<Self, Diagnostics> {
        let owners: BTreeMap<_, _> = roots.iter_enumerated().map(|(id, it)| (it.location(), id)).collect();
        if owners.len() < roots.len() {
            return Err(crate::failure(
                "Two roots share a state",
                "A folder has been replaced by a link to another.",
            ));
        }
        let exchange = Arc::new(Exchange::new(owners, top.host().parallelism));
        for (id, LockedMember { name, locked, .. }) in roots.iter_mut_enumerated() {
            let neighbourhood = Arc::new(Neighbourhood {
                name: (*name).to_owned(),
                id,
                exchange: exchange.clone(),
                other_states: OtherStates::of(locked.root())?,
                environment: locked.root().environment().clone(),
                reads: Default::default(),
                secrets: Default::default(),
                secrets_read: Default::default(),
            });
            exchange.store(id, locked.has_state().then(|| locked.state()));
            locked.providers.insert(Provider::builtin(), Arc::new(Builtin::new(neighbourhood.clone())));
            (locked.neighbourhood, locked.observer) = (Some(neighbourhood), observer);
        }
        let mut estate = LockedEstate { top, roots, order: Vec::new(), bystanders, exchange, observer };
        estate.put_in_order().map(|()| estate)
    }

    pub(super) fn put_in_order(&mut self) -> Result<(), Diagnostics> {
        let names: IndexVec<RootId, &str> = self.roots.iter().map(|it| it.name).collect();
        self.order = ordered(&reading_order(self.roots.iter().map(|it| &it.links)), &names)?;
        for member in &mut self.roots {
            member.depends_on = member.links.upstream().into_iter().map(|it| names[it].to_owned()).collect();
        }
        Ok(())
    }

    /// The plans that were made last, each after those that it reads. They are for showing.
    pub fn plans(&self) -> Vec<RootPlan<'_>> {
        let plan = |&id: &RootId| {
            let LockedMember { name, locked, depends_on, plan, shown, .. } = &self.roots[id];
            Some(RootPlan {
                directory: name,
                depends_on,
                plan: shown.as_ref().or(plan.as_ref())?,
                config: &locked.config,
                providers: &locked.providers,
                provisioners: locked.root().provisioners(),
            })
        };
        self.order.iter().filter_map(plan).collect()
    }

    /// The same, for a review.
    pub fn planned(&self) -> Result<Vec<PlannedRoot<'_>>, Diagnostics> {
        let members = self.order.iter().map(|&id| &self.roots[id]).filter(|member| member.plan.is_some());
        members
            .zip(self.plans())
            .map(|(member, shown)| Ok(member.locked.planned(shown.plan)?.shown_as(&shown)))
            .collect()
    }

    /// Unlocks every state, also after a failure.
    pub fn close(self) -> Result<(), Diagnostics> {
        let failures =
            self.roots.into_iter().filter_map(|it| Some(it.locked.close().err()?.in_root(it.name)));
        let errors: Diagnostics = failures.flatten().collect();
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}
