//! The configurations that a provider has accepted without a remark.
//!
//! The instances of a block often have the same one, and each is validated before the plan, in it and in the apply.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest;
use parking_lot::Mutex;
use prost::Message;

use super::wire::Method;
use crate::Response;

/// By the digest of the request, which may be large or secret.
#[derive(Default)]
pub struct Verdicts(Mutex<HashMap<Vec<u8>, Arc<OnceLock<bool>>>>);

impl Verdicts {
    /// Calls `ask`, unless the same request was accepted. If that is under way, it is waited for.
    pub fn judge(&self, rpc: Method, request: &impl Message, ask: impl Fn() -> Response<()>) -> Response<()> {
        let mut key = digest::Context::new(&digest::SHA256);
        key.update(rpc.name().as_bytes());
        key.update(&request.encode_length_delimited_to_vec());
        let verdict = self.0.lock().entry(key.finish().as_ref().to_vec()).or_default().clone();
        let mut own = None;
        let is_accepted = *verdict.get_or_init(|| own.insert(ask()).diagnostics.is_empty());
        own.unwrap_or_else(|| if is_accepted { Response::ok(()) } else { ask() })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use terrane_diag::Diagnostic;

    use super::super::wire::{VALIDATE_DATA, VALIDATE_RESOURCE};
    use super::*;

    #[test]
    fn only_the_same_request_with_a_clean_verdict_is_spared() {
        let (verdicts, calls) = (Verdicts::default(), Cell::new(0));
        let judge = |rpc, request: &str| {
            let response = verdicts.judge(rpc, &request.to_owned(), || {
                calls.set(calls.get() + 1);
                match request {
                    "wrong" => Response::error(Diagnostic::error("No", "")),
                    "old" => {
                        Response { value: Some(()), diagnostics: vec![Diagnostic::warning("Old", "").into()] }
                    }
                    _ => Response::ok(()),
                }
            });
            (calls.take(), response.diagnostics.len())
        };
        let requests = ["a", "a", "b", "wrong", "wrong", "old", "old", "a"];
        let outcomes = requests.map(|request| judge(VALIDATE_RESOURCE, request));
        assert_eq!(outcomes, [(1, 0), (0, 0), (1, 0), (1, 1), (1, 1), (1, 1), (1, 1), (0, 0)]);
        assert_eq!(judge(VALIDATE_DATA, "a"), (1, 0));
    }
}
