// One open question at a time, which no other reviewer has.

/** A key that was meant for the last question must not answer this one. */
const SETTLE_MS = 250;
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
// A copied tab gets a copy of the storage, and must not pass for the same reviewer.
const reviewer = (isReload && sessionStorage.getItem("reviewer")) || crypto.getRandomValues(new Uint32Array(4)).join("-");
sessionStorage.setItem("reviewer", reviewer);

let classes = [];
let current = null;
let shownAt = 0;
let claims = 0;

async function claim(id) {
  const turn = ++claims;
  const { question, open } = await call("questions/next", { reviewer, id });
  if (turn !== claims) return;
  byId("open").textContent = `${open.toLocaleString("en")} open`;
  if (!question || question.id !== current?.id || question.round !== current.round) showQuestion(question, open);
}

function choice(name, key, reply, className = "") {
  const button = element("button", { className, onclick: () => answer(reply, name) }, name, " ", key && element("kbd", { ariaHidden: "true" }, key.toUpperCase()));
  if (key) button.setAttribute("aria-keyshortcuts", key);
  return button;
}

function choicesOf({ round, options }) {
  const skip = choice("Skip", "s", { answer: "skip" });
  if (round === 1) return [choice("Yes", "y", { answer: "yes" }, "primary"), choice("No", "n", { answer: "no" }, "primary"), skip];
  const offered = options.map((label, place) => choice(label, place < 9 && `${place + 1}`, { label }, "primary"));
  return [...offered, options.length + 1 < classes.length && choice("None of these", "0", { answer: "none" }), skip].filter(Boolean);
}

function showQuestion(question, open) {
  [current, shownAt] = [question, performance.now()];
  const idle = open > 0 ? "Other reviewers have all the open questions." : "No question is open. The model asks as it predicts, and the next one will show here.";
  byId("question").dataset.id = question?.id ?? "";
  byId("subject").replaceChildren(question ? shown(question) : element("p", { className: "muted" }, idle));
  byId("prompt").textContent = question?.prompt ?? "";
  byId("choices").replaceChildren(...(question ? choicesOf(question) : []));
  byId("other").hidden = !question || classes.length <= 2;
  byId("other-class").value = "";
}

function answer(reply, name) {
  const question = current;
  if (!question || performance.now() - shownAt < SETTLE_MS) return;
  act(async () => {
    const { id, guess } = question;
    claims++;
    const receipt = await call("feedback", { id, volunteered: false, ...reply }).catch(async (error) => {
      if ([404, 409].includes(error.status)) await claim();
      throw error.status === 409 ? new Error("Someone else has answered that one, and their answer stands.") : error;
    });
    // Both rounds are undone together.
    if (done.at(-1)?.undo.id === id && question.round === 2) done.pop();
    const undo = async () => {
      await call("feedback", { id, withdraw: true, volunteered: false });
      await Promise.all([claim(id), refreshRow(id)]);
    };
    const summaries = { yes: `You said yes to “${guess}”.`, no: `You said no to “${guess}”.`, skip: "You skipped one." };
    remember(summaries[reply.answer] ?? `You chose “${name}”.`, Object.assign(undo, { id }));
    if (receipt.question) return showQuestion({ ...question, ...receipt.question });
    await Promise.all([claim(), refreshRow(id)]);
  });
}

byId("other").addEventListener("submit", (event) => {
  event.preventDefault();
  const label = byId("other-class").value;
  byId("other-class").blur();
  answer({ label }, label);
});
