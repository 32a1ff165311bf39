mod diff;
mod format;
mod merge;
mod relocate;

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use terrane_addr::{AbsResourceInstance, DeposedKey, ProviderInstance};
use terrane_value::{Path, Value};

use crate::{Attributes, Json, Object, Output, State, Status};

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn at(address: &str) -> AbsResourceInstance {
    address.parse().unwrap()
}

fn provider() -> ProviderInstance {
    "provider[\"registry.opentofu.org/hashicorp/t\"]".parse().unwrap()
}

/// An object from JSON with single quotes for double ones.
fn object(attributes: &str) -> Object {
    Object::new(0, Attributes::Json(Json::parse(&attributes.replace('\'', "\"")).unwrap()))
}

fn state_of<'a>(objects: impl IntoIterator<Item = (&'a str, Object)>) -> State {
    let mut state = State { lineage: "l".to_owned(), serial: 1, ..State::default() };
    for (address, object) in objects {
        state.set_object(&at(address), None, &provider(), Some(Arc::new(object)));
    }
    state
}

fn state(objects: &[(&str, &str)]) -> State {
    state_of(objects.iter().map(|(address, attributes)| (*address, object(attributes))))
}

const ADDRESSES: [&str; 7] =
    ["t.a", "t.n[0]", "t.n[10]", "t.k[\"a\\\"\"]", "data.t.d", "module.m[1].t.a", "module.m.module.z.t.a"];

/// Stores or removes an object or an output.
type Edit = (usize, Option<u8>, bool);

fn edits(most: usize) -> impl Strategy<Value = Vec<Edit>> {
    let edit = (0..=ADDRESSES.len(), proptest::option::weighted(0.8, 0..6u8), proptest::bool::weighted(0.1));
    proptest::collection::vec(edit, 0..most)
}

fn edited(base: &State, edits: &[Edit]) -> State {
    let mut state = base.clone();
    for &(place, version, is_deposed) in edits {
        let Some(address) = ADDRESSES.get(place) else {
            state.set_output("o".into(), version.map(|it| Output::new(Value::int(it.into()), is_deposed)));
            continue;
        };
        let object = version.map(|version| Object {
            status: if version == 1 { Status::Tainted } else { Status::Ready },
            private: vec![version; version.into()],
            dependencies: ["t.z", "module.m.t.a"]
                .iter()
                .take(version.into())
                .map(|it| it.parse().unwrap())
                .collect(),
            sensitive_paths: (version > 3).then(|| Path::attr("v")).into_iter().collect(),
            ..object(&format!("{{'v':[{version},'<'],'id':'{place}-{is_deposed}'}}"))
        });
        state.set_object(
            &at(address),
            is_deposed.then_some(DeposedKey(7)),
            &provider(),
            object.map(Arc::new),
        );
    }
    state
}
