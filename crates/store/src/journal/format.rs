//! A journal's bytes: a line that gives the version, then a line for each group of entries.
//!
//! Such a line has three fields, with a space between them: a CRC-32 of the rest in hexadecimal, how many
//! bytes of the file were synced when it was written, and the group as JSON, or encrypted and in base64.
//!
//! Version 1 gave no cause for a change, and noted an upload only once it had succeeded.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use terrane_state::State;

use super::{Cause, Change, Entry, Evidence, Header, History, reconcile};
use crate::Cipher;

const TITLE: &str = "terrane journal ";
const VERSION: &str = "2";

pub(super) fn first_line() -> Vec<u8> {
    format!("{TITLE}{VERSION}\n").into_bytes()
}

pub(super) fn line(entries: &[Entry], durable: u64, cipher: Option<&dyn Cipher>) -> Result<Vec<u8>, String> {
    let mut payload = serde_json::to_vec(entries).map_err(|error| error.to_string())?;
    if let Some(cipher) = cipher {
        payload =
            BASE64_STANDARD.encode(cipher.seal(&payload).map_err(|error| error.to_string())?).into_bytes();
    }
    let rest = [format!("{durable} ").as_bytes(), &payload].concat();
    Ok([format!("{:08x} ", crc32fast::hash(&rest)).as_bytes(), &rest, b"\n"].concat())
}

/// Drops a torn tail: all from the first bad line on, unless a later line shows that it had been synced.
pub(super) fn parse(bytes: &[u8], cipher: Option<&dyn Cipher>) -> Result<Vec<Entry>, String> {
    let mut lines = bytes.split(|byte| *byte == b'\n');
    let title = lines.next().unwrap_or_default();
    let lines: Vec<_> = lines.map(|line| (line.len() + 1, fields(line))).collect();
    let durable =
        lines.iter().filter_map(|(_, fields)| fields.map(|(durable, _)| durable)).max().unwrap_or(0);
    let is_version_1 = match title.strip_prefix(TITLE.as_bytes()) {
        Some(version) if version == VERSION.as_bytes() => false,
        Some(b"1") => true,
        Some([b'0'..=b'9', ..]) => return Err("another version of terrane wrote it".to_owned()),
        _ if durable == 0 => return Ok(Vec::new()),
        _ => return Err("its first line is damaged".to_owned()),
    };
    let (mut entries, mut offset) = (Vec::new(), title.len() + 1);
    for (number, (length, fields)) in (2..).zip(lines) {
        let plain = match fields {
            Some((_, payload)) => open(payload, cipher)?,
            None if offset < durable => return Err(format!("its line {number} is damaged")),
            None => break,
        };
        let group = serde_json::from_slice::<Vec<Entry>>(&plain);
        entries.extend(group.map_err(|_| format!("its line {number} is invalid"))?);
        offset += length;
    }
    Ok(if is_version_1 { with_causes(entries) } else { entries })
}

/// Gives each result the cause that its intent tells.
fn with_causes(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut history = History::default();
    for entry in &mut entries {
        if let Entry::Changes { changes, .. } = entry {
            let explain = |change: &Change| {
                let cause = change.key().and_then(|key| history.cause_of_result(&key, true));
                // The built-in provider's creates have no intent.
                let otherwise =
                    if change.is_arrival() && change.is_built_in() { Cause::Created } else { change.cause };
                Change { cause: cause.unwrap_or(otherwise), ..change.clone() }
            };
            *changes = changes.iter().map(explain).collect();
        }
        history.add(entry.clone());
    }
    entries
}

/// The synced length and the payload of a line whose checksum is right.
fn fields(line: &[u8]) -> Option<(usize, &[u8])> {
    let (checksum, rest) = line.split_at_checked(9)?;
    let space = rest.iter().position(|byte| *byte == b' ')?;
    let durable = str::from_utf8(&rest[..space]).ok()?.parse().ok()?;
    (checksum == format!("{:08x} ", crc32fast::hash(rest)).as_bytes())
        .then_some((durable, &rest[space + 1..]))
}

fn open(payload: &[u8], cipher: Option<&dyn Cipher>) -> Result<Vec<u8>, String> {
    if payload.starts_with(b"[") {
        return Ok(payload.to_vec());
    }
    let cipher = cipher.ok_or("it is encrypted, and no encryption is configured")?;
    let sealed = BASE64_STANDARD.decode(payload).map_err(|_| "it is not valid base64")?;
    cipher.open(&sealed).map(|opened| opened.plain).map_err(|error| error.to_string())
}

/// Reads an unencrypted journal and replays it onto an empty state, as the fuzz target does.
pub fn check_journal(bytes: &[u8]) -> Result<State, String> {
    let mut state = State::default();
    let history = History::new(Header::default(), parse(bytes, None)?);
    reconcile(&history, &state, Evidence::default(), true).apply(&mut state);
    Ok(state)
}
