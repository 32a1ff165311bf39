//! Why an object changes, and why one of its attributes does.

use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance};
use terrane_config::Repetition;
use terrane_diag::Span;
use terrane_value::{Path, PathStep};

use super::arguments::{Argument, argument};
use super::parts::{Leaf, Part, leaves};
use super::scene::Site;
use super::trail::{Found, Query, Station, Tracer};
use crate::differences::{attribute_name, brief, overlap};
use crate::walk::Place;
use crate::{Action, CauseKind, Location, Mode, Reason, ResourceChange, RootId, TracedAttribute};

fn certain(kind: CauseKind) -> Found {
    Found::cause(kind, Span::default(), true)
}

impl Tracer<'_, '_> {
    fn station(&self, root: RootId, address: &AbsResourceInstance) -> Station {
        let scene = self.scene(root);
        let action = scene.root.plan.change(address).map_or(Action::NoOp, |change| change.action);
        let span = scene.block(address).map(|(_, resource)| resource.block.span).unwrap_or_default();
        Station { root, address: address.to_string(), object: Some((address.clone(), action)), span }
    }

    /// Why the plan does to an instance what it does.
    pub(super) fn object(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        self.once(root, Query::Object(address.clone()), |tracer| {
            let scene = tracer.scene(root);
            let changes = scene.changes_of(&address.abs_resource());
            let own = &changes[changes.partition_point(|it| it.address < *address)..];
            let mut found = Found::default();
            for change in own.iter().take_while(|it| it.address == *address) {
                found = found.and(tracer.change(root, change));
            }
            if let Some(drift) = scene.drift(address).filter(|_| scene.root.plan.mode == Mode::RefreshOnly) {
                found = tracer.drift(root, drift);
            }
            tracer.hop(tracer.station(root, address), None, found.for_certain())
        })
    }

    fn change(&mut self, root: RootId, change: &ResourceChange) -> Found {
        let (scene, address) = (self.scene(root), &change.address);
        let found = match (change.action, change.reason) {
            _ if change.deposed.is_some() => certain(CauseKind::Deposed),
            _ if scene.root.plan.mode == Mode::Destroy => certain(CauseKind::DestroyFlag),
            (Action::NoOp, _) if change.importing.is_some() => certain(CauseKind::Imported),
            (Action::NoOp, _) if change.moved_from.is_some() => certain(CauseKind::Moved),
            (Action::NoOp | Action::Open, _) => return Found::default(),
            (Action::Create, _) => self.creation(root, address),
            (Action::Delete | Action::Forget, _) => self.absence(root, address),
            (Action::Read, _) => self.late_read(root, address),
            (Action::Update, _) => self.update(root, change),
            (_, Some(Reason::ReplaceBecauseTainted)) => certain(CauseKind::Tainted),
            (_, Some(Reason::ReplaceByRequest)) => certain(CauseKind::ReplaceFlag),
            (_, Some(Reason::ReplaceByTriggers)) => self.triggers(root, address),
            _ => {
                let forcing =
                    change.replace_paths.iter().flat_map(|path| leaves(&change.before, &change.after, path));
                self.each_leaf(root, address, forcing.collect())
            }
        };
        found.or_else(|| Found::cause(CauseKind::Edit, self.station(root, address).span, false))
    }

    fn each_leaf(&mut self, root: RootId, address: &AbsResourceInstance, leaves: Vec<Leaf>) -> Found {
        leaves.iter().fold(Found::default(), |found, leaf| found.and(self.leaf(root, address, leaf)))
    }

    fn drift(&mut self, root: RootId, drift: &ResourceChange) -> Found {
        match drift.action {
            Action::Delete => certain(CauseKind::DeletedOutside),
            Action::NoOp => certain(CauseKind::Moved),
            _ => leaves(&drift.before, &drift.after, &[]).iter().fold(Found::default(), |found, leaf| {
                let shown = self.shown(root, &drift.address, leaf, None);
                let cause = certain(CauseKind::ChangedOutside(shown.name.clone()));
                found.and(self.hop(self.station(root, &drift.address), Some(shown), cause))
            }),
        }
    }

    /// Without the attributes that are merely computed anew.
    fn update(&mut self, root: RootId, change: &ResourceChange) -> Found {
        let address = &change.address;
        let mut all = differing_attributes(change);
        if !all.iter().all(Leaf::is_noise) {
            all.retain(|leaf| !leaf.is_noise());
        }
        let (written, mut others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|leaf| self.argument(root, address, &leaf.path).is_some());
        let found = self.each_leaf(root, address, written);
        if !found.is_empty() || others.iter().any(|leaf| leaf.new.is_known()) {
            others.retain(|leaf| leaf.new.is_known());
        }
        found.and(self.each_leaf(root, address, others)).or_else(|| self.sensitivity(root, change))
    }

    /// An argument that is, or is no longer, marked sensitive.
    fn sensitivity(&mut self, root: RootId, change: &ResourceChange) -> Found {
        let Some(site) = self.scene(root).site(root, &change.address) else { return Found::default() };
        let members = change.before.steps().zip(change.after.children());
        let marked = members.filter(|((_, old), new)| old.marked_paths() != new.marked_paths());
        let arguments: Vec<_> =
            marked.filter_map(|((step, _), _)| self.argument(root, &change.address, &[step])).collect();
        arguments
            .iter()
            .flat_map(|it| &it.exprs)
            .map(|expr| self.expression(expr, &site, &Part::default()))
            .collect()
    }

    /// The changed arguments that the block sets.
    fn arguments(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        self.once(root, Query::Arguments(address.clone()), |tracer| {
            let Some([old, new]) = tracer.scene(root).values(address) else { return Found::default() };
            let mut all: Vec<_> = new.steps().flat_map(|(step, _)| leaves(&old, &new, &[step])).collect();
            all.retain(|leaf| !leaf.is_noise() && tracer.argument(root, address, &leaf.path).is_some());
            if all.iter().any(|leaf| !leaf.new.is_wholly_known()) && !address.resource.is_managed() {
                all.retain(|leaf| !leaf.new.is_wholly_known());
            }
            tracer.each_leaf(root, address, all)
        })
    }

    fn late_read(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        let scene = self.scene(root);
        let is_unknown = |it: &ResourceChange| it.reason == Some(Reason::ReadBecauseConfigUnknown);
        let Some((node, _)) =
            scene.block(address).filter(|_| !scene.root.plan.change(address).is_some_and(is_unknown))
        else {
            return self.arguments(root, address);
        };
        let barriers = scene.walk.graph.read_barriers(node).resources(scene.walk.graph);
        let resources = barriers.iter().flat_map(|&barrier| scene.walk.instances(barrier));
        let pending =
            resources.flat_map(|it| scene.changes_of(&it.address)).filter(|it| it.action.is_change());
        pending.map(|change| self.object(root, &change.address)).collect()
    }

    fn triggers(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        let scene = self.scene(root);
        let Some(((_, resource), site)) = scene.block(address).zip(scene.site(root, address)) else {
            return Found::default();
        };
        resource.block.lifecycle.replace_triggered_by.iter().fold(Found::default(), |all, expr| {
            let found = self.expression(&expr.as_native(), &site, &Part::default());
            all.and(self.meta_argument(root, address, "replace_triggered_by", expr.span, found))
        })
    }

    fn meta_argument(
        &mut self,
        root: RootId,
        address: &AbsResourceInstance,
        name: &str,
        span: Span,
        found: Found,
    ) -> Found {
        let attribute = TracedAttribute {
            name: name.to_owned(),
            before: None,
            after: String::new(),
            forces_replacement: false,
            location: Location::of(span),
        };
        self.hop(self.station(root, address), Some(attribute), found)
    }

    fn creation(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        let scene = self.scene(root);
        if scene.drift(address).is_some_and(|drift| drift.action == Action::Delete) {
            return certain(CauseKind::DeletedOutside);
        }
        let Some((node, resource)) = scene.block(address) else { return Found::default() };
        let existed = |resource: &terrane_addr::AbsResource| {
            scene.root.plan.prior_state.resources.contains_key(resource)
        };
        let all = scene.walk.instances(node);
        if existed(&address.abs_resource()) {
            return self.repetition(root, address);
        }
        let is_single = matches!(resource.block.repetition, Repetition::Single);
        let added =
            Found::cause(CauseKind::BlockAdded, resource.block.span, is_single && address.module.is_root());
        let new_module = |module: &ModuleInstance| {
            !scene.root.plan.prior_state.resources.keys().any(|it| it.module.starts_with(module))
        };
        let modules = (1..=address.module.steps().len()).map(|depth| address.module.ancestor(depth));
        let called = modules
            .into_iter()
            .find(new_module)
            .map(|module| self.call(root, address, &module))
            .unwrap_or_default();
        if all.iter().any(|instances| existed(&instances.address)) {
            return called.or_else(|| self.repetition(root, address)).or_else(|| added);
        }
        // The block is new, or had no instances before.
        let mut switched = called.or(self.repetition(root, address));
        switched.causes.extend(added.causes);
        Found { evidence: switched.evidence.max(added.evidence), ..switched }
    }

    fn absence(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        let scene = self.scene(root);
        if scene.block(address).is_none() {
            return certain(CauseKind::BlockRemoved);
        }
        let mut modules = (1..=address.module.steps().len()).map(|depth| address.module.ancestor(depth));
        match modules.find(|module| matches!(scene.walk.find_frame(module), Ok(None))) {
            Some(gone) => self.call(root, address, &gone),
            None => self.repetition(root, address),
        }
    }

    /// What decides the instances of an object's own block.
    fn repetition(&mut self, root: RootId, address: &AbsResourceInstance) -> Found {
        let Some((_, resource)) = self.scene(root).block(address) else { return Found::default() };
        self.instances(root, address, &address.module, &resource.block.repetition, "")
    }

    /// What decides whether `module` is an instance of its call.
    fn call(&mut self, root: RootId, address: &AbsResourceInstance, module: &ModuleInstance) -> Found {
        let graph = self.scene(root).walk.graph;
        let caller = graph.find_module(&module.path()).and_then(|module| graph.modules[module].caller);
        let Some(((_, call), parent)) = caller.zip(module.parent()) else { return Found::default() };
        let name = parent.child(call.name.clone(), InstanceKey::None);
        self.instances(root, address, &parent, &call.repetition, &format!(" of {name}"))
    }

    fn instances(
        &mut self,
        root: RootId,
        address: &AbsResourceInstance,
        within: &ModuleInstance,
        repetition: &Repetition,
        owner: &str,
    ) -> Found {
        let (name, expr, part) = match repetition {
            Repetition::Single => return Found::default(),
            Repetition::Count(expr) => ("count", expr, Part::default()),
            Repetition::Enabled(expr) => ("enabled", expr, Part::default()),
            Repetition::ForEach(expr) => ("for_each", expr, Part::KEYS),
        };
        let Ok(Some((module, frame))) = self.scene(root).walk.find_frame(within) else {
            return Found::default();
        };
        let found = self.expression(expr, &Site::new(root, Place::new(module, frame), None), &part);
        self.meta_argument(
            root,
            address,
            &format!("{name}{owner}"),
            expr.span,
            found.or_else(|| Found::edit(expr.span, &part)),
        )
    }

    /// Why a part of an instance is not what its readers last saw.
    pub(super) fn attribute(
        &mut self,
        root: RootId,
        address: &AbsResourceInstance,
        path: &[PathStep],
    ) -> Found {
        let Some([old, new]) = self.scene(root).values(address) else { return Found::default() };
        let is_planned = self.scene(root).root.plan.change(address).is_some();
        match (old.is_null(), new.is_null()) {
            (false, false) => {}
            _ if is_planned => return self.object(root, address),
            _ => {
                let unseen = Found::cause(CauseKind::ChangedOutside(String::new()), Span::default(), false);
                return self.hop(self.station(root, address), None, unseen);
            }
        }
        let mut all = leaves(&old, &new, path);
        all.retain(|leaf| !leaf.is_noise());
        if path.is_empty() && is_planned && !all.is_empty() {
            return self.object(root, address).or_else(|| self.each_leaf(root, address, all));
        }
        self.each_leaf(root, address, all)
    }

    fn argument(&self, root: RootId, address: &AbsResourceInstance, path: &[PathStep]) -> Option<Argument> {
        let (_, resource) = self.scene(root).block(address)?;
        argument(&resource.block.body, &resource.schema.block, path)
    }

    fn leaf(&mut self, root: RootId, address: &AbsResourceInstance, leaf: &Leaf) -> Found {
        self.once(root, Query::Attribute(address.clone(), leaf.path.clone()), |tracer| {
            let scene = tracer.scene(root);
            let argument = tracer.argument(root, address, &leaf.path);
            let shown = tracer.shown(root, address, leaf, argument.as_ref());
            let differs = |old: &_, new: &_| leaves(old, new, &leaf.path).iter().any(|it| !it.is_noise());
            let drift =
                scene.drift(address).filter(|it| leaf.new.is_known() && differs(&it.before, &it.after));
            let outside =
                drift.map(|_| certain(CauseKind::ChangedOutside(shown.name.clone()))).unwrap_or_default();
            let is_all_drift = |drift: &ResourceChange| {
                let planned = scene.root.plan.change(address).map_or(&drift.after, |change| &change.after);
                !differs(&drift.before, planned) || !differs(&drift.after, planned)
            };
            let found = match argument.zip(scene.site(root, address)) {
                _ if drift.is_some_and(is_all_drift) => Found::default(),
                Some((argument, site)) => {
                    let part = leaf.part(argument.steps);
                    tracer.written(&argument, &site, &if drift.is_some() { part.vague() } else { part })
                }
                None => tracer.unwritten(root, address, leaf, &shown.name),
            };
            tracer.hop(tracer.station(root, address), Some(shown), outside.and(found).for_certain())
        })
    }

    /// An attribute that the block does not set.
    fn unwritten(&mut self, root: RootId, address: &AbsResourceInstance, leaf: &Leaf, name: &str) -> Found {
        let scene = self.scene(root);
        let Some((_, resource)) = scene.block(address) else { return Found::default() };
        let is_computed = resource.schema.block.attribute_at(&leaf.path).is_some_and(|it| it.computed);
        let by_default = || certain(CauseKind::ProviderDefault(name.to_owned()));
        if let Some(upstream) = self.remote_output(root, address, leaf) {
            return upstream;
        }
        if !leaf.new.is_known() {
            return self.object(root, address).or_else(by_default);
        }
        if !address.resource.is_managed() {
            return self
                .arguments(root, address)
                .or_else(|| certain(CauseKind::ChangedOutside(name.to_owned())));
        }
        if leaf.new.is_null() && !is_computed {
            return Found::cause(CauseKind::Edit, resource.block.span, true);
        }
        let derived =
            |tracer: &mut Self| if is_computed { tracer.arguments(root, address) } else { Found::default() };
        self.provider_setting(root, resource, leaf, name).or_else(|| derived(self)).or_else(by_default)
    }

    fn shown(
        &self,
        root: RootId,
        address: &AbsResourceInstance,
        leaf: &Leaf,
        argument: Option<&Argument>,
    ) -> TracedAttribute {
        let scene = self.scene(root);
        let holds_secret = |value: &terrane_value::Value| {
            value.children().iter().any(|it| !it.is_null() && it.deep_marks().is_sensitive())
        };
        // A provider may have copied a secret here, and nothing marks the copy.
        let may_be_copy =
            argument.is_none() && scene.values(address).is_none_or(|both| both.iter().any(holds_secret));
        let is_hidden = leaf.new.is_known() && (may_be_copy || self.is_secret(root, address, &leaf.path));
        let path: Path = leaf.path.iter().take(if may_be_copy { 1 } else { usize::MAX }).cloned().collect();
        let location = argument.and_then(|it| Location::of(it.span));
        // What is read of another root comes without its marks.
        let reads_other_root =
            self.scenes.len() > 1 || &*address.resource.type_name == "terraform_remote_state";
        if reads_other_root && !address.resource.is_managed() {
            let name = attribute_name(&path.iter().take(2).cloned().collect());
            return TracedAttribute {
                name,
                before: None,
                after: String::new(),
                forces_replacement: false,
                location,
            };
        }
        let forces = |change: &ResourceChange| change.replace_paths.iter().any(|it| overlap(it, &leaf.path));
        let text = |value| if is_hidden { "(sensitive value)".to_owned() } else { brief(value) };
        TracedAttribute {
            name: attribute_name(&path),
            before: leaf.new.is_wholly_known().then(|| text(&leaf.old)),
            after: text(&leaf.new),
            forces_replacement: scene.root.plan.change(address).is_some_and(forces),
            location,
        }
    }

    /// A stored object may be older than the flag in its schema.
    fn is_secret(&self, root: RootId, address: &AbsResourceInstance, path: &Path) -> bool {
        let block = self.scene(root).block(address);
        block.is_none_or(|(_, resource)| {
            resource.schema.block.attribute_at(path).is_some_and(|it| it.sensitive)
        })
    }
}

/// Attribute by attribute, so that the many differences of one do not crowd out the others.
fn differing_attributes(change: &ResourceChange) -> Vec<Leaf> {
    change.after.steps().flat_map(|(step, _)| leaves(&change.before, &change.after, &[step])).collect()
}
