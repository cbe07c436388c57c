// The recent predictions, with a search and a way to correct any. The list never moves unless the reviewer asks.

const PAGE = 20;
/** With more classes than this, a row has a field to type one in. */
const MOST_BUTTONS = 4;

let searches = 0;
let oldest;

async function listRecent(isMore = false) {
  const turn = ++searches;
  const query = new URLSearchParams({ search: byId("search").value, limit: PAGE, ...(isMore && { before: oldest }) });
  const { predictions, kept } = await call(`predictions?${query}`);
  if (turn !== searches) return;
  byId("recent")[isMore ? "append" : "replaceChildren"](...predictions.map(row));
  oldest = predictions.at(-1)?.id ?? oldest;
  byId("older").hidden = predictions.length < PAGE;
  const isEmpty = byId("recent").childElementCount === 0;
  byId("kept").textContent = kept === 0 ? "No prediction is kept yet." : `${isEmpty ? "Nothing matches among" : "The service keeps"} the latest ${counted(kept, "prediction")}.`;
}

async function refreshRow(id) {
  const listed = () => byId("recent").querySelector(`[data-id="${id}"]`);
  if (!listed()) return;
  const [found] = (await call(`predictions?before=${id + 1}&limit=1`)).predictions;
  const focused = [...(listed()?.querySelectorAll("button") ?? [])].indexOf(document.activeElement);
  listed()?.replaceWith(...(found?.id === id ? [row(found)] : []));
  listed()?.querySelectorAll("button")[focused]?.focus();
}

/** Gives a prediction this label in place of the one that the row shows. With none, it withdraws that. */
async function relabel(id, from, to) {
  const change = to === null ? { withdraw: true } : { label: to, volunteered: true, correction: from !== null };
  try {
    await call("feedback", { id, ...change });
  } catch (error) {
    throw error.status === 409 ? new Error("Someone else has labelled that one. It now shows their label, which you can change.") : error;
  } finally {
    await refreshRow(id);
  }
}

function row(prediction) {
  const { id, label, confidence, given } = prediction;
  const give = (name) =>
    act(async () => {
      await relabel(id, given, name);
      remember(name === null ? `You withdrew the label “${given}”.` : `You labelled a prediction “${name}”.`, () => relabel(id, name, given));
    });
  const controls = classes.length <= MOST_BUTTONS ? buttonsFor(given, give) : fieldFor(given, give);
  controls.append(element("button", { type: "button", disabled: given === null, onclick: () => give(null) }, "Withdraw"));
  const said = element("p", { className: "muted" }, "Predicted ", element("b", {}, label), `, ${percent(confidence)}`, given !== null && ` · labelled ${given}`);
  const item = element("li", {}, element("div", {}, shown(prediction), said), controls);
  item.dataset.id = id;
  return item;
}

function buttonsFor(given, give) {
  const button = (name) => element("button", { ariaPressed: `${name === given}`, onclick: () => name === given || give(name) }, name);
  return element("div", { role: "group", ariaLabel: "Right class" }, ...classes.map(button));
}

function fieldFor(given, give) {
  const field = element("input", { value: given ?? "", placeholder: "Right class", ariaLabel: "Right class", required: true, autocomplete: "off" });
  field.setAttribute("list", "classes");
  const onsubmit = (event) => {
    event.preventDefault();
    if (field.value !== given) give(field.value);
  };
  return element("form", { onsubmit }, field, element("button", {}, "Give"));
}

const relist = (isMore) => listRecent(isMore).catch((error) => tell(error.message));
byId("search").addEventListener("input", () => relist(false));
byId("refresh").addEventListener("click", () => relist(false));
byId("older").addEventListener("click", () => relist(true));
