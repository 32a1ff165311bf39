//! What a saved plan keeps of the settings: the place, whatever the environment says later, and never the token.

use serde_json::{Value as Json, json};
use terrane_config::{Module, Snapshot};

use super::CLOUD;
use crate::backend::BackendRecord;
use crate::{Root, StateFiles, Storage};

impl Storage {
    /// The record for a saved plan. A token that is written in the block is also taken out of `snapshot`.
    pub(crate) fn record_for_plan(&self, module: &Module, snapshot: &mut Snapshot) -> Option<BackendRecord> {
        let mut record = self.record.clone()?;
        let Some(hosted) = self.store.backend().hosted() else { return Some(record) };
        record.config.remove("token");
        record.config.insert("hostname".into(), hosted.hostname().into());
        record.config.insert("organization".into(), hosted.organization().into());
        if let Some(name) = hosted.only_workspace().filter(|_| record.kind == CLOUD) {
            record.config.insert("workspaces".into(), json!({ "name": name }));
        }
        blank_token(module, snapshot);
        Some(record)
    }
}

/// Keeps the length, so that every place in the file stays where it was.
fn blank_token(module: &Module, snapshot: &mut Snapshot) -> Option<()> {
    let items = module.backend.as_ref()?.body.items();
    let token = &items.attribute("token").filter(|it| it.expr.free_traversals().is_empty())?.expr;
    let source = token.span.source.source()?;
    let place = token.span.start as usize..token.span.end as usize;
    let written = source.text.get(place.clone()).filter(|written| written.starts_with('"'))?;
    let blank = format!("{:1$}", "\"\"", written.len());
    let mut texts = snapshot.folders.values_mut().flat_map(|files| files.values_mut());
    let text = texts.find(|text| text.ends_with(&source.text))?;
    // A byte order mark may come before what was parsed.
    let skipped = text.len() - source.text.len();
    text.replace_range(skipped + place.start..skipped + place.end, &blank);
    Some(())
}

impl Root {
    /// A saved plan's record, with the token that `init` recorded here, if that is for the same host.
    pub(crate) fn with_recorded_token(&self, mut planned: BackendRecord) -> BackendRecord {
        let token = || {
            let own = BackendRecord::load(&self.data_path()).ok()??;
            let token = own.config.get("token").filter(|token| token.is_string())?;
            let backend = self.connect(Some(&own), &StateFiles::default()).ok()?;
            let host = planned.config.get("hostname").and_then(Json::as_str)?;
            (backend.hosted()?.hostname() == host).then(|| token.clone())
        };
        if let Some(token) = token() {
            planned.config.insert("token".into(), token);
        }
        planned
    }
}
