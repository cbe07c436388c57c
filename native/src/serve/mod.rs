//! `driftwise serve`: an adapting model behind an HTTP API, the page, and a classroom.

mod access;
mod api;
mod listen;
mod page;
mod refusal;
mod review;

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::{Router, middleware};
use driftwise_engine::{DeviceChoice, Precision};

use crate::device::open_device;
use crate::failure::{bad_input, refuse};
use crate::interrupt;
use crate::site::{self, page_files};
use access::Access;
use refusal::Refusal;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// The address to listen on. Any but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// 0 takes any free port
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// What every request must carry, 16 characters or more [default: $DRIFTWISE_TOKEN]
    #[arg(long)]
    token: Option<String>,
    /// A name under which clients reach this server, such as a proxy's; may be repeated
    #[arg(long = "allow-host", value_name = "NAME")]
    names: Vec<String>,
    /// Serve the page from a folder that `driftwise site` wrote [default: with no --model, one in the cache]
    #[arg(long, value_name = "DIR", help_heading = "Page")]
    site: Option<PathBuf>,
    #[command(flatten)]
    page: page::Arguments,
    #[command(flatten)]
    api: api::Arguments,
}

pub fn serve(mut arguments: Arguments) -> Result<()> {
    if arguments.site.is_none() && (arguments.page.needs_engine() || !arguments.api.is_wanted()) {
        if let Some(why) = page_files::why_missing() {
            refuse!("{why}. For the API alone, give --model");
        }
        arguments.site = Some(pollster::block_on(site::cached())?);
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(host(arguments))
}

async fn host(Arguments { host, port, token, names, site, page, api }: Arguments) -> Result<()> {
    let token = Access::token(host, token, page.classroom)?;
    let listener = tokio::net::TcpListener::bind((host, port)).await.map_err(|error| {
        bad_input(format!(
            "can't listen on {host}, port {port}: {error}; choose another with --port or --host"
        ))
    })?;
    let address = listener.local_addr()?;
    let folder = page.classroom.then(|| page::ClassFolder::of_port(address.port())).transpose()?;
    let keys = folder.as_ref().map(|folder| folder.keys(page.new_links)).transpose()?;
    let mut access = Access::new(address, token, names, keys)?;
    access.review_paths = review::paths(api.is_wanted(), site.is_some());
    let access = Arc::new(access);
    let (compute, device) = if api.is_wanted() || page.needs_engine() {
        open_device(api.adapter.model.device.unwrap_or(DeviceChoice::Auto)).await?
    } else {
        (driftwise_engine::Compute::cpu(), DeviceChoice::Cpu)
    };
    let compute = compute.with_precision(api.adapter.model.precision.unwrap_or(Precision::Float32)).await?;

    let (mut router, mut lines) = (Router::new(), Vec::new());
    if let Some(site) = site {
        lines.push(format!("Open {} (Ctrl-C stops it)", access.owners_link(page.classroom)));
        lines.extend(access.students_link().map(|link| format!("Students join at {link}")));
        lines.extend(
            folder.as_ref().map(|folder| format!("The class is kept in {}", folder.path().display())),
        );
        router = router.merge(page::routes(site, page, &compute, &access, folder)?);
    }
    let mut service = None;
    if api.is_wanted() {
        let started = service.insert(api::start(api, compute, device)?);
        lines.push(format!("The API is at {}/v1 (Ctrl-C stops it). {}", access.origin(), started.method()));
        lines.push(format!("Review its questions and predictions at {}{}", access.origin(), review::PATH));
        router = router.merge(started.routes()).merge(review::routes(access.review_paths));
    }
    let router = router.route(access::HEALTH, api::health(service.as_ref()));
    let router = router.layer(middleware::from_fn_with_state(access, access::admit));

    let signal = interrupt::signal()?;
    writeln!(io::stdout(), "{}", lines.join("\n"))?;
    let failure = async {
        match &service {
            Some(service) => service.stopped().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = listen::accept(listener, router) => {}
        () = signal => {}
        () = failure => {}
    }
    match service {
        Some(service) => service.stop().await,
        None => Ok(()),
    }
}

/// Runs an engine on a thread of its own, once `open` has worked there. Returns what `open` tells.
fn spawn_engine<Engine, Told: Send + 'static>(
    open: impl FnOnce() -> Result<(Engine, Told)> + Send + 'static,
    work: impl FnOnce(Engine) -> Result<()> + Send + 'static,
) -> Result<(Told, std::thread::JoinHandle<Result<()>>)> {
    let (sender, opened) = std::sync::mpsc::channel();
    // As much stack as the main thread has, where sessions otherwise run.
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
        let (engine, told) = open()?;
        let _ = sender.send(told);
        work(engine)
    })?;
    match opened.recv() {
        Ok(told) => Ok((told, thread)),
        Err(_) => Err(joined(thread).err().unwrap_or_else(|| anyhow::anyhow!("the engine did not start"))),
    }
}

fn joined(thread: std::thread::JoinHandle<Result<()>>) -> Result<()> {
    thread.join().unwrap_or_else(|_| Err(anyhow::anyhow!("the engine crashed")))
}
