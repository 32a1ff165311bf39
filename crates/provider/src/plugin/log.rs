//! From the lines that a provider prints to entries of the log.

use serde_json::{Map, Value as Json};
use terrane_environment::{Level, Log};

pub fn forward(log: &Log, line: &str) {
    match structured(line) {
        Some((level, message)) => log.write(level, message),
        None => log.write(tagged_level(line), line),
    }
}

fn structured(line: &str) -> Option<(Level, String)> {
    let fields: Map<String, Json> = serde_json::from_str(line).ok()?;
    let level = Level::named(fields.get("@level")?.as_str()?)?;
    let mut message = fields.get("@message")?.as_str()?.to_owned();
    message.extend(
        fields.iter().filter(|(key, _)| !key.starts_with('@')).map(|(key, value)| format!(" {key}={value}")),
    );
    Some((level, message))
}

fn tagged_level(line: &str) -> Level {
    let tag = line.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    tag.and_then(|(name, _)| Level::named(name)).unwrap_or(Level::Debug)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_level_of_both_kinds_of_line() {
        let line = r#"{"@level":"warn","@message":"slow","@timestamp":"t","tries":2}"#;
        assert_eq!(structured(line), Some((Level::Warn, "slow tries=2".to_owned())));
        assert_eq!(tagged_level("2026/01/01 [ERROR] no"), Level::Error);
        assert_eq!(tagged_level("plain"), Level::Debug);
    }
}
