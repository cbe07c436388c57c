//! Bytes by name in the browser's Cache storage, from a page or a worker.

use js_sys::{Array, Reflect, Uint8Array};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, Cache, CacheStorage, Request, Response};

use crate::describe;

/// Names are addresses relative to the site, so two sites on one host keep apart.
pub struct FileCache(Cache);

impl FileCache {
    /// Fails in private windows of some browsers, and on sites served without HTTPS.
    pub async fn open(name: &str) -> Result<Self, String> {
        let storage = Reflect::get(&js_sys::global(), &"caches".into()).map_err(describe)?;
        let storage: CacheStorage =
            storage.dyn_into().map_err(|_| "this site may not use storage".to_owned())?;
        Ok(Self(JsFuture::from(storage.open(name)).await.map_err(describe)?.unchecked_into()))
    }

    pub async fn get(&self, name: &str) -> Option<Uint8Array> {
        let response: Response = JsFuture::from(self.0.match_with_str(name)).await.ok()?.dyn_into().ok()?;
        Some(Uint8Array::new(&JsFuture::from(response.array_buffer().ok()?).await.ok()?))
    }

    /// Stores the parts one after another.
    pub async fn put(&self, name: &str, parts: &[Uint8Array]) -> Result<(), String> {
        let blob = Blob::new_with_u8_array_sequence(&parts.iter().collect::<Array>()).map_err(describe)?;
        let response = Response::new_with_opt_blob(Some(&blob)).map_err(describe)?;
        JsFuture::from(self.0.put_with_str(name, &response)).await.map(drop).map_err(describe)
    }

    pub async fn remove(&self, name: &str) {
        let _ = JsFuture::from(self.0.delete_with_str(name)).await;
    }

    /// Those of all entries, in full, with the one stored last at the end.
    pub async fn addresses(&self) -> Vec<String> {
        let keys: Vec<JsValue> =
            JsFuture::from(self.0.keys()).await.map(|keys| Array::from(&keys).to_vec()).unwrap_or_default();
        keys.iter().map(|key| key.unchecked_ref::<Request>().url()).collect()
    }

    /// Removes all but the `count` entries that were stored last.
    pub async fn keep_latest(&self, count: usize) {
        let addresses = self.addresses().await;
        for address in &addresses[..addresses.len().saturating_sub(count)] {
            self.remove(address).await;
        }
    }
}
