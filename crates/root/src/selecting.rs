//! The addresses that a user gives, and the stored instances that they select.

use std::path::PathBuf;
use std::str::FromStr;

use terrane_addr::{AbsResourceInstance, Selector, Target, suggest_address};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::Environment;
use terrane_state::State;

use crate::{LIST_HINT, failure};

/// What each selector finds, in turn, or everything if there is none. With `id`, only the objects that have it.
pub fn select_instances(
    state: &State,
    selectors: &[Selector],
    id: Option<&str>,
) -> Result<Vec<AbsResourceInstance>, Diagnostics> {
    let mut found = if selectors.is_empty() { addresses(state).collect() } else { Vec::new() };
    for selector in selectors {
        found.extend(select(state, selector)?);
    }
    if id.is_some_and(|id| !id.is_empty()) {
        found.retain(|address| state.object(address, None).and_then(|object| object.id()).as_deref() == id);
    }
    Ok(found)
}

fn addresses(state: &State) -> impl Iterator<Item = AbsResourceInstance> {
    state.instances().map(|(address, _)| address)
}

fn select(state: &State, selector: &Selector) -> Result<Vec<AbsResourceInstance>, Diagnostic> {
    let (kind, found) = match selector {
        Selector::Exact(target @ Target::Module(_)) => ("module", state.select(target)),
        Selector::Exact(target @ Target::Resource(_)) => ("resource", state.select(target)),
        Selector::Exact(target @ Target::Instance(_)) => ("resource instance", state.select(target)),
        Selector::Wildcard(pattern) => {
            ("address", addresses(state).filter(|it| pattern.contains(it)).collect())
        }
    };
    if !found.is_empty() {
        return Ok(found);
    }
    let error = Diagnostic::error(format!("Unknown {kind}"), format!("The state has no {kind} {selector}."));
    Err(error.hint(LIST_HINT).maybe_hint(suggest_address(&selector.to_string(), addresses(state))))
}

/// The addresses given to a flag, and those in its files, where a line may be empty or a `#` comment.
pub fn flag_addresses<T: FromStr<Err = Diagnostic>>(
    flag: &str,
    given: &[String],
    files: &[PathBuf],
    environment: &Environment,
) -> Result<Vec<T>, Diagnostics> {
    let parse = |text: &str, place: &str| {
        text.parse().map_err(|error: Diagnostic| {
            failure(format!("Invalid -{flag} address {text:?}{place}"), &error.detail)
        })
    };
    let mut addresses = given.iter().map(|text| parse(text, "")).collect::<Result<Vec<T>, _>>()?;
    for path in files {
        let text = fs_err::read_to_string(environment.resolve(path))
            .map_err(|error| failure(format!("Cannot read -{flag}-file"), error))?;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                addresses.push(parse(line, &format!(" at {}:{number}", path.display()))?);
            }
        }
    }
    Ok(addresses)
}
