//! Google's access tokens: given, or made from a credentials file, or from the metadata server.

use std::time::Duration;

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value as Json, json};
use terrane_environment::Environment;
use terrane_http::{Client, Error, Expiring, Method, Reply, Request, Result, escape};

use crate::remote::settings::{Settings, read_file};

pub const USUAL_UNIVERSE: &str = "googleapis.com";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const HOUR: Duration = Duration::from_secs(3600);

type Token = (String, Duration);

pub struct Login {
    environment: Environment,
    access_token: Option<String>,
    /// JSON, or the path of a file that holds it.
    credentials: Option<String>,
    impersonated: Option<String>,
    delegates: Vec<String>,
    /// The domain of the services, which differs in sovereign clouds.
    universe: String,
    token: Expiring<String>,
}

impl Login {
    pub fn new(settings: &Settings, universe: String) -> Login {
        let files = ["GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"];
        let accounts = ["GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
        Login {
            environment: settings.environment.clone(),
            access_token: settings.text("access_token", &["GOOGLE_OAUTH_ACCESS_TOKEN"]),
            credentials: settings.text("credentials", &files),
            impersonated: settings.text("impersonate_service_account", &accounts),
            delegates: settings.list("impersonate_service_account_delegates"),
            universe,
            token: Expiring::default(),
        }
    }

    pub fn token(&self, http: &Client) -> Result<String> {
        self.token.get(|| {
            let own = self.own_token(http)?;
            let Some(account) = &self.impersonated else { return Ok(own) };
            let name = |account: &String| format!("projects/-/serviceAccounts/{account}");
            let url = format!(
                "https://iamcredentials.{}/v1/{}:generateAccessToken",
                self.universe,
                name(&escape(account))
            );
            impersonate(http, &url, &own.0, &self.delegates.iter().map(name).collect())
        })
    }

    pub fn forget_token(&self) {
        self.token.forget();
    }

    fn own_token(&self, http: &Client) -> Result<Token> {
        if let Some(token) = &self.access_token {
            return Ok((token.clone(), Duration::MAX));
        }
        let environment = &self.environment;
        let gcloud = environment.variable("CLOUDSDK_CONFIG").unwrap_or("~/.config/gcloud");
        let text = match &self.credentials {
            Some(text) if text.trim_start().starts_with('{') => Some(text.clone()),
            Some(path) => Some(
                read_file(environment, path)
                    .map_err(|_| unusable("they are neither JSON nor a file that can be read"))?,
            ),
            None => read_file(environment, &format!("{gcloud}/application_default_credentials.json")).ok(),
        };
        match text {
            Some(text) => from_file(
                http,
                environment,
                &serde_json::from_str(&text).map_err(|_| unusable("they are not valid JSON"))?,
            ),
            None => from_metadata_server(http, environment),
        }
    }
}

fn unusable(cause: &str) -> Error {
    Error::Fatal(format!("The Google credentials cannot be used: {cause}."))
}

fn field<'a>(file: &'a Json, name: &str) -> Result<&'a str> {
    file[name].as_str().ok_or_else(|| unusable(&format!("{name:?} is missing")))
}

fn request(method: Method, url: &str) -> Result<Request> {
    Request::parse(method, url).ok_or_else(|| unusable("a URL in them is invalid"))
}

fn issued(reply: Reply) -> Result<Token> {
    let answer: Json = reply.success()?.json()?;
    Ok((
        field(&answer, "access_token")?.to_owned(),
        answer["expires_in"].as_u64().map_or(HOUR, Duration::from_secs),
    ))
}

fn from_file(http: &Client, environment: &Environment, file: &Json) -> Result<Token> {
    let token_url = file["token_uri"].as_str().or(file["token_url"].as_str()).unwrap_or(TOKEN_URL);
    let post = request(Method::POST, token_url)?;
    let exchange = |form: &[(&str, &str)]| issued(http.send(&post.clone().form(form))?);
    let token = match field(file, "type")? {
        // Sovereign clouds have no exchange, and take the signed token itself.
        "service_account"
            if file["universe_domain"].as_str().is_some_and(|domain| domain != USUAL_UNIVERSE) =>
        {
            (assertion(file, ("sub", field(file, "client_email")?), http.now())?, HOUR / 2)
        }
        "service_account" => {
            let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
            let sign = |now| {
                Ok(post.clone().form(&[grant, ("assertion", &assertion(file, ("aud", token_url), now)?)]))
            };
            issued(http.send_signed(sign, None)?)?
        }
        "authorized_user" | "external_account_authorized_user" => exchange(&[
            ("grant_type", "refresh_token"),
            ("client_id", field(file, "client_id")?),
            ("client_secret", field(file, "client_secret")?),
            ("refresh_token", field(file, "refresh_token")?),
        ])?,
        "external_account" => exchange(&[
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("scope", SCOPE),
            ("audience", field(file, "audience")?),
            ("subject_token_type", field(file, "subject_token_type")?),
            ("subject_token", &subject_token(http, environment, &file["credential_source"])?),
        ])?,
        "impersonated_service_account" => from_file(http, environment, &file["source_credentials"])?,
        other => return Err(unusable(&format!("the type {other:?} is not supported by terrane"))),
    };
    match file["service_account_impersonation_url"].as_str() {
        Some(url) => impersonate(http, url, &token.0, &file["delegates"]),
        None => Ok(token),
    }
}

/// A JSON web token, signed with the service account's key.
fn assertion(file: &Json, (claim, value): (&str, &str), now: Timestamp) -> Result<String> {
    let now = now.as_second();
    let header =
        json!({"alg": "RS256", "typ": "JWT", "kid": file["private_key_id"].as_str().unwrap_or_default()});
    let claims = json!({"iss": field(file, "client_email")?, "scope": SCOPE, claim: value, "iat": now - 10, "exp": now + 3000});
    let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let key = match PrivateKeyDer::from_pem_slice(field(file, "private_key")?.as_bytes()) {
        Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).ok(),
        Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        _ => None,
    };
    let key = key.ok_or_else(|| unusable("\"private_key\" is not an RSA key in PEM"))?;
    let mut signature = vec![0; key.public_modulus_len()];
    let signed = key.sign(
        &RSA_PKCS1_SHA256,
        &aws_lc_rs::rand::SystemRandom::new(),
        message.as_bytes(),
        &mut signature,
    );
    signed
        .map(|()| format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
        .map_err(|_| unusable("signing failed"))
}

/// The token of another identity provider, for workload identity federation.
fn subject_token(http: &Client, environment: &Environment, source: &Json) -> Result<String> {
    let text = match (source["file"].as_str(), source["url"].as_str()) {
        (Some(path), _) => read_file(environment, path).map_err(|cause| unusable(&cause))?,
        (None, Some(url)) if source["environment_id"].is_null() => {
            let headers = source["headers"].as_object().into_iter().flatten();
            let get = headers.fold(request(Method::GET, url)?, |get, (name, value)| {
                get.maybe_header(name, value.as_str())
            });
            String::from_utf8_lossy(&http.send(&get)?.success()?.body).into_owned()
        }
        _ => return Err(unusable("terrane supports only a file or a URL as \"credential_source\"")),
    };
    match source["format"]["subject_token_field_name"].as_str() {
        Some(name) => Ok(field(&serde_json::from_str(&text).unwrap_or_default(), name)?.to_owned()),
        None => Ok(text.trim().to_owned()),
    }
}

fn impersonate(http: &Client, url: &str, token: &str, delegates: &Json) -> Result<Token> {
    let input = json!({"scope": [SCOPE], "delegates": delegates, "lifetime": format!("{}s", HOUR.as_secs())});
    let answer: Json =
        http.send(&request(Method::POST, url)?.bearer(token).json(&input))?.success()?.json()?;
    Ok((field(&answer, "accessToken")?.to_owned(), HOUR))
}

fn from_metadata_server(http: &Client, environment: &Environment) -> Result<Token> {
    let host = environment.variable("GCE_METADATA_HOST").unwrap_or("metadata.google.internal");
    let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
    http.send(&request(Method::GET, &url)?.header("metadata-flavor", "Google")).and_then(issued).map_err(
        |error| {
            let hint = "Set \"credentials\", or run \"gcloud auth application-default login\".";
            Error::Fatal(format!(
                "No Google credentials were found. {hint} The metadata server gave none: {error}"
            ))
        },
    )
}
