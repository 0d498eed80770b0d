// One item in the list. Every text goes in as a text node, never as markup.

const count = (number) => number.toLocaleString("en");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

async function textOf(data, store, column, row) {
  const number = data.rows[column][row];
  if (number === LEFT_OUT) return element("em", "muted", "left out to keep this page small");
  return data.texts[store].get(number);
}

function statusTag(data, row) {
  const status = data.rows.status[row];
  return element("span", `tag ${status}`, status);
}

function marked(reply, start, end) {
  if (start === NONE || typeof reply !== "string") return [reply];
  const characters = Array.from(reply); // Python counts code points, and slice() does not
  const part = (from, to) => characters.slice(from, to).join("");
  return [part(0, start), element("mark", "", part(start, end)), part(end)];
}

function passage(heading, className, ...content) {
  const text = element("pre", className, ...content);
  return element("div", "passage", element("h5", "", heading), text);
}

// A part that is filled when it is first opened.
function folded(className, summary, content) {
  const details = element("details", className, summary);
  details.addEventListener("toggle", async () => details.append(...(await content())), { once: true });
  return details;
}

async function promptOf(data, row) {
  const [prefix, question] = [data.rows.prefix[row], data.rows.question[row]];
  if (prefix < 0 || question < 0) return [element("p", "muted", "This page lacks the prompt.")];
  const { messages, lead } = JSON.parse(await data.texts.prompts.get(prefix));
  const last = ["user", lead + (await data.texts.prompts.get(question))];
  return [...messages, last].map(([role, text]) => passage(role, "message", text));
}

async function answerOf(data, row) {
  const { rows } = data;
  const [reply, reasoning, note, judgement] = await Promise.all(
    ["reply", "reasoning", "note", "judgement"].map((column) => textOf(data, "replies", column, row)),
  );
  const answer = await textOf(data, "items", "answer", row);
  const kind = data.kinds[rows.kind[row]];
  const tokens = ["input", "output"]
    .filter((side) => rows[`${side}_tokens`][row] !== null)
    .map((side) => `${count(rows[`${side}_tokens`][row])} ${side} tokens`);
  const fold = (name, content) => folded("fold", element("summary", "", name), content);
  return element(
    "div",
    "answer",
    element("h4", "", statusTag(data, row), " ", data.cells[rows.cell[row]].name),
    kind ? element("p", "kind", `Mistake: ${kind}`) : null,
    note === null ? null : element("p", "note", note),
    reply === null ? null : passage("reply", "reply", ...marked(reply, rows.start[row], rows.end[row])),
    answer === null ? null : passage("answer read", "", answer),
    judgement === null ? null : passage("judge", "", judgement),
    reasoning === null ? null : fold("Reasoning", () => [element("pre", "reasoning", reasoning)]),
    fold("Exact prompt", () => promptOf(data, row)),
    element("p", "muted small", tokens.join(" · ")),
  );
}

// A target such as "B" means nothing without the choices, which follow the input in the question.
async function withChoices(data, row, input) {
  const question = await textOf(data, "prompts", "question", row);
  return typeof question === "string" && question.startsWith(input) ? question : input;
}

// `rows` is one row, or the two rows of a comparison.
async function entry(data, rows) {
  const last = rows.at(-1);
  const brief = (text) => (typeof text === "string" ? text.slice(0, 300).toWellFormed() : text);
  const input = await textOf(data, "items", "input", last);
  const target = await textOf(data, "items", "target", last);
  const outcomes = [];
  for (const row of rows) {
    const answer = element("code", "", brief(await textOf(data, "items", "answer", row)));
    outcomes.push(outcomes.length ? "→" : null, statusTag(data, row), answer);
  }
  const about = [
    rows.length === 1 && data.cells[data.rows.cell[last]].name,
    `item ${data.rows.item[last]}, repeat ${data.rows.repeat[last]}`,
    rows.length === 1 && data.kinds[data.rows.kind[last]],
  ];
  const summary = element(
    "summary",
    "",
    element("code", "input", brief(input)),
    element("span", "outcome", ...outcomes, "target", element("code", "", brief(target))),
    element("span", "about", about.filter(Boolean).join(" · ")),
  );
  return folded("entry", summary, async () => [
    element("div", "sides", passage("input", "", await withChoices(data, last, input)), passage("target", "", target)),
    element("div", "sides", ...(await Promise.all(rows.map((row) => answerOf(data, row))))),
  ]);
}
