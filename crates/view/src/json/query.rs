//! The results of a query in the event stream. The names are Terraform's, but for `managed_as`.

use terrane_engine::{Found, Listing};
use terrane_value::Value;

use super::stream::line;
use super::writer::Writer;
use crate::generate::import_block;

pub(super) fn lines(listing: &Listing) -> String {
    let event = |kind: &str, message: &str, members: &dyn Fn(&mut Writer)| {
        line("info", kind, &format!("{}: {message}", listing.address), |json| {
            json.key(kind).object(|json| {
                json.key("address").string(&listing.address);
                json.key("resource_type").string(&listing.resource_type);
                members(json);
            });
        })
    };
    let mut out = event("list_start", "Starting query...", &|json| {
        if listing.config.children().iter().any(|it| !it.is_null()) {
            json.key("input_config").value(&without_secrets(&listing.config));
        }
    });
    for found in &listing.found {
        out += &event("list_resource_found", "Result found", &|json| result(json, listing, found));
    }
    out + &event("list_complete", "List complete", &|json| json.key("total").literal(listing.found.len()))
}

fn result(json: &mut Writer, listing: &Listing, found: &Found) {
    json.key("display_name").string(&found.display_name);
    json.key("identity").value(&found.identity);
    json.key("identity_version").literal(listing.identity_version);
    found.object.iter().for_each(|object| json.key("resource_object").value(&without_secrets(object)));
    found.managed_as.iter().for_each(|address| json.key("managed_as").display(address));
    if let Some(generated) = &found.generated {
        json.key("config").string(generated.block.trim_end());
        json.key("import_config").string(import_block(generated, &found.identity).trim_end());
    }
}

/// The stream ends up in logs.
fn without_secrets(value: &Value) -> Value {
    value.transform(&mut |_, part| if part.is_marked() { Value::null(part.ty().clone()) } else { part })
}
