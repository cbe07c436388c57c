//! The review page: one HTML document that is part of the binary, and a client of the API like any other.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

pub const PATH: &str = "/review";
const STYLE: &str = include_str!("review.css");
/// The scripts are one module, so that the page needs no other route.
const SCRIPT: &str = concat!(
    include_str!("client.js"),
    include_str!("question.js"),
    include_str!("recent.js"),
    include_str!("status.js"),
    include_str!("start.js"),
);

/// The document, and a policy under which only its own script and style count.
static PAGE: LazyLock<(String, String)> = LazyLock::new(|| {
    // A browser hashes the text with line feeds, whatever a checkout has.
    let [script, style] = [SCRIPT, STYLE].map(|text| text.replace("\r\n", "\n"));
    let [of_script, of_style] = [&script, &style].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    let policy = format!(
        "default-src 'none'; script-src 'sha256-{of_script}'; style-src 'sha256-{of_style}'; img-src data:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let head = format!("<style>{style}</style><script type=\"module\">{script}</script></head>");
    (include_str!("review.html").replacen("</head>", &head, 1), policy)
});

pub fn paths(has_api: bool, has_site: bool) -> &'static [&'static str] {
    match (has_api, has_site) {
        (false, _) => &[],
        (true, true) => &[PATH],
        (true, false) => &[PATH, "/"],
    }
}

pub fn page() -> impl IntoResponse {
    let (document, policy) = &*PAGE;
    (
        [(header::CONTENT_SECURITY_POLICY, policy.as_str()), (header::CACHE_CONTROL, "no-store")],
        Html(document.as_str()),
    )
}

pub fn routes(paths: &[&str]) -> Router {
    paths.iter().fold(Router::new(), |router, path| router.route(path, get(async || page())))
}
