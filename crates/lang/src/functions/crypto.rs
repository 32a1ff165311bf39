//! Hashes, UUIDs and password hashing.

use aws_lc_rs::digest::{self, digest};
use md5::{Digest, Md5};
use terrane_value::{Type, Value};

use super::encoding::{base64, base64_argument, utf8};
use super::function::{Call, CallResult, Function, number, string};
use super::{CallError, rsa};

const DEFAULT_BCRYPT_COST: u32 = 10;
/// Each step doubles the time, and this one takes about a minute.
const HIGHEST_BCRYPT_COST: i64 = 20;

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| Function::of_strings(name, &["str"], body);
    vec![
        unary("md5", |call| Ok(hexadecimal(md5(call.text(0))))),
        unary("sha1", |call| Ok(hexadecimal(sha1(call.text(0))))),
        unary("sha256", |call| Ok(hexadecimal(sha256(call.text(0))))),
        unary("sha512", |call| Ok(hexadecimal(sha512(call.text(0))))),
        unary("base64sha256", |call| Ok(base64(sha256(call.text(0))))),
        unary("base64sha512", |call| Ok(base64(sha512(call.text(0))))),
        Function::of_strings("uuid", &[], |call| Ok(uuid(&random_bytes(call)?))).impure(),
        Function::of_strings("uuidv5", &["namespace", "name"], uuid_v5),
        Function::new("bcrypt", [string("str")], Type::String, bcrypt).variadic(number("cost")).impure(),
        Function::of_strings("rsadecrypt", &["ciphertext", "privatekey"], |call| {
            utf8(rsa::decrypt(&base64_argument(call)?, call.text(1))?)
        }),
    ]
}

pub(super) fn hexadecimal(bytes: impl AsRef<[u8]>) -> Value {
    hex::encode(bytes).into()
}

fn md5(text: &str) -> impl AsRef<[u8]> {
    Md5::digest(text)
}

fn sha1(bytes: impl AsRef<[u8]>) -> digest::Digest {
    digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes.as_ref())
}

fn sha256(text: &str) -> digest::Digest {
    digest(&digest::SHA256, text.as_bytes())
}

fn sha512(text: &str) -> digest::Digest {
    digest(&digest::SHA512, text.as_bytes())
}

fn random_bytes(call: &Call) -> CallResult<[u8; 16]> {
    let mut bytes = [0; 16];
    (call.context().settings.randomness)(&mut bytes)
        .map_err(|e| CallError::new(format!("no randomness is available: {e}")))?;
    Ok(bytes)
}

fn uuid(bytes: &[u8]) -> Value {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-").into()
}

fn parse_uuid(text: &str) -> Option<Vec<u8>> {
    let text = match text.len() {
        38 => text.get(1..37)?,
        45 => text.get(9..).filter(|_| text[..9].eq_ignore_ascii_case("urn:uuid:"))?,
        _ => text,
    };
    let lengths: Vec<usize> = text.split('-').map(str::len).collect();
    hex::decode(text.replace('-', "")).ok().filter(|_| lengths == [32] || lengths == [8, 4, 4, 4, 12])
}

fn uuid_v5(call: &Call) -> CallResult {
    let namespace = parse_uuid(match call.text(0) {
        "dns" => "6ba7b810-9dad-11d1-80b4-00c04fd430c8",
        "url" => "6ba7b811-9dad-11d1-80b4-00c04fd430c8",
        "oid" => "6ba7b812-9dad-11d1-80b4-00c04fd430c8",
        "x500" => "6ba7b814-9dad-11d1-80b4-00c04fd430c8",
        other => other,
    });
    let unknown =
        || CallError::at(0, "the namespace must be dns, url, oid, x500 or a UUID").quoting(call.text(0));
    let mut bytes =
        sha1([&namespace.ok_or_else(unknown)?, call.text(1).as_bytes()].concat()).as_ref().to_vec();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
    Ok(uuid(&bytes))
}

fn bcrypt(call: &Call) -> CallResult {
    let cost = match call.args.get(1).map(|_| call.whole(1)).transpose()? {
        _ if call.args.len() > 2 => return Err(CallError::at(2, "too many arguments")),
        None | Some(..4) => DEFAULT_BCRYPT_COST,
        Some(cost @ ..=HIGHEST_BCRYPT_COST) => cost as u32,
        Some(32..) => return Err(CallError::at(1, "the cost must not be above 31")),
        Some(_) => {
            return Err(CallError::limit(format!("the cost exceeds the limit of {HIGHEST_BCRYPT_COST}")));
        }
    };
    if call.text(0).len() > 72 {
        return Err(CallError::at(0, "the password must not be longer than 72 bytes"));
    }
    let hash = bcrypt::hash_with_salt(call.text(0), cost, random_bytes(call)?);
    Ok(hash
        .map_err(|error| CallError::new("hashing failed").showing(error))?
        .format_for_version(bcrypt::Version::TwoA)
        .into())
}
