//! The page. It links no tensor code: it sends commands to the worker and draws the events.

mod browser;
mod chart;
mod class;
mod comparison;
mod controls;
mod diagram;
mod engine;
mod item;
mod keys;
mod learn;
mod notice;
mod own;
mod play;
mod question;
mod shell;
mod shift;
mod socket;
mod steady;

use driftwise_protocol::Manifest;
use leptos::prelude::*;

/// Keeping the site for offline use waits this long, so that the first question's downloads come first.
const OFFLINE_DELAY_MS: i32 = 2500;

fn main() {
    console_error_panic_hook::set_once();
    // The engine's download is the longest wait, so it starts before anything else.
    engine::warm_up();
    wasm_bindgen_futures::spawn_local(async {
        let manifest = load_manifest().await;
        if manifest.as_ref().is_ok_and(|manifest| manifest.hosting.engine || manifest.hosting.is_student) {
            engine::use_server();
        }
        if let Some(placeholder) = document().get_element_by_id("before-start") {
            placeholder.remove();
        }
        match manifest {
            Ok(manifest) => {
                // It lives as long as the page, and every view reads it.
                let manifest: &'static Manifest = Box::leak(Box::new(manifest));
                mount_to_body(move || view! { <shell::Shell manifest /> });
                if !manifest.hosting.is_student {
                    browser::sleep(OFFLINE_DELAY_MS).await;
                    browser::keep_for_offline().await;
                }
            }
            Err(why) => mount_to_body(move || view! { <NoManifest why /> }),
        }
    });
}

#[component]
fn NoManifest(why: String) -> impl IntoView {
    view! {
        <main>
            <h1>"driftwise"</h1>
            <p role="alert">"The list of models could not be loaded: " {why} ". " <a href="">"Try again"</a></p>
        </main>
    }
}

async fn load_manifest() -> Result<Manifest, String> {
    let manifest: Manifest = serde_json::from_str(&browser::fetch_text("streams.json").await?)
        .map_err(|error| error.to_string())?;
    if manifest.format != Manifest::FORMAT || manifest.streams.is_empty() {
        return Err("it was not written for this page; run `driftwise site` again".to_owned());
    }
    Ok(manifest)
}
