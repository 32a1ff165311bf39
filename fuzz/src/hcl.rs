//! The native and the JSON syntax, templates, addresses and the formatter.

use terrane_diag::{Diagnostics, Source};

pub fn read(bytes: &[u8]) {
    let source = Source::register("input.tf", String::from_utf8_lossy(bytes));
    let mut diags = Diagnostics::new();
    terrane_syntax::parse_native(&source, &mut diags);
    terrane_syntax::parse_json(&source, &mut diags);
    terrane_syntax::parse_template(&source, &mut diags);
    diags.absorb(terrane_syntax::parse_traversal(&source));
    diags.absorb(terrane_syntax::format(&source));
    // Showing a diagnostic looks its span up in the source.
    std::hint::black_box(diags.to_string());
}
