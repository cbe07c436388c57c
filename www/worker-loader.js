// The engine with GPU support is a larger download, so only a browser that has a GPU gets it.
async function start() {
  // Without these, the engine does its products itself.
  const products = import("./products.js").then(({ openProducts }) => openProducts());
  self.multiplyMatrices = await products.catch(() => () => false);
  self.whyNoGpu = "no GPU could be opened";
  if (await navigator.gpu?.requestAdapter().catch(() => null)) {
    const engine = await import("./worker-gpu.js").catch(() => null);
    self.whyNoGpu = engine ? null : "the engine for GPUs could not be loaded";
    if (engine) return engine.default();
  }
  return (await import("./worker.js")).default();
}

// A rejected promise would not reach the page, but an uncaught error does.
start().catch((error) => reportError(new Error(`the engine could not be loaded (${error.message})`)));
