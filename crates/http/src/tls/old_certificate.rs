//! Certificates that rustls will not read: above all X.509 version 1, which `openssl x509 -req` long made.

use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, Version};

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// `None` for a certificate that rustls reads itself, or that nobody can.
pub(super) fn public_key(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    ParsedCertificate::try_from(certificate).err()?;
    let content = Certificate::from_der(certificate).ok()?.tbs_certificate;
    Some(content.subject_public_key_info.to_der().ok()?.into())
}

pub(super) fn has_signed(
    key: &SubjectPublicKeyInfoDer,
    mut algorithms: impl Iterator<Item = Algorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(key).is_ok_and(|key| {
        algorithms.any(|algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

/// Whether this is of version 1, within its dates, and signed by a trusted authority itself.
pub(super) fn is_issued(
    certificate: &CertificateDer,
    roots: &RootCertStore,
    now: UnixTime,
    algorithms: &[Algorithm],
) -> bool {
    let Ok(certificate) = Certificate::from_der(certificate) else { return false };
    let content = &certificate.tbs_certificate;
    let (Ok(message), Ok(issuer)) = (content.to_der(), content.issuer.to_der()) else { return false };
    let [start, end] =
        [content.validity.not_before, content.validity.not_after].map(|it| it.to_unix_duration().as_secs());
    let is_issuer = |name: &[u8]| AnyRef::from_der(&issuer).is_ok_and(|issuer| issuer.value() == name);
    let mut keys = roots.roots.iter().filter(|root| is_issuer(&root.subject)).map(webpki::spki_for_anchor);
    let signature = certificate.signature.raw_bytes();
    content.version == Version::V1
        && (start..=end).contains(&now.as_secs())
        && keys.any(|key| has_signed(&key, algorithms.iter().copied(), &message, signature))
}
