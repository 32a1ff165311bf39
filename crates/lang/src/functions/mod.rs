//! The built-in functions.
//!
//! [`lookup`] finds a [`Function`], and [`Function::call`] does everything but evaluate the arguments.
//! Each module lists its signatures in `functions()`; a body sees only arguments that its parameters allow.

mod assumptions;
mod casting;
mod charset;
mod context;
mod crypto;
mod csv;
mod descriptions;
mod encoding;
mod error;
mod file_query;
mod files;
mod format;
mod function;
mod glob;
mod gzip;
mod limits;
mod lists;
mod mappings;
mod marking;
mod network;
mod numeric;
mod pattern;
mod rsa;
mod sequences;
mod sets;
mod text;
mod time;
mod yaml;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use context::{CallContext, FunctionContext, TemplateRenderer};
pub use error::CallError;
pub use file_query::FileQuery;
pub(crate) use file_query::digest_of;
pub use files::clean as clean_path;
pub use function::{Function, Param};
pub(crate) use limits::check_conversion;

static LIBRARY: LazyLock<FxHashMap<&'static str, Function>> = LazyLock::new(|| {
    let families = [
        assumptions::functions(),
        casting::functions(),
        crypto::functions(),
        encoding::functions(),
        files::functions(),
        format::functions(),
        lists::functions(),
        mappings::functions(),
        marking::functions(),
        network::functions(),
        numeric::functions(),
        pattern::functions(),
        sequences::functions(),
        sets::functions(),
        text::functions(),
        time::functions(),
    ];
    families.into_iter().flatten().map(|function| (function.name, function)).collect()
});

/// The function called `name` or `core::name`. The evaluator must catch `convert`, `try` and `can` before it
/// evaluates their arguments; here they only describe arguments that did not fail.
pub fn lookup(name: &str) -> Option<&'static Function> {
    LIBRARY.get(name.strip_prefix("core::").unwrap_or(name))
}

/// Every function, in no particular order.
pub fn all() -> impl Iterator<Item = &'static Function> {
    LIBRARY.values()
}
