// The item browser: filters in, one page of entries out.

const PAGE_SIZE = 20;
const CHANGES = { fixed: "Fixed", broken: "Broken", right: "Right in both", wrong: "Right in neither" };
const byId = (id) => document.getElementById(id);

class Browser {
  constructor(data) {
    this.data = data;
    this.form = byId("filters");
    this.fields = this.form.elements;
    this.turn = 0; // work that a later request has overtaken is dropped
    this.searched = {};
    this.offerChoices();
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", () => this.update());
    byId("clear").addEventListener("click", () => this.choose({}));
    byId("previous").addEventListener("click", () => this.show(this.page - 1));
    byId("next").addEventListener("click", () => this.show(this.page + 1));
    document.addEventListener("click", (event) => {
      const link = event.target.closest("a[href='#items']");
      if (link && Object.keys(link.dataset).length) this.choose(link.dataset);
    });
    this.update();
  }

  offerChoices() {
    const { cells, statuses, kinds, facets } = this.data;
    const offer = (name, options, fewest = 1) => {
      for (const [words, value] of options) this.fields[name].add(new Option(words, value));
      this.fields[name].closest("label").hidden = options.length < fewest;
    };
    const numbered = (names) => names.map((name, number) => [name, number]);
    offer("status", statuses.map((status) => [status, status]));
    offer("kind", Object.entries(kinds).map(([kind, words]) => [words, kind]));
    for (const [facet, values] of Object.entries(facets)) offer(facet, numbered(values), 2);
    for (const side of ["before", "after"]) offer(side, numbered(cells.map((cell) => cell.name)));
    byId("compare").hidden = cells.length < 2;
  }

  choose({ cell, ...values }) {
    this.form.reset();
    for (const [name, value] of Object.entries({ ...this.data.cells[cell]?.facets, ...values })) {
      this.fields[name].value = value;
    }
    this.update();
  }

  async update() {
    const turn = ++this.turn;
    byId("entries").ariaBusy = "true";
    const hasWords = await this.search(turn);
    if (turn !== this.turn) return;
    const { before, after } = this.fields;
    const comparing = before.value !== "" && after.value !== "";
    byId("facets").disabled = comparing;
    byId("changes").hidden = !comparing;
    this.found = comparing ? this.pairs(hasWords) : this.singles(hasWords);
    this.show(0);
  }

  async search(turn) {
    const [words, inReplies] = [this.fields.words.value, this.fields.replies.checked];
    if (!words) return () => true;
    if (this.searched.words === words && this.searched.inReplies === inReplies) return this.searched.test;
    const pattern = new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
    const goOn = (share) => {
      if (turn === this.turn) byId("found").textContent = `Searching… ${Math.floor(100 * share)}%`;
      return turn === this.turn;
    };
    const { texts, rows } = this.data;
    const items = await texts.items.find(pattern, goOn);
    const replies = inReplies ? await texts.replies.find(pattern, goOn) : new Set();
    const test = (row) =>
      [rows.input, rows.target, rows.answer].some((column) => items.has(column[row])) ||
      [rows.reply, rows.reasoning, rows.note, rows.judgement].some((column) => replies.has(column[row]));
    if (turn === this.turn) this.searched = { words, inReplies, test };
    return test;
  }

  rowFilter(hasWords) {
    const { rows } = this.data;
    const [status, kind] = [this.fields.status.value, this.fields.kind.value];
    const hasStatus = (own) =>
      status === "failed" ? !["correct", "error"].includes(own) : status === "" || own === status;
    return (row) =>
      hasStatus(rows.status[row]) && (kind === "" || rows.kind[row] === kind) && hasWords(row);
  }

  singles(hasWords) {
    const { cells, facets, order, rows } = this.data;
    const set = Object.keys(facets).filter((facet) => this.fields[facet].value !== "");
    const wanted = cells.map((cell) =>
      set.every((facet) => cell.facets[facet] === Number(this.fields[facet].value)),
    );
    const passes = this.rowFilter(hasWords);
    return order.filter((row) => wanted[rows.cell[row]] && passes(row)).map((row) => [row]);
  }

  pairs(hasWords) {
    const passes = this.rowFilter(hasWords);
    const { before, after } = this.fields;
    const { pairs, unpaired } = changes(this.data, Number(before.value), Number(after.value));
    byId("unpaired").textContent = unpaired ? `Answers that only one cell has: ${count(unpaired)}` : "";
    for (const radio of this.fields.change) {
      pairs[radio.value] = pairs[radio.value].filter((pair) => pair.some(passes));
      radio.nextElementSibling.textContent = `${CHANGES[radio.value]} ${count(pairs[radio.value].length)}`;
    }
    return pairs[this.fields.change.value];
  }

  async show(page) {
    const { found, turn } = this;
    const first = page * PAGE_SIZE;
    if (page < 0 || (page > 0 && first >= found.length)) return;
    this.page = page;
    byId("entries").ariaBusy = "true";
    const shown = found.slice(first, first + PAGE_SIZE);
    const entries = await Promise.all(shown.map((rows) => entry(this.data, rows)));
    if (turn !== this.turn || page !== this.page) return;
    byId("entries").replaceChildren(...entries);
    byId("found").textContent = found.length
      ? `${count(first + 1)}–${count(first + shown.length)} of ${count(found.length)}`
      : "Nothing matches.";
    // Not `disabled`, which would take the keyboard's focus away.
    byId("previous").ariaDisabled = String(page === 0);
    byId("next").ariaDisabled = String(first + PAGE_SIZE >= found.length);
    byId("entries").ariaBusy = "false";
  }
}

loadData().then((data) => new Browser(data));
