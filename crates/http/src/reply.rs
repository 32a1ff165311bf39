//! What a server answered, and what its errors mean.

use std::collections::BTreeMap;

use http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use url::Url;

use crate::{Error, Result};

/// AWS gives these passing faults the status 400 or 409.
const PASSING_CODES: [&str; 9] = [
    "ConditionalRequestConflict",
    "IDPCommunicationError",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "RequestTimeoutException",
    "Throttling",
    "ThrottlingException",
    "TransactionConflictException",
];

pub struct Reply {
    pub status: u16,
    /// Empty if it went to a file.
    pub body: Vec<u8>,
    /// After redirects: relative addresses start here.
    pub url: Url,
    /// An earlier attempt failed, and may have been carried out all the same.
    pub is_repeat: bool,
    pub(crate) headers: HeaderMap,
    /// For messages.
    pub(crate) request: String,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)))
    }

    pub fn required_header(&self, name: &str) -> Result<String> {
        self.header(name).map(str::to_owned).ok_or_else(|| self.garbled())
    }

    /// The name that AWS or Azure gives an error, for programs to decide by.
    pub fn error_code(&self) -> Option<String> {
        if self.is_success() {
            return None;
        }
        let in_json = || Some(self.json::<Json>().ok()?["__type"].as_str()?.rsplit('#').next()?.to_owned());
        self.header("x-ms-error-code").map(str::to_owned).or_else(in_json).or_else(|| self.xml_text("Code"))
    }

    pub fn has_error_code(&self, code: &str) -> bool {
        self.error_code().as_deref() == Some(code)
    }

    pub fn success(self) -> Result<Reply> {
        if self.is_success() { Ok(self) } else { Err(self.error()) }
    }

    /// `None` for "not found".
    pub fn found(self) -> Result<Option<Reply>> {
        if self.status == 404 { Ok(None) } else { self.success().map(Some) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|_| self.garbled())
    }

    /// The text of each XML element with this name.
    pub fn xml_texts(&self, element: &str) -> Vec<String> {
        use quick_xml::events::Event;
        let document = String::from_utf8_lossy(&self.body);
        let document = document.trim_start_matches('\u{feff}');
        let (mut reader, mut texts) = (quick_xml::Reader::from_str(document), Vec::new());
        loop {
            match reader.read_event() {
                Ok(Event::Start(start)) if start.local_name().as_ref() == element.as_bytes() => {
                    let text = reader.read_text(start.name()).unwrap_or_default();
                    texts.extend(quick_xml::escape::unescape(&text).map(String::from));
                }
                Ok(Event::Eof) | Err(_) => return texts,
                Ok(_) => {}
            }
        }
    }

    /// For each XML element with this name, the text of the elements in it, at any depth, by their names.
    pub fn xml_records(&self, element: &str) -> Result<Vec<BTreeMap<String, String>>> {
        use quick_xml::events::Event;
        let document = String::from_utf8_lossy(&self.body);
        let document = document.trim_start_matches('\u{feff}');
        let mut reader = quick_xml::Reader::from_str(document);
        let (mut records, mut record, mut text_start) = (Vec::new(), None, None);
        loop {
            let position = reader.buffer_position() as usize;
            match reader.read_event().map_err(|_| self.garbled())? {
                Event::Start(start) if start.local_name().as_ref() == element.as_bytes() => {
                    record = Some(BTreeMap::new());
                }
                Event::Start(_) => text_start = Some(reader.buffer_position() as usize),
                Event::End(end) if end.local_name().as_ref() == element.as_bytes() => {
                    records.extend(record.take())
                }
                Event::End(end) => {
                    let text = text_start.take().and_then(|start| document.get(start..position));
                    if let Some((record, text)) = record.as_mut().zip(text) {
                        let name = String::from_utf8_lossy(end.local_name().as_ref()).into_owned();
                        record.insert(
                            name,
                            quick_xml::escape::unescape(text).map_err(|_| self.garbled())?.into(),
                        );
                    }
                }
                Event::Eof if record.is_some() => return Err(self.garbled()),
                Event::Eof => return Ok(records),
                _ => {}
            }
        }
    }

    pub fn xml_text(&self, element: &str) -> Option<String> {
        self.xml_texts(element).into_iter().find(|text| !text.is_empty())
    }

    pub fn garbled(&self) -> Error {
        Error::Fatal(format!("{} gave an answer in an unexpected form.", self.request))
    }

    pub fn error(&self) -> Error {
        let message = format!("{} failed with status {}. {}", self.request, self.status, self.explanation());
        let message = message.trim_end().to_owned();
        if self.is_passing_fault() { Error::Transient(message) } else { Error::Fatal(message) }
    }

    /// Only the code and the message: the rest of an error document may echo the request's credentials.
    fn explanation(&self) -> String {
        const FIELDS: [&str; 10] = [
            "/__type",
            "/error",
            "/error/message",
            "/error_description",
            "/message",
            "/Message",
            "/Errors/0/What",
            "/errors/0",
            "/errors/0/title",
            "/errors/0/detail",
        ];
        let parts: Vec<String> = match (self.json::<Json>(), self.body.trim_ascii_start().first()) {
            (Ok(json), _) => {
                FIELDS.iter().filter_map(|field| Some(json.pointer(field)?.as_str()?.to_owned())).collect()
            }
            (_, Some(b'<' | 0xef)) => {
                ["Code", "Message"].iter().filter_map(|name| self.xml_text(name)).collect()
            }
            _ => vec![self.text()],
        };
        let text = parts.join(": ");
        text.lines().next().unwrap_or_default().chars().filter(|c| !c.is_control()).take(400).collect()
    }

    pub(crate) fn is_passing_fault(&self) -> bool {
        match self.status {
            408 | 429 | 500 | 502.. => true,
            400 | 409 => self.error_code().is_some_and(|code| PASSING_CODES.contains(&code.as_str())),
            _ => false,
        }
    }
}
