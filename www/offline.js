// The service worker: it keeps the page's own files, so that the site opens offline.
// Models and data are kept by the engine's worker, which checks them first.

const CACHE = `driftwise-page ${self.registration.scope}`;
const address = (file) => new URL(file, self.location).href;
const FILES = [
  "./",
  "base.css",
  "play.css",
  "own.css",
  "learn.css",
  "icon.svg",
  "page.js",
  "page_bg.wasm",
  "products.js",
  "products.wasm",
  "products-relaxed.wasm",
  "worker-loader.js",
  "worker.js",
  "worker_bg.wasm",
  "streams.json",
].map(address);
const GPU_FILES = ["worker-gpu.js", "worker-gpu_bg.wasm"].map(address);

self.addEventListener("install", (event) => {
  self.skipWaiting();
  event.waitUntil(keepFiles());
});

async function keepFiles() {
  const cache = await caches.open(CACHE);
  await cache.addAll(FILES);
  await keepStarter(cache).catch(() => {});
  // Without these the page still opens, on the CPU.
  if (await navigator.gpu?.requestAdapter().catch(() => null)) await cache.addAll(GPU_FILES).catch(() => {});
}

// The built-in pictures and their models are small, and every view but the comments then works offline.
async function keepStarter(page) {
  const { streams, hosting } = await (await page.match(address("streams.json"))).json();
  if (hosting.engine) return;
  const starter = streams.filter(({ data, modality }) => data.startsWith("starter-") && modality === "image");
  const assets = await caches.open("driftwise-assets");
  for (const { path } of starter.flatMap(({ slice, files }) => [slice, files.weights])) {
    if (!(await assets.match(path))) await assets.add(path);
  }
}

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  const { origin, pathname, searchParams } = new URL(event.request.url);
  // Only the server can trade a link's key for its cookie.
  if (searchParams.has("key")) return;
  const file = origin + pathname.replace(/index\.html$/, "");
  if (FILES.includes(file) || GPU_FILES.includes(file)) event.respondWith(newest(file, event));
});

// The network comes first, so that an updated site shows at once.
async function newest(file, event) {
  const kept = () => caches.match(file, { cacheName: CACHE });
  try {
    const response = await fetch(file, { cache: "no-cache", headers: { Accept: event.request.headers.get("Accept") ?? "*/*" } });
    // A refusal is an answer, and a kept page would only hide it.
    if (response.status === 401) return response;
    if (!response.ok) return (await kept()) ?? response;
    const copy = response.clone();
    event.waitUntil(caches.open(CACHE).then((cache) => cache.put(file, copy)));
    // A navigation refuses a response that was redirected.
    return new Response(response.body, response);
  } catch (error) {
    const response = await kept();
    if (!response) throw error;
    return response;
  }
}
