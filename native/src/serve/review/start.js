// Signing in, the keys, and keeping the page up to date.

const POLL_MS = 2000;
let wasLost = false;

async function poll() {
  const status = await call("status");
  [byId("sign-in").hidden, document.querySelector("main").hidden] = [true, false];
  if (classes.join() !== status.classes.join()) {
    classes = status.classes;
    byId("classes").replaceChildren(...classes.map((value) => element("option", { value })));
  }
  showStatus(status);
  const isEmpty = byId("recent").childElementCount === 0 && !byId("search").value;
  // Asking again keeps the question ours.
  await Promise.all([isBusy || claim(current?.id), listSnapshots(), isEmpty && listRecent()]);
  if (wasLost) tell("");
  wasLost = false;
}

async function keepPolling() {
  if (byId("sign-in").hidden) {
    await poll().catch((error) => {
      wasLost = error.status !== 401;
      if (wasLost) tell(error.status === 0 ? "The service can't be reached. This page goes on once it is back." : error.message);
    });
  }
  setTimeout(keepPolling, POLL_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header takes only plain characters, and a token has no others.
  sessionStorage.setItem("token", byId("token").value.replace(/[^!-~]/g, ""));
  act(() => poll().catch((error) => Promise.reject(error.status === 401 ? new Error("That is not this service's token.") : error)));
});

byId("undo").addEventListener("click", () => act(undoLast));

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("input")) return void (key === "escape" && event.target.blur());
  if (event.repeat || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  const field = { "/": "search", o: "other-class" }[key];
  const button = [...document.querySelectorAll("[aria-keyshortcuts]")].find((own) => own.getAttribute("aria-keyshortcuts") === key);
  if (!field && !button) return;
  event.preventDefault();
  if (field) return byId(field).focus();
  // A key must not answer a question that is out of sight.
  const { top, bottom } = byId("question").getBoundingClientRect();
  if (key === "z" || (bottom > 200 && top < innerHeight - 200)) button.click();
  else byId("question").scrollIntoView();
});

keepPolling();
