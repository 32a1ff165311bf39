//! Whom a connection trusts, and how it identifies itself.

mod old_certificate;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use terrane_environment::Environment;

use self::verifier::Verifier;

/// Where the families of Linux keep their authorities.
const SYSTEM_FILES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const SYSTEM_FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verify {
    Nothing,
    /// The authority, but not the host's name.
    Authority,
    #[default]
    Everything,
}

#[derive(Clone, Default)]
pub struct Tls {
    pub verify: Verify,
    /// PEM. Without it, the system's authorities are trusted.
    pub authorities: Option<String>,
    /// A certificate chain and its key, in PEM.
    pub identity: Option<(String, String)>,
}

impl Tls {
    #[must_use]
    pub fn skipping_checks_if(self, insecure: bool) -> Tls {
        Tls { verify: if insecure { Verify::Nothing } else { self.verify }, ..self }
    }

    pub fn config(&self, environment: &Environment) -> Result<ClientConfig, String> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let given = self.authorities.as_deref().filter(|_| self.verify != Verify::Nothing);
        let (given, environment) = (given.map(certificates).transpose()?, environment.clone());
        let authorities = move || given.unwrap_or_else(|| system_authorities(&environment));
        let verifier = Verifier::new(self.verify, authorities, provider.signature_verification_algorithms);
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some((chain, key)) => builder.with_client_cert_resolver(Arc::new(identity(chain, key)?)),
            None => builder.with_no_client_auth(),
        })
    }
}

/// Whether the certificate is good enough is for the server to say.
fn identity(chain: &str, key: &str) -> Result<SingleCertAndKey, String> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "the client key is not valid PEM")?;
    let key = aws_lc_rs::sign::any_supported_type(&key)
        .map_err(|error| format!("the client key is unusable: {error}"))?;
    let identity = CertifiedKey::new(certificates(chain)?, key);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => {
            Err("the client key does not belong to the client certificate".into())
        }
        _ => Ok(identity.into()),
    }
}

fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = pem.trim_start_matches('\u{feff}');
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    parsed.ok().filter(|found| !found.is_empty()).ok_or_else(|| "a certificate is not valid PEM".to_owned())
}

/// As in the reference, `SSL_CERT_FILE` replaces only the system's file, and `SSL_CERT_DIR` only its folders.
fn system_authorities(environment: &Environment) -> Vec<CertificateDer<'static>> {
    let (file, folders) = (environment.variable("SSL_CERT_FILE"), environment.variable("SSL_CERT_DIR"));
    if cfg!(target_os = "macos") && file.or(folders).is_none() {
        return load_native_certs().certs;
    }
    let file = file.or_else(|| SYSTEM_FILES.into_iter().find(|file| Path::new(file).is_file()));
    let mut found = load_certs_from_paths(file.map(|file| environment.resolve(file)).as_deref(), None).certs;
    for folder in folders.unwrap_or(SYSTEM_FOLDERS).split(':').map(PathBuf::from) {
        found.extend(load_certs_from_paths(None, Some(&environment.resolve(folder))).certs);
    }
    found
}
