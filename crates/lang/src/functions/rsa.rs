//! RSA decryption with PKCS #1 v1.5 padding.
//!
//! Crypto libraries refuse the short keys and the OpenSSH files that the reference takes. The caller has
//! both the key and the ciphertext, so timing has nothing to give away.

use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::BitTest;

use super::CallError;
use super::encoding::decode_base64;
use super::function::CallResult;

const LONGEST_KEY_BYTES: usize = 2048;

/// The modulus and the private exponent.
type Key<'a> = (&'a [u8], &'a [u8]);

pub(super) fn decrypt(ciphertext: &[u8], pem: &str) -> CallResult<Vec<u8>> {
    let invalid =
        || CallError::at(1, "invalid private key: an RSA key in PEM form, without a passphrase, is required");
    let (label, bytes) = pem_block(pem).ok_or_else(invalid)?;
    let key = match label {
        "RSA PRIVATE KEY" => pkcs1(&bytes),
        "PRIVATE KEY" => der_sequence(&bytes).and_then(|fields| pkcs1(fields.get(2)?)),
        "OPENSSH PRIVATE KEY" => openssh(&bytes),
        _ => None,
    };
    let (modulus, exponent) =
        key.filter(|key| key.0.len().max(key.1.len()) <= LONGEST_KEY_BYTES + 1).ok_or_else(invalid)?;
    let [modulus, exponent, ciphertext] = [modulus, exponent, ciphertext].map(UBig::from_be_bytes);
    let plain = (ciphertext < modulus).then(|| {
        let padded =
            ConstDivisor::new(modulus.clone()).reduce(ciphertext).pow(&exponent).residue().to_be_bytes();
        unpad(&padded).filter(|_| padded.len() + 1 == modulus.bit_len().div_ceil(8))
    });
    plain.flatten().ok_or_else(|| CallError::new("the ciphertext was not made for this key"))
}

fn unpad(padded: &[u8]) -> Option<Vec<u8>> {
    let end = padded.iter().position(|byte| *byte == 0)?;
    (padded[0] == 2 && end > 8).then(|| padded[end + 1..].to_vec())
}

fn pem_block(text: &str) -> Option<(&str, Vec<u8>)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    Some((label, decode_base64(&rest.split_once("-----END ")?.0.replace([' ', '\t'], ""))?))
}

fn pkcs1(der: &[u8]) -> Option<Key<'_>> {
    let fields = der_sequence(der)?;
    Some((fields.get(1)?, fields.get(3)?))
}

/// The contents of each element of a DER sequence.
fn der_sequence(mut der: &[u8]) -> Option<Vec<&[u8]>> {
    let mut contents = der_element(&mut der)?;
    Some(std::iter::from_fn(|| der_element(&mut contents)).collect())
}

fn der_element<'a>(der: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match der.split_off(..2)?[1] {
        short @ ..0x80 => short.into(),
        long => big_endian(der.split_off(..usize::from(long & 0x7f))?),
    };
    der.split_off(..length)
}

fn openssh(bytes: &[u8]) -> Option<Key<'_>> {
    fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = big_endian(rest.split_off(..4)?);
        rest.split_off(..length)
    }
    let mut rest = bytes.strip_prefix(b"openssh-key-v1\0")?;
    let [cipher, _derivation, _options] = [(); 3].map(|()| field(&mut rest));
    let _key_count = rest.split_off(..4)?;
    let [_public, private] = [(); 2].map(|()| field(&mut rest));
    let mut private = private?.get(8..)?;
    let [kind, modulus, _public_exponent, exponent] = [(); 4].map(|()| field(&mut private));
    (cipher? == b"none" && kind? == b"ssh-rsa").then_some((modulus?, exponent?))
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |length: usize, byte| length.saturating_mul(256) | usize::from(*byte))
}
