//! Judges a server's certificate, and accepts the home-made kinds that the reference accepts.

use std::sync::LazyLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::{Verify, old_certificate};

type Certificates = Vec<CertificateDer<'static>>;
/// The authorities as they were given, and as rustls wants them.
type Trusted = (Certificates, RootCertStore);

pub(super) struct Verifier {
    verify: Verify,
    /// Read at the first handshake, because that takes longer than many runs.
    trusted: LazyLock<Trusted, Box<dyn FnOnce() -> Trusted + Send>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        verify: Verify,
        authorities: impl FnOnce() -> Certificates + Send + 'static,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Verifier {
        let load = move || {
            let (trusted, mut roots) = (authorities(), RootCertStore::empty());
            roots.add_parsable_certificates(trusted.iter().cloned());
            (trusted, roots)
        };
        Verifier { verify, trusted: LazyLock::new(Box::new(load)), algorithms }
    }
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.verify.fmt(f)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.verify == Verify::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let ((trusted, roots), algorithms) = (&*self.trusted, self.algorithms.all);
        // Version 1 has no place for a host's name, so it can pass only where none is checked.
        if self.verify == Verify::Authority && old_certificate::is_issued(presented, roots, now, algorithms) {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(presented)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, algorithms) {
            // A self-signed server usually presents the authority's own certificate.
            Err(error) if is_authority_as_server(&error) && trusted.contains(presented) => {}
            signed => signed?,
        }
        if self.verify == Verify::Everything {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(key) = old_certificate::public_key(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        };
        let fitting = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = fitting.flat_map(|(_, algorithms)| algorithms.iter().copied());
        let is_valid = old_certificate::has_signed(&key, algorithms, message, signed.signature());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match old_certificate::public_key(certificate) {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms),
            None => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// This error is raised only after the dates have been checked.
fn is_authority_as_server(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
