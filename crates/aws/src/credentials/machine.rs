//! The role of the container or the instance that terrane runs on.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use terrane_http::{Client, Error, Method, Options, Reply, Request, Result, Retry};
use url::Url;

use super::{from_json, read_token, unusable};
use crate::{Aws, Credentials};

const TASK_AGENT: &str = "http://169.254.170.2";
/// Those of ECS and EKS.
const AGENT_ADDRESSES: [&str; 3] = ["169.254.170.2", "169.254.170.23", "fd00:ec2::23"];
const METADATA_IPV4: &str = "http://169.254.169.254";
const METADATA_IPV6: &str = "http://[fd00:ec2::254]";
const ROLES: &str = "latest/meta-data/iam/security-credentials/";

/// `None` unless the environment names a container's agent.
pub(super) fn of_container(aws: &Aws) -> Result<Option<Credentials>> {
    let variable = |name: &str| aws.environment.variable(&format!("AWS_CONTAINER_{name}"));
    let relative = variable("CREDENTIALS_RELATIVE_URI").map(|path| format!("{TASK_AGENT}{path}"));
    let Some(url) = relative.as_deref().or(variable("CREDENTIALS_FULL_URI")) else { return Ok(None) };
    let request = Request::parse(Method::GET, url).filter(|request| may_get_token(request.url()));
    let request =
        request.ok_or_else(|| unusable("a container's agent must be on this machine, or use https"))?;
    let token = match variable("AUTHORIZATION_TOKEN_FILE") {
        Some(path) => Some(read_token(aws, Path::new(path))?),
        None => variable("AUTHORIZATION_TOKEN").map(str::to_owned),
    };
    keys_in(aws.client.send(&request.maybe_header("authorization", token))?).map(Some)
}

fn may_get_token(url: &Url) -> bool {
    let is_near =
        |it: IpAddr| it.is_loopback() || AGENT_ADDRESSES.iter().any(|agent| agent.parse() == Ok(it));
    url.scheme() == "https"
        || url.socket_addrs(|| None).is_ok_and(|all| all.iter().all(|it| is_near(it.ip())))
}

pub(super) fn of_instance(aws: &Aws) -> Result<Credentials> {
    const NONE: &str = "No valid AWS credentials were found in the settings, the environment or the profile.";
    if aws.config.skips_instance_metadata.unwrap_or_else(|| aws.is_on("ec2_metadata_disabled")) {
        return Err(Error::Fatal(NONE.into()));
    }
    let service = metadata_service(aws)?;
    ask_instance(aws, &service)
        .map_err(|error| Error::Fatal(format!("{NONE} The instance gave none: {error}")))
}

fn metadata_service(aws: &Aws) -> Result<Request> {
    let mode = aws.config.metadata_endpoint_mode.as_deref();
    let usual = match mode
        .or(aws.shared_setting("ec2_metadata_service_endpoint_mode"))
        .map(str::to_lowercase)
        .as_deref()
    {
        None | Some("ipv4") => METADATA_IPV4,
        Some("ipv6") => METADATA_IPV6,
        Some(_) => return Err(unusable("ec2_metadata_service_endpoint_mode must be IPv4 or IPv6")),
    };
    let given = (aws.config.metadata_endpoint.as_deref())
        .or(aws.shared_setting("ec2_metadata_service_endpoint"))
        .or(aws.environment.variable("AWS_METADATA_URL"));
    let request = Request::parse(Method::GET, given.unwrap_or(usual));
    request.ok_or_else(|| unusable("ec2_metadata_service_endpoint must be an http or https URL"))
}

fn ask_instance(aws: &Aws, service: &Request) -> Result<Credentials> {
    // On any other machine nothing answers, and the user is waiting to hear so.
    let (limit, retry) = (Duration::from_secs(1), Retry { retries: 2, ..Retry::default() });
    let options = Options { retry, connect_limit: limit, silence_limit: limit * 2, ..Options::default() };
    let client = Client::new(&aws.environment, options);
    let mut login =
        service.clone().below("latest/api/token").header("x-aws-ec2-metadata-token-ttl-seconds", "300");
    login.method = Method::PUT;
    // The first version of the service needs no token, and a container is often too many hops away to get one.
    let token = match client.send(&login).and_then(Reply::success) {
        Err(error) if aws.is_on("ec2_metadata_v1_disabled") => return Err(error),
        reply => reply.ok().map(|reply| reply.text()),
    };
    let get = |path: &str| {
        client.send(&service.clone().below(path).maybe_header("x-aws-ec2-metadata-token", token.as_ref()))
    };
    let roles = get(ROLES)?.success()?.text();
    keys_in(get(&format!("{ROLES}{}", roles.lines().next().unwrap_or_default().trim()))?)
}

fn keys_in(reply: Reply) -> Result<Credentials> {
    let reply = reply.success()?;
    from_json(&reply.body).ok_or_else(|| reply.garbled())
}
