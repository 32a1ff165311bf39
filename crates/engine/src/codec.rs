//! A plan as bytes: JSON, in which each value is msgpack with a type from a shared table. So it can be
//! read without any schema, and unknowns keep their refinements. What the *base*, the state that was planned against,
//! holds already is only referred to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use terrane_addr::{AbsActionInstance, AbsResourceInstance, DeposedKey, ModulePath, ProviderInstance};
use terrane_diag::Diagnostic;
use terrane_environment::cores;
use terrane_lang::functions::FileQuery;
use terrane_provider::Factories;
use terrane_state::{Object, State};
use terrane_value::{Marks, Path, PathStep, Str, Type, Value, json, msgpack};

use crate::graph::resource_schema;
use crate::state_delta::StateDelta;
use crate::{
    Action, Deferral, Deferred, DeferredCall, DeferredChange, FileDigests, Importing, Invocation,
    Invocations, Mode, OutputChange, Plan, Reason, RelevantAttribute, ResourceChange, Selection, Trigger,
};

/// Version 2 added `files`, `deferred`, `invocations`, `unread` and the action `forget_then_create`.
/// Version 3 refers to the base.
const VERSION: u32 = 3;

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredPlan {
    version: u32,
    mode: Mode,
    selection: Selection,
    timestamp: SystemTime,
    errored: bool,
    variables: BTreeMap<Str, StoredValue>,
    ephemeral_variables: BTreeSet<Str>,
    changes: Vec<StoredChange>,
    drift: Vec<StoredChange>,
    outputs: BTreeMap<Str, StoredOutput>,
    relevant_attributes: Vec<(AbsResourceInstance, StoredPath)>,
    /// A state that holds only check results.
    checks: String,
    /// Until version 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prior_state: Option<String>,
    #[serde(default)]
    prior_delta: Option<StateDelta>,
    #[serde(default)]
    files: Vec<StoredFile>,
    #[serde(default)]
    deferred: StoredDeferred,
    #[serde(default)]
    unsettled_providers: Vec<ProviderInstance>,
    #[serde(default)]
    invocations: StoredInvocations,
    #[serde(default)]
    unread: Option<usize>,
    types: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredInvocations {
    all: Vec<StoredInvocation>,
    requested: Option<AbsActionInstance>,
    are_possible: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredInvocation {
    address: AbsActionInstance,
    provider: ProviderInstance,
    config: StoredValue,
    is_settled: bool,
    caller: Option<AbsResourceInstance>,
    trigger: Option<Trigger>,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredDeferred {
    changes: Vec<(StoredChange, Option<String>, Deferral)>,
    calls: Vec<(Vec<Str>, String, Deferral)>,
    outputs: BTreeSet<Str>,
}

#[derive(Serialize, Deserialize)]
struct StoredFile {
    function: String,
    arguments: Vec<String>,
    is_secret: bool,
    digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredChange {
    address: AbsResourceInstance,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_from: Option<AbsResourceInstance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<DeposedKey>,
    provider: ProviderInstance,
    action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    /// Absent if `before_in` says where it is.
    before: Option<StoredValue>,
    /// Absent likewise, or if it is the same as before.
    after: Option<StoredValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before_in: Option<StoredObject>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after_in: Option<StoredObject>,
    replace_paths: Vec<StoredPath>,
    /// A string is an id, and an object an identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<StoredValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generated_config: Option<String>,
    private: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    before_identity: Option<StoredValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_identity: Option<StoredValue>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    keeps_old_object: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredOutput {
    action: Action,
    before: StoredValue,
    after: StoredValue,
    sensitive: bool,
}

/// The type's position in the table, the msgpack in base64, and the sensitive places.
#[derive(Serialize, Deserialize)]
struct StoredValue(usize, String, Vec<StoredPath>);

/// The change's own object in one of the states, and the position in the table of the type that it is read as.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredObject {
    Prior(usize),
    Base(usize),
}

type StoredPath = Vec<StoredStep>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredStep {
    Attr(Str),
    Index(StoredValue),
}

type Coded<T> = Result<T, String>;

fn all<A, B, C: FromIterator<B>>(
    items: impl IntoIterator<Item = A>,
    code: impl FnMut(A) -> Coded<B>,
) -> Coded<C> {
    items.into_iter().map(code).collect()
}

impl Plan {
    pub fn encode(&self, base: &State, providers: &Factories) -> Result<Vec<u8>, Diagnostic> {
        let stored =
            Encoder { types: IndexSet::default(), base, prior: &self.prior_state, providers }.plan(self);
        let bytes = stored.and_then(|stored| serde_json::to_vec(&stored).map_err(|error| error.to_string()));
        bytes.map_err(|cause| {
            Diagnostic::error("Cannot save the plan", format!("It cannot be encoded: {cause}."))
        })
    }
}

/// A plan as far as it can be read without its base.
pub struct ParsedPlan(StoredPlan);

impl ParsedPlan {
    pub fn parse(bytes: &[u8]) -> Result<ParsedPlan, Diagnostic> {
        // The reader's own messages may quote secrets.
        let damaged =
            |error: serde_json::Error| unreadable(format!("it is damaged near byte {}", error.column()));
        let stored = serde_json::from_slice::<StoredPlan>(bytes);
        let version = stored
            .as_ref()
            .map(|it| it.version)
            .or_else(|_| serde_json::from_slice::<Header>(bytes).map(|it| it.version));
        match version.map_err(damaged)? {
            1..=VERSION => stored.map(ParsedPlan).map_err(damaged),
            other => Err(unreadable(format!("it has format version {other}, which a later terrane wrote"))),
        }
    }

    pub fn resolve(self, base: &State) -> Result<Plan, Diagnostic> {
        Decoder::plan(self.0, base).map_err(unreadable)
    }
}

fn unreadable(cause: String) -> Diagnostic {
    Diagnostic::error("Invalid plan file", format!("The plan cannot be read: {cause}."))
}

struct Encoder<'a> {
    types: IndexSet<Type, rustc_hash::FxBuildHasher>,
    base: &'a State,
    prior: &'a State,
    providers: &'a Factories,
}

impl Encoder<'_> {
    fn plan(mut self, plan: &Plan) -> Coded<StoredPlan> {
        Ok(StoredPlan {
            version: VERSION,
            mode: plan.mode,
            selection: plan.selection.clone(),
            timestamp: plan.timestamp,
            errored: plan.errored,
            variables: all(&plan.variables, |(name, value)| Ok((name.clone(), self.value(value)?)))?,
            ephemeral_variables: plan.ephemeral_variables.clone(),
            changes: self.changes(&plan.changes)?,
            drift: self.changes(&plan.drift)?,
            outputs: all(&plan.outputs, |(name, it)| {
                let (before, after) = (self.value(&it.before)?, self.value(&it.after)?);
                Ok((name.clone(), StoredOutput { action: it.action, before, after, sensitive: it.sensitive }))
            })?,
            relevant_attributes: all(&plan.relevant_attributes, |it| {
                Ok((it.resource.clone(), self.path(&it.path)?))
            })?,
            checks: State { check_results: plan.checks.clone(), ..State::default() }.encode_compact(),
            prior_state: None,
            prior_delta: Some(StateDelta::between(self.base, self.prior)),
            files: Vec::from_iter(plan.files.clone().into_iter().map(
                |(FileQuery { function, arguments, is_secret }, digest)| StoredFile {
                    function,
                    arguments,
                    is_secret,
                    digest,
                },
            )),
            deferred: self.deferred(&plan.deferred)?,
            unsettled_providers: plan.unsettled_providers.clone(),
            invocations: self.invocations(&plan.invocations)?,
            unread: plan.unread,
            types: self.types.iter().map(json::encode_type).collect(),
        })
    }

    fn deferred(&mut self, deferred: &Deferred) -> Coded<StoredDeferred> {
        let call = |it: &DeferredCall| (it.path.names().to_vec(), it.pattern.clone(), it.deferral.clone());
        Ok(StoredDeferred {
            changes: all(&deferred.changes, |it| {
                Ok((self.change(&it.change)?, it.pattern.clone(), it.deferral.clone()))
            })?,
            calls: deferred.calls.iter().map(call).collect(),
            outputs: deferred.outputs.clone(),
        })
    }

    fn changes(&mut self, changes: &[ResourceChange]) -> Coded<Vec<StoredChange>> {
        let mut stored = Vec::with_capacity(changes.len());
        changes.iter().try_for_each(|change| self.change(change).map(|it| stored.push(it))).map(|()| stored)
    }

    fn invocations(&mut self, invocations: &Invocations) -> Coded<StoredInvocations> {
        let Invocations { all: planned, requested, are_possible } = invocations.clone();
        let all = all(planned, |Invocation { address, provider, config, is_settled, caller, trigger }| {
            Ok(StoredInvocation {
                address,
                provider,
                config: self.value(&config)?,
                is_settled,
                caller,
                trigger,
            })
        })?;
        Ok(StoredInvocations { all, requested, are_possible })
    }

    fn change(&mut self, change: &ResourceChange) -> Coded<StoredChange> {
        let importing = change.importing.as_ref().map(|importing| match importing {
            Importing::Id(id) => Value::string(id.as_str()),
            Importing::Identity(identity) => identity.clone(),
        });
        let (before_in, is_same) = (self.stored(change, &change.before), change.after == change.before);
        let after_in = (!is_same).then(|| self.stored(change, &change.after)).flatten();
        Ok(StoredChange {
            address: change.address.clone(),
            moved_from: change.moved_from.clone(),
            deposed: change.deposed,
            provider: change.provider.clone(),
            action: change.action,
            reason: change.reason,
            before: self.optional(before_in.is_none().then_some(&change.before))?,
            after: self.optional((!is_same && after_in.is_none()).then_some(&change.after))?,
            before_in,
            after_in,
            replace_paths: all(&change.replace_paths, |path| self.path(path))?,
            importing: self.optional(importing.as_ref())?,
            generated_config: change.generated_config.clone(),
            private: BASE64_STANDARD.encode(&change.private),
            before_identity: self.optional(change.before_identity.as_ref())?,
            after_identity: self.optional(change.after_identity.as_ref())?,
            keeps_old_object: change.keeps_old_object,
        })
    }

    /// Where a state holds exactly `value` as the object of `change`.
    fn stored(&mut self, change: &ResourceChange, value: &Value) -> Option<StoredObject> {
        let [prior, base] = [self.prior, self.base].map(|it| it.object(&change.address, change.deposed));
        prior.or(base).filter(|_| !value.is_null() && value.is_wholly_known())?;
        let schema =
            resource_schema(self.providers, &change.provider.config.provider, &change.address.resource)
                .ok()?;
        let ty = schema.block.implied_type();
        let holds = |object: Option<&Arc<Object>>| {
            object.is_some_and(|it| it.to_value(ty).is_ok_and(|it| it == *value))
        };
        let place = match holds(prior) {
            true => StoredObject::Prior,
            false if base != prior && holds(base) => StoredObject::Base,
            false => return None,
        };
        Some(place(self.types.insert_full(ty.clone()).0))
    }

    fn optional(&mut self, value: Option<&Value>) -> Coded<Option<StoredValue>> {
        value.map(|value| self.value(value)).transpose()
    }

    fn value(&mut self, value: &Value) -> Coded<StoredValue> {
        let bytes = msgpack::encode(&value.unmark_deep().0, value.ty()).map_err(|error| error.message)?;
        let sensitive = all(value.paths_with(Marks::SENSITIVE), |path| self.path(&path))?;
        Ok(StoredValue(
            self.types.insert_full(value.ty().clone()).0,
            BASE64_STANDARD.encode(bytes),
            sensitive,
        ))
    }

    fn path(&mut self, path: &Path) -> Coded<StoredPath> {
        all(path.iter(), |step| match step {
            PathStep::Attr(name) => Ok(StoredStep::Attr(name.clone())),
            PathStep::Index(key) => self.value(key).map(StoredStep::Index),
        })
    }
}

struct Decoder<'a> {
    types: Vec<Type>,
    base: &'a State,
    prior: &'a State,
}

impl Decoder<'_> {
    fn plan(stored: StoredPlan, base: &State) -> Coded<Plan> {
        let state = |text: &str| State::decode(text.as_bytes()).map_err(|error| error.to_string());
        let prior = match stored.prior_state {
            Some(text) => state(&text)?,
            None => stored.prior_delta.and_then(|it| it.restore(base)).ok_or("its state is incomplete")?,
        };
        let types = all(&stored.types, |ty| json::decode_type(ty).map_err(|error| error.message))?;
        let decoder = Decoder { types, base, prior: &prior };
        let changes = decoder.changes(stored.changes)?;
        if !changes.is_sorted_by(|a, b| (&a.address, a.deposed) < (&b.address, b.deposed)) {
            return Err("its changes are out of order".into());
        }
        Ok(Plan {
            mode: stored.mode,
            variables: all(stored.variables, |(name, value)| Ok((name, decoder.value(&value)?)))?,
            ephemeral_variables: stored.ephemeral_variables,
            selection: stored.selection,
            changes,
            drift: decoder.changes(stored.drift)?,
            outputs: all(stored.outputs, |(name, it)| {
                let (before, after) = (decoder.value(&it.before)?, decoder.value(&it.after)?);
                Ok((name, OutputChange { action: it.action, before, after, sensitive: it.sensitive }))
            })?,
            relevant_attributes: all(stored.relevant_attributes, |(resource, path)| {
                Ok(RelevantAttribute { resource, path: decoder.path(&path)? })
            })?,
            checks: state(&stored.checks)?.check_results,
            prior_state: prior.clone(),
            files: FileDigests::from_iter(stored.files.into_iter().map(
                |StoredFile { function, arguments, is_secret, digest }| {
                    (FileQuery { function, arguments, is_secret }, digest)
                },
            )),
            deferred: decoder.deferred(stored.deferred)?,
            unsettled_providers: stored.unsettled_providers,
            invocations: decoder.invocations(stored.invocations)?,
            unread: stored.unread,
            timestamp: stored.timestamp,
            errored: stored.errored,
        })
    }

    fn deferred(&self, stored: StoredDeferred) -> Coded<Deferred> {
        let call = |(names, pattern, deferral): (Vec<Str>, _, _)| {
            let path = names.into_iter().fold(ModulePath::default(), |path, name| path.child(name));
            DeferredCall { path, pattern, deferral }
        };
        Ok(Deferred {
            changes: all(stored.changes, |(change, pattern, deferral)| {
                Ok(DeferredChange { change: self.change(&change)?, pattern, deferral })
            })?,
            calls: stored.calls.into_iter().map(call).collect(),
            outputs: stored.outputs,
        })
    }

    fn invocations(&self, stored: StoredInvocations) -> Coded<Invocations> {
        let all: Vec<_> = all(
            stored.all,
            |StoredInvocation { address, provider, config, is_settled, caller, trigger }| {
                let config = self.value(&config)?;
                Ok(Invocation { address, provider, config, is_settled, caller, trigger })
            },
        )?;
        if !all.is_sorted_by(|a, b| a.occasion() <= b.occasion()) {
            return Err("its actions are out of order".into());
        }
        Ok(Invocations { all, requested: stored.requested, are_possible: stored.are_possible })
    }

    fn changes(&self, stored: Vec<StoredChange>) -> Coded<Vec<ResourceChange>> {
        /// With fewer, a thread saves too little.
        const LEAST_PART: usize = 1000;
        let parts = cores::in_parts(stored.len(), LEAST_PART, |range| {
            // The others are appended to the first.
            let mut part = Vec::with_capacity(if range.start == 0 { stored.len() } else { range.len() });
            stored[range].iter().try_for_each(|it| self.change(it).map(|it| part.push(it))).map(|()| part)
        });
        if parts.len() > 1 {
            cores::discard(stored);
        }
        let mut parts = parts.into_iter();
        let mut changes = parts.next().transpose()?.unwrap_or_default();
        parts.try_for_each(|part| part.map(|part| changes.extend(part))).map(|()| changes)
    }

    fn change(&self, stored: &StoredChange) -> Coded<ResourceChange> {
        let optional =
            |value: &Option<StoredValue>| value.as_ref().map(|value| self.value(value)).transpose();
        let importing = optional(&stored.importing)?.map(|value| match value.as_str() {
            Some(id) => Importing::Id(id.to_owned()),
            None => Importing::Identity(value),
        });
        let side = |value, place: Option<StoredObject>| match place {
            Some(place) => self.stored(place, &stored.address, stored.deposed).map(Some),
            None => optional(value),
        };
        let before = side(&stored.before, stored.before_in)?.ok_or("a change has no value")?;
        let after = side(&stored.after, stored.after_in)?.unwrap_or_else(|| before.clone());
        Ok(ResourceChange {
            address: stored.address.clone(),
            moved_from: stored.moved_from.clone(),
            deposed: stored.deposed,
            provider: stored.provider.clone(),
            action: stored.action,
            reason: stored.reason,
            before,
            after,
            replace_paths: all(&stored.replace_paths, |path| self.path(path))?,
            importing,
            generated_config: stored.generated_config.clone(),
            private: bytes(&stored.private)?,
            before_identity: optional(&stored.before_identity)?,
            after_identity: optional(&stored.after_identity)?,
            keeps_old_object: stored.keeps_old_object,
        })
    }

    fn stored(
        &self,
        place: StoredObject,
        address: &AbsResourceInstance,
        deposed: Option<DeposedKey>,
    ) -> Coded<Value> {
        let (state, ty) = match place {
            StoredObject::Prior(ty) => (self.prior, ty),
            StoredObject::Base(ty) => (self.base, ty),
        };
        let found = state.object(address, deposed).zip(self.types.get(ty));
        found
            .and_then(|(object, ty)| object.to_value(ty).ok())
            .ok_or_else(|| format!("its state lacks {address}"))
    }

    fn value(&self, StoredValue(ty, packed, sensitive): &StoredValue) -> Coded<Value> {
        let ty = self.types.get(*ty).ok_or("a value has no type")?;
        let value = msgpack::decode(&bytes(packed)?, ty).map_err(|_| "a value does not have its type")?;
        let sensitive: Vec<Path> = all(sensitive, |path| self.path(path))?;
        Ok(value.mark_each(&sensitive, Marks::SENSITIVE))
    }

    fn path(&self, path: &StoredPath) -> Coded<Path> {
        all(path, |step| match step {
            StoredStep::Attr(name) => Ok(PathStep::Attr(name.clone())),
            StoredStep::Index(key) => self.value(key).map(PathStep::Index),
        })
    }
}

fn bytes(text: &str) -> Coded<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|_| "it holds invalid base64".into())
}
