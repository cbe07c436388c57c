//! The page's files, and the engine that a page or a class uses over a WebSocket.

mod classroom;
mod crash;
mod engine;
mod link;
mod loader;
mod sockets;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::Result;
use axum::routing::get;
use axum::{Extension, Json, Router, middleware};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use driftwise_engine::Compute;
use driftwise_protocol::class::Invitation;
use driftwise_protocol::{Hosting, Manifest};
use tower_http::services::ServeDir;

use super::access::{self, Access, Role};
use super::spawn_engine;
use crate::failure::bad_input;
use crate::files;
use crate::site::MANIFEST;
pub use classroom::ClassFolder;
use classroom::Classroom;
use engine::Engine;
use loader::{Offer, ServerLoader};
use sockets::Sockets;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Page")]
pub struct Arguments {
    /// Run the page's models here, in place of the visitor's browser
    #[arg(long)]
    native: bool,
    /// Add a stream with a model of any size, such as panx,xlmr-ner,de; implies --native, and may be repeated
    #[arg(long = "offer", value_name = "DATA,MODEL[,DOMAIN]")]
    offers: Vec<Offer>,
    /// Host one model that a teacher sets up and every student teaches
    #[arg(long)]
    pub classroom: bool,
    /// Make new links for the classroom, so that the old ones stop working
    #[arg(long, requires = "classroom")]
    pub new_links: bool,
}

impl Arguments {
    fn is_native(&self) -> bool {
        self.native || !self.offers.is_empty()
    }

    pub fn needs_engine(&self) -> bool {
        self.is_native() || self.classroom
    }
}

pub fn routes(
    site: PathBuf,
    arguments: Arguments,
    compute: &Compute,
    access: &Access,
    folder: Option<ClassFolder>,
) -> Result<Router> {
    let unfit = |why: &str| {
        bad_input(format!("{0} {why}; write a site there with `driftwise site --out {0}`", site.display()))
    };
    if !site.join("index.html").exists() {
        return Err(unfit("has no index.html"));
    }
    let mut router = Router::new().fallback_service(ServeDir::new(&site));
    if !arguments.needs_engine() {
        return Ok(router);
    }
    let manifest = serde_json::from_slice::<Manifest>(&files::read(&site.join(MANIFEST))?).ok();
    let mut manifest = manifest
        .filter(|own| own.format == Manifest::FORMAT)
        .ok_or_else(|| unfit(&format!("has a {MANIFEST} that is damaged, or of another release")))?;
    manifest.hosting =
        Hosting { engine: arguments.is_native(), classroom: arguments.classroom, is_student: false };

    let ((calls, inbox), compute) = (mpsc::channel(), compute.clone());
    let (mut own, invitation) = (manifest.clone(), access.students_link().map(invitation).transpose()?);
    let open = move || {
        let mut loader = ServerLoader::open(site, own.streams, &arguments.offers, compute)?;
        own.streams = loader.streams.clone();
        let (streams, classroom) =
            (own.streams.clone(), Classroom::open(own, invitation, folder, &mut loader));
        Ok((Engine::new(loader, classroom), streams))
    };
    (manifest.streams, _) = spawn_engine(open, move |engine: Engine| engine.work(&inbox))?;

    let sockets = Arc::new(Sockets::new(calls));
    if manifest.hosting.engine {
        let visit = get(sockets::visit).route_layer(middleware::from_fn(access::owner_only));
        router = router.route("/engine", visit.with_state(Arc::clone(&sockets)));
    }
    if manifest.hosting.classroom {
        let download = get(sockets::download).route_layer(middleware::from_fn(access::owner_only));
        router = router.route("/class/{file}", download.with_state(Arc::clone(&sockets)));
        router = router.route("/class", get(sockets::attend).with_state(sockets));
    }
    let described = async move |Extension(role): Extension<Role>| {
        manifest.hosting.is_student = role == Role::Student;
        ([(axum::http::header::CACHE_CONTROL, "no-store")], Json(manifest))
    };
    Ok(router.route(&format!("/{MANIFEST}"), get(described)))
}

fn invitation(link: String) -> Result<Invitation> {
    let picture = qrcode::QrCode::new(&link)?.render::<qrcode::render::svg::Color>().build();
    Ok(Invitation { link, code: format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(picture)) })
}
