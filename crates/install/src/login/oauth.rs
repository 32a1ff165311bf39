//! The login protocol: OAuth's authorization code with a proof key, handed back to a port of this machine.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use terrane_http::{Method, Request};
use url::Url;

use crate::error::{Error, Result, bail};
use crate::http::{Http, join, json};

const LONGEST_REQUEST: u64 = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// Browsers open connections that they never use.
const READ_LIMIT: Duration = Duration::from_secs(2);

/// `login.v1` in a host's list of services.
#[derive(Deserialize)]
struct Offer {
    client: String,
    authz: String,
    token: String,
    ports: Option<(u16, u16)>,
    #[serde(default)]
    scopes: Vec<String>,
}

pub struct Authorization<'a> {
    /// What the user opens.
    pub address: Url,
    http: Http<'a>,
    token_address: Url,
    client: String,
    listener: TcpListener,
    redirect: String,
    state: String,
    verifier: String,
}

impl<'a> Authorization<'a> {
    pub(super) fn begin(http: Http<'a>, base: &Url, offer: &serde_json::Value) -> Result<Self> {
        let offer =
            Offer::deserialize(offer).map_err(|error| Error::new(error).within("its login.v1 service"))?;
        let (mut address, token_address) = (join(base, &offer.authz)?, join(base, &offer.token)?);
        if address.scheme() != "https" || token_address.scheme() != "https" {
            bail!("its addresses for logging in are not HTTPS");
        }
        let (first, last) = offer.ports.unwrap_or((0, 0));
        let listener = (first..=last).find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok());
        let listener =
            listener.ok_or_else(|| Error::new(format!("no port from {first} to {last} is free")))?;
        let redirect = format!("http://localhost:{}/login", listener.local_addr()?.port());
        let (state, verifier) = (random_text()?, random_text()?);
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        address.query_pairs_mut().extend_pairs([
            ("client_id", offer.client.as_str()),
            ("response_type", "code"),
            ("redirect_uri", &redirect),
            ("state", &state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        if !offer.scopes.is_empty() {
            address.query_pairs_mut().append_pair("scope", &offer.scopes.join(" "));
        }
        Ok(Authorization {
            address,
            http,
            token_address,
            client: offer.client,
            listener,
            redirect,
            state,
            verifier,
        })
    }

    /// Waits for the browser to come back, and trades its code for the token.
    pub fn finish(&self, keep_waiting: &dyn Fn() -> bool) -> Result<String> {
        let code = self.wait_for_code(keep_waiting)?;
        let request = Request::new(Method::POST, self.token_address.clone()).form(&[
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("client_id", &self.client),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ]);
        let granted: serde_json::Value = json(&self.http.require(&request)?)?;
        granted["access_token"].as_str().map(str::to_owned).ok_or_else(|| Error::new("it gave no token"))
    }

    fn wait_for_code(&self, keep_waiting: &dyn Fn() -> bool) -> Result<String> {
        self.listener.set_nonblocking(true)?;
        while keep_waiting() {
            let Ok((mut stream, _)) = self.listener.accept() else {
                std::thread::sleep(ACCEPT_PAUSE);
                continue;
            };
            let mut query = read_query(&stream).unwrap_or_default();
            if query.get("state") != Some(&self.state) {
                answer(&mut stream, "400 Bad Request", "This is not the login that terrane waits for.");
                continue;
            }
            answer(&mut stream, "200 OK", "You can close this page, and go back to the terminal.");
            let cause = query.remove("error").unwrap_or_default();
            return query
                .remove("code")
                .ok_or_else(|| Error::new(format!("the login was refused ({cause:?})")));
        }
        bail!("the wait for the browser was interrupted")
    }
}

fn random_text() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::new("there is no source of random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// Reads the headers too: closing a connection with unread bytes resets it, and the browser shows an error.
fn read_query(stream: &TcpStream) -> io::Result<HashMap<String, String>> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(READ_LIMIT))?;
    let mut lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines();
    let first = lines.next().transpose()?.unwrap_or_default();
    lines.map_while(io::Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
    let query =
        first.split(' ').nth(1).and_then(|target| target.split_once('?')).map_or("", |(_, query)| query);
    Ok(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
}

fn answer(stream: &mut TcpStream, status: &str, text: &str) {
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", text.len());
    // The login does not depend on the page.
    drop(stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}").as_bytes()));
}
