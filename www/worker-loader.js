import init from "./worker.js";

// A rejected promise would not reach the page, but an uncaught error does.
init().catch((error) => reportError(new Error(`the engine could not be loaded (${error.message})`)));
