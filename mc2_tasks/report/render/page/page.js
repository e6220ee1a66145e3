"use strict";
// The view is the address's fragment, such as #run=NAME&show=wrong. Every control changes that, and
// `draw` follows it. It holds names and no positions, so a link outlives a rebuild of the page.
// Users' and models' text enters the page only as text nodes.

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const { cells, metrics } = JSON.parse($("#index").textContent);
const MAX_DIFF_TOKENS = 1000;
const DRAWS = 10000;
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
  return items.map(([id, input, gold, kind, canonicalGold, cluster], at) => {
    const reply = log.replies[at] ?? gold;
    const scores = Object.entries(log.scores).map(([name, values]) => `${name} ${+values[at].toFixed(3)}`);
    const value = log.scores[metric?.name]?.[at] ?? NaN;
    const merit = metric?.higher_is_better ? value : -value;
    const [rule, answer, canonical] = [log.rules[at], log.spans[at] ?? reply.trim(), log.canonical[at]];
    const isMalformed = log.scores.well_formed?.[at] === 0;
    const isExact = log.scores.exact_match?.[at] === 1;
    return { cell, at, id, input, gold, kind, reply, answer, rule, scores, value, merit, isExact, isMalformed, canonical, canonicalGold, cluster };
  });
}

// Tables

function sortTable(table, column, descending) {
  const texts = (row) => row.cells[column].textContent;
  const number = (row) => Number(texts(row).replace(/,(?=\d{3})/g, "").match(/^[-+]?\d[\d.e+-]*(?=$|[ ,/])/)?.[0]);
  const compare = (a, b) => number(a) - number(b) || texts(a).localeCompare(texts(b), "en", { numeric: true });
  const lacks = (row) => ["-", "none", "unknown"].includes(texts(row));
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
  for (const score of all("[data-cells]")) {
    score.classList.toggle("chosen", score.runs.length === 1 && score.runs[0].name === now.run);
  }
  const toggled = (now.folds ?? "").split(" "); // those that are not as the page has them at first
  for (const fold of all("[data-fold]")) fold.open = fold.wasOpen !== toggled.includes(fold.dataset.fold);
}

// The difference between two answers

function tokensOf(text) {
  return [...text.matchAll(/[?\p{L}\p{N}_]+|\S/gu)].map(({ 0: word, index }) => ({ word, index }));
}

// Each clause's tokens, by its text. Without separators, the whole answer is one clause.
function clausesOf(words, separators, spell) {
  const clauses = [[]];
  for (const one of words) {
    if (separators.includes(one.word)) clauses.push([]);
    else clauses.at(-1).push(one);
  }
  return clauses.map((clause) => [clause.map(spell).join(" "), clause]);
}

// The tokens of each text that the other lacks in a longest common subsequence. A clause that both
// have is left alone, wherever it stands. Each of the gold's also has the place `lackedAt`.
function differences(gold, answer, separators, spell = (one) => one.word) {
  const clauses = [gold, answer].map((text) => clausesOf(tokensOf(text), separators, spell));
  const [a, b] = clauses.map((own, side) =>
    own.filter(([text]) => !clauses[1 - side].some(([other]) => other === text)).flatMap(([, tokens]) => tokens));
  const [lacking, surplus] = [[], []];
  if (Math.max(a.length, b.length) > MAX_DIFF_TOKENS) return [lacking, surplus];
  const same = (i, j) => spell(a[i]) === spell(b[j]);
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (i < a.length && j < b.length && same(i, j)) [i, j] = [i + 1, j + 1];
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1]))
      lacking.push({ ...a[i++], lackedAt: b[j]?.index ?? answer.length });
    else surplus.push(b[j++]);
  }
  return [lacking, surplus];
}

// Where gold and answer differ as they were written, less the differences that the scorer forgave.
function mistakes({ gold, canonical, canonicalGold, isMalformed, cell }, answer) {
  const folded = (one) => one.word.toLowerCase();
  const found = [folded, undefined].map((spell) => differences(gold, answer, cell.separators, spell));
  const written = found.find((sides) => sides.flat().length) ?? found[0];
  if (isMalformed || !(canonical && canonicalGold)) return written;
  const minded = differences(canonicalGold, canonical, cell.separators).map((side) => side.map(folded));
  const kept = written.map((side, at) => side.filter((one) => minded[at].includes(folded(one))));
  return kept.flat().length ? kept : written;
}

// A text with each of these tokens inside an element.
function marked(text, tokens, tag) {
  const [nodes, inOrder] = [[], tokens.toSorted((a, b) => a.index - b.index)];
  let done = 0;
  for (const { word, index, shown = word } of inOrder) {
    nodes.push(text.slice(done, index), make(tag, {}, shown));
    done = index + word.length;
  }
  return [...nodes, text.slice(done)];
}

// What the model meant for its answer. A slip such as a missing bracket can leave the scorer with a
// part of that, or nothing, so a line of the reply counts instead if it is nearer to the gold.
function meantAnswer({ reply, gold, answer }) {
  const distance = (text) => differences(gold, text, [], (one) => one.word.toLowerCase()).flat().length;
  const lines = reply.split("\n").map((line) => line.trim()).filter((line) => line.includes(answer));
  return lines.reduce((best, line) => (distance(line) < distance(best) ? line : best), answer);
}

// Where an answer that does not parse goes wrong: at a bracket with no partner, or else at a mark.
function whereItStops(answer, firstMark) {
  const [open, upTo] = [[], (end) => `"${end > 40 ? "..." : ""}${answer.slice(Math.max(0, end - 40), end).trim()}"`];
  for (const { 0: mark, index } of answer.matchAll(/"[^"\n]*"|[()[\]{}]/g)) {
    if (mark.length > 1) continue;
    if ("([{".includes(mark)) open.push(index);
    else if ("([{"[")]}".indexOf(mark)] !== answer[open.pop()]) return `It stops parsing at the last bracket of ${upTo(index + 1)}, which has no partner.`;
  }
  if (open.length) return `It does not parse: the last bracket of ${upTo(open.at(-1) + 1)} is never closed.`;
  return `It does not parse${firstMark ? `, and leaves the gold after ${upTo(firstMark)}` : ""}.`;
}

// Items

const entry = (title, ...content) => [make("dt", {}, title), make("dd", {}, make("pre", {}, ...content))];

function replyEntries(sample) {
  const answer = sample.isExact || CUT_OFF.includes(sample.rule) ? sample.answer : meantAnswer(sample);
  const isMalformed = sample.isMalformed || answer !== sample.answer;
  const [lacking, surplus] = sample.isExact || !answer ? [[], []] : mistakes({ ...sample, isMalformed }, answer);
  const gaps = new Set(surplus.length ? [] : lacking.map((one) => one.lackedAt));
  const marks = [...surplus, ...[...gaps].map((index) => ({ word: "", index, shown: "\u2038" }))];
  const start = answer ? sample.reply.lastIndexOf(answer) : -1;
  const inReply = start < 0 ? [] : marks.map((one) => ({ ...one, index: one.index + start }));
  const firstMark = Math.min(...surplus.map((one) => one.index), ...lacking.map((one) => one.lackedAt), answer.length);
  const isCompared = !sample.isMalformed && sample.canonical && sample.canonicalGold;
  return [
    ...entry("Gold", ...marked(sample.gold, lacking, "ins")),
    ...entry("Reply", ...marked(sample.reply, inReply, "del")),
    ...entry(`What the scorer found${sample.rule && ` (rule: ${sample.rule})`}`, ...marked(sample.answer || "nothing", start < 0 ? marks : [], "del")),
    ...(answer && isMalformed ? entry("Why it is malformed", whereItStops(answer, firstMark)) : []),
    ...(isCompared ? entry("Gold and answer, as the scorer compares them", `${sample.canonicalGold}\n${sample.canonical}`) : []),
  ];
}

async function details(sample) {
  const prompt = (await block(sample.cell.prompts))[sample.at];
  return make(
    "dl", {},
    ...entry(sample.cell.name, sample.scores.join(", ")),
    ...(sample.rule || sample.reply ? replyEntries(sample) : entry("Gold", sample.gold)),
    ...entry("The prompt that this run was given", prompt),
  );
}

function verdict(sample, metric, isBinary, whose) {
  const chip = (kind, text) => make("span", { className: `verdict ${kind}` }, whose + text);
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

// The report's two-sided sign-flip test, on each cluster's summed gain. It is exact for whole numbers.
function pValue(gains) {
  const sizes = gains.map(Math.abs).filter((size) => size >= NOISE);
  const lesser = Math.min(...[1, -1].map((sign) => gains.reduce((sum, gain) => sum + Math.max(sign * gain, 0), 0)));
  if (sizes.every(Number.isInteger)) {
    let chances = [1]; // of each total, up to `lesser`
    for (const size of sizes) chances = Array.from({ length: lesser + 1 }, (_, at) => ((chances[at] ?? 0) + (chances[at - size] ?? 0)) / 2);
    return Math.min(1, 2 * chances.reduce((sum, chance) => sum + chance));
  }
  let [state, asLow] = [1, 1];
  const coin = () => (state = (state * 48271) % 2147483647) > 2 ** 30;
  for (let draw = 0; draw < DRAWS; draw++) asLow += sizes.reduce((sum, size) => sum + coin() * size, 0) <= lesser + 1e-12;
  return Math.min(1, (2 * asLow) / (DRAWS + 1));
}

// The two runs on these items alone.
function versus(samples, others, metric) {
  const count = (name) => samples.filter((one) => COMPARISONS[name](one, others[one.at])).length;
  const gains = new Map();
  for (const { cluster, value, at } of samples) gains.set(cluster, (gains.get(cluster) ?? 0) + value - others[at].value);
  const gap = [...gains.values()].reduce((sum, gain) => sum + gain) / samples.length;
  const p = pValue([...gains.values()]);
  const digits = [2, 3, 4, 8].find((count) => p.toPrecision(count) < 0.05 === p < 0.05);
  const size = +shown(metric, gap) || !gap ? shown(metric, gap, "+") : `less than ${shown(metric, 0.001)}`;
  return `On these ${samples.length} items, this run is better on ${count("this run better")} and worse on ` +
    `${count("the other better")}. ${metric.title} differs by ${size}${metric.is_share ? " points" : ""}, which ` +
    `${p < 0.05 ? "is significant" : "may be chance"} (p = ${+p.toPrecision(digits)} for this pair alone).`;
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
  const comparison = others && metric && samples.every((one) => !Number.isNaN(one.value - others[one.at].value)) ? versus(samples, others, metric) : "";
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
  $("#count").textContent = `${kept.length} of ${samples.length} items${metric ? `, marked by ${metric.title.toLowerCase()}` : ""}`;
  const lines = document.createDocumentFragment();
  const chip = (one, place) => verdict(one, metric, isBinary, other ? ["this run: ", "the other: "][place] : "");
  for (const one of kept) lines.append(line(other ? [one, others[one.at]] : [one], chip, one.id === now.item));
  $("#items").replaceChildren(lines);
  $("#items").scrollTop = 0;
}

let averaged = []; // the runs behind the score that was last chosen

function linkTo(cell, among, text) {
  const onclick = (event) => {
    event.preventDefault();
    [drawn, averaged] = [{}, among];
    go({ ...NO_FILTERS, run: cell.name, item: "" });
  };
  return make("a", { href: `#${new URLSearchParams({ run: cell.name })}`, onclick }, text);
}

let drawn = {}; // what the viewer shows, so that sorting a table leaves it alone

async function drawViewer(now) {
  const cell = cells.find((one) => one.name === now.run);
  const key = JSON.stringify(["run", "metric", ...Object.keys(NO_FILTERS)].map((name) => now[name]));
  const isItemShown = !now.item || all("#items [open]").length;
  if (key === drawn.key && isItemShown) return;
  const isNew = cell !== drawn.cell || key === drawn.key;
  const isMoved = now.metric !== drawn.metric; // other tables, of another height, now stand above it
  const mine = (drawn = { key, cell, metric: now.metric });
  $("#viewer").hidden = !cell;
  const gone = [now.run, now.other].find((name) => name && !cells.some((one) => one.name === name));
  $("#stale").hidden = !gone;
  $("#stale").textContent = `This link is to a run named "${gone}", which this report does not have.`;
  if (gone) $("#stale").scrollIntoView();
  if (!cell) return;
  const among = averaged.includes(cell) && averaged.length > 1 ? averaged : [];
  $("#mean").replaceChildren(among.length ? "The score that you chose is the mean of these runs: " : "", ...among.map((one) => linkTo(one, among, one.name)));

  const hasLog = cell.samples !== undefined;
  $("#viewer h2").textContent = cell.name;
  $("#signature").textContent = `${cell.tested}\n${cell.how}`;
  for (const part of all(".filters, #versus, #items")) part.hidden = !hasLog;
  if (hasLog) await drawItems(cell, now, () => mine === drawn);
  else $("#count").textContent = "This page holds no items of this run: it has no sample log, or they were left out (see --items).";
  if (gone || mine !== drawn || !(isNew || isMoved)) return;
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
for (const score of all("[data-cells]")) {
  score.runs = score.dataset.cells.trim().split(" ").map((number) => cells[number]);
  score.replaceChildren(linkTo(score.runs[0], score.runs, score.textContent));
}
for (const fold of all("[data-fold]")) {
  fold.wasOpen = fold.open;
  fold.ontoggle = () => {
    const others = (view().folds ?? "").split(" ").filter((name) => name && name !== fold.dataset.fold);
    const folds = [...others, ...(fold.open === fold.wasOpen ? [] : [fold.dataset.fold])].sort().join(" ");
    if (folds !== (view().folds ?? "")) history.replaceState(null, "", address({ folds }));
  };
}
for (const control of all("select")) control.onchange = () => go({ [control.name]: control.value });
for (const control of all("input")) control.oninput = () => go({ [control.name]: control.value }, "replaceState");
$("#close").onclick = () => {
  const scores = all("section:not([hidden]) [data-cells]");
  (scores.find((score) => score.runs === averaged) ?? scores.find((score) => score.matches(".chosen")))?.firstChild.focus();
  go({ ...NO_FILTERS, run: "", item: "" });
};
for (const part of all("#choice, #help")) part.hidden = false;
addEventListener("popstate", draw);
draw();
if (!view().run) all("[data-fold][open]").find((fold) => !fold.wasOpen)?.scrollIntoView();
