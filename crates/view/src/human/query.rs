//! The results of a query, one to a line.

use terrane_engine::{Found, Listing};
use terrane_value::{Value, json};

use crate::style::{Paint, Style, put};

pub fn listings(all: &[Listing], style: Style) -> String {
    let mut out = String::new();
    for listing in all {
        let identities: Vec<String> = listing.found.iter().map(|found| identity(&found.identity)).collect();
        let width = identities.iter().map(|it| it.chars().count()).max().unwrap_or(0);
        for (found, identity) in listing.found.iter().zip(identities) {
            let line =
                format!("{}   {identity:width$}   {}", listing.address, printable(&found.display_name));
            put!(out, "{}{}\n", line.trim_end(), mark(found, style));
        }
        if listing.found.is_empty() {
            put!(out, "{}   {}\n", listing.address, style.tint(Paint::Dim, "(no results)"));
        } else if listing.is_full {
            let note = format!("(the limit of {} is reached, so there may be more)", listing.found.len());
            put!(out, "{}\n", style.tint(Paint::Yellow, &note));
        }
        out.push('\n');
    }
    out
}

fn mark(found: &Found, style: Style) -> String {
    let text = found.managed_as.as_ref().map(|address| format!("   (managed as {address})"));
    text.map(|text| style.paint(Paint::Dim, &text)).unwrap_or_default()
}

fn identity(identity: &Value) -> String {
    let members = identity.as_fields().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let member = |(name, value): (_, &Value)| match value.as_str() {
        Some(text) => format!("{name}={}", printable(text)),
        None => format!("{name}={}", json::encode_plain(value).unwrap_or_default()),
    };
    members.map(member).collect::<Vec<_>>().join(",")
}

/// Whoever named an object must not be able to add lines or to steer the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|it| if it.is_control() { it.escape_default().to_string() } else { it.to_string() })
        .collect()
}
