//! `modules -json`

use terrane_config::Config;

use super::writer::Writer;

/// As Terraform has it: a call's `key` is its own name alone, and without calls the list is null.
pub fn modules(config: &Config) -> String {
    let call = |json: &mut Writer, module: &Config| {
        json.key("key").string(module.path.names().last().map_or("", |name| name));
        json.key("source").string(&module.source.as_ref().map(ToString::to_string).unwrap_or_default());
        json.key("version").string(&module.version.as_ref().map(ToString::to_string).unwrap_or_default());
    };
    Writer::line(|json| {
        json.key("format_version").string("1.0");
        if config.children.is_empty() {
            return json.key("modules").literal("null");
        }
        json.key("modules")
            .array(|json| config.walk().skip(1).for_each(|it| json.object(|json| call(json, it))));
    })
}
