// Calling the API, and making elements. Users' text only ever becomes a text node.

const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const TIMEOUT_MS = 30_000;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

/** Shows what the model read. */
function shown({ text, image }) {
  if (image) return element("img", { src: `data:image/png;base64,${image}`, alt: "The image that the model read" });
  return element("p", { className: "text", dir: "auto" }, text);
}

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Sends a POST if there is a body. The address is relative, so that it works under a proxy's path. */
async function call(route, body) {
  const token = sessionStorage.getItem("token");
  const request = { headers: token ? { Authorization: `Bearer ${token}` } : {}, cache: "no-store" };
  if (body) Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  // A snapshot or a roll-back waits for every label to be learned.
  if (!body || !["snapshots", "rollback"].includes(route)) request.signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`v1/${route}`, request).catch(() => {
    throw new Refusal(0, "The service can't be reached. What you just did may not be stored; do it again once it is back.");
  });
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  if (response.status === 401) [byId("sign-in").hidden, document.querySelector("main").hidden] = [false, true];
  throw new Refusal(response.status, reply.error ?? `The service answered with status ${response.status}.`);
}

function tell(trouble) {
  Object.assign(byId("trouble"), { textContent: trouble, hidden: !trouble });
}

let isBusy = false;

/** Does one thing at a time, so that a double tap counts once, and says what went wrong. */
async function act(work) {
  if (isBusy) return;
  isBusy = true;
  tell("");
  try {
    await work();
  } catch (error) {
    tell(error.message);
  } finally {
    isBusy = false;
  }
}

/** What this reviewer has done, each with the way to take it back. The latest comes last. */
const done = [];

function remember(summary, undo) {
  done.push({ summary, undo });
  showLast();
}

function showLast() {
  byId("last").textContent = done.at(-1)?.summary ?? "";
  byId("undo").disabled = done.length === 0;
}

async function undoLast() {
  // What the service no longer has can't be undone later either.
  await done.at(-1)?.undo().catch((error) => {
    if (error.status !== 404) throw error;
    tell(error.message);
  });
  done.pop();
  showLast();
}
