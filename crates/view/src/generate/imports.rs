//! The file that adopts the results of a query: a `resource` block and an `import` for each.

use terrane_diag::Source;
use terrane_engine::{GeneratedImport, Listing};
use terrane_value::Value;

use super::write::literal;
use super::{Adopted, HEADER, link};
use crate::style::put;

/// `None` if there is nothing to import. First makes the blocks in `listings` refer to each other.
pub fn generated_imports(listings: &mut [Listing]) -> Option<String> {
    let found = listings.iter_mut().flat_map(|listing| &mut listing.found);
    let mut all: Vec<_> = found.filter_map(|it| Some((it.generated.as_mut()?, &it.identity))).collect();
    let mut adopted: Vec<_> = all
        .iter()
        .map(|(it, _)| Adopted { address: &it.address, value: &it.value, block: Some(it.block.clone()) })
        .collect();
    link(&mut adopted);
    let linked: Vec<_> = adopted.into_iter().map(|it| it.block.unwrap_or_default()).collect();
    let mut out = String::from(HEADER);
    for ((import, identity), block) in all.iter_mut().zip(linked) {
        import.block = block;
        put!(out, "\n{}\n\n{}", import.block.trim_end(), import_block(import, identity));
    }
    (!all.is_empty()).then_some(out)
}

pub(crate) fn import_block(import: &GeneratedImport, identity: &Value) -> String {
    let mut text = format!("import {{\nto = {}\n", import.address);
    import.provider.iter().for_each(|provider| put!(text, "provider = {provider}\n"));
    text.push_str("identity = ");
    literal(&mut text, identity);
    text.push_str("\n}\n");
    terrane_syntax::format(&Source::register("generated configuration", text.clone())).unwrap_or(text)
}
