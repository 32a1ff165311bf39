//! A Consul session, which ends by itself soon after its process does.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value as Json, json};
use terrane_http::Method;

use super::agent::Agent;
use crate::BackendResult;

const RENEWAL_PERIOD: Duration = Duration::from_secs(5);

/// Renewed in the background until it is dropped.
pub struct Session {
    pub id: String,
    _renewing: mpsc::Sender<()>,
}

impl Session {
    pub fn create(agent: &Arc<Agent>) -> BackendResult<Session> {
        let terms = json!({"Name": "terrane state lock", "TTL": "15s", "LockDelay": "5s"});
        let reply = agent.send(&agent.request(Method::PUT, "session/create").json(&terms))?.success()?;
        let id = reply.json::<Json>()?["ID"].as_str().ok_or_else(|| reply.garbled())?.to_owned();

        let (renewing, dropped) = mpsc::channel();
        let (agent, renewal) = (agent.clone(), agent.request(Method::PUT, &format!("session/renew/{id}")));
        std::thread::spawn(move || {
            while dropped.recv_timeout(RENEWAL_PERIOD) == Err(RecvTimeoutError::Timeout) {
                // If the session expires, the next write or check of the lock finds out.
                let _ = agent.send(&renewal);
            }
        });
        Ok(Session { id, _renewing: renewing })
    }
}

pub fn destroy(agent: &Agent, id: &str) -> BackendResult<()> {
    Ok(agent.send(&agent.request(Method::PUT, &format!("session/destroy/{id}")))?.success().map(drop)?)
}
