//! `import` blocks: finding their targets, and fetching the objects.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, ModuleInstance};
use terrane_config::Import;
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_lang::Evaluator;
use terrane_provider::{ImportTarget, RemoteObject};
use terrane_value::schema::IdentitySchema;

use super::planning::Planning;
use super::policy::Imports;
use crate::graph::{ImportBlock, NodeId, ResourceNode};
use crate::import_arguments::{Unusable, import_key, repeats, target, unknown_argument};
use crate::schedule::{Failed, Reported};
use crate::walk::{Instances, Place, Subject, each};
use crate::{Importing, Operation};

/// One object to adopt.
pub(super) struct ImportOrder<'a> {
    /// Its faults count only if the object is fetched: a block that has done its work needs no id.
    key: Result<Importing, Diagnostics>,
    /// Absent for the `import` command.
    pub block: Option<&'a Import>,
}

/// An `import` block in one instance of its module.
pub(super) struct ImportSite<'a> {
    block: &'a Import,
    place: Place,
    base: ModuleInstance,
}

impl<'a> ImportSite<'a> {
    pub fn in_root(block: &'a Import) -> Self {
        ImportSite { block, place: Place::root(), base: ModuleInstance::root() }
    }
}

pub(super) fn undeclared_target(address: &dyn std::fmt::Display) -> Diagnostic {
    let detail = format!("The configuration does not declare {address}, so nothing can be imported there.");
    Diagnostic::error("Configuration for import target does not exist", detail)
}

pub(super) fn duplicate_import(address: &AbsResourceInstance, to: Span, rival: Span) -> Diagnostic {
    let detail = format!("{address} is the target of more than one import.");
    let error = Diagnostic::error("Duplicate import configuration", detail).at(to);
    if rival == to {
        error.hint("Give each element its own key in the address.")
    } else {
        error.label(rival, "also imported here")
    }
}

pub(super) type ImportOrders<'a> = FxHashMap<AbsResourceInstance, ImportOrder<'a>>;

pub(super) struct Importer<'p, 'a> {
    planning: &'p Planning<'a>,
}

impl<'p, 'a> Importer<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>) -> Self {
        Importer { planning }
    }

    pub fn honours_blocks(&self) -> bool {
        matches!(self.planning.policy.imports, Imports::Blocks)
    }

    pub fn orders(&self, resource: &ResourceNode<'a>) -> Reported<ImportOrders<'a>> {
        let mut orders = FxHashMap::default();
        if let Imports::Command(request) = self.planning.policy.imports
            && request.address.config() == resource.address
        {
            orders.insert(
                request.address.clone(),
                ImportOrder { key: Ok(Importing::Id(request.id.clone())), block: None },
            );
        }
        each(self.sites(resource), |site| {
            let import = site.block;
            for (address, order) in
                self.planning.walk.report.ok(self.expand(&site, resource.schema.identity.as_ref()))?
            {
                if let Some(rival) = orders.insert(address.clone(), order).and_then(|rival| rival.block) {
                    let error = duplicate_import(&address, import.to_span, rival.to_span);
                    return Err(self.planning.walk.report.fail(error));
                }
            }
            Ok(())
        })?;
        Ok(orders)
    }

    /// The place of an argument that keeps the targets of one of the block's imports from being told.
    pub fn unknown_targets(&self, resource: &ResourceNode<'a>) -> Option<Span> {
        let identity = resource.schema.identity.as_ref();
        self.sites(resource).iter().find_map(|site| unknown_argument(&self.expand(site, identity).err()?))
    }

    /// Each import into a resource, once for each instance of the module that holds it.
    fn sites(&self, resource: &ResourceNode<'a>) -> Vec<ImportSite<'a>> {
        let walk = &self.planning.walk;
        let mut sites = Vec::new();
        for &ImportBlock { module, block } in resource.imports.iter().filter(|_| self.honours_blocks()) {
            let lacking = OnceCell::new();
            for (frame, found) in walk.frames(module).into_iter().flat_map(|it| it.all.iter_enumerated()) {
                let site =
                    ImportSite { block, place: Place::new(module, frame), base: found.address.clone() };
                // A block whose targets cannot be told has done its work if all that it could name is stored.
                let depth = site.base.steps().len();
                let is_spent = || {
                    matches!(walk.at(site.place.clone(), |it| repeats(it, block)), Err(Unusable::Unknown(_)))
                        && !lacking.get_or_init(|| self.lacking_objects(resource, depth)).contains(&site.base)
                };
                let is_left_out = depth > 0 && walk.coverage.selected.leaves_out_module(&site.base);
                if !is_left_out && !is_spent() {
                    sites.push(site);
                }
            }
        }
        sites
    }

    /// The module instances at one depth below which an instance of `resource` is not stored, or cannot be told.
    fn lacking_objects(&self, resource: &ResourceNode<'_>, depth: usize) -> FxHashSet<ModuleInstance> {
        let Planning { walk, inventory, .. } = self.planning;
        let Some(node) = walk.graph.find_resource(&resource.address) else { return FxHashSet::default() };
        let is_stored = |all: &Instances| {
            all.expansion.is_known
                && (0..all.len()).all(|it| inventory.current(node, &all.address_at(it)).is_some())
        };
        walk.instances(node)
            .iter()
            .filter(|all| !is_stored(all))
            .map(|all| all.address.module.ancestor(depth))
            .collect()
    }

    pub fn expand(
        &self,
        site: &ImportSite<'a>,
        identity: Option<&IdentitySchema>,
    ) -> Result<Vec<(AbsResourceInstance, ImportOrder<'a>)>, Diagnostics> {
        let (walk, import) = (&self.planning.walk, site.block);
        let repeats = walk.at(site.place.clone(), |evaluator| repeats(evaluator, import))?;
        let memo = terrane_lang::Memo::default();
        let order = |evaluator: &Evaluator<'_>| {
            let key = import_key(evaluator, &import.key, identity).map_err(Diagnostics::from);
            Ok((target(evaluator, import, &site.base)?, ImportOrder { key, block: Some(import) }))
        };
        repeats
            .into_iter()
            .map(|repeat| walk.among(site.place.clone().repeating(repeat), &memo, order))
            .collect()
    }

    /// The faults of the orders for a block whose target instance turned out not to be declared.
    pub fn undeclared(&self, node: NodeId, orders: &ImportOrders<'_>) -> Diagnostics {
        let lost =
            orders.iter().filter(|(address, _)| match self.planning.walk.find_frame(&address.module) {
                Ok(Some((_, frame))) => {
                    let expansion = &self.planning.walk.instances(node)[frame].expansion;
                    expansion.is_known && expansion.position(&address.key).is_none()
                }
                Ok(None) => true,
                Err(Failed) => false,
            });
        let place = |order: &ImportOrder<'_>| order.block.map(|block| block.to_span).unwrap_or_default();
        lost.map(|(address, order)| undeclared_target(address).at(place(order))).collect()
    }
}

impl ImportOrder<'_> {
    pub fn unknown_key(&self) -> Option<Span> {
        unknown_argument(self.key.as_ref().err()?)
    }

    /// Imports and reads an object. Neither changes it.
    pub fn fetch(&self, subject: &Subject<'_>) -> Reported<(Importing, RemoteObject)> {
        let key = subject.report.ok(self.key.clone())?;
        let target = match &key {
            Importing::Id(id) => ImportTarget::Id(id),
            Importing::Identity(identity) => ImportTarget::Identity(identity),
        };
        let place = self.block.map(|block| block.span).unwrap_or_default();
        let missing = || {
            let detail = format!("The provider found no object to import as {}.", subject.address);
            let error = Diagnostic::error("Cannot import non-existent remote object", detail).at(place);
            subject.fail(error.hint("Check the id, and the provider's region or endpoint."))
        };
        let import = || {
            let found =
                subject.answer(subject.provider().import(subject.type_name(), target), &subject.null())?;
            let mut found = found.into_iter().filter(|it| !it.object.value.is_null());
            match (found.next(), found.next()) {
                (None, _) => Err(missing()),
                (Some(only), None) if only.type_name == subject.type_name() => {
                    let object = RemoteObject { value: subject.shaped(only.object.value), ..only.object };
                    subject
                        .require_conformance(&object.value, "Provider produced invalid object")
                        .map(|()| object)
                }
                _ => {
                    let detail = format!(
                        "For {}, the provider gave several objects, or one of another type.",
                        subject.address
                    );
                    Err(subject
                        .fail(Diagnostic::error("Multiple import states not supported", detail).at(place)))
                }
            }
        };
        let stub = subject.observed_import(&key, import)?;
        Ok((key, subject.refresh(&stub)?.ok_or_else(missing)?))
    }
}

impl Subject<'_> {
    /// Only the object tells whether its id is a secret, so where it can be one the events wait for the object.
    fn observed_import(
        &self,
        key: &Importing,
        import: impl FnOnce() -> Reported<RemoteObject>,
    ) -> Reported<RemoteObject> {
        let value = |stub: &RemoteObject| stub.value.clone();
        if !self.schema.block.has_sensitive() {
            return self.observed(Operation::Import, &key.shown(&self.null()), import, value);
        }
        let stub = import()?;
        let shown = key.shown(&self.schema.block.mark_sensitive(&stub.value));
        self.observed(Operation::Import, &shown, || Ok(stub), value)
    }
}
