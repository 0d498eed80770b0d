// Reads what items.py and texts.py packed. A block of texts is opened only when it is needed.

const NONE = -1;
const LEFT_OUT = -2;
const MOST_OPEN_BLOCKS = 128;

async function unpack(element) {
  const letters = atob(element.textContent);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) bytes[i] = letters.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text());
}

class Texts {
  constructor(name) {
    this.blocks = [...document.querySelectorAll(`script[data-texts="${name}"]`)];
    this.firsts = this.blocks.map((block) => Number(block.dataset.first));
    this.opened = new Map();
  }

  open(block) {
    if (!this.opened.has(block)) {
      if (this.opened.size === MOST_OPEN_BLOCKS) this.opened.delete(this.opened.keys().next().value);
      this.opened.set(block, unpack(this.blocks[block]));
    }
    return this.opened.get(block);
  }

  async get(number) {
    if (number < 0) return null;
    const block = this.firsts.findLastIndex((first) => first <= number);
    return (await this.open(block))[number - this.firsts[block]];
  }

  // The numbers of the texts that match. It gives up once `goOn(share done)` says no.
  async find(pattern, goOn) {
    const found = new Set();
    for (const [block, first] of this.firsts.entries()) {
      if (!goOn(block / this.firsts.length)) break;
      (await this.open(block)).forEach((text, i) => pattern.test(text) && found.add(first + i));
    }
    return found;
  }
}

async function loadData() {
  const data = await unpack(document.getElementById("index"));
  const { cell, item, repeat } = data.rows;
  const order = Array.from(cell.keys());
  order.sort((a, b) => cell[a] - cell[b] || item[a] - item[b] || repeat[a] - repeat[b]);
  const texts = Object.fromEntries(["items", "prompts", "replies"].map((n) => [n, new Texts(n)]));
  return { ...data, order, texts };
}

// Rows of two cells for the same item and repeat, by what became of the answer.
function changes(data, before, after) {
  const { cell, repeat, item, status } = data.rows;
  const judged = (index) =>
    data.order.filter((row) => cell[row] === index && status[row] !== "error");
  const identity = (row) => `${data.cells[cell[row]].facets.dataset} ${item[row]} ${repeat[row]}`;
  const isRight = (row) => status[row] === "correct";
  const earlier = new Map(judged(before).map((row) => [identity(row), row]));
  const pairs = { fixed: [], broken: [], right: [], wrong: [] };
  const later = judged(after);
  for (const row of later) {
    const old = earlier.get(identity(row));
    if (old === undefined) continue;
    const [ifWasRight, ifWasNot] = isRight(row) ? ["right", "fixed"] : ["broken", "wrong"];
    pairs[isRight(old) ? ifWasRight : ifWasNot].push([old, row]);
  }
  const unpaired = earlier.size + later.length - 2 * Object.values(pairs).flat().length;
  return { pairs, unpaired };
}
