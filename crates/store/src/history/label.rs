//! What is known of the run that wrote a version.

use serde::{Deserialize, Serialize};
use terrane_state::State;

use crate::backend::random_uuid;
use crate::remote::{from_base64, to_base64};
use crate::store::fingerprint;

pub(super) const FORMAT: u32 = 1;

/// Tells one use of the program from all others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(String);

impl RunId {
    pub(crate) fn random() -> RunId {
        RunId(random_uuid())
    }
}

/// One use of the program. All that it writes to one state is one entry of that state's history.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub(crate) run: RunId,
    pub(super) command: String,
}

impl Invocation {
    /// `command` is such as `state rm`, without arguments, which may be secret.
    pub fn new(command: String) -> Invocation {
        Invocation { run: RunId::random(), command }
    }
}

/// What a write stands for, which decides whether it can be undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Real objects have changed.
    Apply,
    /// This state alone has changed.
    Edit,
    /// It took an edit back.
    Undo,
    /// Objects came from another state, or went to one.
    Transfer,
    /// It replaced a state that could not be read.
    Repair,
    /// Anything else, such as the start of a workspace, or what only a later version of terrane knows.
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub(super) version: u32,
    pub(super) run: RunId,
    pub command: String,
    pub effect: Effect,
    pub who: String,
    pub commit: Option<String>,
    /// Seconds since 1970.
    pub time: i64,
    /// The serial of the state that was overwritten, if there was one.
    pub replaced: Option<u64>,
    #[serde(default)]
    pub(super) replaced_lineage: Option<String>,
    /// Of the bytes that it describes. On Azure, other engines carry metadata over to what they write.
    pub(super) fingerprint: String,
}

impl Label {
    /// Whether `state` is the one that was overwritten, and not an unrelated one with its serial.
    pub fn has_replaced(&self, state: &State) -> bool {
        self.replaced == Some(state.serial)
            && self.replaced_lineage.as_ref().is_none_or(|it| *it == state.lineage)
    }

    /// Whether both writes belong in one entry.
    pub(super) fn continues(&self, earlier: &Label) -> bool {
        self.run == earlier.run && self.effect == earlier.effect
    }

    /// The label for both writes together.
    pub(super) fn joined_to(self, earlier: Label) -> Label {
        Label { time: self.time, fingerprint: self.fingerprint, ..earlier }
    }

    /// As it goes into a header.
    pub(crate) fn encode(&self) -> String {
        to_base64(serde_json::to_vec(self).unwrap_or_default())
    }

    /// `None` unless it describes these bytes.
    pub(super) fn decode(text: &str, bytes: &[u8]) -> Option<Label> {
        let label: Label = serde_json::from_slice(&from_base64(text)?).ok()?;
        (label.version == FORMAT && label.fingerprint == fingerprint(bytes)).then_some(label)
    }
}
