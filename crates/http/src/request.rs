//! What to send. Its path goes out exactly as it is given.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Position, Url};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const NOT_IN_A_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}').add(b'\\');

/// Escapes all but letters, digits and `-_.~`.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// [`escape`] that keeps slashes.
pub fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

pub fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn encode_pairs<K: AsRef<str>, V: AsRef<str>>(pairs: &[(K, V)]) -> String {
    let pairs =
        pairs.iter().map(|(key, value)| format!("{}={}", escape(key.as_ref()), escape(value.as_ref())));
    pairs.collect::<Vec<_>>().join("&")
}

/// The value of an `Authorization` header.
pub fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// The user and the password in a URL.
pub(crate) fn login_in(url: &Url) -> Option<(String, String)> {
    let has_one = !url.username().is_empty() || url.password().is_some();
    has_one.then(|| (unescape(url.username()), unescape(url.password().unwrap_or_default())))
}

/// Without the port if that is the scheme's usual one.
pub fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// Without the password and the query, which may be secret.
pub fn public_form(url: &Url) -> String {
    format!("{}://{}{}", url.scheme(), host_and_port(url), url.path())
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// Its own path is [`Request::path`] with `.` and `..` resolved.
    url: Url,
    path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: bytes::Bytes,
    has_secret_path: bool,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Request {
        let path = url.path().to_owned();
        Request { method, path, url, headers: Vec::new(), body: bytes::Bytes::new(), has_secret_path: false }
    }

    /// `None` unless the text is an http or https URL.
    pub fn parse(method: Method, text: &str) -> Option<Request> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let before_query = text.trim().split(['?', '#']).next()?;
        let written = before_query.split_once("://").and_then(|(_, rest)| rest.get(rest.find('/')?..));
        let path = utf8_percent_encode(written.unwrap_or(url.path()), NOT_IN_A_PATH).to_string();
        Some(Request { path, ..Request::new(method, url) })
    }

    /// Adds an escaped path to the request's own.
    #[must_use]
    pub fn below(mut self, escaped_path: &str) -> Request {
        self.path = format!("{}/{escaped_path}", self.path.trim_end_matches('/'));
        self.url.set_path(&self.path);
        self
    }

    /// The same method, headers and body for another address.
    #[must_use]
    pub fn sent_to(self, url: Url) -> Request {
        Request { path: url.path().to_owned(), url, ..self }
    }

    /// The request with `.` and `..` in its path resolved, if that makes it another.
    pub fn resolved(&self) -> Option<Request> {
        (self.path != self.url.path()).then(|| self.clone().sent_to(self.url.clone()))
    }

    /// For all but the path, which a URL cannot hold unchanged.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Escaped.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// See [`public_form`].
    pub fn public_form(&self) -> String {
        format!("{}://{}{}", self.url.scheme(), host_and_port(&self.url), self.path)
    }

    /// For an address that grants access by itself. Errors then name only the server, after redirects too.
    #[must_use]
    pub fn with_secret_path(self) -> Request {
        Request { has_secret_path: true, ..self }
    }

    pub(crate) fn describe(&self) -> String {
        match self.has_secret_path {
            true => format!("{} {}://{}/...", self.method, self.url.scheme(), host_and_port(&self.url)),
            false => format!("{} {}", self.method, self.public_form()),
        }
    }

    pub fn header_value(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Request {
        self.headers.push((name.to_lowercase(), value.into()));
        self
    }

    #[must_use]
    pub fn maybe_header(self, name: &str, value: Option<impl Into<String>>) -> Request {
        value.into_iter().fold(self, |request, value| request.header(name, value))
    }

    #[must_use]
    pub fn headers(self, headers: &[(impl AsRef<str>, String)]) -> Request {
        headers.iter().fold(self, |request, (name, value)| request.header(name.as_ref(), value))
    }

    /// Adds to the query what is escaped already.
    #[must_use]
    pub fn raw_query(mut self, pairs: &str) -> Request {
        let earlier = self.url.query().map(|query| format!("{query}&")).unwrap_or_default();
        self.url.set_query(Some(&format!("{earlier}{pairs}")));
        self
    }

    #[must_use]
    pub fn query(self, name: &str, value: &str) -> Request {
        self.raw_query(&encode_pairs(&[(name, value)]))
    }

    #[must_use]
    pub fn maybe_query(self, name: &str, value: Option<&str>) -> Request {
        value.into_iter().fold(self, |request, value| request.query(name, value))
    }

    #[must_use]
    pub fn bearer(self, token: &str) -> Request {
        self.header("authorization", format!("Bearer {token}"))
    }

    #[must_use]
    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Request {
        Request { body: body.into().into(), ..self.header("content-type", content_type) }
    }

    #[must_use]
    pub fn json(self, body: &serde_json::Value) -> Request {
        self.body("application/json", body.to_string())
    }

    #[must_use]
    pub fn form<K: AsRef<str>, V: AsRef<str>>(self, pairs: &[(K, V)]) -> Request {
        self.body("application/x-www-form-urlencoded", encode_pairs(pairs))
    }
}
