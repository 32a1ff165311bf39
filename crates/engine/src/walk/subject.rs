//! One resource instance, as its provider is asked about it.

use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::Instant;

use terrane_addr::{AbsResourceInstance, DeposedKey, ResourceMode};
use terrane_config::Resource;
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_lang::{Evaluator, path_span};
use terrane_provider::{Provider, Response};
use terrane_syntax::Body;
use terrane_value::schema::{Block, Schema};
use terrane_value::{Marks, PathError, Value, conformance_errors};

use super::{Connection, Deferrals, Instances, Report, Walk};
use crate::graph::{ResourceNode, resource_schema};
use crate::schedule::{Failed, Reported};
use crate::{Event, Observer, Operation};

#[derive(Clone)]
pub(crate) struct Subject<'a> {
    pub address: AbsResourceInstance,
    pub deposed: Option<DeposedKey>,
    /// Absent for an object whose configuration is gone.
    pub block: Option<&'a Resource>,
    pub schema: Arc<Schema>,
    pub connection: &'a Connection,
    /// Serves this resource in place of the connection's provider.
    pub substitute: Option<Arc<dyn Provider>>,
    pub meta: Option<&'a Value>,
    pub report: &'a Report,
    pub deferrals: &'a Deferrals,
    pub observer: &'a dyn Observer,
}

impl Walk<'_> {
    /// A declared instance, with the provider that its block names.
    pub fn subject_at<'s>(
        &'s self,
        resource: &'s ResourceNode<'s>,
        instances: &Instances,
        position: usize,
    ) -> Reported<Subject<'s>> {
        let connection = self.bound_connection(resource.binding, &instances.place_at(position))?;
        self.subject(instances.address_at(position), Some(resource), connection)
    }

    pub fn subject<'s>(
        &'s self,
        address: AbsResourceInstance,
        resource: Option<&'s ResourceNode<'s>>,
        connection: &'s Connection,
    ) -> Reported<Subject<'s>> {
        let provider = &connection.address.config.provider;
        let resource = resource.filter(|resource| resource.block.provider.same_as(provider));
        let schema = match resource {
            Some(resource) => resource.schema.clone(),
            None => {
                let found = resource_schema(self.context.providers, provider, &address.resource);
                self.report.ok(found.map_err(|error| error.about(&address)))?
            }
        };
        let substitute = self.context.substitutes.and_then(|it| it.resource(&address, &connection.address));
        Ok(Subject {
            substitute,
            address,
            deposed: None,
            block: resource.map(|resource| resource.block),
            schema,
            connection,
            meta: resource.and_then(|resource| resource.provider_meta.as_ref()),
            report: &self.report,
            deferrals: &self.deferrals,
            observer: self.context.observer,
        })
    }
}

impl Subject<'_> {
    pub fn type_name(&self) -> &str {
        &self.address.resource.type_name
    }

    pub fn provider(&self) -> &dyn Provider {
        self.substitute.as_deref().unwrap_or(&*self.connection.provider)
    }

    pub fn null(&self) -> Value {
        self.schema.block.null_value()
    }

    pub fn placed(&self, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.or_at(self.block.map(|block| block.span).unwrap_or_default()).about(&self.address)
    }

    pub fn fail(&self, error: Diagnostic) -> Failed {
        self.report.fail(self.placed(error))
    }

    /// Reports what the provider said, without the `secrets` that it may quote. A failed apply can still
    /// have a result.
    pub fn hear<T>(&self, response: Response<T>, secrets: &Value) -> (Option<T>, Reported) {
        if response.diagnostics.is_empty() {
            return (response.value, Ok(()));
        }
        if let Some(reason) = response.deferral().filter(|_| self.deferrals.are_allowed()) {
            self.deferrals.note_request(&self.address, reason);
            return (None, Err(Failed));
        }
        let block = self.block.map(|block| (&block.body, block.span));
        let secrets = self.schema.block.mark_sensitive(secrets);
        let (value, diagnostics) = place_answer(response, block, &self.address, &secrets);
        (value, self.report.add_all(diagnostics))
    }

    pub fn answer<T>(&self, response: Response<T>, secrets: &Value) -> Reported<T> {
        let (value, outcome) = self.hear(response, secrets);
        outcome?;
        value.ok_or_else(|| {
            self.broken_contract("Provider gave no result", "gave neither a result nor an error", &[])
        })
    }

    /// One error for all the ways in which an answer breaks the protocol's rules.
    pub fn broken_contract(&self, summary: &str, deed: &str, faults: &[PathError]) -> Failed {
        let provider = self.connection.address.config.provider.for_display();
        let mut detail = format!("For {}, the provider {provider} {deed}.", self.address);
        for fault in faults {
            let _ = write!(detail, "\n  - {fault}");
        }
        self.fail(
            Diagnostic::error(summary, detail)
                .hint("This is a bug in the provider. Report it to its authors."),
        )
    }

    pub fn require_conformance(&self, value: &Value, summary: &str) -> Reported {
        let wanted = self.schema.block.implied_type();
        if value.ty().conforms_to(wanted) {
            return Ok(());
        }
        let faults = conformance_errors(value.ty(), wanted);
        Err(self.broken_contract(summary, "gave a value that does not fit its own schema", &faults))
    }

    /// Evaluates the block's body, and has the provider validate it.
    pub fn configuration(&self, evaluator: &Evaluator<'_>) -> Reported<Value> {
        let config = self.arguments(evaluator)?;
        self.validate(&config).map(|()| config)
    }

    /// Only evaluates it.
    pub fn arguments(&self, evaluator: &Evaluator<'_>) -> Reported<Value> {
        let body = &self.block.ok_or(Failed)?.body;
        let config = self.report.ok(evaluator.decode(body, &self.schema.block))?;
        self.refuse_stored_ephemerals(body, &config).map(|()| config)
    }

    pub fn validate(&self, config: &Value) -> Reported {
        let (plain, name) = (config.unmark_deep().0, self.type_name());
        let response = match self.address.resource.mode {
            ResourceMode::Managed => self.provider().validate_resource_config(name, &plain),
            ResourceMode::Data => self.provider().validate_data_config(name, &plain),
            ResourceMode::Ephemeral => self.provider().validate_ephemeral_config(name, &plain),
        };
        self.answer(response, config)
    }

    fn refuse_stored_ephemerals(&self, body: &Body, config: &Value) -> Reported {
        if !config.deep_marks().is_ephemeral() || self.address.resource.mode == ResourceMode::Ephemeral {
            return Ok(());
        }
        let stored = self.schema.block.without_write_only(config).paths_with(Marks::EPHEMERAL);
        let errors = stored.iter().map(|path| {
            let detail =
                format!("{}{path} would be stored, so it cannot take an ephemeral value.", self.address);
            let error = Diagnostic::error("Ephemeral value used in non-ephemeral context", detail);
            self.placed(
                error.at(path_span(body, path)).hint("Only write-only arguments take ephemeral values."),
            )
        });
        self.report.add_all(errors.collect())
    }

    /// Tells the observer of the start of an operation.
    pub fn start(&self, operation: Operation, before: &Value) -> Instant {
        let value = &self.shown(before);
        self.observer.observe(Event::Started {
            address: &self.address,
            deposed: self.deposed,
            operation,
            value,
        });
        Instant::now()
    }

    pub fn end(&self, operation: Operation, started: Instant, after: &Value, failed: bool) {
        let (address, value, elapsed) = (&self.address, &self.shown(after), started.elapsed());
        self.observer.observe(Event::Finished {
            address,
            deposed: self.deposed,
            operation,
            value,
            elapsed,
            failed,
        });
    }

    /// Does `work` between the two events of an operation.
    pub fn observed<T>(
        &self,
        operation: Operation,
        before: &Value,
        work: impl FnOnce() -> Reported<T>,
        after: impl FnOnce(&T) -> Value,
    ) -> Reported<T> {
        let started = self.start(operation, before);
        let outcome = work();
        let failed = outcome.is_err() && self.deferrals.request(&self.address).is_none();
        self.end(operation, started, &outcome.as_ref().map_or_else(|_| self.null(), after), failed);
        outcome
    }

    fn shown(&self, value: &Value) -> Value {
        let block: &Block = &self.schema.block;
        if value.ty().conforms_to(block.implied_type()) { block.mark_sensitive(value) } else { value.clone() }
    }
}

/// Points a provider's diagnostics into the block that it was asked about.
pub(super) fn place_answer<T>(
    response: Response<T>,
    block: Option<(&Body, Span)>,
    about: &dyn Display,
    secrets: &Value,
) -> (Option<T>, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let value = response.report(&mut diagnostics, |mut diagnostic, path| {
        conceal_secrets(&mut diagnostic, secrets);
        let span = block
            .map(|(body, header)| path.filter(|it| !it.is_empty()).map_or(header, |it| path_span(body, it)));
        diagnostic.or_at(span.unwrap_or_default()).about(about)
    });
    (value, diagnostics)
}

/// Providers quote the values that they refuse, and do not know which are secret.
pub fn conceal_secrets(diagnostic: &mut Diagnostic, marked: &Value) {
    conceal(diagnostic, marked, false);
}

fn conceal(diagnostic: &mut Diagnostic, value: &Value, is_secret: bool) {
    /// Anything shorter would match ordinary words.
    const SHORTEST: usize = 4;
    let is_secret = is_secret || !value.marks().is_empty();
    match value.as_str() {
        Some(secret) if is_secret && secret.len() >= SHORTEST => {
            diagnostic.summary = diagnostic.summary.replace(secret, "(sensitive value)");
            diagnostic.detail = diagnostic.detail.replace(secret, "(sensitive value)");
        }
        _ if is_secret || !value.deep_marks().is_empty() => {
            value.children().iter().for_each(|child| conceal(diagnostic, child, is_secret));
        }
        _ => {}
    }
}
