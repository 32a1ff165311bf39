//! Tokens from Entra ID: for a service principal, a federated or managed identity, or the Azure CLI's user.

use std::time::Duration;

use serde_json::Value as Json;
use terrane_environment::Environment;
use terrane_http::{Client, Error, Method, Request, Result, escape};

use super::account::{Cloud, request};
use crate::remote::settings::{Settings, read_file};

const INSTANCE_IDENTITY: &str = "http://169.254.169.254/metadata/identity/oauth2/token";
/// For a token that does not say how long it lasts.
const SHORT_LIFE: Duration = Duration::from_secs(300);

pub struct Login {
    environment: Environment,
    tenant: Option<String>,
    client: Option<String>,
    subscription: Option<String>,
    proof: Proof,
    /// Why ways that were asked for could not be taken.
    passed_over: Vec<String>,
}

enum Proof {
    Secret(String),
    Federated(IdToken),
    Managed { endpoint: Option<String> },
    Cli,
}

enum IdToken {
    Given(String),
    File(String),
    /// As GitHub Actions hands them out.
    Requested {
        url: String,
        bearer: String,
    },
}

fn variable(name: &str) -> String {
    format!("ARM_{}", name.to_uppercase())
}

fn text(settings: &Settings, name: &str) -> Option<String> {
    settings.text(name, &[&variable(name)])
}

fn text_or_file(settings: &Settings, name: &str) -> Result<Option<String>, String> {
    let read = |path: String| Ok(read_file(&settings.environment, &path)?.trim().to_owned());
    text(settings, name)
        .map(Ok)
        .or_else(|| text(settings, &format!("{name}_file_path")).map(read))
        .transpose()
}

impl Login {
    /// As in the reference, the first way whose settings are complete is taken. So one configuration serves both
    /// in a pipeline and on a laptop.
    pub fn new(settings: &Settings) -> Result<Login, String> {
        for name in ["client_certificate", "client_certificate_path"] {
            settings.refuse(name, &[&variable(name)])?;
        }
        let flag = |name| settings.flag(name, &[&variable(name)]);
        let is_on_aks = flag("use_aks_workload_identity")? == Some(true);
        let from_aks = |variable| settings.variable(&[variable]).filter(|_| is_on_aks);
        let tenant = text(settings, "tenant_id").or_else(|| from_aks("AZURE_TENANT_ID"));
        let client = text_or_file(settings, "client_id")?.or_else(|| from_aks("AZURE_CLIENT_ID"));
        let as_principal = |proof: Result<Proof, String>| match (proof?, &tenant, &client) {
            (proof, Some(_), Some(_)) => Ok(proof),
            _ => Err("a service principal needs \"tenant_id\" and \"client_id\"".to_owned()),
        };
        let federated = |token: Result<IdToken, String>| as_principal(token.map(Proof::Federated));
        let of_aks =
            from_aks("AZURE_FEDERATED_TOKEN_FILE").ok_or("AZURE_FEDERATED_TOKEN_FILE must be set".into());
        let ways = [
            text_or_file(settings, "client_secret").transpose().map(|it| as_principal(it.map(Proof::Secret))),
            (flag("use_oidc")? == Some(true)).then(|| federated(id_token(settings))),
            (flag("use_msi")? == Some(true))
                .then(|| Ok(Proof::Managed { endpoint: text(settings, "msi_endpoint") })),
            is_on_aks.then(|| federated(of_aks.map(IdToken::File))),
            Some(if flag("use_cli")? == Some(false) {
                Err("\"use_cli\" is false".into())
            } else {
                Ok(Proof::Cli)
            }),
        ];
        let mut passed_over = Vec::new();
        let proof = ways.into_iter().flatten().find_map(|way| way.map_err(|why| passed_over.push(why)).ok());
        let proof = proof.ok_or_else(|| format!("no way to log in is left: {}", passed_over.join("; ")))?;
        let (environment, subscription) = (settings.environment.clone(), text(settings, "subscription_id"));
        Ok(Login { environment, tenant, client, subscription, proof, passed_over })
    }

    /// A token for `resource`, and how long it lasts.
    pub fn token(&self, http: &Client, cloud: &Cloud, resource: &str) -> Result<(String, Duration)> {
        let as_principal = |proof: &[(&str, &str)]| {
            let tenant = escape(self.tenant.as_deref().unwrap_or_default());
            let url = format!("{}/{tenant}/oauth2/v2.0/token", cloud.login);
            let scope = format!("{resource}/.default");
            let client = self.client.as_deref().unwrap_or_default();
            let form = [("grant_type", "client_credentials"), ("client_id", client), ("scope", &scope)];
            Ok::<_, Error>(request(Method::POST, &url)?.form(&[&form, proof].concat()))
        };
        let request = match &self.proof {
            Proof::Secret(secret) => as_principal(&[("client_secret", secret)])?,
            Proof::Federated(token) => as_principal(&[
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
                ("client_assertion", &token.fetch(http, &self.environment)?),
            ])?,
            Proof::Managed { endpoint } => self.managed(endpoint.as_deref(), resource)?,
            Proof::Cli => {
                let token = self.ask_cli(&["get-access-token", "--resource", resource], "accessToken")?;
                return Ok((token, SHORT_LIFE));
            }
        };
        let reply = http.send(&request)?.success()?;
        let answer: Json = reply.json()?;
        let token = answer["access_token"].as_str().ok_or_else(|| reply.garbled())?;
        Ok((token.to_owned(), answer["expires_in"].as_u64().map_or(SHORT_LIFE, Duration::from_secs)))
    }

    /// Each kind of host announces an endpoint in its own way. Virtual machines have a fixed one.
    fn managed(&self, endpoint: Option<&str>, resource: &str) -> Result<Request> {
        let variable = |name| self.environment.variable(name).filter(|_| endpoint.is_none());
        let client = self.client.as_deref();
        let get = |url, version| {
            Ok::<_, Error>(
                request(Method::GET, url)?.query("api-version", version).query("resource", resource),
            )
        };
        if variable("IDENTITY_ENDPOINT")
            .and(variable("IMDS_ENDPOINT").or(variable("IDENTITY_SERVER_THUMBPRINT")))
            .is_some()
        {
            return Err(Error::Fatal(
                "terrane does not support the identities of Azure Arc and Service Fabric.".into(),
            ));
        }
        let of_app_service = variable("IDENTITY_ENDPOINT").zip(variable("IDENTITY_HEADER"));
        Ok(match (of_app_service, variable("MSI_ENDPOINT"), variable("MSI_SECRET")) {
            (Some((url, secret)), ..) => {
                get(url, "2019-08-01")?.maybe_query("client_id", client).header("x-identity-header", secret)
            }
            // Machine Learning, and older App Services.
            (None, Some(url), Some(secret)) => {
                let client = client.or(variable("DEFAULT_IDENTITY_CLIENT_ID"));
                get(url, "2017-09-01")?.maybe_query("clientid", client).header("secret", secret)
            }
            (None, Some(_), None) if client.is_some() => {
                return Err(Error::Fatal(
                    "Cloud Shell has only the user's identity, so \"client_id\" must not be set.".into(),
                ));
            }
            (None, Some(url), None) => {
                request(Method::POST, url)?.header("metadata", "true").form(&[("resource", resource)])
            }
            (None, None, _) => get(endpoint.unwrap_or(INSTANCE_IDENTITY), "2018-02-01")?
                .maybe_query("client_id", client)
                .header("metadata", "true"),
        })
    }

    pub fn default_subscription(&self) -> Result<String> {
        match self.proof {
            Proof::Cli => self.ask_cli(&["show"], "id"),
            _ => Err(Error::Fatal(
                "\"subscription_id\" must be set in order to look up the account's key.".into(),
            )),
        }
    }

    fn ask_cli(&self, arguments: &[&str], field: &str) -> Result<String> {
        let failed = |cause: &str| {
            let others: String =
                self.passed_over.iter().map(|why| format!("\nIt was used because {why}.")).collect();
            Error::Fatal(format!("Logging in with the Azure CLI (az) failed: {}{others}", cause.trim()))
        };
        let mut command = self.environment.command("az");
        command.arg("account").args(arguments).args(["--output", "json"]);
        // The CLI takes a subscription or a tenant, and `show` takes no tenant.
        match (&self.subscription, &self.tenant) {
            (Some(subscription), _) => command.arg(format!("--subscription={subscription}")),
            (None, Some(tenant)) if arguments != ["show"] => command.arg(format!("--tenant={tenant}")),
            _ => &mut command,
        };
        let output = command.output().map_err(|error| failed(&error.to_string()))?;
        let answer: Json = serde_json::from_slice(&output.stdout).unwrap_or_default();
        answer[field]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| failed(&String::from_utf8_lossy(&output.stderr)))
    }
}

fn id_token(settings: &Settings) -> Result<IdToken, String> {
    let requested = || {
        let url =
            settings.text("oidc_request_url", &["ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"])?;
        let bearer = settings
            .text("oidc_request_token", &["ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"])?;
        Some(Ok(IdToken::Requested { url, bearer }))
    };
    let in_file = |path: String| read_file(&settings.environment, &path).map(|_| IdToken::File(path));
    (text(settings, "oidc_token").map(IdToken::Given).map(Ok))
        .or_else(|| text(settings, "oidc_token_file_path").map(in_file))
        .or_else(requested)
        .ok_or("\"use_oidc\" needs \"oidc_token\", \"oidc_token_file_path\" or \"oidc_request_url\" with its token")?
}

impl IdToken {
    fn fetch(&self, http: &Client, environment: &Environment) -> Result<String> {
        match self {
            IdToken::Given(token) => Ok(token.clone()),
            IdToken::File(path) => Ok(read_file(environment, path).map_err(Error::Fatal)?.trim().to_owned()),
            IdToken::Requested { url, bearer } => {
                let get =
                    request(Method::GET, url)?.query("audience", "api://AzureADTokenExchange").bearer(bearer);
                let reply = http.send(&get)?.success()?;
                reply.json::<Json>()?["value"].as_str().map(str::to_owned).ok_or_else(|| reply.garbled())
            }
        }
    }
}
