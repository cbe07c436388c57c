//! Reads the proxy from the environment, as curl and Python do.
//!
//! ureq's own reading ignores the scheme, lets `ALL_PROXY` win, and knows no subdomains in `NO_PROXY`.

use anyhow::{Result, bail};
use ureq::{Proxy, ProxyProtocol};

pub(super) fn proxy_for(url: &str) -> Result<Option<Proxy>> {
    choose(url, |name| std::env::var(name).ok())
}

fn choose(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Proxy>> {
    let in_either_case = |name: &str| {
        let filled =
            |name: String| variable(&name).filter(|value| !value.is_empty()).map(|value| (name, value));
        filled(name.to_owned()).or_else(|| filled(name.to_uppercase()))
    };
    let own = if url.starts_with("https:") { "https_proxy" } else { "http_proxy" };
    let Some((name, address)) = in_either_case(own).or_else(|| in_either_case("all_proxy")) else {
        return Ok(None);
    };
    let exceptions = in_either_case("no_proxy").map(|(_, hosts)| hosts).unwrap_or_default();
    // The messages leave the value out, as it may hold a password.
    let Ok(proxy) = Proxy::new(&address).and_then(|proxy| with_exceptions(&proxy, &exceptions)) else {
        bail!("{name} is no proxy's address; write it as in http://proxy.example:3128");
    };
    match proxy.protocol() {
        ProxyProtocol::Http | ProxyProtocol::Https => Ok(Some(proxy)),
        _ if url.parse().is_ok_and(|url| proxy.is_no_proxy(&url)) => Ok(None),
        _ => bail!("{name} names a SOCKS proxy, which is not supported; set {own} to an HTTP proxy"),
    }
}

/// Copies the proxy, exempting each of the comma-separated `hosts` and its subdomains.
fn with_exceptions(proxy: &Proxy, hosts: &str) -> Result<Proxy, ureq::Error> {
    let mut builder = Proxy::builder(proxy.protocol()).host(proxy.host()).port(proxy.port());
    if let Some(user) = proxy.username() {
        builder = builder.username(user).password(proxy.password().unwrap_or_default());
    }
    let hosts = hosts.split(',').map(|host| host.trim().trim_start_matches('.'));
    for host in hosts.filter(|host| !host.is_empty()) {
        builder = builder.no_proxy(host).no_proxy(&format!(".{host}"));
    }
    builder.build()
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://data.example/file";

    /// Returns the proxy's host, or `direct`, or the error.
    fn route(url: &str, variables: &[(&str, &str)]) -> String {
        let variable =
            |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).into());
        match choose(url, variable) {
            Ok(Some(proxy)) if !proxy.is_no_proxy(&url.parse().unwrap()) => proxy.host().to_owned(),
            Ok(_) => "direct".to_owned(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_scheme_chooses_the_proxy_and_an_exception_covers_its_subdomains() {
        let all =
            [("ALL_PROXY", "socks5://any"), ("https_proxy", "http://secure:1"), ("HTTP_PROXY", "plain:2")];
        assert_eq!(route(URL, &all), "secure");
        assert_eq!(route("http://data.example/file", &all), "plain");
        assert_eq!(route(URL, &all[2..]), "direct");
        assert!(route(URL, &all[..1]).starts_with("ALL_PROXY names a SOCKS proxy"));

        for proxy in &all[..2] {
            assert_eq!(route(URL, &[*proxy, ("no_proxy", "other, example")]), "direct");
        }
        assert_eq!(route(URL, &[all[1], ("NO_PROXY", "ample")]), "secure");
        assert!(!route(URL, &[("https_proxy", "http://me:secret@ x")]).contains("secret"));
    }
}
