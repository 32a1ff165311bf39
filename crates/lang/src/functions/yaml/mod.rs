//! YAML, read and written as the reference does: YAML 1.1's syntax, with its own rules for scalars.
//!
//! `saphyr-parser` 0.5 is ruled out: it refuses files that the reference reads (a line within `[...]` or quotes that is
//! not indented), and adds a line break to a `|` scalar that ends the file. `libyaml-safer` 0.3 panics on that scalar.

mod cursor;
mod emit;
mod parse;
mod resolve;
mod scalar;

pub(super) use emit::encode;
pub(super) use parse::decode;
