//! Signature Version 4. The `aws-sigv4` crate would bring the SDK's runtime with it, for these few lines.

use std::collections::BTreeMap;

use aws_lc_rs::{digest, hmac};
use jiff::Timestamp;
use terrane_http::{Request, escape, escape_path, host_and_port};

use crate::Credentials;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

pub(crate) fn signed(
    request: Request,
    service: &str,
    region: &str,
    credentials: &Credentials,
    now: Timestamp,
) -> Request {
    let (time, content) = (now.strftime("%Y%m%dT%H%M%SZ").to_string(), sha256(&request.body));
    let request = request
        .header("x-amz-date", &time)
        .maybe_header("x-amz-security-token", credentials.token.as_ref())
        .maybe_header("x-amz-content-sha256", (service == "s3").then_some(&content));
    // Every other service wants the path escaped a second time.
    let path = if service == "s3" { request.path().to_owned() } else { escape_path(request.path()) };
    let (headers, names) = canonical_headers(&request);
    let canonical =
        [request.method.as_str(), &path, &canonical_query(&request), &headers, &names, &content].join("\n");

    let scope = format!("{}/{region}/{service}/aws4_request", now.strftime("%Y%m%d"));
    let message = [ALGORITHM, &time, &scope, &sha256(canonical.as_bytes())].join("\n");
    let secret = format!("AWS4{}", credentials.secret).into_bytes();
    let signature = hex::encode(scope.split('/').chain([message.as_str()]).fold(secret, authenticate));
    let terms = format!("Credential={}/{scope}, SignedHeaders={names}", credentials.key_id);
    request.header("authorization", format!("{ALGORITHM} {terms}, Signature={signature}"))
}

fn canonical_query(request: &Request) -> String {
    let mut pairs: Vec<_> =
        request.url().query_pairs().map(|(name, value)| (escape(&name), escape(&value))).collect();
    pairs.sort();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

/// Their lines, and their names.
fn canonical_headers(request: &Request) -> (String, String) {
    let mut headers = BTreeMap::from([("host", host_and_port(request.url()).to_owned())]);
    for (name, value) in &request.headers {
        headers.insert(name, value.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    let lines = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    (lines, headers.into_keys().collect::<Vec<_>>().join(";"))
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn authenticate(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use terrane_http::Method;

    use super::*;

    /// The expected values are botocore's.
    #[test]
    fn signatures_are_those_of_the_aws_cli() {
        let signature = |request, service| {
            let keys = Credentials::new("id", "secret", Some("token"));
            let request =
                signed(request, service, "eu-west-1", &keys, "2024-01-02T03:04:05Z".parse().unwrap());
            request.header_value("authorization").unwrap().rsplit('=').next().unwrap().to_owned()
        };
        let put =
            Request::parse(Method::PUT, "https://a.test:8443/b").unwrap().below(&escape_path("../é +//k"));
        let put =
            put.query("z", "a b/").query("list-type", "2").header("x-amz-acl", " a  b").body("a/b", "x");
        assert_eq!(signature(put, "s3"), "6908682cffae19d8fdf190db01f9054ed7448635778d5bb321d7c832eb7d5e8b");
        let post = Request::parse(Method::POST, "https://a.test/a%20b/").unwrap().form(&[("Action", "A")]);
        assert_eq!(
            signature(post, "sts"),
            "0423d9c6e1fce5ea15737ce0f713637168ebbf6850542a565076303e6fbeaaf7"
        );
    }
}
