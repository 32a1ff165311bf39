//! The saved plan: everything that applying it needs, so that later edits to the folder change nothing.
//!
//! A file is [`MAGIC`], the format's version, three sections that each start with their length (a JSON
//! [`Provenance`], the base state, the engine's plan), and a CRC-32 of all that. Numbers are little-endian.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use terrane_config::Snapshot;
use terrane_diag::Diagnostic;
use terrane_engine::Plan;
use terrane_state::{State, Update};

use crate::backend::BackendRecord;

const MAGIC: &[u8] = b"terrane plan\n\0";
const FORMAT: u32 = 1;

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
}

impl PlanFile {
    pub fn is_plan(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    pub fn decode(bytes: &[u8]) -> Result<PlanFile, Diagnostic> {
        let [provenance, base, plan] = unpack(bytes)?;
        let provenance: Provenance = serde_json::from_slice(provenance).map_err(|_| damaged())?;
        Ok(PlanFile {
            provenance,
            base: State::decode(base).map_err(|_| damaged())?,
            plan: Plan::decode(plan)?,
        })
    }

    /// Refuses a state that differs from the one that was planned against, even at the same serial.
    pub(crate) fn check_fresh(&self, current: &State) -> Result<(), Diagnostic> {
        let base = &with_identities_of(&self.base, current);
        let detail = if !base.lineage.is_empty() && base.lineage != current.lineage {
            format!(
                "It was made for the state of lineage {:?}, and the lineage is now {:?}.",
                base.lineage, current.lineage
            )
        } else if !base.same_content(current) {
            format!("The state has changed since the plan was made:\n{}", differences(base, current))
        } else if !base.has_managed_resources() && base.serial != current.serial {
            // Every destroy leads back to this content, so it cannot show that the plan has been applied.
            "The state has been written since the plan was made, so the plan may have been applied."
                .to_owned()
        } else {
            return Ok(());
        };
        Err(Diagnostic::error("Saved plan is stale", detail).hint("Make a new plan."))
    }
}

pub(crate) fn encode(provenance: &Provenance, base: &State, plan: &Plan) -> Result<Vec<u8>, Diagnostic> {
    let provenance = serde_json::to_vec(provenance)
        .map_err(|error| Diagnostic::error("Cannot save the plan", error.to_string()))?;
    Ok(pack([&provenance, &base.encode(), &plan.encode()?]))
}

fn pack(sections: [&[u8]; 3]) -> Vec<u8> {
    let mut bytes = [MAGIC, &FORMAT.to_le_bytes()].concat();
    for section in sections {
        bytes.extend((section.len() as u64).to_le_bytes());
        bytes.extend(section);
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn unpack(bytes: &[u8]) -> Result<[&[u8]; 3], Diagnostic> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(unreadable(
            "It is a zip archive, as OpenTofu's and Terraform's plans are. terrane reads only its own.",
        ));
    }
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| unreadable("It is not a plan that terrane saved."))?;
    let (format, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    if u32::from_le_bytes(*format) != FORMAT {
        return Err(unreadable(format!(
            "It has format {}, and this terrane reads {FORMAT}.",
            u32::from_le_bytes(*format)
        )));
    }
    let (mut rest, checksum) = rest.split_last_chunk().ok_or_else(damaged)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        return Err(damaged());
    }
    let mut section = || {
        let (length, after) = rest.split_first_chunk()?;
        let section;
        (section, rest) = after.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        Some(section)
    };
    Ok([section().ok_or_else(damaged)?, section().ok_or_else(damaged)?, section().ok_or_else(damaged)?])
}

fn unreadable(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Cannot read the plan", detail).hint("Make a plan with \"terrane plan -out=FILE\".")
}

fn damaged() -> Diagnostic {
    unreadable("It is damaged or cut short.")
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

#[cfg(test)]
mod tests {
    use super::*;

    const SECTIONS: [&[u8]; 3] = [b"{}", b"", b"plan"];

    #[test]
    fn sections_survive_a_round_trip() {
        assert_eq!(unpack(&pack(SECTIONS)), Ok(SECTIONS));
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let whole = pack(SECTIONS);
        for at in 0..whole.len() {
            assert!(unpack(&whole[..at]).is_err(), "cut at {at}");
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            assert!(unpack(&flipped).is_err(), "flipped at {at}");
        }
    }
}
