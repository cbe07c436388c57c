//! Configures the HTTP client, and retries requests to a busy server.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use ureq::config::{ConfigBuilder, RedirectAuthHeaders};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body};

use super::proxy::proxy_for;
use crate::failure::tell;

const RETRIES: u32 = 4;
/// The longest wait that a server may ask for. The hub counts requests over five minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Configures a client that trusts the system's certificates, so that it works behind a company's proxy.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the alternative takes minutes to build"
)]
pub fn agent(url: &str) -> Result<ConfigBuilder<AgentScope>> {
    let cryptography = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    Ok(Agent::config_builder()
        .proxy(proxy_for(url)?)
        .tls_config(tls.unversioned_rustls_crypto_provider(cryptography).build())
        .user_agent(concat!("driftwise/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        // The hub redirects small files to itself, where a private model needs the token again.
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(300))))
}

pub fn header<'a, B>(response: &'a Response<B>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Retries after a 429 or a transient 5xx: when the server asks, or else after 1, 2, 4 and 8 seconds.
pub fn with_retries(call: impl Fn() -> Result<Response<Body>, ureq::Error>) -> Result<Response<Body>> {
    for attempt in 0..RETRIES {
        let response = call()?;
        let status = response.status().as_u16();
        let wait = asked_wait(&response, SystemTime::now()).unwrap_or(Duration::from_secs(1 << attempt));
        if !matches!(status, 429 | 500 | 502..=504) || wait > LONGEST_WAIT {
            return Ok(response);
        }
        tell(&format!("The server answered {status}; trying again in {} s.", wait.as_secs()));
        std::thread::sleep(wait);
    }
    Ok(call()?)
}

/// Reads `Retry-After`, which has seconds or a date, or the hub's `RateLimit: "resolvers";r=0;t=55`.
fn asked_wait<B>(response: &Response<B>, now: SystemTime) -> Option<Duration> {
    let seconds = |number: &str| number.trim().parse().ok().map(Duration::from_secs);
    if let Some(value) = header(response, "retry-after") {
        let until = |date: SystemTime| date.duration_since(now).unwrap_or_default();
        return seconds(value).or_else(|| httpdate::parse_http_date(value).ok().map(until));
    }
    let parts: Vec<&str> = header(response, "ratelimit")?.split(';').map(str::trim).collect();
    // The header is on every response, and means a wait only when no requests are left.
    parts.iter().find_map(|part| seconds(part.strip_prefix("t=")?)).filter(|_| parts.contains(&"r=0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_seconds_a_date_or_the_hubs_rate_limit() {
        for (name, value, expected) in [
            ("Retry-After", "7", Some(7)),
            ("Retry-After", "Thu, 01 Jan 1970 00:02:00 GMT", Some(20)),
            ("Retry-After", "Thu, 01 Jan 1970 00:00:01 GMT", Some(0)),
            ("Retry-After", "soon", None),
            ("RateLimit", "\"resolvers\";r=0;t=55", Some(55)),
            ("RateLimit", "\"resolvers\";r=2999;t=55", None),
        ] {
            let response = Response::builder().header(name, value).body(()).unwrap();
            let wait = asked_wait(&response, SystemTime::UNIX_EPOCH + Duration::from_secs(100));
            assert_eq!(wait.map(|wait| wait.as_secs()), expected, "{value}");
        }
    }
}
