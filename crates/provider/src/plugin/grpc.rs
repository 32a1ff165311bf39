//! Just enough gRPC over one HTTP/2 connection: a single request, and a response of one message or many.
//!
//! `tonic` 0.14 is ruled out: an empty call to the null provider costs 57 µs of our CPU with it and 35 µs with this
//! (medians of five runs of 5,000 calls from ten threads), and it adds six crates to the build.

use std::fmt;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::RecvStream;
use h2::client::SendRequest;
use http::header::{CONTENT_TYPE, TE};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Request, Uri};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};

/// A flag for compression, and the length.
const PREFIX: usize = 5;
const LARGEST_MESSAGE: usize = 1 << 30;
/// So wide that a provider never waits for permission to send.
const WINDOW: u32 = 1 << 28;
const FRAME_SIZE: u32 = 1 << 20;

#[derive(Debug)]
pub enum CallError {
    Unimplemented,
    /// The provider answered with a gRPC error, and lives on.
    Refused(String),
    /// The connection broke.
    Broken(String),
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CallError::Unimplemented => f.write_str("it does not implement this operation"),
            CallError::Refused(cause) | CallError::Broken(cause) => f.write_str(cause),
        }
    }
}

impl From<h2::Error> for CallError {
    fn from(error: h2::Error) -> Self {
        CallError::Broken(error.to_string())
    }
}

#[derive(Clone)]
pub struct Channel(SendRequest<Bytes>);

impl Channel {
    /// The connection lasts until the last clone of the channel and the last stream are gone.
    pub async fn over(
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Channel, CallError> {
        let (sender, connection) = h2::client::Builder::new()
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_frame_size(FRAME_SIZE)
            .enable_push(false)
            .handshake(io)
            .await?;
        tokio::spawn(connection);
        Ok(Channel(sender))
    }

    /// The call runs beside the connection, so the caller is woken once, and not for each frame.
    pub async fn call(&self, path: &'static str, request: &impl Message) -> Result<Bytes, CallError> {
        let (channel, body) = (self.clone(), frame(request)?);
        let call = tokio::spawn(async move {
            let mut responses = channel.send(path, body).await?;
            let response = responses.next().await?;
            // Reading on to the status also spares the provider a reset of the stream.
            while response.is_some() && responses.next().await?.is_some() {}
            response.ok_or_else(|| CallError::Refused("its response is empty".to_owned()))
        });
        call.await.unwrap_or_else(|error| Err(CallError::Broken(error.to_string())))
    }

    pub async fn stream(&self, path: &'static str, request: &impl Message) -> Result<Responses, CallError> {
        self.clone().send(path, frame(request)?).await
    }

    async fn send(self, path: &'static str, body: Bytes) -> Result<Responses, CallError> {
        let (response, mut sender) = self.0.ready().await?.send_request(head(path), false)?;
        sender.send_data(body, true)?;
        let (head, body) = response.await?.into_parts();
        check_status(&head.headers)?;
        Ok(Responses { body, buffer: BytesMut::new() })
    }
}

pub struct Responses {
    body: RecvStream,
    buffer: BytesMut,
}

impl Responses {
    pub async fn next(&mut self) -> Result<Option<Bytes>, CallError> {
        loop {
            if let Some(message) = self.take_message()? {
                return Ok(Some(message));
            }
            let Some(chunk) = self.body.data().await.transpose()? else {
                return self.body.trailers().await?.as_ref().map_or(Ok(()), check_status).map(|()| None);
            };
            self.body.flow_control().release_capacity(chunk.len())?;
            self.buffer.extend_from_slice(&chunk);
        }
    }

    fn take_message(&mut self) -> Result<Option<Bytes>, CallError> {
        let Some(mut length) = self.buffer.get(1..PREFIX) else { return Ok(None) };
        let length = within_limit(length.get_u32() as usize)? as usize;
        if let missing @ 1.. = (PREFIX + length).saturating_sub(self.buffer.len()) {
            self.buffer.reserve(missing);
            return Ok(None);
        }
        Ok(Some(self.buffer.split_to(PREFIX + length).freeze().slice(PREFIX..)))
    }
}

fn within_limit(length: usize) -> Result<u32, CallError> {
    let allowed = u32::try_from(length).ok().filter(|_| length <= LARGEST_MESSAGE);
    allowed.ok_or_else(|| CallError::Refused("a message exceeds the limit of 1 GiB".to_owned()))
}

fn frame(message: &impl Message) -> Result<Bytes, CallError> {
    let length = within_limit(message.encoded_len())?;
    let mut framed = Vec::with_capacity(PREFIX + length as usize);
    framed.put_u8(0);
    framed.put_u32(length);
    message.encode(&mut framed).map_err(|error| CallError::Refused(error.to_string()))?;
    Ok(framed.into())
}

fn head(path: &'static str) -> Request<()> {
    let mut parts = http::uri::Parts::default();
    parts.scheme = Some(Scheme::HTTP);
    parts.authority = Some(Authority::from_static("localhost"));
    parts.path_and_query = Some(PathAndQuery::from_static(path));
    let mut request = Request::new(());
    *request.method_mut() = http::Method::POST;
    *request.uri_mut() = Uri::from_parts(parts).unwrap_or_default();
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    request
}

fn check_status(headers: &HeaderMap) -> Result<(), CallError> {
    match headers.get("grpc-status").map(HeaderValue::as_bytes) {
        None | Some(b"0") => Ok(()),
        Some(b"12") => Err(CallError::Unimplemented),
        Some(code) => {
            let message = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
            let message = percent_encoding::percent_decode(message).decode_utf8_lossy();
            Err(CallError::Refused(format!("{message} (gRPC status {})", String::from_utf8_lossy(code))))
        }
    }
}
