//! Assuming a role, with credentials or with a web identity, and asking whose they are.

use terrane_http::{Error, Method, Reply, Request, Result};

use super::read_token;
use crate::signature::signed;
use crate::{Aws, Credentials, IdToken, Role};

type Input = Vec<(String, String)>;

pub(super) fn assume(aws: &Aws, role: &Role, caller: &Credentials) -> Result<Credentials> {
    issued(&call(aws, "AssumeRole", input_for(role), Some(caller))?)
}

pub(super) fn exchange(aws: &Aws, role: &Role, token: &IdToken) -> Result<Credentials> {
    let mut input = input_for(role);
    let token = match token {
        IdToken::Given(token) => token.clone(),
        IdToken::File(path) => read_token(aws, path)?,
    };
    input.push(("WebIdentityToken".to_owned(), token));
    issued(&call(aws, "AssumeRoleWithWebIdentity", input, None)?)
}

pub(super) fn check_account(aws: &Aws, credentials: &Credentials) -> Result<()> {
    let (allowed, forbidden) = (&aws.config.allowed_accounts, &aws.config.forbidden_accounts);
    if allowed.is_empty() && forbidden.is_empty() {
        return Ok(());
    }
    let reply = call(aws, "GetCallerIdentity", Input::new(), Some(credentials))?;
    let account = reply.xml_text("Account").ok_or_else(|| reply.garbled())?;
    if forbidden.contains(&account) || !(allowed.is_empty() || allowed.contains(&account)) {
        return Err(Error::Fatal(format!("The AWS account {account} is not allowed by the settings.")));
    }
    Ok(())
}

fn input_for(role: &Role) -> Input {
    let generated_name = || format!("terrane-{}", jiff::Timestamp::now().as_second());
    let single = [
        ("RoleArn", Some(role.arn.clone())),
        ("RoleSessionName", Some(role.session_name.clone().unwrap_or_else(generated_name))),
        ("DurationSeconds", role.seconds.map(|seconds| seconds.to_string())),
        ("ExternalId", role.external_id.clone()),
        ("Policy", role.policy.clone()),
    ];
    let mut input: Input =
        single.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    for (n, arn) in (1..).zip(role.policy_arns.clone()) {
        input.push((format!("PolicyArns.member.{n}.arn"), arn));
    }
    for (n, (key, value)) in (1..).zip(role.tags.clone()) {
        input.extend([(format!("Tags.member.{n}.Key"), key), (format!("Tags.member.{n}.Value"), value)]);
    }
    for (n, key) in (1..).zip(role.transitive_tag_keys.clone()) {
        input.push((format!("TransitiveTagKeys.member.{n}"), key));
    }
    input
}

fn call(aws: &Aws, action: &str, mut input: Input, caller: Option<&Credentials>) -> Result<Reply> {
    let region = aws.config.sts_region.as_deref().unwrap_or(aws.region());
    input.splice(..0, [("Action".into(), action.into()), ("Version".into(), "2011-06-15".into())]);
    let request = Request::new(Method::POST, aws.endpoint("sts", region)?).form(&input);
    let reply = match caller {
        Some(keys) => {
            aws.client.send_signed(|now| Ok(signed(request.clone(), "sts", region, keys, now)), None)
        }
        None => aws.client.send(&request),
    };
    reply?.success()
}

fn issued(reply: &Reply) -> Result<Credentials> {
    let field = |name| reply.xml_text(name).ok_or_else(|| reply.garbled());
    Ok(Credentials {
        key_id: field("AccessKeyId")?,
        secret: field("SecretAccessKey")?,
        token: Some(field("SessionToken")?),
        expiry: Some(field("Expiration")?.parse().map_err(|_| reply.garbled())?),
    })
}
