//! `driftwise serve`: a site's files, on the loopback address.

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::Result;
use tower_http::services::ServeDir;

use crate::failure::bad_input;

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder that `driftwise site` wrote
    #[arg(long, value_name = "DIR")]
    site: PathBuf,
    /// 0 takes any free port
    #[arg(long, default_value_t = 8080)]
    port: u16,
}

pub fn serve(Arguments { site, port }: &Arguments) -> Result<()> {
    if !site.join("index.html").exists() {
        return Err(bad_input(format!(
            "{0} has no index.html; write a site there with `driftwise site --out {0}`",
            site.display()
        )));
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).await;
        let listener = listener.map_err(|error| {
            bad_input(format!("can't listen on port {port}: {error}; choose another with --port"))
        })?;
        writeln!(io::stdout(), "Open http://{}/ (Ctrl-C stops it)", listener.local_addr()?)?;
        Ok(axum::serve(listener, axum::Router::new().fallback_service(ServeDir::new(site))).await?)
    })
}
