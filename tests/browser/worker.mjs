// Talks to the engine's worker directly, with no interface in between.

/** For `page.evaluate`. It defines `startWorker`, which gives a function from a request to its response. */
export function defineStartWorker() {
  window.startWorker = async () => {
    const worker = new Worker("worker-loader.js", { type: "module" });
    const response = () =>
      new Promise((resolve, reject) => {
        worker.onerror = (error) => reject(new Error(error.message));
        worker.onmessage = ({ data: [json, ...files] }) => {
          const message = JSON.parse(json);
          if (message.response === "failed") reject(new Error(message.message));
          else if (message.response !== "downloading") resolve({ ...message, files });
        };
      });
    await response();
    return (request, files = []) => {
      worker.postMessage([JSON.stringify({ slot: "play", ...request }), ...files]);
      return response();
    };
  };
}
