//! Values, schemas and plans for tests.

use std::io::Write;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use terrane_addr::{AbsProviderConfig, Provider, Resource};
use terrane_diag::Diagnostic;
use terrane_engine::{Action, Plan, ResourceChange};
use terrane_provider::ProviderSchema;
use terrane_value::schema::{Block, Schema};
use terrane_value::{Value, json};

use crate::Schemas;

pub fn value(text: &str) -> Value {
    json::decode_implied(text).unwrap()
}

pub fn object(text: &str, schema: &Block) -> Value {
    schema.coerce(&value(text)).unwrap()
}

pub fn change(address: &str, action: Action, before: Value, after: Value) -> ResourceChange {
    let provider = AbsProviderConfig::root_default(Provider::implied("x")).into();
    ResourceChange::new(address.parse().unwrap(), provider, action, before, after)
}

pub fn plan(changes: Vec<ResourceChange>) -> Plan {
    Plan {
        mode: Default::default(),
        variables: Default::default(),
        ephemeral_variables: Default::default(),
        selection: Default::default(),
        changes,
        drift: Vec::new(),
        unread: None,
        outputs: Default::default(),
        deferred: Default::default(),
        unsettled_providers: Vec::new(),
        invocations: Default::default(),
        relevant_attributes: Vec::new(),
        checks: Default::default(),
        prior_state: Default::default(),
        timestamp: SystemTime::UNIX_EPOCH,
        errored: false,
        files: Default::default(),
    }
}

/// Every resource type has this schema.
impl Schemas for Block {
    fn provider(&self, _: &Provider) -> Result<Arc<ProviderSchema>, Diagnostic> {
        Ok(Arc::default())
    }

    fn spelling<'a>(&'a self, provider: &'a Provider) -> &'a Provider {
        provider
    }

    fn resource(&self, _: &Provider, _: &Resource) -> Result<Arc<Schema>, Diagnostic> {
        Ok(Arc::new(Schema::new(0, self.clone())))
    }
}

/// A writer that can be read while an observer owns it.
#[derive(Clone, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().clone()).unwrap()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
