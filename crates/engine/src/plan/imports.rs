//! `import` blocks: finding their targets, and fetching the objects.

use rustc_hash::FxHashMap;
use terrane_addr::AbsResourceInstance;
use terrane_config::Import;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::Evaluator;
use terrane_provider::{ImportTarget, RemoteObject};
use terrane_value::schema::IdentitySchema;

use super::planning::Planning;
use super::policy::Imports;
use crate::graph::{NodeId, ResourceNode};
use crate::import_arguments::{Unusable, import_key, repeats, target};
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

pub(super) fn undeclared_target(address: &dyn std::fmt::Display) -> Diagnostic {
    let detail = format!("The configuration does not declare {address}, so nothing can be imported there.");
    Diagnostic::error("Configuration for import target does not exist", detail)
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
        let blocks = resource.imports.iter().filter(|it| self.honours_blocks() && !self.is_spent(it));
        each(blocks, |&import| {
            for (address, order) in
                self.planning.walk.report.ok(self.expand(import, resource.schema.identity.as_ref()))?
            {
                if let Some(rival) = orders.insert(address.clone(), order).and_then(|rival| rival.block) {
                    let detail = format!("{address} is the target of more than one import.");
                    let error =
                        Diagnostic::error("Duplicate import configuration", detail).at(import.to_span);
                    return Err(self
                        .planning
                        .walk
                        .report
                        .fail(error.label(rival.to_span, "also imported here")));
                }
            }
            Ok(())
        })?;
        Ok(orders)
    }

    /// Whether the block's targets cannot be told yet, but every instance that it could name is stored.
    fn is_spent(&self, import: &Import) -> bool {
        let Some(node) = self.planning.walk.graph.find_resource(&import.resource) else { return false };
        let is_stored = |all: &Instances| {
            all.expansion.is_known
                && (0..all.len())
                    .all(|it| self.planning.inventory.current(node, &all.address_at(it)).is_some())
        };
        matches!(
            self.planning.walk.at(Place::root(), |evaluator| repeats(evaluator, import)),
            Err(Unusable::Unknown(_))
        ) && self.planning.walk.instances(node).iter().all(is_stored)
    }

    pub fn expand(
        &self,
        import: &'a Import,
        identity: Option<&IdentitySchema>,
    ) -> Result<Vec<(AbsResourceInstance, ImportOrder<'a>)>, Diagnostics> {
        let repeats = self.planning.walk.at(Place::root(), |evaluator| repeats(evaluator, import))?;
        let memo = terrane_lang::Memo::default();
        let order = |evaluator: &Evaluator<'_>| {
            let key = import_key(evaluator, &import.key, identity).map_err(Diagnostics::from);
            Ok((target(evaluator, import)?, ImportOrder { key, block: Some(import) }))
        };
        repeats
            .into_iter()
            .map(|repeat| self.planning.walk.among(Place::root().repeating(repeat), &memo, order))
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
                (Some(only), None) if only.type_name == subject.type_name() => subject
                    .require_conformance(&only.object.value, "Provider produced invalid object")
                    .map(|()| only.object),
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
