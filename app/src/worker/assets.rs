//! Fetching the site's models and data: with progress, checked, and cached only when whole.

use driftwise_app::cache::FileCache;
use driftwise_app::describe;
use driftwise_protocol::Asset;
use driftwise_protocol::line::{Failure, FailureKind, Response};
use js_sys::{Reflect, Uint8Array};
use sha2::{Digest, Sha256};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{ReadableStreamDefaultReader, RequestCache, RequestInit};

const CACHE: &str = "driftwise-assets";
/// Enough for two sites' files. Older ones are of releases that are gone.
const MOST_KEPT: usize = 64;

#[derive(Default)]
pub struct Assets {
    /// What the visitor should hear of, though the files did arrive.
    pub warnings: Vec<String>,
}

impl Assets {
    pub async fn get(&mut self, asset: &Asset) -> Result<Vec<u8>, Failure> {
        let is_whole = |bytes: &Vec<u8>| format!("{:x}", Sha256::digest(bytes)) == asset.sha256;
        let cache = FileCache::open(CACHE).await;
        if let Ok(cache) = &cache
            && let Some(bytes) = cache.get(&asset.path).await.map(|bytes| bytes.to_vec()).filter(is_whole)
        {
            return Ok(bytes);
        }

        let failed = |why: String| {
            FailureKind::Download.with(format!("{} could not be downloaded: {why}", asset.path))
        };
        let bytes = download(asset).await.map_err(|error| failed(describe(error)))?;
        if !is_whole(&bytes) {
            return Err(failed("it arrived damaged, and was thrown away".to_owned()));
        }
        let keep = async {
            let cache = cache?;
            cache.keep_latest(MOST_KEPT).await;
            cache.put(&asset.path, &[Uint8Array::from(bytes.as_slice())]).await
        };
        if let Err(why) = keep.await {
            self.warnings = vec![format!(
                "The browser would not keep the model ({why}). It works, but the next visit will download it again."
            )];
        }
        Ok(bytes)
    }
}

async fn download(asset: &Asset) -> Result<Vec<u8>, JsValue> {
    let (mut bytes, mut reported) = (Vec::with_capacity(asset.bytes as usize), None);
    for file in asset.files() {
        let reader = request(&file).await?;
        while bytes.len() as u64 <= asset.bytes {
            let chunk = Reflect::get(&JsFuture::from(reader.read()).await?, &"value".into())?;
            let Ok(chunk) = chunk.dyn_into::<Uint8Array>() else { break };
            bytes.extend(chunk.to_vec());
            let percent = Some(bytes.len() as u64 * 100 / asset.bytes.max(1));
            if std::mem::replace(&mut reported, percent) != percent {
                crate::post(&Response::Downloading { bytes: bytes.len() as u64, total: asset.bytes }, &[]);
            }
        }
    }
    Ok(bytes)
}

async fn request(file: &str) -> Result<ReadableStreamDefaultReader, JsValue> {
    // The HTTP cache would hold a second copy, and would hand a damaged one out again.
    let options = RequestInit::new();
    options.set_cache(RequestCache::NoStore);
    let response: web_sys::Response =
        JsFuture::from(crate::scope().fetch_with_str_and_init(file, &options)).await?.unchecked_into();
    let body = response.body().filter(|_| response.ok());
    Ok(body
        .ok_or_else(|| format!("the server answered {}", response.status()))?
        .get_reader()
        .unchecked_into())
}
