//! The settings of a `cloud` block and of the `remote` backend.

use terrane_addr::Provider;
use terrane_value::schema::{Block, NestedBlock, Nesting};
use terrane_value::{Type, Value, convert};

use crate::remote::settings::{Settings, block, optional, required};

pub const DEFAULT_HOST: &str = "app.terraform.io";

pub fn cloud_schema() -> Block {
    let workspaces = block(&[optional(Type::String, "name project"), optional(Type::Dynamic, "tags")]);
    with_workspaces(block(&[optional(Type::String, "hostname organization token")]), workspaces)
}

pub fn remote_schema() -> Block {
    let outer = block(&[optional(Type::String, "hostname token"), required("organization")]);
    with_workspaces(outer, block(&[optional(Type::String, "name prefix")]))
}

fn with_workspaces(mut outer: Block, block: Block) -> Block {
    let nested = NestedBlock { nesting: Nesting::Single, block, min_items: 0, max_items: 0 };
    outer.block_types.insert("workspaces".into(), nested);
    outer
}

/// Which of the organization's workspaces belong to the configuration, and what it calls them.
pub enum Mapping {
    /// One, under its own name: `name` in a `cloud` block, or else `TF_WORKSPACE`.
    Named(String),
    /// One, as the default workspace: `name` in the `remote` backend.
    Default(String),
    /// Those that start so, without that start.
    Prefixed(String),
    Tagged(Tags),
}

pub enum Tags {
    Names(Vec<String>),
    Pairs(Vec<(String, String)>),
}

pub struct Account {
    pub hostname: String,
    pub organization: String,
    pub token: Option<String>,
    pub project: Option<String>,
    pub mapping: Mapping,
}

impl Account {
    pub fn of_cloud(settings: &Settings) -> Result<Account, String> {
        let workspaces = settings.nested("workspaces");
        let text = |name| workspaces.as_ref().and_then(|it| it.text(name, &[]));
        let tags = workspaces.as_ref().and_then(|it| it.get("tags")).map(tags).transpose()?.flatten();
        let mapping = match (text("name"), tags) {
            (Some(_), Some(_)) => return Err("\"name\" and \"tags\" cannot both be set".into()),
            (None, Some(tags)) => Mapping::Tagged(tags),
            (name, None) => Mapping::Named(name.or(settings.variable(&["TF_WORKSPACE"])).ok_or(
                "a workspaces block with \"name\" or \"tags\", or the environment variable TF_WORKSPACE, must be set",
            )?),
        };
        Ok(Account {
            hostname: hostname(settings.text("hostname", &["TF_CLOUD_HOSTNAME"]))?,
            organization: settings.required_text("organization", &["TF_CLOUD_ORGANIZATION"])?,
            token: settings.text("token", &[]),
            project: text("project").or(settings.variable(&["TF_CLOUD_PROJECT"])),
            mapping,
        })
    }

    pub fn of_remote(settings: &Settings) -> Result<Account, String> {
        let text = |name| settings.nested("workspaces").and_then(|it| it.text(name, &[]));
        let mapping = match (text("name"), text("prefix")) {
            (Some(name), None) => Mapping::Default(name),
            (None, Some(prefix)) => Mapping::Prefixed(prefix),
            _ => return Err("\"workspaces\" must set either \"name\" or \"prefix\"".into()),
        };
        Ok(Account {
            hostname: hostname(settings.text("hostname", &[]))?,
            organization: settings.required_text("organization", &[])?,
            token: settings.text("token", &[]),
            project: None,
            mapping,
        })
    }
}

fn hostname(given: Option<String>) -> Result<String, String> {
    Provider::normalize_host(given.as_deref().unwrap_or(DEFAULT_HOST))
        .map_err(|why| format!("\"hostname\" {why}: give a name and perhaps a port, without https://"))
}

/// `None` if there are none.
fn tags(value: &Value) -> Result<Option<Tags>, String> {
    let invalid = || "\"tags\" must be a list or a map of strings".to_owned();
    let ty = if value.ty().is_mapping() { Type::map(Type::String) } else { Type::list(Type::String) };
    let value = convert(value, &ty).map_err(|_| invalid())?;
    let texts = value.children().iter().map(|it| it.as_str().map(str::to_owned).ok_or_else(invalid));
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    Ok(match value.as_fields() {
        _ if texts.is_empty() => None,
        Some(fields) => Some(Tags::Pairs(fields.keys().map(ToString::to_string).zip(texts).collect())),
        // The service would take the search for no filter at all, or for several tags.
        None if texts.iter().any(|name| name.trim().is_empty() || name.contains(',')) => {
            return Err("a tag must not be empty or hold a comma".into());
        }
        None => Some(Tags::Names(texts)),
    })
}
