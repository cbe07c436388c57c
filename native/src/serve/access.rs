//! Who may ask what: the checks of Host and Origin, the owner's token, and the students' code.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;

use anyhow::Result;
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use subtle::ConstantTimeEq;

use super::Refusal;
use crate::failure::bad_input;

/// The one route that needs no token.
pub const HEALTH: &str = "/health";
const SHORTEST_TOKEN: usize = 16;
/// In a link's query, it is swapped for a cookie.
const KEY: &str = "key=";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Owner,
    /// May load the page and join the class, and nothing else.
    Student,
}

pub struct Access {
    address: SocketAddr,
    token: Option<String>,
    class_code: Option<String>,
    names: Vec<String>,
}

fn secret(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}

impl Access {
    /// A classroom always has one, as it tells the teacher from the students.
    pub fn token(host: IpAddr, given: Option<String>, has_class: bool) -> Result<Option<String>> {
        let is_plain = |token: &str| {
            token.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.~+/=".contains(letter))
        };
        match given.or_else(|| std::env::var("DRIFTWISE_TOKEN").ok().filter(|token| !token.is_empty())) {
            Some(token) if token.len() >= SHORTEST_TOKEN && is_plain(&token) => Ok(Some(token)),
            Some(_) => Err(bad_input(format!(
                "a token needs {SHORTEST_TOKEN} or more letters, digits or -_.~+/=; `openssl rand -hex 16` makes one"
            ))),
            None if has_class => secret(18).map(Some),
            None if host.is_loopback() => Ok(None),
            None => Err(bad_input(format!(
                "anyone who can reach {host} could change the model; set DRIFTWISE_TOKEN, or give --token"
            ))),
        }
    }

    pub fn new(
        address: SocketAddr,
        token: Option<String>,
        names: Vec<String>,
        has_class: bool,
    ) -> Result<Self> {
        if let Some(name) =
            names.iter().find(|name| name.parse::<Authority>().map_or(true, |own| own.host() != *name))
        {
            return Err(bad_input(format!(
                "give --allow-host a bare name, with no scheme or port, not `{name}`"
            )));
        }
        Ok(Self { address, token, class_code: has_class.then(|| secret(9)).transpose()?, names })
    }

    /// Where others can reach the server.
    pub fn origin(&self) -> String {
        // Connecting a UDP socket sends nothing. It only picks the interface that leads out.
        let outward = || {
            let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
            socket
                .connect((Ipv4Addr::new(192, 0, 2, 1), 9))
                .and_then(|()| socket.local_addr())
                .map(|own| own.ip())
        };
        let (ip, port) = (self.address.ip(), self.address.port());
        match self.names.first().filter(|_| !ip.is_loopback()) {
            Some(name) => format!("http://{name}:{port}"),
            None if ip.is_unspecified() => {
                format!("http://{}", SocketAddr::new(outward().unwrap_or(Ipv4Addr::LOCALHOST.into()), port))
            }
            None => format!("http://{}", self.address),
        }
    }

    pub fn owners_link(&self, has_class: bool) -> String {
        let query = self.token.as_ref().map_or(String::new(), |token| format!("?{KEY}{token}"));
        format!("{}/{query}{}", self.origin(), if has_class { "#class" } else { "" })
    }

    pub fn students_link(&self) -> Option<String> {
        Some(format!("{}/?{KEY}{}", self.origin(), self.class_code.as_ref()?))
    }

    fn is_listed(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Another site can point a name of its own at this address, but not a number.
    fn check_names(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let is_ours = |host: &Authority| match host.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() || !self.address.ip().is_loopback() => true,
            _ => host.host().eq_ignore_ascii_case("localhost") || self.is_listed(host.host()),
        };
        let host = host.filter(is_ours).ok_or_else(|| {
            Refusal::new(
                StatusCode::FORBIDDEN,
                "the Host header does not name this server; --allow-host adds a name",
            )
        })?;
        let is_same_site = |origin: &str| {
            let own = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
            // A proxy may have replaced the Host header.
            own.is_some_and(|own| own == host || self.is_listed(own.host()) && !self.is_listed(host.host()))
        };
        if text(header::ORIGIN).is_none_or(is_same_site) {
            Ok(())
        } else {
            Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "the Origin header names another site, which may not call this server",
            ))
        }
    }

    fn role_of(&self, key: &str) -> Option<Role> {
        let fits = |secret: &Option<String>| {
            secret.as_ref().is_some_and(|own| own.as_bytes().ct_eq(key.as_bytes()).into())
        };
        [(&self.token, Role::Owner), (&self.class_code, Role::Student)]
            .into_iter()
            .find_map(|(secret, role)| fits(secret).then_some(role))
    }

    /// Cookies are shared among a host's ports.
    fn cookie(&self) -> String {
        format!("driftwise{}=", self.address.port())
    }

    fn role(&self, headers: &HeaderMap) -> Option<Role> {
        let texts = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        let bearers = texts(header::AUTHORIZATION).filter_map(|value| {
            value
                .split_once(' ')
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
                .map(|(_, key)| key)
        });
        let name = self.cookie();
        let cookies = texts(header::COOKIE)
            .flat_map(|all| all.split(';'))
            .filter_map(|pair| pair.trim().strip_prefix(&name));
        bearers
            .chain(cookies)
            .find_map(|key| self.role_of(key))
            .or(self.token.is_none().then_some(Role::Owner))
    }
}

pub async fn admit(
    State(access): State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    access.check_names(request.headers())?;
    let (uri, role) = (request.uri(), access.role(request.headers()));
    let linked = uri.query().and_then(|query| query.strip_prefix(KEY)).filter(|_| uri.path() == "/");
    if let Some((key, granted)) = linked.and_then(|key| Some((key, access.role_of(key)?))) {
        // A teacher who tries the students' link stays the teacher.
        let keeps = role == Some(Role::Owner) && granted == Role::Student;
        let cookie = format!("{}{key}; Path=/; HttpOnly; SameSite=Lax", access.cookie());
        return Ok(((!keeps).then_some([(header::SET_COOKIE, cookie)]), Redirect::to("./")).into_response());
    }
    let role = role.or((uri.path() == HEALTH).then_some(Role::Student)).ok_or_else(|| {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "send the token as `Authorization: Bearer TOKEN`, or open the link that the server printed when it last started",
        )
    })?;
    request.extensions_mut().insert(role);
    let mut response = next.run(request).await;
    // axum and the site's folder refuse with no body.
    let is_lost = matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED);
    if is_lost && !response.headers().contains_key(header::CONTENT_TYPE) {
        let why = "there is no such route, or not for this method; /openapi.json lists the API's";
        response = Refusal::new(response.status(), why).into_response();
    }
    for (name, value) in [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::X_FRAME_OPTIONS, "DENY")] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

pub async fn owner_only(
    Extension(role): Extension<Role>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    match role {
        Role::Owner => Ok(next.run(request).await),
        Role::Student => Err(Refusal::new(StatusCode::FORBIDDEN, "this needs the teacher's token")),
    }
}
