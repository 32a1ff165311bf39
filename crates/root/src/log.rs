//! `TF_LOG`: what terrane is doing, on standard error or in the file that `TF_LOG_PATH` names.
//!
//! Lines hold names, paths and addresses, and never a value.

use std::fmt::Arguments;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use parking_lot::Mutex;

static LOG: LazyLock<Option<Mutex<Box<dyn Write + Send>>>> = LazyLock::new(|| {
    let level = ["TF_LOG_CORE", "TF_LOG"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))?;
    if matches!(level.to_ascii_lowercase().as_str(), "off" | "error" | "warn") {
        return None;
    }
    let file = std::env::var_os("TF_LOG_PATH")
        .and_then(|path| File::options().create(true).append(true).open(path).ok());
    Some(Mutex::new(match file {
        Some(file) => Box::new(file),
        None => Box::new(std::io::stderr()),
    }))
});

pub fn info(message: Arguments<'_>) {
    if let Some(log) = &*LOG {
        // A log that cannot be written must not stop the run.
        let _ = log.lock().write_all(format!("{:.3} [INFO]  {message}\n", jiff::Timestamp::now()).as_bytes());
    }
}
