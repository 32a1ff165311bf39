//! The outputs that the service keeps beside a state, for readers that may not see the rest.

use serde_json::Value as Json;
use terrane_http::escape;
use terrane_state::{Output, State};
use terrane_value::json::{decode, decode_implied, decode_type, encode, encode_type, push_string};

use super::Hosted;
use super::api::{id, text};
use crate::{BackendError, BackendResult};

/// The outputs in the form of `show -json`. `None` for an encrypted state, whose outputs are secret too.
pub(super) fn document(bytes: &[u8]) -> Option<String> {
    let mut members = Vec::new();
    for (name, Output { value, sensitive, .. }) in &State::decode(bytes).ok()?.outputs {
        let mut member = String::new();
        push_string(name, &mut member);
        let (ty, value) = (encode_type(value.ty()), encode(value, value.ty()).ok()?);
        members.push(format!("{member}:{{\"sensitive\":{sensitive},\"value\":{value},\"type\":{ty}}}"));
    }
    Some(format!("{{{}}}", members.join(",")))
}

impl Hosted {
    /// A state with nothing but the outputs, if the token may read only those.
    pub fn outputs_alone(&self, workspace: &str) -> BackendResult<Option<State>> {
        let Some(found) = self.find(workspace)?.filter(|found| !found.may_read_state) else {
            return Ok(None);
        };
        let mut state = State::default();
        for listed in self.api.list(&found.path("current-state-version-outputs"), &[])? {
            let name = text(&listed, "name").unwrap_or_default();
            let unreadable =
                || BackendError::Fatal(format!("The service does not give the output {name:?}."));
            // The list leaves out sensitive values.
            let whole = match listed["attributes"]["sensitive"] == true {
                true => self.api.find(&format!("state-version-outputs/{}", escape(id(&listed))))?,
                false => Some(listed.clone()),
            };
            let output = whole.and_then(|whole| output(&whole["attributes"])).ok_or_else(unreadable)?;
            state.outputs.insert(name.into(), output);
        }
        Ok(Some(state))
    }
}

fn output(attributes: &Json) -> Option<Output> {
    let text = attributes["value"].to_string();
    let value = match decode_type(&attributes["detailed-type"].to_string()) {
        Ok(ty) => decode(&text, &ty),
        Err(_) => decode_implied(&text),
    };
    Some(Output::new(value.ok()?, attributes["sensitive"] == true))
}
