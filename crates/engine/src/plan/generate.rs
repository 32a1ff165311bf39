//! Importing into a block that is generated from the object itself.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance};
use terrane_config::{Import, parse_resource};
use terrane_diag::{Diagnostic, Source, Span};
use terrane_value::Value;

use super::guard::Guard;
use super::imports::{ImportSite, Importer, duplicate_import, undeclared_target};
use super::planning::Planning;
use crate::decide::Question;
use crate::graph::Binding;
use crate::moves::Removals;
use crate::schedule::Reported;
use crate::stored::Live;
use crate::walk::{Place, Subject};
use crate::{Action, ConfigGenerator, ResourceChange};

pub(super) struct Generator<'p, 'a> {
    planning: &'p Planning<'a>,
    guard: Guard<'p, 'a>,
    removals: &'a Removals<'a>,
    /// Present with `-generate-config-out`.
    write: Option<&'a ConfigGenerator>,
    /// The `to` of the import that each generated block is for.
    claims: Mutex<FxHashMap<AbsResourceInstance, Span>>,
}

impl<'p, 'a> Generator<'p, 'a> {
    pub fn new(
        planning: &'p Planning<'a>,
        guard: Guard<'p, 'a>,
        removals: &'a Removals<'a>,
        write: Option<&'a ConfigGenerator>,
    ) -> Self {
        Generator { planning, guard, removals, write, claims: Mutex::default() }
    }

    pub fn plan(&self, import: &'a Import, binding: Option<Binding<'_>>) -> Reported {
        let importer = Importer::new(self.planning);
        let Some(generate) = self.write.filter(|_| importer.honours_blocks()) else {
            return Ok(());
        };
        let connection = self.planning.walk.bound_connection(binding, &Place::root())?;
        let address = import.resource.resource.absolute(&ModuleInstance::root()).instance(InstanceKey::None);
        let subject = self.planning.walk.subject(address, None, connection)?;
        if self.planning.moved.state.instance(&subject.address).is_some() {
            let hint = "It is in the state already. Add its resource block, or remove the import block.";
            return Err(subject.fail(undeclared_target(&subject.address).at(import.to_span).hint(hint)));
        }
        if let Some(refusal) = self.declared_gone(import, &subject.address) {
            return Err(subject.fail(refusal));
        }
        let orders = self
            .planning
            .walk
            .report
            .ok(importer.expand(&ImportSite::in_root(import), subject.schema.identity.as_ref()))?;
        for (address, _) in &orders {
            if let Some(rival) = self.claims.lock().insert(address.clone(), import.to_span) {
                return Err(subject.fail(duplicate_import(address, import.to_span, rival)));
            }
        }
        let Some((_, order)) = orders.first() else { return Ok(()) };
        let (key, remote) = order.fetch(&subject)?;
        let live = Live { object: subject.encode(&remote)?.into(), remote };
        self.planning.keep(&subject, None, live.object.clone());
        let provider = import.provider_ref.as_ref().map(|written| &written.config);
        let text = self.planning.walk.report.ok(subject.generate(generate, provider, &live.remote))?;
        let planned = self.plan_generated(&subject, &live, &text);
        // The text is worth having even if it does not plan: its errors say what to edit.
        let mut change = planned.as_ref().map(|(change, _)| change.clone()).unwrap_or_else(|_| {
            let (provider, value) = (connection.address.clone(), live.value().clone());
            ResourceChange::new(subject.address.clone(), provider, Action::NoOp, value.clone(), value)
        });
        (change.importing, change.generated_config) = (Some(key), Some(text));
        let outcome = planned.and_then(|(_, config)| self.guard.judge(None, &subject, &change, &config));
        self.planning.draft.change(None, change);
        outcome
    }

    /// A block that a `moved` or `removed` block says is gone could never be planned.
    fn declared_gone(&self, import: &Import, address: &AbsResourceInstance) -> Option<Diagnostic> {
        let moves = &self.planning.walk.context.config.module.moved;
        let moved = moves.iter().find(|it| it.from.key().is_none() && it.from.relative.contains(address));
        let removed = || self.removals.lookup(&import.resource).map(|it| ("removed", it.block.span));
        let (kind, span) = moved.map(|it| ("moved", it.span)).or_else(removed)?;
        let detail = format!("A {kind} block says that {address} is no longer declared.");
        let error = Diagnostic::error("Cannot generate configuration", detail).at(import.to_span);
        let hint = format!("Import to another address, or delete the {kind} block.");
        Some(error.label(span, format!("{kind} here")).hint(hint))
    }

    fn plan_generated(
        &self,
        subject: &Subject<'_>,
        live: &Live,
        text: &str,
    ) -> Reported<(ResourceChange, Value)> {
        let name = format!("the block generated for {}", subject.address);
        let block = self
            .planning
            .walk
            .report
            .ok(parse_resource(&Source::register(name, text), &self.planning.walk.context.config.module))?;
        let subject = Subject { block: Some(&block), ..subject.clone() };
        let config = self.planning.walk.at(Place::root(), |evaluator| subject.configuration(evaluator))?;
        let question = Question {
            config: &config,
            prior: Some(&live.remote),
            forced: None,
            create_before_destroy: false,
        };
        Ok((self.planning.describe(&subject, Some(live), subject.decide(&question)?), config))
    }
}
