//! `modules.json`: where each module call's files are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use terrane_addr::{ModulePath, OPENTOFU_HOST, TERRAFORM_HOST};
use terrane_config::{LocatedModule, ModuleRequest, ModuleSource, clean_path, parse_version};
use terrane_diag::Diagnostic;

use crate::files;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Record {
    /// The names of the calls, joined by dots.
    pub key: String,
    pub source: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    pub dir: PathBuf,
}

/// Why a record does not answer a request.
pub(super) enum Mismatch {
    Source,
    Version,
}

impl Record {
    pub fn new(request: &ModuleRequest, module: &LocatedModule) -> Record {
        let version = module.version.as_ref().map(ToString::to_string).unwrap_or_default();
        Record {
            key: key_of(&request.path),
            source: request.source.to_string(),
            version,
            dir: module.dir.clone(),
        }
    }

    pub fn answer(
        &self,
        request: &ModuleRequest,
        is_folder: impl FnOnce(&Path) -> bool,
    ) -> Result<LocatedModule, Mismatch> {
        if ModuleSource::parse(&self.source).map(without_default_host)
            != Ok(without_default_host(request.source.clone()))
        {
            return Err(Mismatch::Source);
        }
        let version = (!self.version.is_empty()).then(|| parse_version(&self.version).ok()).flatten();
        if !request.constraints.is_empty()
            && !version.as_ref().is_some_and(|it| request.constraints.allows(it))
        {
            return Err(Mismatch::Version);
        }
        // A peer's `-from-module` can leave a local module somewhere else.
        let dir = local_dir(request).filter(|dir| is_folder(dir)).unwrap_or_else(|| self.dir.clone());
        Ok(LocatedModule { dir, version })
    }
}

/// Each peer records its own registry for a source that names none.
fn without_default_host(mut source: ModuleSource) -> ModuleSource {
    if let ModuleSource::Registry(registry) = &mut source {
        registry.host.take_if(|host| host == OPENTOFU_HOST || host == TERRAFORM_HOST);
    }
    source
}

pub(super) fn key_of(path: &ModulePath) -> String {
    path.names().join(".")
}

/// The folder of a module with a local source.
pub(super) fn local_dir(request: &ModuleRequest) -> Option<PathBuf> {
    let ModuleSource::Local(path) = &request.source else { return None };
    Some(clean_path(&request.parent_dir.join(path).to_string_lossy()).into())
}

#[derive(Serialize, Deserialize)]
struct Document {
    #[serde(rename = "Modules", default)]
    modules: Option<Vec<Record>>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Manifest(pub BTreeMap<String, Record>);

impl Manifest {
    fn path(data_dir: &Path) -> PathBuf {
        data_dir.join("modules/modules.json")
    }

    pub fn load(data_dir: &Path) -> Result<Manifest, Diagnostic> {
        let path = Manifest::path(data_dir);
        let unreadable = |cause: String| {
            Diagnostic::error(
                "Cannot read the list of installed modules",
                format!("{}: {cause}.", path.display()),
            )
            .hint("Run \"terrane init\" to rebuild it.")
        };
        let text = files::read_optional(&path).map_err(|error| unreadable(error.to_string()))?;
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Manifest::default()) };
        let document: Document =
            serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
        Ok(Manifest(
            document.modules.into_iter().flatten().map(|record| (record.key.clone(), record)).collect(),
        ))
    }

    pub fn save(&self, data_dir: &Path) -> Result<(), Diagnostic> {
        let root = Record { dir: ".".into(), ..Record::default() };
        let records =
            [root].into_iter().chain(self.0.values().filter(|record| !record.key.is_empty()).cloned());
        let json =
            serde_json::to_vec(&Document { modules: Some(records.collect()) }).map_err(std::io::Error::from);
        json.and_then(|json| files::write(&Manifest::path(data_dir), &json)).map_err(|error| {
            Diagnostic::error("Cannot write the list of installed modules", format!("{error}."))
        })
    }
}
