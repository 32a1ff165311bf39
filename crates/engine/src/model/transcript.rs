//! What locals and outputs held during a run.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::ModuleInstance;
use terrane_value::Value;

/// Neither a plan nor a state keeps these values, and evaluating them again can give others: `uuid()` does,
/// and so does `file()` of a file that the apply wrote. A later walk overwrites what an earlier one found.
#[derive(Default)]
pub struct Transcript(Mutex<FxHashMap<(String, ModuleInstance), Value>>);

impl Transcript {
    pub(crate) fn record(&self, name: &str, module: &ModuleInstance, value: &Value) {
        self.0.lock().insert((name.to_owned(), module.clone()), value.clone());
    }

    pub(crate) fn recall(&self, name: &str, module: &ModuleInstance) -> Option<Value> {
        self.0.lock().get(&(name.to_owned(), module.clone())).cloned()
    }
}
