//! Where keys come from: a passphrase, or AWS KMS. Both are slow, so each key is made once, when first needed.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::pbkdf2;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use terrane_aws::Aws;
use terrane_environment::Environment;
use terrane_value::schema::{Block, NestedBlock, Nesting};
use terrane_value::{Type, Value};

use super::Metadata;
use crate::remote::aws;
use crate::remote::settings::{Settings, block, optional, required};
use crate::remote::{from_base64, to_base64};

const SHORTEST_PASSPHRASE: usize = 16;
const FEWEST_ITERATIONS: u32 = 200_000;
/// A file names its own parameters, and must not keep us busy for hours.
const MOST_ITERATIONS: u32 = 20_000_000;
const LONGEST_KEY: u32 = 1024;
const DAMAGED: &str = "What is stored about the key is damaged.";

pub struct KeyProvider {
    address: String,
    /// The name of its entry in an envelope.
    stored_as: String,
    source: Source,
    fresh: OnceLock<Result<Fresh, String>>,
    /// By its entry in the envelope.
    recovered: Mutex<HashMap<String, Vec<u8>>>,
}

pub(super) struct Fresh {
    pub key: Vec<u8>,
    /// Its own entry, and those of the providers that it is chained to.
    pub metadata: Metadata,
}

enum Source {
    Pbkdf2 { secret: Secret, derivation: Derivation, salt_length: u32 },
    Kms { aws: Box<Aws>, key_id: String, key_spec: String },
}

enum Secret {
    Passphrase(String),
    Chain(Arc<KeyProvider>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Derivation {
    salt: String,
    iterations: u32,
    hash_function: String,
    key_length: u32,
}

impl KeyProvider {
    pub const KINDS: [&str; 2] = ["pbkdf2", "aws_kms"];

    /// The settings of a kind of key provider, apart from `chain`.
    pub fn schema(kind: &str) -> Block {
        let alias = optional(Type::String, "encrypted_metadata_alias");
        if kind == "pbkdf2" {
            let numbers = optional(Type::Number, "key_length iterations salt_length");
            return block(&[alias, optional(Type::String, "passphrase hash_function"), numbers]);
        }
        // Unlike in the s3 backend, the endpoints are a block here.
        let endpoints = NestedBlock::new(Nesting::Single, block(&[optional(Type::String, "iam sts")]));
        block(&[alias, required("kms_key_id key_spec"), aws::attributes()]).with_block("endpoints", endpoints)
    }

    /// Checks the settings, and contacts nothing. An error is a sentence fragment.
    pub fn new(
        environment: &Environment,
        kind: &str,
        name: &str,
        settings: &Value,
        chain: Option<Arc<KeyProvider>>,
    ) -> Result<KeyProvider, String> {
        let settings = Settings::new(environment, &KeyProvider::schema(kind), settings)?;
        let address = format!("key_provider.{kind}.{name}");
        let source = match chain {
            _ if kind == "pbkdf2" => pbkdf2_source(&settings, chain)?,
            Some(_) => return Err("only pbkdf2 has \"chain\"".into()),
            None => kms_source(&settings)?,
        };
        let stored_as = settings.text("encrypted_metadata_alias", &[]).unwrap_or_else(|| address.clone());
        Ok(KeyProvider { address, stored_as, source, fresh: OnceLock::new(), recovered: Mutex::default() })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn stored_as(&self) -> &str {
        &self.stored_as
    }

    /// How long its keys are. Known beforehand, so that a bad length cannot first show after an apply.
    pub fn key_length(&self) -> u32 {
        match &self.source {
            Source::Pbkdf2 { derivation, .. } => derivation.key_length,
            Source::Kms { key_spec, .. } if key_spec == "AES_128" => 16,
            Source::Kms { .. } => 32,
        }
    }

    /// This run's key for encrypting.
    pub(super) fn fresh(&self) -> Result<&Fresh, String> {
        self.fresh.get_or_init(|| self.generate()).as_ref().map_err(String::clone)
    }

    fn generate(&self) -> Result<Fresh, String> {
        let (key, entry, mut metadata) = match &self.source {
            Source::Pbkdf2 { secret, derivation, salt_length } => {
                let mut salt = vec![0; *salt_length as usize];
                getrandom::fill(&mut salt).map_err(|error| error.to_string())?;
                let derivation = Derivation { salt: to_base64(salt), ..derivation.clone() };
                let (secret, earlier) = match secret {
                    Secret::Passphrase(text) => (text.as_bytes(), Metadata::new()),
                    Secret::Chain(other) => {
                        other.fresh().map(|fresh| (&fresh.key[..], fresh.metadata.clone()))?
                    }
                };
                (derivation.derive(secret)?, json!(derivation), earlier)
            }
            Source::Kms { aws, key_id, key_spec } => {
                let (key, answer) =
                    ask_kms(aws, "GenerateDataKey", &json!({"KeyId": key_id, "KeySpec": key_spec}))?;
                (key, json!({"ciphertext_blob": answer["CiphertextBlob"]}), Metadata::new())
            }
        };
        let entry = to_base64(entry.to_string());
        self.recovered.lock().insert(entry.clone(), key.clone());
        metadata.insert(self.stored_as.clone(), entry);
        Ok(Fresh { key, metadata })
    }

    /// The key that an envelope was encrypted with.
    pub(super) fn recover(&self, metadata: &Metadata) -> Result<Vec<u8>, String> {
        let entry = metadata.get(&self.stored_as).ok_or_else(|| {
            format!(
                "It was encrypted under other names: {}.",
                metadata.keys().cloned().collect::<Vec<_>>().join(", ")
            )
        })?;
        if let Some(key) = self.recovered.lock().get(entry) {
            return Ok(key.clone());
        }
        let stored: Json =
            from_base64(entry).and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or(DAMAGED)?;
        let key = match &self.source {
            Source::Pbkdf2 { secret, .. } => {
                Derivation::deserialize(stored).map_err(|_| DAMAGED)?.derive(&match secret {
                    Secret::Passphrase(text) => text.clone().into_bytes(),
                    Secret::Chain(other) => other.recover(metadata)?,
                })?
            }
            Source::Kms { aws, key_id, .. } => {
                ask_kms(
                    aws,
                    "Decrypt",
                    &json!({"KeyId": key_id, "CiphertextBlob": stored["ciphertext_blob"]}),
                )?
                .0
            }
        };
        self.recovered.lock().insert(entry.clone(), key.clone());
        Ok(key)
    }
}

fn pbkdf2_source(settings: &Settings, chain: Option<Arc<KeyProvider>>) -> Result<Source, String> {
    let secret = match (settings.text("passphrase", &[]), chain) {
        (Some(text), None) if text.len() >= SHORTEST_PASSPHRASE => Secret::Passphrase(text),
        (Some(_), None) => {
            return Err(format!("the passphrase must have at least {SHORTEST_PASSPHRASE} characters"));
        }
        (None, Some(other)) => Secret::Chain(other),
        _ => return Err("exactly one of \"passphrase\" and \"chain\" must be set".into()),
    };
    let count = |name, default, least, most| match settings.count(name, &[])?.unwrap_or(default) {
        count if (least..=most).contains(&count) => Ok(count),
        _ => Err(format!("{name:?} must be at least {least}, and has a limit of {most}")),
    };
    let derivation = Derivation {
        salt: String::new(),
        iterations: count("iterations", 600_000, FEWEST_ITERATIONS, MOST_ITERATIONS)?,
        hash_function: settings.text("hash_function", &[]).unwrap_or("sha512".into()),
        key_length: count("key_length", 32, 1, LONGEST_KEY)?,
    };
    derivation.algorithm().ok_or("\"hash_function\" must be \"sha256\" or \"sha512\"")?;
    Ok(Source::Pbkdf2 { secret, derivation, salt_length: count("salt_length", 32, 1, LONGEST_KEY)? })
}

fn kms_source(settings: &Settings) -> Result<Source, String> {
    let key_spec = settings.text("key_spec", &[]).filter(|spec| spec == "AES_128" || spec == "AES_256");
    Ok(Source::Kms {
        key_spec: key_spec.ok_or("\"key_spec\" must be \"AES_128\" or \"AES_256\"")?,
        key_id: settings.required_text("kms_key_id", &[])?,
        aws: Box::new(aws::caller(settings)?),
    })
}

impl Derivation {
    fn algorithm(&self) -> Option<pbkdf2::Algorithm> {
        match self.hash_function.as_str() {
            "sha256" => Some(pbkdf2::PBKDF2_HMAC_SHA256),
            "sha512" => Some(pbkdf2::PBKDF2_HMAC_SHA512),
            _ => None,
        }
    }

    fn derive(&self, secret: &[u8]) -> Result<Vec<u8>, String> {
        if self.iterations > MOST_ITERATIONS || self.key_length > LONGEST_KEY {
            return Err(format!(
                "The key exceeds the limit of {MOST_ITERATIONS} iterations or {LONGEST_KEY} bytes."
            ));
        }
        let iterations = NonZeroU32::new(self.iterations).filter(|_| self.key_length > 0).ok_or(DAMAGED)?;
        let mut key = vec![0; self.key_length as usize];
        pbkdf2::derive(
            self.algorithm().ok_or(DAMAGED)?,
            iterations,
            &from_base64(&self.salt).ok_or(DAMAGED)?,
            secret,
            &mut key,
        );
        Ok(key)
    }
}

/// The data key in the answer, and the whole answer.
fn ask_kms(aws: &Aws, action: &str, input: &Json) -> Result<(Vec<u8>, Json), String> {
    let ask = || {
        let reply = aws.call("kms", "1.1", &format!("TrentService.{action}"), input)?.success()?;
        let answer: Json = reply.json()?;
        Ok((answer["Plaintext"].as_str().and_then(from_base64).ok_or_else(|| reply.garbled())?, answer))
    };
    ask().map_err(|error: terrane_http::Error| error.to_string())
}
