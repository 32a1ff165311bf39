//! Consul's HTTP interface to keys and transactions.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use terrane_http::{
    Client, Method, Options, Reply, Request, Tls, basic_authorization, escape_path, host_and_port,
};
use url::Url;

use crate::remote::from_base64;
use crate::remote::settings::{Settings, read_file};
use crate::{BackendError, BackendResult};

/// For what only the environment can set.
const NO_SETTING: &str = "";

pub struct Agent {
    http: Client,
    base: Url,
    datacenter: Option<String>,
    headers: Vec<(&'static str, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Entry {
    value: Option<String>,
    pub modify_index: u64,
    pub session: Option<String>,
}

pub enum Transaction {
    /// With the last entry that the operations gave.
    Committed(Entry),
    /// A condition failed, or an operation that has one was denied.
    RolledBack(BackendError),
}

impl Entry {
    pub fn bytes(&self) -> Vec<u8> {
        self.value.as_deref().and_then(from_base64).unwrap_or_default()
    }
}

impl Agent {
    pub fn new(settings: &Settings) -> Result<Agent, String> {
        let address = settings.text("address", &["CONSUL_HTTP_ADDR"]).unwrap_or("127.0.0.1:8500".into());
        let usual_scheme = if settings.is_on(NO_SETTING, &["CONSUL_HTTP_SSL"])? { "https" } else { "http" };
        let scheme = settings.text("scheme", &[]).unwrap_or(usual_scheme.into());
        let address = if address.contains("://") { address } else { format!("{scheme}://{address}") };

        let file = |name, variable| {
            settings.text(name, &[variable]).map(|path| read_file(&settings.environment, &path)).transpose()
        };
        let (certificate, key) =
            (file("cert_file", "CONSUL_CLIENT_CERT")?, file("key_file", "CONSUL_CLIENT_KEY")?);
        if certificate.is_some() != key.is_some() {
            return Err("\"cert_file\" and \"key_file\" must be set together".into());
        }
        let tls = Tls {
            authorities: file("ca_file", "CONSUL_CACERT")?,
            identity: certificate.zip(key),
            ..Tls::default()
        };
        let tls =
            tls.skipping_checks_if(settings.flag(NO_SETTING, &["CONSUL_HTTP_SSL_VERIFY"])? == Some(false));

        let token = match settings.text("access_token", &["CONSUL_HTTP_TOKEN"]) {
            None => file(NO_SETTING, "CONSUL_HTTP_TOKEN_FILE")?.map(|token| token.trim().to_owned()),
            token => token,
        };
        let login = settings.text("http_auth", &["CONSUL_HTTP_AUTH"]);
        let login = login.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((&login, ""));
            basic_authorization(user, password)
        });
        let headers = [
            ("x-consul-token", token),
            ("authorization", login),
            ("x-consul-namespace", settings.variable(&["CONSUL_NAMESPACE"])),
            ("x-consul-partition", settings.variable(&["CONSUL_PARTITION"])),
        ];
        let base = Request::parse(Method::GET, &address);
        Ok(Agent {
            http: Client::new(&settings.environment, Options { tls, ..Options::default() }),
            base: base
                .ok_or("\"address\" with its \"scheme\" must be a valid http or https URL")?
                .url()
                .clone(),
            datacenter: settings.text("datacenter", &[]),
            headers: headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        })
    }

    pub fn name(&self) -> String {
        let host = host_and_port(&self.base);
        self.datacenter.as_ref().map_or(host.to_owned(), |datacenter| format!("{datacenter}@{host}"))
    }

    pub fn request(&self, method: Method, path: &str) -> Request {
        let request = Request::new(method, self.base.clone()).below(&format!("v1/{}", escape_path(path)));
        request.maybe_query("dc", self.datacenter.as_deref()).headers(&self.headers)
    }

    pub fn send(&self, request: &Request) -> BackendResult<Reply> {
        Ok(self.http.send(request)?)
    }

    fn lookup(&self, key: &str) -> Request {
        self.request(Method::GET, &format!("kv/{key}")).query("consistent", "")
    }

    pub fn get(&self, key: &str) -> BackendResult<Option<Entry>> {
        let entries = self.send(&self.lookup(key))?.found()?.map(|reply| reply.json::<Vec<Entry>>());
        Ok(entries.transpose()?.and_then(|entries| entries.into_iter().next()))
    }

    /// The keys that start with `prefix`, each cut after the next slash.
    pub fn keys(&self, prefix: &str) -> BackendResult<Vec<String>> {
        let reply = self.send(&self.lookup(prefix).query("keys", "").query("separator", "/"))?.found()?;
        Ok(reply.map_or(Ok(Vec::new()), |reply| reply.json())?)
    }

    pub fn put(&self, key: &str, value: &[u8]) -> BackendResult<()> {
        let request = self.request(Method::PUT, &format!("kv/{key}")).body("application/octet-stream", value);
        Ok(self.send(&request)?.success().map(drop)?)
    }

    pub fn delete(&self, key: &str) -> BackendResult<()> {
        Ok(self.send(&self.request(Method::DELETE, &format!("kv/{key}")))?.success().map(drop)?)
    }

    pub fn transact(&self, operations: &[Json]) -> BackendResult<Transaction> {
        let wrapped = operations.iter().map(|operation| json!({"KV": operation})).collect();
        let reply = self.send(&self.request(Method::PUT, "txn").json(&wrapped))?;
        if reply.status != 409 {
            let reply = reply.success()?;
            let answer: Json = reply.json()?;
            let last = answer["Results"].as_array().and_then(|results| results.last());
            let entry = last.and_then(|result| Entry::deserialize(&result["KV"]).ok());
            return Ok(Transaction::Committed(entry.ok_or_else(|| reply.garbled())?));
        }
        // A denial has the same status as a failed condition, but also hits operations that have no condition.
        let has_no_condition = |error: &Json| {
            let operation = error["OpIndex"].as_u64().and_then(|index| operations.get(index as usize));
            operation.is_some_and(|operation| operation["Verb"] == "set" || operation["Verb"] == "delete")
        };
        if reply.json::<Json>()?["Errors"]
            .as_array()
            .is_some_and(|errors| errors.iter().any(has_no_condition))
        {
            return Err(reply.error().into());
        }
        Ok(Transaction::RolledBack(reply.error().into()))
    }
}
