//! The checks of Host and Origin, which keep other sites from calling this server.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

use super::Access;
use crate::serve::Refusal;

impl Access {
    fn is_listed(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Checks both headers. Another site can point its own name at this server, but not an IP address.
    pub(super) fn check_names(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_ours = |host: &Authority| match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() || !self.address.ip().is_loopback() => true,
            _ => host.host().eq_ignore_ascii_case("localhost") || self.is_listed(host.host()),
        };
        let host = host.filter(is_ours).ok_or_else(|| {
            Refusal::forbidden("the Host header does not name this server; --allow-host adds a name")
        })?;
        let is_same_site = |origin: &str| {
            let own = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
            // A proxy may have replaced the Host header.
            own.is_some_and(|own| own == host || self.is_listed(own.host()) && !self.is_listed(host.host()))
        };
        if text(header::ORIGIN).is_none_or(is_same_site) {
            Ok(())
        } else {
            Err(Refusal::forbidden("the Origin header names another site, which may not call this server"))
        }
    }
}
