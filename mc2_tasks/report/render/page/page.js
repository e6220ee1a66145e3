"use strict";
// The view is the address's fragment, such as #run=NAME&show=wrong. Every control changes that, and
// `draw` follows it. It holds names and no positions, so a link outlives a rebuild of the page.
// Users' and models' text enters the page only as text nodes.

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const { cells, metrics } = JSON.parse($("#index").textContent);
const MAX_DIFF_TOKENS = 1000;
const NOISE = 1e-5; // as in the paired test, a smaller difference is no win or loss
const CUT_OFF = ["ends in thinking", "cut for length"];
const NO_FILTERS = { other: "", show: "", case: "", from: "", to: "", text: "" };
const COMPARISONS = {
  "this run better": (one, other) => one.merit - other.merit >= NOISE,
  "the other better": (one, other) => other.merit - one.merit >= NOISE,
  "runs differ": (one, other) => Math.abs(one.merit - other.merit) >= NOISE,
};

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function view() {
  const now = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { ...now, metric: Object.hasOwn(metrics, now.metric ?? "") ? now.metric : "" };
}

function address(changes) {
  const fields = Object.entries({ ...view(), ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(fields)}`;
}

function go(changes, how = "pushState") {
  history[how](null, "", address(changes));
  draw();
}

function shown(metric, value, sign = "") {
  return (value < 0 ? "" : sign) + (metric.is_share ? (100 * value).toFixed(1) : value.toFixed(3));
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

// The chosen metric if the run has it, and otherwise its headline.
async function metricOf(cell, chosen) {
  const names = Object.keys((await block(cell.samples)).scores);
  const headlines = all("[data-headline]").map((section) => section.dataset.metric);
  return metrics[[chosen, ...headlines, ...names].find((name) => names.includes(name))];
}

async function samplesOf(cell, metric) {
  const [items, log] = await Promise.all([block(cell.items), block(cell.samples)]);
  return items.map(([id, input, gold, kind, parsedGold, goldTokens], at) => {
    const reply = log.replies[at] ?? gold;
    const scores = Object.entries(log.scores).map(([name, values]) => `${name} ${+values[at].toFixed(3)}`);
    const value = log.scores[metric?.name]?.[at] ?? NaN;
    const merit = metric?.higher_is_better ? value : -value;
    const [rule, answer, canonical] = [log.rules[at], log.spans[at] ?? reply.trim(), log.canonical[at]];
    const canonicalGold = log.scores.well_formed?.[at] ? parsedGold : goldTokens;
    const isExact = log.scores.exact_match?.[at] === 1;
    return { cell, at, id, input, gold, kind, reply, answer, rule, scores, value, merit, isExact, canonical, canonicalGold };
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
  $("[name=metric]").value = now.metric;
  for (const section of all("[data-metric]")) {
    const { metric, headline } = section.dataset;
    section.hidden = now.metric ? metric !== now.metric : headline === undefined;
  }
  for (const table of all("table")) {
    const order = now[table.dataset.name]; // a heading, after - for descending or ^ for ascending
    if (order === table.order) continue;
    table.order = order;
    const column = [...table.tHead.rows[0].cells].findIndex((one) => one.textContent === order?.slice(1));
    sortTable(table, column, order?.[0] === "-");
  }
  for (const cell of all("[data-cell]")) cell.classList.toggle("chosen", cells[cell.dataset.cell].name === now.run);
}

// The difference between two answers

function tokensOf(text) {
  return (text.match(/\s*(?:[?\p{L}\p{N}_]+|\S)/gu) ?? []).map((token) => ({ token, word: token.trim() }));
}

// Each clause's tokens, by its text. Without separators, the whole answer is one clause.
function clausesOf(tokens, separators) {
  const clauses = [[]];
  for (const one of tokens) {
    if (separators.includes(one.word)) clauses.push([]);
    else clauses.at(-1).push(one);
  }
  return clauses.map((clause) => [clause.map((one) => one.word).join(" "), clause]);
}

// Both texts, with the tokens marked that the other lacks in a longest common subsequence. A clause
// that both have is left alone, wherever it stands.
function marked(gold, answer, separators) {
  const sides = [gold, answer].map(tokensOf);
  const clauses = sides.map((tokens) => clausesOf(tokens, separators));
  const [a, b] = clauses.map((own, side) =>
    own.filter(([text]) => !clauses[1 - side].some(([other]) => other === text)).flatMap(([, tokens]) => tokens));
  if (Math.max(a.length, b.length) > MAX_DIFF_TOKENS) return [[gold], [answer]];
  const same = (i, j) => a[i].word === b[j].word;
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (i < a.length && j < b.length && same(i, j)) [i, j] = [i + 1, j + 1];
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) a[i++].tag = "ins";
    else b[j++].tag = "del";
  }
  const nodes = ({ token, word, tag }) => (tag ? [token.match(/^\s*/)[0], make(tag, {}, word)] : [token]);
  return sides.map((tokens) => tokens.flatMap(nodes));
}

// Items

async function details(sample) {
  const entry = (title, ...content) => [make("dt", {}, title), make("dd", {}, make("pre", {}, ...content))];
  const hasReply = sample.rule || sample.reply;
  const isCanonical = sample.canonical && sample.canonicalGold;
  const texts = isCanonical ? [sample.canonicalGold, sample.canonical] : [sample.gold, sample.answer];
  const [gold, answer] = sample.isExact || !hasReply ? texts.map((text) => [text]) : marked(...texts, sample.cell.separators);
  const form = isCanonical ? ", as the scorer compares it" : "";
  const prompt = (await block(sample.cell.prompts))[sample.at];
  return make(
    "dl", {},
    ...entry(sample.cell.name, sample.scores.join(", ")),
    ...entry(`Gold${form}`, ...gold),
    ...(hasReply ? entry(`Extracted answer${sample.rule && ` (${sample.rule})`}${form}`, ...answer) : []),
    ...(hasReply ? entry("Raw reply", sample.reply) : []),
    ...entry(`Demonstrations, in the prompt that ${sample.cell.promptsOf} got`, prompt),
  );
}

function verdict(sample, metric, isBinary) {
  const chip = (kind, text) => make("span", { className: `verdict ${kind}` }, text);
  if (!isBinary) return chip("", Number.isNaN(sample.value) ? "-" : shown(metric, sample.value));
  if (sample.value) return chip("right", "right");
  return CUT_OFF.includes(sample.rule) ? chip("cut", "cut off") : chip("wrong", "wrong");
}

function line(samples, chip, isOpen) {
  const [{ id, input, gold }] = samples;
  const element = make("details", { open: isOpen }, make("summary", {}, ...samples.map(chip), input || gold));
  let filled;
  element.fill = () => (filled ??= Promise.all(samples.map(details)).then((lists) => element.append(...lists)));
  element.ontoggle = () => {
    if (element.open || view().item === id) history.replaceState(null, "", address({ item: element.open ? id : "" }));
    if (element.open) element.fill();
  };
  return element;
}

function filtersFor(samples, isBinary) {
  const median = samples.map((one) => one.merit).sort((a, b) => a - b)[samples.length >> 1];
  const byScore = isBinary
    ? { right: (one) => one.value, wrong: (one) => !one.value }
    : { "the median or better": (one) => one.merit >= median, "worse than the median": (one) => one.merit < median };
  const byReply = { "cut off": (one) => CUT_OFF.includes(one.rule), "no answer": (one) => one.rule === "no answer" };
  return { "": () => true, ...byScore, ...(samples[0].rule && byReply) };
}

// The two runs on these items, and the test of any ranking that has both.
async function versus(samples, others, metric) {
  const count = (name) => samples.filter((one) => COMPARISONS[name](one, others[one.at])).length;
  const gap = samples.reduce((sum, one) => sum + one.value - others[one.at].value, 0) / samples.length;
  const unit = metric.is_share ? " points" : "";
  const here = `${metric.title} differs by ${shown(metric, gap, "+")}${unit}: this run is better on ` +
    `${count("this run better")} items and worse on ${count("the other better")}.`;
  for (const { entrants, leads, counted } of await block(metric.rankings)) {
    const places = [samples, others].map(([{ cell }]) => entrants.findIndex(([, runs]) => runs.includes(cell.name)));
    const lead = leads.find(([ahead, behind]) => places.includes(ahead) && places.includes(behind));
    if (!lead) continue;
    const [ahead, behind, size, p, isReal] = lead;
    return `${here} In the ranking on ${counted.join(", ")}, ${entrants[ahead][0]} leads ${entrants[behind][0]} by ` +
      `${shown(metric, size)}${unit} (corrected p = ${p}), which ${isReal ? "is a real lead" : "may be noise"}.`;
  }
  return `${here} No ranking tests this pair.`;
}

function offer(name, choices, now) {
  const options = choices.map(([value, text]) => new Option(text, value, false, value === now[name]));
  $(`[name=${name}]`).replaceChildren(...options);
}

async function drawItems(cell, now, isCurrent) {
  const metric = await metricOf(cell, now.metric);
  const rivals = cells.filter((one) => one !== cell && one.comparable === cell.comparable);
  const other = rivals.find((one) => one.name === now.other);
  const [samples, others] = await Promise.all([samplesOf(cell, metric), other && samplesOf(other, metric)]);
  const comparison = others && metric ? await versus(samples, others, metric) : "";
  if (!isCurrent()) return;

  const isBinary = metric?.is_share && [...samples, ...(others ?? [])].every((one) => [0, 1].includes(one.value));
  const filters = { ...filtersFor(samples, isBinary), ...(other && COMPARISONS) };
  const kinds = [...new Set(samples.map((one) => one.kind))].filter(Boolean).sort();
  offer("other", [["", "no other run"], ...rivals.map((one) => [one.name, one.name])], now);
  offer("show", Object.keys(filters).map((name) => [name, name || "all"]), now);
  offer("case", [["", "all"], ...kinds.map((kind) => [kind, kind])], now);
  $("[name=case]").parentElement.hidden = !kinds.length;
  for (const name of ["from", "to", "text"]) $(`[name=${name}]`).value = now[name] ?? "";

  const passes = filters[$("[name=show]").value];
  const text = (now.text ?? "").toLowerCase();
  const kept = samples.filter((one) => {
    const words = one.input.split(" ").length;
    return (
      passes(one, others?.[one.at]) &&
      (!now.case || one.kind === now.case) &&
      !(words < now.from || words > now.to) &&
      [one.input, one.gold, one.reply].some((field) => field.toLowerCase().includes(text))
    );
  });
  $("#versus").textContent = comparison;
  $("#count").textContent = `${kept.length} of ${samples.length} items`;
  const lines = document.createDocumentFragment();
  const chip = (one) => verdict(one, metric, isBinary);
  for (const one of kept) lines.append(line(other ? [one, others[one.at]] : [one], chip, one.id === now.item));
  $("#items").replaceChildren(lines);
}

let drawn = {}; // what the viewer shows, so that sorting a table leaves it alone

async function drawViewer(now) {
  const cell = cells.find((one) => one.name === now.run);
  const key = JSON.stringify(["run", "metric", ...Object.keys(NO_FILTERS)].map((name) => now[name]));
  const isItemShown = !now.item || all("#items [open]").length;
  if (key === drawn.key && isItemShown) return;
  const isNew = cell !== drawn.cell || key === drawn.key;
  const mine = (drawn = { key, cell });
  $("#viewer").hidden = !cell;
  $("#stale").hidden = Boolean(cell) || !now.run;
  $("#stale").textContent = `This report has no run named "${now.run}".`;
  if (!cell) return;

  const hasLog = cell.samples !== undefined;
  $("#viewer h2").textContent = cell.name;
  $("#signature").textContent = `${cell.tested}\n${cell.how}`;
  for (const part of all(".filters, #versus, #items")) part.hidden = !hasLog;
  if (hasLog) await drawItems(cell, now, () => mine === drawn);
  else $("#count").textContent = "This page holds no items of this run: it has no sample log, or they were left out (see --items).";
  if (!isNew || mine !== drawn) return;
  const open = hasLog && $("#items [open]");
  if (open) await open.fill();
  (open ? open.firstChild : $("#viewer h2")).focus({ preventScroll: true });
  (open || $("#viewer")).scrollIntoView({ block: "start" });
}

function draw() {
  drawTables(view());
  drawViewer(view());
}

// Controls

for (const table of all("table")) {
  table.unsorted = [...table.tBodies[0].rows];
  for (const heading of table.tHead.rows[0].cells) {
    const [name, text] = [table.dataset.name, heading.textContent];
    const onclick = () => {
      history.pushState(null, "", address({ [name]: (view()[name] === `-${text}` ? "^" : "-") + text }));
      drawTables(view());
    };
    heading.replaceChildren(make("button", { type: "button", onclick }, text));
  }
}
for (const score of all("[data-cell]")) {
  const { name, tested, how } = cells[score.dataset.cell];
  const onclick = (event) => {
    event.preventDefault();
    drawn = {};
    go({ ...NO_FILTERS, run: name, item: "" });
  };
  const href = `#${new URLSearchParams({ run: name })}`;
  score.replaceChildren(make("a", { href, onclick, title: `${tested}\n${how}` }, score.textContent));
}
for (const control of all("select")) control.onchange = () => go({ [control.name]: control.value });
for (const control of all("input")) control.oninput = () => go({ [control.name]: control.value }, "replaceState");
$("#close").onclick = () => {
  $("section:not([hidden]) td.chosen a")?.focus();
  go({ ...NO_FILTERS, run: "", item: "" });
};
for (const part of all("#choice, #help")) part.hidden = false;
addEventListener("popstate", draw);
draw();
