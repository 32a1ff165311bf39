//! The saved plan: everything that applying it needs, so that later edits to the folder change nothing.
//!
//! It has three sections in an [`Envelope`]: a JSON [`Provenance`], the base state, and the engine's plan. From
//! format 2 on each is deflated.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::{Deserialize, Serialize};
use terrane_config::Snapshot;
use terrane_diag::Diagnostic;
use terrane_engine::{Annotations, ParsedPlan, Plan};
use terrane_environment::cores;
use terrane_provider::Factories;
use terrane_state::{State, Update};
use terrane_store::{RunId, Session};

use super::envelope::{Envelope, damaged};
use crate::backend::BackendRecord;

const ENVELOPE: Envelope = Envelope { magic: b"terrane plan\n\0", format: 2 };

/// A smaller one is read before a thread has started.
const LARGE_SECTION: usize = 10_000;

/// How many differences a refusal lists.
const LISTED: usize = 20;

pub struct PlanFile {
    pub(crate) provenance: Provenance,
    /// The stored state that planning started from.
    pub base: State,
    pub plan: Plan,
}

/// Where, and from what, a plan was made.
#[derive(Serialize, Deserialize)]
pub(crate) struct Provenance {
    /// For people. Only the versions of the formats decide whether a plan can be read.
    pub terrane_version: String,
    pub workspace: String,
    pub backend: Option<BackendRecord>,
    /// The locked version of each provider.
    pub providers: BTreeMap<String, String>,
    pub config: Snapshot,
    #[serde(default)]
    pub annotations: Annotations,
    /// The unfinished applies that the plan warned of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interrupted: Vec<RunId>,
}

impl PlanFile {
    pub fn is_plan(bytes: &[u8]) -> bool {
        bytes.starts_with(ENVELOPE.magic)
    }

    pub fn decode(bytes: &[u8]) -> Result<PlanFile, Diagnostic> {
        let (format, sections) = ENVELOPE.unpack(bytes)?;
        let [provenance, base, plan] = sections[..] else { return Err(damaged()) };
        let open =
            |section| if format == 1 { Ok(Cow::Borrowed(section)) } else { inflate(section).map(Cow::Owned) };
        let provenance: Provenance = serde_json::from_slice(&open(provenance)?).map_err(|_| damaged())?;
        let (base, plan) = cores::side_by_side(
            base.len().min(plan.len()) >= LARGE_SECTION,
            || State::decode(&open(base)?).map_err(|_| damaged()),
            || ParsedPlan::parse(&open(plan)?),
        );
        let base = base?;
        Ok(PlanFile { provenance, plan: plan?.resolve(&base)?, base })
    }

    /// Refuses a state that differs from the one that was planned against, even at the same serial.
    pub(crate) fn check_fresh(&self, session: &Session) -> Result<(), Diagnostic> {
        let current = session.state();
        let base = &with_identities_of(&self.base, current);
        let detail = if !base.lineage.is_empty() && base.lineage != current.lineage {
            format!(
                "It was made for the state of lineage {:?}, and the lineage is now {:?}.",
                base.lineage, current.lineage
            )
        } else if !base.same_content(current) {
            format!("The state has changed since the plan was made:\n{}", differences(base, current))
        } else if session.interrupted_runs().iter().any(|run| !self.provenance.interrupted.contains(run)) {
            "An apply was interrupted since the plan was made, and may have created objects that the state lacks."
                .to_owned()
        } else if !base.has_managed_resources() && base.serial != session.serial_found() {
            // Every destroy leads back to this content, so it cannot show that the plan has been applied.
            "The state has been written since the plan was made, so the plan may have been applied."
                .to_owned()
        } else {
            return Ok(());
        };
        Err(Diagnostic::error("Saved plan is stale", detail).hint("Make a new plan."))
    }
}

pub(crate) fn encode(
    provenance: &Provenance,
    base: &State,
    plan: &Plan,
    providers: &Factories,
) -> Result<Vec<u8>, Diagnostic> {
    let plan = plan.encode(base, providers)?;
    Ok(ENVELOPE.pack(&[
        &deflate(|out| out.write_all(&serde_json::to_vec(provenance)?))?,
        &deflate(|out| base.write_compact(out))?,
        &deflate(|out| out.write_all(&plan))?,
    ]))
}

fn deflate(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Vec<u8>, Diagnostic> {
    // The quickest level that also shortens text without repeats.
    let mut out = DeflateEncoder::new(Vec::new(), Compression::new(2));
    write(&mut out)
        .and_then(|()| out.finish())
        .map_err(|error| Diagnostic::error("Cannot save the plan", error.to_string()))
}

fn inflate(section: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    DeflateDecoder::new(section).read_to_end(&mut bytes).map(|_| bytes).map_err(|_| damaged())
}

/// OpenTofu drops resource identities whenever it writes a state, which changes nothing that a plan rests on.
fn with_identities_of(base: &State, current: &State) -> State {
    let mut adjusted = base.clone();
    for update in base.updates_to(current) {
        if let Update::Object { addr, deposed, provider, object: Some(new) } = &update
            && let Some(stored) = base.instance(addr).filter(|it| it.provider.same_as(provider))
            && stored.object(*deposed).is_some_and(|old| old.same_but_for_lost_identity(new))
        {
            adjusted.apply(&update);
        }
    }
    adjusted
}

/// Names what differs, and shows no value.
fn differences(base: &State, current: &State) -> String {
    let mut lines: Vec<_> = base.updates_to(current).iter().map(|update| describe(base, update)).collect();
    if lines.is_empty() {
        lines.push("  - its check results or other records".to_owned());
    }
    if let Some(more) = lines.len().checked_sub(LISTED).filter(|more| *more > 0) {
        lines.truncate(LISTED);
        lines.push(format!("  - and {more} more"));
    }
    lines.join("\n")
}

fn describe(base: &State, update: &Update) -> String {
    let (name, was_there, is_there) = match update {
        Update::Object { addr, deposed, object, .. } => {
            let name =
                deposed.map_or_else(|| addr.to_string(), |key| format!("{addr} (deposed object {key})"));
            (name, base.object(addr, *deposed).is_some(), object.is_some())
        }
        Update::Output { name, output } => {
            (format!("output.{name}"), base.outputs.contains_key(name), output.is_some())
        }
    };
    let verb = if !was_there {
        "added"
    } else if is_there {
        "changed"
    } else {
        "removed"
    };
    format!("  - {name} was {verb}")
}
