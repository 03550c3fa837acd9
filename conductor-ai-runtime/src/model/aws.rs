//! Signs a request to Bedrock with the access key in the environment, by Signature Version 4.
//!
//! AWS's own signer is not used, since it logs the session's token.

use std::time::SystemTime;

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use sha2::{Digest, Sha256};

use super::endpoint::{Variables, aws_region};
use crate::hex;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The headers that sign it, or none if there is no access key.
pub(super) fn signature(
    url: &Url,
    body: &[u8],
    now: SystemTime,
    variable: Variables<'_>,
) -> Result<Vec<(&'static str, String)>, String> {
    let Some((id, secret)) = variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY")) else {
        return Ok(Vec::new());
    };
    let time = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
    let host = url.authority().rsplit('@').next().unwrap_or_default();
    let service = if host.starts_with("bedrock-mantle.") { "bedrock-mantle" } else { "bedrock" };
    let scope = format!("{}/{}/{service}/aws4_request", &time[..8], aws_region(variable)?);
    let mut headers = vec![("host", host.to_owned()), ("x-amz-date", time.clone())];
    headers.extend(variable("AWS_SESSION_TOKEN").map(|token| ("x-amz-security-token", token)));
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");

    let request = format!("POST\n{}\n{names}\n{}", canonical(url, &headers), hex(Sha256::digest(body)));
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex(Sha256::digest(request)));
    let mut key = format!("AWS4{secret}").into_bytes();
    for text in scope.split('/').chain([&*signed]) {
        let mac = Hmac::<Sha256>::new_from_slice(&key).map_err(|error| error.to_string())?;
        key = mac.chain_update(text).finalize().into_bytes().to_vec();
    }
    let authorization =
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={}", hex(&key));
    Ok(headers.into_iter().chain([("authorization", authorization)]).collect())
}

fn canonical(url: &Url, headers: &[(&str, String)]) -> String {
    let encoded = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let path: Vec<String> = url.path().split('/').map(encoded).collect();
    let mut pairs: Vec<_> =
        url.query_pairs().map(|(name, value)| [encoded(&name), encoded(&value)]).collect();
    pairs.sort();
    let query: Vec<String> = pairs.iter().map(|pair| pair.join("=")).collect();
    let lines: String = headers.iter().flat_map(|(name, value)| [name, ":", value, "\n"]).collect();
    format!("{}\n{}\n{lines}", path.join("/"), query.join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_the_one_that_botocore_makes() {
        let variable = |name: &str| match name {
            "AWS_REGION" => Some("eu-west-1".to_owned()),
            _ => Some(format!("dummy-{}", name.len())),
        };
        let url = "https://h.example:8443/a%20b/v1/messages?z=1&a=x%2Fy".parse().unwrap();
        let now = humantime::parse_rfc3339("2027-01-01T00:00:00Z").unwrap();
        assert_eq!(
            signature(&url, b"{}", now, &variable).unwrap().pop().unwrap().1,
            "AWS4-HMAC-SHA256 Credential=dummy-17/20270101/eu-west-1/bedrock/aws4_request, \
             SignedHeaders=host;x-amz-date;x-amz-security-token, \
             Signature=810876af9c5047215ca22c8cf0f1388044f75c365a9313a1706b10b257d73f07"
        );
    }
}
