//! The HTTP client, and its patience with a busy server.

use std::time::Duration;

use ureq::Body;
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};

use crate::failure::tell;

const RETRIES: u32 = 4;
/// A server that wants a longer wait than this is given up on.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Trusts the system's certificates, so that it works behind a company's proxy. The usual variables name that proxy.
pub fn agent() -> ureq::config::ConfigBuilder<ureq::typestate::AgentScope> {
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("driftwise/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        // The hub redirects small files to itself, where a private model needs the token again.
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(300)))
}

/// Calls again after 429 or a passing 5xx: as late as `Retry-After` says, or else after 1, 2, 4 and 8 seconds.
pub fn patiently(
    call: impl Fn() -> Result<Response<Body>, ureq::Error>,
) -> Result<Response<Body>, ureq::Error> {
    for attempt in 0..RETRIES {
        let response = call()?;
        let asked =
            response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let wait = Duration::from_secs(asked.unwrap_or(1 << attempt));
        if !matches!(response.status().as_u16(), 429 | 500 | 502..=504) || wait > LONGEST_WAIT {
            return Ok(response);
        }
        tell(&format!(
            "The server answered {}; trying again in {} s.",
            response.status().as_u16(),
            wait.as_secs()
        ));
        std::thread::sleep(wait);
    }
    call()
}
