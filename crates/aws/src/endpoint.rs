//! Where a service is.

use terrane_http::{Error, Result};
use url::Url;

use crate::Aws;

/// By the start of a region's name: the domain, and the one with both IPv4 and IPv6.
const PARTITIONS: [(&str, &str, &str); 6] = [
    ("cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"),
    ("eusc-", "amazonaws.eu", "api.amazonwebservices.eu"),
    ("us-iso-", "c2s.ic.gov", "api.aws.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov", "api.aws.scloud"),
    ("us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"),
];

impl Aws {
    /// `service` is `s3`, `dynamodb`, `sts`, `kms`, `sso` or `sso_oidc`.
    pub(crate) fn endpoint(&self, service: &str, region: &str) -> Result<Url> {
        let text = self.configured_endpoint(service).map(str::to_owned).unwrap_or_else(|| {
            let fips = self.config.uses_fips.unwrap_or_else(|| self.is_on("use_fips_endpoint"));
            let dual_stack =
                self.config.uses_dual_stack.unwrap_or_else(|| self.is_on("use_dualstack_endpoint"));
            standard_host(service, region, fips, dual_stack)
        });
        let text = if text.contains("://") { text } else { format!("https://{text}") };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| {
            Error::Fatal(format!("The endpoint of {service} must be a valid http or https URL."))
        })
    }

    pub fn configured_endpoint(&self, service: &str) -> Option<&str> {
        let (upper, variable) = (service.to_uppercase(), |name: &str| self.environment.variable(name));
        let shared = || {
            variable("AWS_ENDPOINT_URL")
                .or_else(|| self.profiles.service_endpoint(service))
                .or_else(|| self.shared_setting("endpoint_url"))
                .filter(|_| !self.is_on("ignore_configured_endpoint_urls"))
        };
        (self.config.endpoints.get(service).map(String::as_str))
            .or_else(|| variable(&format!("AWS_ENDPOINT_URL_{upper}")))
            .or_else(|| variable(&format!("AWS_{upper}_ENDPOINT")))
            .or_else(shared)
    }
}

fn standard_host(service: &str, region: &str, fips: bool, dual_stack: bool) -> String {
    let partition = PARTITIONS.into_iter().find(|(prefix, ..)| region.starts_with(prefix));
    let (_, suffix, dual_suffix) = partition.unwrap_or(("", "amazonaws.com", "api.aws"));
    let name = match service {
        "sso" => "portal.sso",
        "sso_oidc" => "oidc",
        other => other,
    };
    // In GovCloud, the ordinary endpoints of the other services are the FIPS ones.
    let is_fips_anyway = region.starts_with("us-gov-") && !matches!(service, "s3" | "kms") && !dual_stack;
    let name = if fips && !is_fips_anyway { format!("{name}-fips") } else { name.to_owned() };
    match (dual_stack, service) {
        (false, _) => format!("{name}.{region}.{suffix}"),
        (true, "s3") => format!("{name}.dualstack.{region}.{suffix}"),
        (true, _) => format!("{name}.{region}.{dual_suffix}"),
    }
}

#[cfg(test)]
mod tests {
    use super::standard_host;

    #[test]
    fn hosts_follow_partition_and_options() {
        for (service, region, fips, dual_stack, host) in [
            ("s3", "eu-west-1", false, false, "s3.eu-west-1.amazonaws.com"),
            ("s3", "us-east-1", true, true, "s3-fips.dualstack.us-east-1.amazonaws.com"),
            ("kms", "us-east-1", false, true, "kms.us-east-1.api.aws"),
            ("sts", "us-gov-west-1", true, false, "sts.us-gov-west-1.amazonaws.com"),
            ("dynamodb", "cn-north-1", false, false, "dynamodb.cn-north-1.amazonaws.com.cn"),
            ("sso", "us-east-1", false, false, "portal.sso.us-east-1.amazonaws.com"),
            ("sso_oidc", "us-east-1", false, false, "oidc.us-east-1.amazonaws.com"),
        ] {
            assert_eq!(standard_host(service, region, fips, dual_stack), host);
        }
    }
}
