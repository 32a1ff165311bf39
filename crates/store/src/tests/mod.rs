mod crashes;
pub(crate) mod faults;
mod history;
mod local;
mod notes;
mod released;
mod server;
mod sessions;
mod simulation;

use std::path::Path;
use std::sync::Arc;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_state::{Attributes, Intent, Json, Mutation, Object, Sink, State, Update};

use crate::{Coverage, LockPurpose, Locking, Session, Store};

const APPLY: LockPurpose = LockPurpose::Apply;

fn store_in(dir: &Path) -> Store {
    Store::file(&dir.join("terraform.tfstate"), None).with_environment(&confined_to(dir))
}

/// With no other disk to which a state could be rescued, so that a test leaves nothing behind.
fn confined_to(dir: &Path) -> Environment {
    Environment::default().with_variable("TMPDIR", dir.join("absent"))
}

fn open(store: &Store) -> Session {
    store.open(Locking::new(APPLY)).unwrap()
}

fn client(server: &Arc<server::Server>, dir: &Path, machine: &str) -> Store {
    Store::new(server.clone(), "default", &dir.join(machine).join(".terraform"))
        .with_environment(&confined_to(dir))
}

fn at(address: &str) -> AbsResourceInstance {
    address.parse().unwrap()
}

fn intend(session: &Session, address: &str, mutation: Mutation) -> Result<(), Diagnostic> {
    session.intent(Intent { addr: &at(address), deposed: None, mutation, size: 0 })
}

/// Ends an apply, and returns its warnings or its error.
fn finish(session: &Session, state: &State, coverage: Coverage) -> Result<Vec<Diagnostic>, Diagnostic> {
    session
        .finish(state, coverage)
        .into_iter()
        .map(|it| if it.is_error() { Err(it) } else { Ok(it) })
        .collect()
}

/// Gives the instance an object with this id, or removes it.
fn update(address: &str, id: Option<&str>) -> Update {
    let attributes = |id| Attributes::Json(Json::parse(&format!("{{\"id\":\"{id}\"}}")).unwrap());
    Update::Object {
        addr: at(address),
        deposed: None,
        provider: "provider[\"a.example/b/t\"]".parse().unwrap(),
        object: id.map(|id| Arc::new(Object::new(0, attributes(id)))),
    }
}

/// `address=id` for each instance.
fn listing(state: &State) -> Vec<String> {
    let id =
        |object: &Option<Arc<Object>>| object.as_ref().and_then(|object| object.id()).unwrap_or_default();
    state.instances().map(|(address, instance)| format!("{address}={}", id(&instance.current))).collect()
}

fn file_names(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        dir.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Plays the engine's part in an apply.
struct Apply {
    session: Session,
    state: State,
}

impl Apply {
    fn begin(session: Session) -> Apply {
        let state = session.state().clone();
        session.begin(&state).unwrap();
        // Tests say when a snapshot is taken, so that they repeat exactly.
        session.stop_snapshots();
        Apply { session, state }
    }

    fn create(&mut self, address: &str, id: &str) -> Result<(), Diagnostic> {
        intend(&self.session, address, Mutation::Create)?;
        self.record(update(address, Some(id)))
    }

    fn record(&mut self, update: Update) -> Result<(), Diagnostic> {
        self.state.apply(&update);
        self.session.record(vec![update])
    }

    fn finish(self) -> Result<(), Diagnostic> {
        finish(&self.session, &self.state, Coverage::Whole).and(self.session.release())
    }
}

fn create(store: &Store, address: &str, id: &str) {
    let mut apply = Apply::begin(open(store));
    apply.create(address, id).unwrap();
    apply.finish().unwrap();
}
