//! What `terraform_remote_state` reads with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_environment::Environment;
use terrane_provider::RemoteStates;
use terrane_state::Output;
use terrane_store::{Discovery, Loaded, LocalPaths, Store, backend_schema, open_backend};
use terrane_value::{Str, Value};

use super::encryption::RemoteCiphers;
use crate::Root;
use crate::workspace::check_workspace_name;

pub struct OtherStates {
    environment: Environment,
    data_dir: PathBuf,
    discovery: Arc<dyn Discovery>,
    /// A fault matters only once a state is read.
    ciphers: Result<RemoteCiphers, Diagnostics>,
}

impl OtherStates {
    pub fn of(root: &Root) -> Result<OtherStates, Diagnostics> {
        let ciphers = root.root_module().and_then(|module| root.remote_ciphers(&module));
        Ok(OtherStates {
            environment: root.environment().clone(),
            data_dir: root.data_path(),
            discovery: root.discovery(),
            ciphers,
        })
    }
}

impl RemoteStates for OtherStates {
    fn validate(&self, backend: &str, config: &Value) -> Result<(), Diagnostic> {
        settings(backend, config).map(drop)
    }

    fn outputs(
        &self,
        source: &AbsResourceInstance,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<Vec<(Str, Value)>>, Diagnostic> {
        Self::read(&self.open(source, backend, config, workspace)?)
    }
}

impl OtherStates {
    pub(crate) fn open(
        &self,
        source: &AbsResourceInstance,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Store, Diagnostic> {
        check_workspace_name(workspace)?;
        let paths = LocalPaths { environment: self.environment.clone(), ..LocalPaths::default() };
        let backend = open_backend(backend, &settings(backend, config)?, paths, self.discovery.clone())?;
        let ciphers = self
            .ciphers
            .as_ref()
            .map_err(|errors| Diagnostic::error("Invalid encryption configuration", errors.to_string()))?;
        Ok(Store::new(backend, workspace, &self.data_dir).with_cipher(ciphers.of(source)))
    }

    pub(crate) fn read(store: &Store) -> Result<Option<Vec<(Str, Value)>>, Diagnostic> {
        let values =
            |outputs: BTreeMap<Str, Output>| outputs.into_iter().map(|(name, it)| (name, it.value)).collect();
        Ok(Self::stored_outputs(store)?.map(values))
    }

    /// `None` if there is no state.
    pub(crate) fn stored_outputs(store: &Store) -> Result<Option<BTreeMap<Str, Output>>, Diagnostic> {
        let loaded = match super::hosted::outputs_alone(store)? {
            Some(state) => Loaded { state, exists: true, ..Loaded::default() },
            None => store.read()?,
        };
        if let Some(misplaced) =
            (!loaded.exists).then(|| store.backend().misplaced_state(store.workspace())).flatten()
        {
            let hint =
                "Move it from the folder of the configuration that it belongs to, where a plan says how.";
            return Err(Diagnostic::error("Unable to find remote state", &misplaced.detail).hint(hint));
        }
        Ok(loaded.exists.then_some(loaded.state.outputs))
    }
}

/// `config` as an object of the backend's schema.
fn settings(backend: &str, config: &Value) -> Result<Value, Diagnostic> {
    let schema = backend_schema(backend)?;
    let invalid = |detail: String| Diagnostic::error("Invalid backend configuration", detail);
    let given: Vec<_> =
        config.as_fields().into_iter().flatten().map(|(name, value)| (name.clone(), value.clone())).collect();
    if let Some((name, _)) = given.iter().find(|(name, _)| schema.implied_type().attribute(name).is_none()) {
        let error = invalid(format!("The {backend:?} backend has no setting named {name:?}."));
        return Err(error.maybe_hint(did_you_mean(name, schema.attributes.keys())));
    }
    schema
        .coerce(&Value::object(given))
        .map_err(|error| invalid(format!("For the {backend:?} backend: {error}.")))
}
