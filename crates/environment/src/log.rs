//! The log that `TF_LOG` asks for: terrane's own steps, and what providers say.
//!
//! terrane's own lines hold names, paths and addresses, and never a value. A provider's can hold anything.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use crate::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    const ALL: [Level; 5] = [Level::Trace, Level::Debug, Level::Info, Level::Warn, Level::Error];

    fn name(self) -> &'static str {
        ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"][self as usize]
    }

    pub fn named(name: &str) -> Option<Level> {
        Level::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name))
    }
}

/// The lines of one speaker. Each is appended whole, so any number of logs can share a file.
pub struct Log {
    /// `None` for terrane itself.
    module: Option<String>,
    threshold: Level,
    as_json: bool,
    /// `None` for standard error.
    file: Option<File>,
}

impl Environment {
    /// Notes one of terrane's own steps. There are few, so the file is opened for each.
    pub fn log(&self, message: impl Display) {
        Log::of_core(self).into_iter().for_each(|log| log.write(Level::Info, &message));
    }
}

impl Log {
    /// The log of terrane's own steps, if the user asked for one.
    fn of_core(environment: &Environment) -> Option<Log> {
        Log::open(environment, "TF_LOG_CORE", None)
    }

    /// The log of the provider with this type name, if the user asked for one.
    pub fn of_provider(environment: &Environment, name: &str) -> Option<Log> {
        Log::open(environment, "TF_LOG_PROVIDER", Some(format!("provider.{name}")))
    }

    fn open(environment: &Environment, own_switch: &str, module: Option<String>) -> Option<Log> {
        let setting = environment.variable(own_switch).or_else(|| environment.variable("TF_LOG"));
        let setting = setting.filter(|setting| !setting.eq_ignore_ascii_case("off"))?;
        // As in the reference, a relative path starts where the command was typed, even under `-chdir`.
        let append = |path| File::options().create(true).append(true).mode(0o600).open(path).ok();
        Some(Log {
            module,
            // As in the reference, any other word means everything.
            threshold: Level::named(setting).unwrap_or(Level::Trace),
            as_json: setting.eq_ignore_ascii_case("json"),
            file: environment.raw_variable("TF_LOG_PATH").and_then(append),
        })
    }

    pub fn write(&self, level: Level, message: impl Display) {
        if level < self.threshold {
            return;
        }
        let line = self.line(level, message) + "\n";
        // A log that cannot be written must not fail the run.
        let _ = match self.file.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => std::io::stderr().write_all(line.as_bytes()),
        };
    }

    fn line(&self, level: Level, message: impl Display) -> String {
        let (now, level) = (jiff::Timestamp::now(), level.name());
        if self.as_json {
            let mut entry = serde_json::json!({
                "@level": level.to_lowercase(), "@message": message.to_string(), "@timestamp": now.to_string(),
            });
            if let Some(module) = &self.module {
                entry["@module"] = module.as_str().into();
            }
            return entry.to_string();
        }
        let tag = format!("[{level}]");
        match &self.module {
            Some(module) => format!("{now:.3} {tag} {module}: {message}"),
            None => format!("{now:.3} {tag:7} {message}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What terrane and a provider write at three levels under these switches.
    fn lines(switches: &[(&str, &str)]) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let start = Environment::default().with_variable("TF_LOG_PATH", file.path());
        let environment =
            switches.iter().fold(start, |so_far, (name, value)| so_far.with_variable(name, value));
        for log in [Log::of_core(&environment), Log::of_provider(&environment, "null")].iter().flatten() {
            [Level::Debug, Level::Info, Level::Error].into_iter().for_each(|level| log.write(level, "word"));
        }
        std::fs::read_to_string(file).unwrap().lines().map(String::from).collect()
    }

    #[test]
    fn each_speaker_has_its_own_switch() {
        let lines = lines(&[("TF_LOG", "info"), ("TF_LOG_PROVIDER", "ERROR")]);
        let untimed: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap().1).collect();
        assert_eq!(untimed, ["[INFO]  word", "[ERROR] word", "[ERROR] provider.null: word"]);
    }

    #[test]
    fn nothing_is_written_unless_asked_for() {
        assert!(lines(&[]).is_empty() && lines(&[("TF_LOG", "off"), ("TF_LOG_CORE", "")]).is_empty());
    }

    #[test]
    fn every_line_of_a_json_log_is_json() {
        let lines = lines(&[("TF_LOG", "json")]);
        assert_eq!(lines.len(), 6);
        for line in lines {
            assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap()["@message"], "word");
        }
    }
}
