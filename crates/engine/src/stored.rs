//! Between stored objects and their values: upgrading, reading again, and storing.

use std::sync::Arc;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_provider::{MoveRequest, RawState, ReadRequest, RemoteObject};
use terrane_state::{Attributes, Dependencies, Identity, Json, Object, Output, Update};
use terrane_value::schema::Block;
use terrane_value::{Marks, PathError, Value};

use crate::Operation;
use crate::object::normalize_legacy;
use crate::schedule::Reported;
use crate::walk::Subject;

/// The attributes of an object that was stored under today's schema, with all its sensitive marks.
pub fn decode_object(object: &Object, schema: &Block) -> Result<Value, PathError> {
    Ok(schema.mark_sensitive(&object.to_value(schema.implied_type())?))
}

/// A null output is not stored.
pub(crate) fn stored_output(block: &terrane_config::Output, value: &Value) -> Option<Output> {
    let stored = Output::new(value.unmark_deep().0.unknown_as_null(), block.sensitive);
    Some(Output { deprecated: block.deprecated.clone(), ..stored }).filter(|it| !it.value.is_null())
}

/// An object as its provider knows it and as it is stored.
#[derive(Clone, Debug)]
pub(crate) struct Live {
    /// Its value carries marks.
    pub remote: RemoteObject,
    pub object: Arc<Object>,
}

impl Live {
    pub fn value(&self) -> &Value {
        &self.remote.value
    }

    /// The stored object with another place in the order of destruction.
    pub fn ordered(&self, dependencies: &Dependencies, create_before_destroy: bool) -> Arc<Object> {
        let object = &self.object;
        if object.create_before_destroy == create_before_destroy && object.dependencies == *dependencies {
            return object.clone();
        }
        Arc::new(Object {
            dependencies: dependencies.clone(),
            create_before_destroy,
            ..Object::clone(object)
        })
    }
}

/// The object, with or without the mark of `lifecycle { destroy = false }`.
pub(crate) fn with_skip_destroy(mut object: Arc<Object>, skip_destroy: bool) -> Arc<Object> {
    if object.skip_destroy != skip_destroy {
        Arc::make_mut(&mut object).skip_destroy = skip_destroy;
    }
    object
}

fn raw(object: &Object) -> RawState<'_> {
    match &object.attributes {
        Attributes::Json(json) => RawState::Json(json.as_str()),
        Attributes::Flat(flat) => RawState::Flatmap(flat),
    }
}

impl Subject<'_> {
    /// Brings a stored object to today's schema. Providers repair old states even at an equal version.
    pub fn upgrade(&self, object: &Object) -> Reported<RemoteObject> {
        if object.schema_version > self.schema.version {
            let detail = format!("{} was last written by a newer version of its provider.", self.address);
            let error = Diagnostic::error("Resource instance managed by newer provider version", detail);
            return Err(self.fail(error.hint("Select that version of the provider, or a later one.")));
        }
        let response = self.provider().upgrade_state(self.type_name(), object.schema_version, raw(object));
        let value = self.answer(response, &self.null())?;
        let remote =
            RemoteObject { value, private: object.private.clone(), identity: self.identity_of(object)? };
        self.accept_stored(remote, object)
    }

    /// Has the provider turn an object of another type into one of this type.
    pub fn convert(
        &self,
        object: &Object,
        from: &AbsResourceInstance,
        provider: &terrane_addr::Provider,
    ) -> Reported<RemoteObject> {
        let response = self.provider().move_state(MoveRequest {
            source_provider: provider,
            source_type: &from.resource.type_name,
            source_version: object.schema_version,
            source_state: raw(object),
            source_private: &object.private,
            source_identity: object.identity.as_ref().map(|it| (it.schema_version, it.json.as_str())),
            target_type: self.type_name(),
        });
        self.accept_stored(self.answer(response, &self.null())?, object)
    }

    fn accept_stored(&self, remote: RemoteObject, object: &Object) -> Reported<RemoteObject> {
        const SUMMARY: &str = "Invalid resource state upgrade";
        let remote = RemoteObject { value: self.shaped(remote.value), ..remote };
        self.require_conformance(&remote.value, SUMMARY)?;
        // Taking this for a deleted object would plan a second one beside it.
        if remote.value.is_null() || !remote.value.is_wholly_known() {
            return Err(self.broken_contract(
                SUMMARY,
                "turned the stored object into a null or an unknown",
                &[],
            ));
        }
        let value = self.schema.block.without_write_only(&remote.value);
        Ok(RemoteObject { value: value.mark_each(&object.sensitive_paths, Marks::SENSITIVE), ..remote })
    }

    pub fn identity_of(&self, object: &Object) -> Reported<Option<Value>> {
        let (Some(stored), Some(schema)) = (&object.identity, &self.schema.identity) else { return Ok(None) };
        let identity = match stored.json.to_value(schema.block.implied_type()) {
            Ok(identity) if stored.schema_version == schema.version => identity,
            _ => {
                let json = stored.json.as_str();
                self.answer(
                    self.provider().upgrade_identity(self.type_name(), stored.schema_version, json),
                    &self.null(),
                )?
            }
        };
        Ok(Some(identity).filter(|identity| !identity.is_null()))
    }

    /// Asks what the object is like now. `None` if it is gone.
    pub fn refresh(&self, prior: &RemoteObject) -> Reported<Option<RemoteObject>> {
        const SUMMARY: &str = "Provider produced invalid object";
        let (current, marks) = prior.value.unmark_deep_with_paths();
        let read = || {
            let response = self.provider().read(ReadRequest {
                type_name: self.type_name(),
                current: &current,
                private: &prior.private,
                identity: prior.identity.as_ref(),
                provider_meta: self.meta,
            });
            let found = self.answer(response, &prior.value)?;
            self.require_conformance(&found.value, SUMMARY)?;
            if !found.value.is_wholly_known() {
                return Err(self.broken_contract(SUMMARY, "read an object that holds unknown values", &[]));
            }
            let block = &self.schema.block;
            Ok((!found.value.is_null()).then(|| {
                let value = block.without_write_only(&normalize_legacy(block, &found.value));
                RemoteObject { value: block.mark_sensitive(&value.mark_paths(&marks)), ..found }
            }))
        };
        let after =
            |found: &Option<RemoteObject>| found.as_ref().map_or_else(|| self.null(), |it| it.value.clone());
        self.observed(Operation::Refresh, &prior.value, read, after)
    }

    /// A ready object without dependencies.
    pub fn encode(&self, remote: &RemoteObject) -> Reported<Object> {
        self.encode_after(None, remote)
    }

    fn encode_after(&self, earlier: Option<&Object>, remote: &RemoteObject) -> Reported<Object> {
        let encode = || {
            let identity =
                remote.identity.as_ref().zip(self.schema.identity.as_ref()).map(|(value, schema)| {
                    let json = Json::from_value(&value.unknown_as_null(), schema.block.implied_type());
                    json.map(|json| Identity { schema_version: schema.version, json })
                });
            let narrowed = self.without_unset_store(&remote.value);
            let whole = (&remote.value, self.schema.block.implied_type());
            let (value, ty) = narrowed.as_ref().map_or(whole, |(value, ty)| (value, ty));
            let object = Object::from_later_value(self.schema.version, value, ty, earlier)?;
            Ok(Object { identity: identity.transpose()?, private: remote.private.clone(), ..object })
        };
        encode().map_err(|error: PathError| {
            self.fail(Diagnostic::error("Object cannot be stored", format!("In {}: {error}.", self.address)))
        })
    }

    /// A later view of the `earlier` object, which it shares if nothing changed.
    pub fn revise(&self, earlier: &Arc<Object>, remote: RemoteObject) -> Reported<Live> {
        let revised = Object {
            status: earlier.status,
            dependencies: earlier.dependencies.clone(),
            create_before_destroy: earlier.create_before_destroy,
            skip_destroy: earlier.skip_destroy,
            unknown_fields: earlier.unknown_fields.clone(),
            ..self.encode_after(Some(earlier), &remote)?
        };
        Ok(Live { remote, object: if revised == **earlier { earlier.clone() } else { Arc::new(revised) } })
    }

    pub fn update(&self, object: Option<Arc<Object>>) -> Update {
        let provider = self.connection.address.clone();
        Update::Object { addr: self.address.clone(), deposed: self.deposed, provider, object }
    }
}
