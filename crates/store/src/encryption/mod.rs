//! Encrypted states and plans, in OpenTofu's format.
//!
//! An envelope is JSON: the ciphertext, and under each key provider's name what it needs to find its key again.

mod keys;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::aead::{self, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;

pub use self::keys::KeyProvider;
use crate::remote::{from_base64, to_base64};
use crate::{Cipher, Opened};

const FORMAT: &str = "v0";

/// JSON in base64, by the name of a key provider.
type Metadata = BTreeMap<String, String>;

#[derive(Clone)]
pub enum Method {
    Unencrypted,
    AesGcm { keys: Arc<KeyProvider>, associated_data: Vec<u8> },
}

/// Writes with one method, and reads with the first of it and its fallbacks that works.
pub struct Encryption {
    /// For messages: "state" or "plan".
    pub subject: &'static str,
    pub method: Method,
    pub fallbacks: Vec<Method>,
}

/// Servers that keep state read these two, so they stay in the clear.
#[derive(Default, Serialize, Deserialize)]
struct Label {
    #[serde(skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
}

#[derive(Serialize)]
struct Labelled {
    #[serde(flatten)]
    label: Label,
    #[serde(flatten)]
    envelope: Envelope,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    #[serde(default)]
    meta: Metadata,
    #[serde(default)]
    encrypted_data: String,
    encryption_version: String,
}

fn parse_object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    bytes.trim_ascii_start().starts_with(b"{").then(|| serde_json::from_slice(bytes).ok())?
}

impl Encryption {
    fn methods(&self) -> impl Iterator<Item = &Method> {
        std::iter::once(&self.method).chain(&self.fallbacks)
    }

    fn open_plain(&self, stored: &[u8]) -> Result<Opened, Diagnostic> {
        match self.methods().position(|method| matches!(method, Method::Unencrypted)) {
            Some(position) => Ok(Opened { plain: stored.to_vec(), outdated: position > 0 }),
            None => Err(Diagnostic::error(
                format!("Unencrypted {} refused", self.subject),
                format!(
                    "Encryption is configured, but the {} is not encrypted, so it cannot be trusted.",
                    self.subject
                ),
            )
            .hint(
                "To encrypt what exists, add a fallback block with the \"unencrypted\" method for one apply.",
            )),
        }
    }
}

impl Cipher for Encryption {
    fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        let Method::AesGcm { keys, associated_data } = &self.method else { return Ok(plain.to_vec()) };
        let seal = || {
            let fresh = keys.fresh()?;
            let encrypted_data = to_base64(encrypt(&fresh.key, associated_data, plain)?);
            let envelope =
                Envelope { meta: fresh.metadata.clone(), encrypted_data, encryption_version: FORMAT.into() };
            let labelled = Labelled { label: parse_object(plain).unwrap_or_default(), envelope };
            serde_json::to_vec(&labelled).map_err(|error| error.to_string())
        };
        seal().map_err(|cause| Diagnostic::error(format!("Failed to encrypt the {}", self.subject), cause))
    }

    fn encrypts(&self) -> bool {
        !matches!(self.method, Method::Unencrypted)
    }

    fn open(&self, stored: &[u8]) -> Result<Opened, Diagnostic> {
        let Some(envelope) = parse_object::<Envelope>(stored) else { return self.open_plain(stored) };
        let failed =
            |cause: String| Diagnostic::error(format!("Failed to decrypt the {}", self.subject), cause);
        if envelope.encryption_version != FORMAT {
            return Err(failed(format!(
                "The encryption format {:?} is unknown.",
                envelope.encryption_version
            )));
        }
        let sealed =
            from_base64(&envelope.encrypted_data).ok_or_else(|| failed("The data is damaged.".into()))?;
        let mut causes = Vec::new();
        for (position, method) in self.methods().enumerate() {
            let Method::AesGcm { keys, associated_data } = method else { continue };
            match keys.recover(&envelope.meta).and_then(|key| decrypt(&key, associated_data, &sealed)) {
                Ok(plain) => return Ok(Opened { plain, outdated: position > 0 }),
                Err(cause) => causes.push(format!("With {}: {cause}", keys.address())),
            }
        }
        Err(failed(format!("The decryption failed for all configured methods.{}", crate::bulleted(&causes))))
    }
}

fn aes_key(key: &[u8]) -> Result<LessSafeKey, String> {
    let algorithm = [&aead::AES_128_GCM, &aead::AES_192_GCM, &aead::AES_256_GCM]
        .into_iter()
        .find(|aes| aes.key_len() == key.len());
    let key = algorithm.and_then(|algorithm| UnboundKey::new(algorithm, key).ok());
    key.map(LessSafeKey::new).ok_or_else(|| "AES-GCM needs a key of 16, 24 or 32 bytes.".to_owned())
}

/// A random nonce, the ciphertext and the tag.
fn encrypt(key: &[u8], associated_data: &[u8], plain: &[u8]) -> Result<Vec<u8>, String> {
    let mut nonce = [0; NONCE_LEN];
    getrandom::fill(&mut nonce).map_err(|error| error.to_string())?;
    let mut sealed = [&nonce, plain].concat();
    let tag = aes_key(key)?.seal_in_place_separate_tag(
        Nonce::assume_unique_for_key(nonce),
        Aad::from(associated_data),
        &mut sealed[NONCE_LEN..],
    );
    sealed.extend(tag.map_err(|_| "The data is too large.")?.as_ref());
    Ok(sealed)
}

fn decrypt(key: &[u8], associated_data: &[u8], sealed: &[u8]) -> Result<Vec<u8>, String> {
    let (nonce, rest) = sealed.split_first_chunk().ok_or("The data is cut short.")?;
    let mut data = rest.to_vec();
    let plain = aes_key(key)?.open_in_place(
        Nonce::assume_unique_for_key(*nonce),
        Aad::from(associated_data),
        &mut data,
    );
    let length = plain.map_err(|_| "The key is wrong, or the data was altered.")?.len();
    data.truncate(length);
    Ok(data)
}
