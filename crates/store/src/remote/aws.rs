//! The settings that say who calls AWS, where, and through what: for the `s3` backend and `aws_kms`.

use std::path::PathBuf;

use terrane_aws::{Aws, Config, Credentials, IdToken, Role};
use terrane_http::{Options, Proxies, Retry, Tls};
use terrane_value::Type;
use terrane_value::schema::Attribute;

use super::settings::{Settings, nested, optional};

pub fn attributes() -> Vec<(&'static str, Attribute)> {
    let role = || {
        [
            optional(Type::String, "role_arn duration policy session_name"),
            optional(Type::set(Type::String), "policy_arns"),
        ]
        .concat()
    };
    let assumed = [
        role(),
        optional(Type::String, "external_id"),
        optional(Type::map(Type::String), "tags"),
        optional(Type::set(Type::String), "transitive_tag_keys"),
    ];
    [
        optional(Type::String, "region sts_region profile access_key secret_key token retry_mode custom_ca_bundle"),
        optional(Type::String, "http_proxy https_proxy no_proxy ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode"),
        optional(Type::Bool, "insecure use_dualstack_endpoint use_fips_endpoint"),
        optional(Type::Bool, "skip_credentials_validation skip_metadata_api_check skip_requesting_account_id"),
        optional(Type::Number, "max_retries"),
        optional(Type::set(Type::String), "allowed_account_ids forbidden_account_ids"),
        optional(Type::list(Type::String), "shared_config_files shared_credentials_files"),
        nested("assume_role", &assumed),
        nested("assume_role_with_web_identity", &[role(), optional(Type::String, "web_identity_token web_identity_token_file")]),
    ]
    .concat()
}

pub fn caller(settings: &Settings) -> Result<Aws, String> {
    settings.at_most_one_of("allowed_account_ids", "forbidden_account_ids")?;
    let text = |name| settings.text(name, &[]);
    let paths = |names: Vec<String>| names.iter().map(|it| settings.environment.expand(it).into()).collect();
    let mut credentials_files = settings.list("shared_credentials_files");
    // As in the reference, the older setting gives way to the variable.
    let is_overridden = settings.variable(&["AWS_SHARED_CREDENTIALS_FILE"]).is_some();
    credentials_files.extend(text("shared_credentials_file").filter(|_| !is_overridden));
    let config = Config {
        region: settings.required_text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])?,
        sts_region: text("sts_region"),
        keys: keys(settings)?,
        profile: text("profile"),
        config_files: paths(settings.list("shared_config_files")),
        credentials_files: paths(credentials_files),
        web_identity: settings
            .nested("assume_role_with_web_identity")
            .as_ref()
            .map(web_identity)
            .transpose()?,
        role: assumed_role(settings)?,
        allowed_accounts: settings.list("allowed_account_ids"),
        forbidden_accounts: settings.list("forbidden_account_ids"),
        endpoints: ["s3", "dynamodb", "sts"].into_iter().filter_map(|it| endpoint(settings, it)).collect(),
        uses_fips: settings.flag("use_fips_endpoint", &[])?,
        uses_dual_stack: settings.flag("use_dualstack_endpoint", &[])?,
        skips_instance_metadata: settings.flag("skip_metadata_api_check", &[])?,
        metadata_endpoint: text("ec2_metadata_service_endpoint"),
        metadata_endpoint_mode: text("ec2_metadata_service_endpoint_mode"),
        ca_bundle: text("custom_ca_bundle").map(PathBuf::from),
        http: http_options(settings)?,
    };
    Aws::new(&settings.environment, config)
}

fn keys(settings: &Settings) -> Result<Option<Credentials>, String> {
    match ["access_key", "secret_key", "token"].map(|name| settings.text(name, &[])) {
        [Some(id), Some(secret), token] => Ok(Some(Credentials::new(&id, &secret, token.as_deref()))),
        [None, None, None] => Ok(None),
        _ => Err("\"access_key\" and \"secret_key\" must be set together, and \"token\" needs both".into()),
    }
}

fn endpoint(settings: &Settings, service: &str) -> Option<(String, String)> {
    let older_name = if service == "s3" { "endpoint".to_owned() } else { format!("{service}_endpoint") };
    let newer = settings.nested("endpoints").and_then(|endpoints| endpoints.text(service, &[]));
    Some((service.to_owned(), newer.or_else(|| settings.text(&older_name, &[]))?))
}

fn http_options(settings: &Settings) -> Result<Options, String> {
    if settings.text("retry_mode", &[]).is_some_and(|mode| mode != "standard" && mode != "adaptive") {
        return Err("\"retry_mode\" must be \"standard\" or \"adaptive\"".into());
    }
    let retry = Retry::default();
    let [http, https, except] =
        ["http_proxy", "https_proxy", "no_proxy"].map(|name| settings.text(name, &[]));
    Ok(Options {
        tls: Tls::default().skipping_checks_if(settings.is_on("insecure", &[])?),
        retry: Retry { retries: settings.count("max_retries", &[])?.unwrap_or(retry.retries), ..retry },
        proxies: Proxies { http, https, except },
        ..Options::default()
    })
}

fn assumed_role(settings: &Settings) -> Result<Option<Role>, String> {
    settings.at_most_one_of("assume_role", "role_arn")?;
    match settings.nested("assume_role") {
        Some(nested) => role(&nested, "", &[]).map(Some),
        None => settings.has("role_arn").then(|| role(settings, "assume_role_", &[])).transpose(),
    }
}

/// In the older, flat form, some of the names have a prefix.
fn role(settings: &Settings, prefix: &str, arn_variables: &[&str]) -> Result<Role, String> {
    let seconds = match settings.text("duration", &[]) {
        Some(text) => Some(duration_in_seconds(&text)?),
        None => settings.count("assume_role_duration_seconds", &[])?.map(i64::from),
    };
    Ok(Role {
        arn: settings.required_text("role_arn", arn_variables)?,
        session_name: settings.text("session_name", &[]),
        seconds,
        external_id: settings.text("external_id", &[]),
        policy: settings.text(&format!("{prefix}policy"), &[]),
        policy_arns: settings.list(&format!("{prefix}policy_arns")),
        tags: settings.map(&format!("{prefix}tags")),
        transitive_tag_keys: settings.list(&format!("{prefix}transitive_tag_keys")),
    })
}

fn duration_in_seconds(text: &str) -> Result<i64, String> {
    let seconds = text.parse::<jiff::SignedDuration>().map(|duration| duration.as_secs());
    let allowed = seconds.ok().filter(|seconds| (900..=43_200).contains(seconds));
    allowed.ok_or_else(|| "a role's \"duration\" must be between \"15m\" and \"12h\"".to_owned())
}

fn web_identity(settings: &Settings) -> Result<(Role, IdToken), String> {
    const FILE: &str = "web_identity_token_file";
    settings.at_most_one_of("web_identity_token", FILE)?;
    let variables: &[&str] = if settings.has(FILE) { &[] } else { &["AWS_WEB_IDENTITY_TOKEN"] };
    let token = match settings.text("web_identity_token", variables) {
        Some(token) => IdToken::Given(token),
        None => {
            let path = settings.required_text(FILE, &["AWS_WEB_IDENTITY_TOKEN_FILE"])?;
            IdToken::File(settings.environment.expand(&path).into())
        }
    };
    let session_name = settings.text("session_name", &["AWS_ROLE_SESSION_NAME"]);
    Ok((Role { session_name, ..role(settings, "", &["AWS_ROLE_ARN"])? }, token))
}
