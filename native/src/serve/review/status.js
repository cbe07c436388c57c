// The estimates of accuracy, the alerts and the snapshots.

const MOST_ALERTS = 5;
const ALERTS = {
  drift: "The inputs changed",
  fell_back: "Adapting did harm, so the frozen model took over",
  resumed: "Adapting helped again, so the adapted model took over",
};

const muted = (text) => element("p", { className: "muted" }, text);

function estimate(name, { estimate: share, low, high }, className) {
  const band = element("span");
  Object.assign(band.style, { left: percent(low), width: percent(high - low) });
  const figures = element("span", {}, element("b", {}, percent(share)), ` (${Math.round(100 * low)} to ${Math.round(100 * high)})`);
  return element("div", { className }, element("div", { className: "row" }, name, figures), element("div", { className: "track" }, band));
}

function accuracyOf({ guard }) {
  if (!guard) return [muted("There is no estimate, as this service asks no random questions. Its setting guard turns those on.")];
  if (!guard.accuracies) return [muted("There is no estimate yet. Some of the questions are drawn at random, and their answers make it.")];
  const { adapted, frozen, checks } = guard.accuracies;
  const basis = muted(`From ${counted(checks, "random question")}, with 90% intervals. Corrections don't count, since they are mostly errors.`);
  return [estimate("Adapted model", adapted, "adapted"), estimate("Frozen model", frozen, "frozen"), basis];
}

function alertsOf({ guard, reference, notes }) {
  const item = (text, className) => element("li", { className }, text);
  const { data, samples, drifted, size, auc } = reference ?? {};
  const tested = `The latest ${samples} inputs ${drifted ? `are unlike ${data}: a ${size} change` : `are like ${data}`} (AUC ${auc?.toFixed(2)}, where 0.5 is chance).`;
  const against = reference ? [item(samples ? tested : `Too few inputs have come to test against ${data}.`, drifted ? "alarm" : "")] : [];
  const alert = ({ kind, position }) => item(`${ALERTS[kind]} after ${counted(position, "prediction")}.`, kind === "fell_back" ? "alarm" : "");
  const all = [...against, ...(guard?.alerts ?? []).slice(-MOST_ALERTS).toReversed().map(alert)];
  const quiet = guard ? "The inputs have not changed since the service started." : "Nothing watches the inputs.";
  return [...(all.length > 0 ? all : [item(`${quiet} With --reference, it compares them with known data.`, "muted")]), ...notes.map((note) => item(note, "muted"))];
}

/** Leaves what is unchanged in place, so that a focus or a selection stays. */
function fill(id, children) {
  const markup = (all) => [...all].map((child) => child.outerHTML).join("");
  if (markup(children) !== markup(byId(id).children)) byId(id).replaceChildren(...children);
}

function showStatus(status) {
  const { config, predictions, answers, answers_learned: learned, answers_missed: missed } = status;
  const waiting = answers - learned - missed;
  byId("setup").textContent = [config.model, config.method, counted(predictions, "prediction"), waiting > 0 && `${counted(waiting, "label")} to learn`].filter(Boolean).join(" · ");
  fill("accuracy", accuracyOf(status));
  fill("alerts", alertsOf(status));
}

function tellOfSnapshot(text) {
  Object.assign(byId("rolled"), { textContent: text, hidden: false });
}

async function listSnapshots() {
  const { snapshots, taken } = await call("snapshots");
  const entry = (snapshot, name, detail) => {
    const onclick = () => confirm(`Roll back to ${name.toLowerCase()}? The model as it is now is kept as a snapshot.`) && act(() => rollBack(snapshot, name));
    return element("li", { className: "row" }, element("div", {}, name, muted(detail)), element("button", { onclick, ariaLabel: `Roll back to ${name.toLowerCase()}` }, "Roll back"));
  };
  const when = (seconds) => new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const kept = snapshots.map((id, place) => entry(id, `Snapshot ${id}`, when(taken[place])));
  fill("snapshots", [...kept.toReversed(), entry(0, "The original model", "Before any adaptation")]);
}

async function rollBack(snapshot, name) {
  const { replaced } = await call("rollback", { snapshot });
  tellOfSnapshot(`${name} now predicts. Snapshot ${replaced} has the model that it replaced.`);
  await listSnapshots();
}

byId("keep").addEventListener("click", (event) =>
  act(async () => {
    if (event.detail > 1) return;
    tellOfSnapshot(`Snapshot ${(await call("snapshots", {})).snapshot} has the model as it is now.`);
    await listSnapshots();
  }),
);
