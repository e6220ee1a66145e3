"use strict";
// The view is the address's fragment, such as #cell=3&show=wrong. Every control changes that, and
// `draw` follows it. Users' and models' text enters the page only as text nodes.

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const cells = JSON.parse($("#cells").textContent);
const MAX_DIFF_TOKENS = 1000;
const CUT_OFF = ["ends in thinking", "cut for length"];
const FILTERS = {
  "": () => true,
  right: (one) => one.right,
  wrong: (one) => !one.right,
  "cut off": (one) => CUT_OFF.includes(one.rule),
  "no answer": (one) => one.rule === "no answer",
};
const COMPARISONS = {
  "only this run right": (one, other) => one.right && !other.right,
  "only the other right": (one, other) => !one.right && other.right,
  "runs differ": (one, other) => one.right !== other.right,
};

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(changes) {
  const fields = Object.entries({ ...view(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`;
}

function go(changes, how = "pushState") {
  history[how](null, "", address(changes));
  draw();
}

// Data

const unpacked = new Map();

function block(number) {
  if (!unpacked.has(number)) {
    const bytes = Uint8Array.from(atob($(`#block${number}`).textContent), (c) => c.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    unpacked.set(number, new Response(stream).json());
  }
  return unpacked.get(number);
}

async function samplesOf(cell) {
  const [items, log] = await Promise.all([block(cell.items), block(cell.samples)]);
  return items.map(([input, gold, kind], at) => {
    const reply = log.replies[at] ?? gold;
    const scores = Object.entries(log.scores).map(([name, values]) => `${name} ${values[at]}`);
    const [right, rule, answer] = [log.right[at], log.rules[at], log.spans[at] ?? reply.trim()];
    return { cell, at, input, gold, kind, reply, answer, right, rule, scores };
  });
}

// Tables

function sortTable(table, column, descending) {
  const texts = (row) => row.cells[column].textContent;
  const number = (row) => Number(texts(row).match(/^[-+]?\d[\d.e+-]*(?=$|[ ,/])/)?.[0]);
  const compare = (a, b) => number(a) - number(b) || texts(a).localeCompare(texts(b), "en", { numeric: true });
  const lacks = (row) => texts(row) === "-";
  const rows = [...table.unsorted];
  if (column >= 0) rows.sort((a, b) => lacks(a) - lacks(b) || compare(a, b) * (descending ? -1 : 1));
  table.tBodies[0].append(...rows);
  [...table.tHead.rows[0].cells].forEach((heading, at) => {
    heading.ariaSort = at !== column ? null : descending ? "descending" : "ascending";
  });
}

function drawTables(now) {
  $("[name=metric]").value = now.metric ?? "";
  for (const section of all("[data-metric]")) {
    const { metric, headline } = section.dataset;
    section.hidden = now.metric ? metric !== now.metric : headline === undefined;
  }
  for (const table of all("table")) {
    const order = now[table.dataset.name];
    if (order === table.order) continue;
    table.order = order;
    const column = Math.abs(parseInt(order)) - 1;
    sortTable(table, column < table.tHead.rows[0].cells.length ? column : -1, order < 0);
  }
  for (const cell of all("[data-cell]")) cell.classList.toggle("chosen", cell.dataset.cell === now.cell);
}

// Items

// Both texts, with the tokens that the other lacks in a longest common subsequence marked.
function marked(gold, answer) {
  const [a, b] = [gold, answer].map((text) => text.match(/\s*(?:[\p{L}\p{N}_]+|\S)/gu) ?? []);
  if (Math.max(a.length, b.length) > MAX_DIFF_TOKENS) return [[gold], [answer]];
  const same = (i, j) => a[i].trim() === b[j].trim();
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const mark = (tag, token) => [token.match(/^\s*/)[0], make(tag, {}, token.trim())];
  const [left, right] = [[], []];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (i < a.length && j < b.length && same(i, j)) {
      left.push(a[i++]);
      right.push(b[j++]);
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) {
      left.push(...mark("ins", a[i++]));
    } else {
      right.push(...mark("del", b[j++]));
    }
  }
  return [left, right];
}

async function details(sample) {
  const entry = (title, ...content) => [make("dt", {}, title), make("dd", {}, make("pre", {}, ...content))];
  const hasReply = sample.rule || sample.reply;
  const [gold, answer] = sample.right || !hasReply ? [[sample.gold], [sample.answer]] : marked(sample.gold, sample.answer);
  const prompt = (await block(sample.cell.prompts))[sample.at];
  return make(
    "dl", {},
    ...entry(sample.cell.name, sample.scores.join(", ")),
    ...entry("Gold", ...gold),
    ...(hasReply ? entry(`Extracted answer${sample.rule && ` (${sample.rule})`}`, ...answer) : []),
    ...(hasReply ? entry("Raw reply", sample.reply) : []),
    ...entry(`Demonstrations, in the prompt that ${sample.cell.promptsOf} got`, prompt),
  );
}

function verdict(sample) {
  const [text, kind] = sample.right ? ["right", "right"] : CUT_OFF.includes(sample.rule) ? ["cut off", "cut"] : ["wrong", ""];
  return make("span", { className: `verdict ${kind}` }, text);
}

function line(samples, isOpen) {
  const [{ at, input, gold }] = samples;
  const element = make("details", { open: isOpen }, make("summary", {}, ...samples.map(verdict), input || gold));
  element.ontoggle = async () => {
    if (element.open || view().item === `${at}`)
      history.replaceState(null, "", address({ item: element.open ? `${at}` : "" }));
    if (element.open) element.replaceChildren(element.firstChild, ...(await Promise.all(samples.map(details))));
  };
  return element;
}

function offer(name, choices, now) {
  const options = choices.map(([value, text]) => new Option(text, value, false, value === now[name]));
  $(`[name=${name}]`).replaceChildren(...options);
}

async function drawItems(now) {
  const cell = cells[parseInt(now.cell)];
  $("#viewer").hidden = !cell;
  if (!cell) return;
  const rivals = [...cells.entries()].filter(([, one]) => one && one !== cell && one.comparable === cell.comparable);
  const other = rivals.find(([at]) => `${at}` === now.other)?.[1];
  const fragment = location.hash;
  const [samples, others] = await Promise.all([samplesOf(cell), other && samplesOf(other)]);
  if (fragment !== location.hash) return; // a newer view is being drawn

  const filters = { ...FILTERS, ...(other && COMPARISONS) };
  const kinds = [...new Set(samples.map((one) => one.kind))].filter(Boolean).sort();
  $("#viewer h2").textContent = cell.name;
  offer("other", [["", "no other run"], ...rivals.map(([at, one]) => [`${at}`, one.name])], now);
  offer("show", Object.keys(filters).map((name) => [name, name || "all"]), now);
  offer("case", [["", "all"], ...kinds.map((kind) => [kind, kind])], now);
  $("[name=case]").parentElement.style.display = kinds.length ? "" : "none";
  for (const name of ["from", "to", "text"]) $(`[name=${name}]`).value = now[name] ?? "";

  const passes = filters[$("[name=show]").value];
  const text = (now.text ?? "").toLowerCase();
  const shown = samples.filter((one) => {
    const words = one.input.split(" ").length;
    return (
      passes(one, others?.[one.at]) &&
      (!now.case || one.kind === now.case) &&
      !(words < now.from || words > now.to) &&
      [one.input, one.gold, one.reply].some((field) => field.toLowerCase().includes(text))
    );
  });
  $("#count").textContent = `${shown.length} of ${samples.length} items`;
  const lines = document.createDocumentFragment();
  for (const one of shown) lines.append(line(other ? [one, others[one.at]] : [one], `${one.at}` === now.item));
  $("#items").replaceChildren(lines);
  if (cell !== drawItems.last) $("#viewer h2").focus();
  drawItems.last = cell;
  $("#items [open]")?.scrollIntoView({ block: "nearest" });
}

function draw() {
  drawTables(view());
  drawItems(view());
}

// Controls

for (const table of all("table")) {
  table.unsorted = [...table.tBodies[0].rows];
  [...table.tHead.rows[0].cells].forEach((heading, at) => {
    const name = table.dataset.name;
    const onclick = () => go({ [name]: view()[name] === `${-at - 1}` ? `${at + 1}` : `${-at - 1}` });
    heading.replaceChildren(make("button", { type: "button", onclick }, heading.textContent));
  });
}
for (const score of all("[data-cell]").filter((one) => cells[one.dataset.cell])) {
  const onclick = (event) => {
    event.preventDefault();
    drawItems.last = null;
    go({ cell: score.dataset.cell, item: "", other: "", case: "" });
  };
  score.replaceChildren(make("a", { href: `#cell=${score.dataset.cell}`, onclick }, score.textContent));
}
for (const control of all("select")) control.onchange = () => go({ [control.name]: control.value });
for (const control of all("input")) control.oninput = () => go({ [control.name]: control.value }, "replaceState");
$("#close").onclick = () => {
  $("section:not([hidden]) td.chosen a")?.focus();
  go({ cell: "", item: "" });
};
$("#choice").hidden = false;
addEventListener("popstate", draw);
draw();
