//! Controls access to the server by the owner's token and the students' code.

mod links;
mod names;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::{Refusal, review};
use crate::failure::{bad_input, refuse};

/// The one route that needs no token.
pub const HEALTH: &str = "/health";
const SHORTEST_TOKEN: usize = 16;
/// The query parameter of a link that is exchanged for a cookie.
const KEY: &str = "key=";
/// What a browser shows for a link that does not work.
const LOCKED_OUT: &str = "<!doctype html><html lang=en><meta charset=utf-8><meta name=color-scheme content='light dark'>\
    <meta name=viewport content='width=device-width, initial-scale=1'><title>driftwise</title>\
    <main style='font:1.1rem/1.5 system-ui;max-width:32em;margin:3em auto;padding:0 1em'>\
    <h1>This link does not work any more</h1><p>If you are in a class, scan its code again, or ask your teacher for \
    the link.<p>If this is your server, open the link that it printed when it started.</main>";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Owner,
    /// A student may load the page and join the classroom, and nothing else.
    Student,
}

pub struct Access {
    address: SocketAddr,
    token: Option<String>,
    class_code: Option<String>,
    names: Vec<String>,
    /// Where the review page is. It holds no data, and asks for the token itself.
    pub review_paths: &'static [&'static str],
}

/// A classroom's secrets. It always has a token, to tell the teacher from the students.
#[derive(Serialize, Deserialize)]
pub struct Keys {
    token: String,
    class_code: String,
}

impl Keys {
    pub fn new() -> Result<Self> {
        Ok(Self { token: secret(18)?, class_code: secret(9)? })
    }
}

fn secret(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random))
}

impl Access {
    /// Returns the token that the owner gave, which a classroom can do without.
    pub fn token(host: IpAddr, given: Option<String>, has_class: bool) -> Result<Option<String>> {
        let is_plain = |token: &str| {
            token.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.~+/=".contains(letter))
        };
        match given.or_else(|| std::env::var("DRIFTWISE_TOKEN").ok().filter(|token| !token.is_empty())) {
            Some(token) if token.len() >= SHORTEST_TOKEN && is_plain(&token) => Ok(Some(token)),
            Some(_) => Err(bad_input(format!(
                "a token needs {SHORTEST_TOKEN} or more letters, digits or -_.~+/=; `openssl rand -hex 16` makes one"
            ))),
            None if has_class || host.is_loopback() => Ok(None),
            None => Err(bad_input(format!(
                "anyone who can reach {host} could change the model; set DRIFTWISE_TOKEN, or give --token"
            ))),
        }
    }

    pub fn new(
        address: SocketAddr,
        token: Option<String>,
        names: Vec<String>,
        keys: Option<Keys>,
    ) -> Result<Self> {
        let is_bare = |name: &&String| name.parse::<Authority>().is_ok_and(|own| own.host() == *name);
        if let Some(name) = names.iter().find(|name| !is_bare(name)) {
            refuse!("give --allow-host a bare name, with no scheme or port, not `{name}`");
        }
        let (made, class_code) = keys.map(|keys| (keys.token, keys.class_code)).unzip();
        Ok(Self { address, token: token.or(made), class_code, names, review_paths: &[] })
    }

    fn role_of(&self, key: &str) -> Option<Role> {
        let fits = |secret: &Option<String>| {
            secret.as_ref().is_some_and(|own| own.as_bytes().ct_eq(key.as_bytes()).into())
        };
        [(&self.token, Role::Owner), (&self.class_code, Role::Student)]
            .into_iter()
            .find_map(|(secret, role)| fits(secret).then_some(role))
    }

    /// Returns the cookie's prefix, which includes the port because a host's ports share their cookies.
    fn cookie(&self) -> String {
        format!("driftwise{}=", self.address.port())
    }

    fn role(&self, headers: &HeaderMap) -> Option<Role> {
        let texts = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        let credentials = texts(header::AUTHORIZATION).filter_map(|value| value.split_once(' '));
        let bearers =
            credentials.filter_map(|(scheme, key)| scheme.eq_ignore_ascii_case("bearer").then_some(key));
        let (pairs, name) = (texts(header::COOKIE).flat_map(|all| all.split(';')), self.cookie());
        let cookies = pairs.filter_map(|pair| pair.trim().strip_prefix(&name));
        let role = bearers.chain(cookies).find_map(|key| self.role_of(key));
        role.or(self.token.is_none().then_some(Role::Owner))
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
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    if role.is_none() && accepted.is_some_and(|types| types.contains("text/html")) {
        if access.review_paths.contains(&uri.path()) {
            return Ok((StatusCode::UNAUTHORIZED, review::page()).into_response());
        } else if uri.path() == "/" {
            return Ok((StatusCode::UNAUTHORIZED, Html(LOCKED_OUT)).into_response());
        }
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
    for (name, value) in [
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        // These two isolate the page, which lets its engine use threads.
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-embedder-policy", "require-corp"),
    ] {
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
        Role::Student => Err(Refusal::forbidden("this needs the teacher's token")),
    }
}
