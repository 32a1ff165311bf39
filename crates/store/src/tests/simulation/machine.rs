//! The machine that terrane runs on: its disk, which can fill, its process, which can die, and the backend.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_environment::Environment;
use terrane_state::State;

use crate::Store;
use crate::disk::Step;
use crate::tests::faults;
use crate::tests::server::{Reply, Server};

/// What goes wrong in one run. Steps are changes to the disk and calls of the backend.
#[derive(Default)]
pub(super) struct Faults {
    pub killed_at: Option<u32>,
    pub full_at: Option<u32>,
    /// The disk has room for what is needed, and no more.
    pub is_tight: bool,
    steps: u32,
    reserved: HashMap<PathBuf, u64>,
}

impl Faults {
    pub fn is_dead(&self) -> bool {
        self.killed_at.is_some_and(|step| self.steps > step)
    }

    /// Whether the process lives to make another step.
    fn step(&mut self) -> bool {
        self.steps += 1;
        !self.is_dead()
    }

    fn before(&mut self, step: Step, path: &Path) -> io::Result<()> {
        if !self.step() {
            return Err(io::Error::other("killed"));
        }
        let is_full = self.full_at.is_some_and(|step| self.steps > step);
        let held = || path.metadata().map_or(0, |it| it.len()).max(*self.reserved.get(path).unwrap_or(&0));
        match step {
            Step::Create if is_full => return Err(io::ErrorKind::StorageFull.into()),
            Step::Write(end) | Step::Reserve(end) if is_full && end > held() => {
                return Err(io::ErrorKind::StorageFull.into());
            }
            Step::Reserve(end) if self.is_tight && end > 1 << 19 => {
                return Err(io::ErrorKind::StorageFull.into());
            }
            Step::Reserve(end) => drop(self.reserved.insert(path.to_owned(), end)),
            Step::Truncate | Step::Remove => drop(self.reserved.remove(path)),
            _ => {}
        }
        Ok(())
    }
}

pub(super) struct Machine {
    dir: PathBuf,
    pub faults: Arc<Mutex<Faults>>,
    /// `None` for a local state.
    pub server: Option<Arc<Server>>,
}

impl Machine {
    /// Empties `dir`.
    pub fn new(dir: &Path, is_local: bool) -> Machine {
        for path in dir.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path)).unwrap();
        }
        let faults = Arc::new(Mutex::new(Faults::default()));
        let (of_disk, of_server) = (faults.clone(), faults.clone());
        faults::watch(dir, move |step, path| of_disk.lock().before(step, path));
        let server =
            Server { is_alive: Some(Box::new(move || of_server.lock().step())), ..Server::default() };
        Machine { dir: dir.to_owned(), faults, server: (!is_local).then(|| Arc::new(server)) }
    }

    /// As a new process sees it.
    pub fn store(&self) -> Store {
        let store = match &self.server {
            Some(server) => Store::new(server.clone(), "default", &self.dir.join(".terraform")),
            None => Store::file(&self.file(), None),
        };
        store.with_environment(&Environment::default().with_variable("TMPDIR", &self.dir))
    }

    /// As a machine without the journal sees it. `None` for a local state.
    pub fn store_elsewhere(&self) -> Option<Store> {
        Some(Store::new(self.server.clone()?, "default", &self.dir.join("elsewhere")))
    }

    /// After a run: frees the disk, and brings the server back.
    pub fn mend(&self) {
        *self.faults.lock() = Faults::default();
        if let Some(server) = &self.server {
            (*server.fault.lock(), *server.reply.lock()) = (None, Reply::Arrives);
        } else if self.bytes().is_none() {
            // A run that died while it locked a missing state leaves an empty file, and the next says to delete it.
            self.put(None, false);
        }
    }

    fn file(&self) -> PathBuf {
        self.dir.join("terraform.tfstate")
    }

    /// The stored bytes, as another engine finds them.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        match &self.server {
            Some(server) => server.bytes.lock().clone(),
            None => std::fs::read(self.file()).ok().filter(|bytes| !bytes.trim_ascii().is_empty()),
        }
    }

    pub fn state(&self) -> State {
        self.bytes().map(|bytes| State::decode(&bytes).unwrap()).unwrap_or_default()
    }

    /// Stores or deletes the state without a lock. Git makes a new file, where engines and `cp` overwrite.
    pub fn put(&self, bytes: Option<Vec<u8>>, as_new_file: bool) {
        if let Some(server) = &self.server {
            return *server.bytes.lock() = bytes;
        }
        if as_new_file || bytes.is_none() {
            crate::disk::unless_missing(std::fs::remove_file(self.file())).unwrap();
        }
        bytes.into_iter().for_each(|bytes| std::fs::write(self.file(), bytes).unwrap());
    }

    /// What an engine does before it changes a local state.
    pub fn back_up(&self) {
        if let Some(bytes) = self.bytes() {
            std::fs::write(self.file().with_added_extension("backup"), bytes).unwrap();
        }
    }

    pub fn remove_journals(&self) {
        let folder = crate::disk::folder(&self.store().journal_stem()).read_dir().unwrap();
        let journals =
            folder.map(|it| it.unwrap().path()).filter(|it| it.extension() == Some("journal".as_ref()));
        journals.for_each(|path| std::fs::remove_file(path).unwrap());
    }
}
