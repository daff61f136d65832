// Draws status.json once a second. All text enters the page as text nodes, never as markup.
"use strict";

const POLL_MS = 1000;
const RATE_SPAN_MS = 5000;
const CARD = { width: 290, height: 80, gapX: 24, gapY: 24 };

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const total = (items, field) => sum(items.map((item) => item[field]));
const rejectedAt = (step) => sum(Object.values(step.rejected));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Leaves equal content alone, so that a selection in it survives.
function fill(target, ...children) {
  const old = target.childNodes;
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i])))
    target.replaceChildren(...children);
}

// ---- Figures ----

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = (number) => (number < 0 ? "unknown" : number.toLocaleString("en"));
const brief = (number) => (number < 1e5 ? exact(number) : compact.format(number));
const perSecond = (rate) => `${rate < 10 ? Number(rate.toFixed(1)) : brief(Math.round(rate))}/s`;
const timeOfDay = (ms) => new Date(ms).toLocaleTimeString("en-GB");

function eventTime(ms) {
  const date = new Date(ms);
  if (ms < 0) return "none yet";
  return isNaN(date) ? `${ms} ms` : date.toISOString().slice(0, -5).replace("T", " ");
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const amount = bytes / 1024 ** power;
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${amount.toFixed(power && amount < 10 ? 1 : 0)} ${unit}`;
}

// Counts come and go with their partitions, so a rate starts again when those move.
let past = [];
function addRates(status) {
  const share = `${status.phase} ${status.inputs.map((input) => input.partition)}`;
  const steps = status.ledger.steps;
  past = past.filter(
    (then, i) => then.share === share &&
      (status.wall_ms - then.ms <= RATE_SPAN_MS || i === past.length - 1));
  const then = past[0];
  const rate = (now, before) =>
    Math.max(now - before, 0) * 1000 / Math.max(status.wall_ms - then.ms, 1);
  steps.forEach((step, i) => {
    step.inRate = then ? rate(step.in, then.steps[i].in) : 0;
    step.outRate = then ? rate(step.out, then.steps[i].out) : 0;
    step.rejectRate = then ? rate(rejectedAt(step), rejectedAt(then.steps[i])) : 0;
  });
  past.push({ ms: status.wall_ms, share, steps });
}

// ---- The graph ----

// Each step sits just above its first reader, and under its first parent if that place is free.
function place(graph) {
  const rows = [];
  for (const step of graph) rows.push(Math.max(-1, ...step.parents.map((p) => rows[p])) + 1);
  const lowest = [];
  for (let i = graph.length - 1; i >= 0; i--) {
    rows[i] = lowest[i] ?? rows[i];
    for (const p of graph[i].parents) lowest[p] = Math.min(lowest[p] ?? Infinity, rows[i] - 1);
  }
  const places = [];
  const taken = new Set();
  const settle = (i, wanted) => {
    if (places[i]) return;
    graph[i].parents.forEach((p, side) => settle(p, wanted + side));
    let column = graph[i].parents.length ? places[graph[i].parents[0]].column : wanted;
    while (taken.has(`${rows[i]} ${column}`)) column++;
    taken.add(`${rows[i]} ${column}`);
    places[i] = { column, x: column * (CARD.width + CARD.gapX), y: rows[i] * (CARD.height + CARD.gapY) };
    for (const p of graph[i].parents)
      for (let row = rows[p] + 1; row < rows[i]; row++) taken.add(`${row} ${places[p].column}`);
  };
  graph.forEach((_, i) => lowest[i] === undefined && settle(i, 0));
  return places;
}

function edgeBetween(from, to) {
  const [x1, x2] = [from.x + CARD.width / 2, to.x + CARD.width / 2];
  const [bend, middle] = [to.y - CARD.gapY, to.y - CARD.gapY / 2];
  const path = document.createElementNS(byId("edges").namespaceURI, "path");
  path.setAttribute("d", `M${x1} ${from.y + CARD.height}V${bend}` +
    `C${x1} ${middle + 6} ${x2} ${middle - 6} ${x2} ${to.y}`);
  return path;
}

let drawing = {};
function layOut(graph) {
  const shape = JSON.stringify(graph);
  if (drawing.shape === shape) return;
  const places = place(graph);
  const px = (number) => `${number}px`;
  const cards = places.map(({ x, y }) => {
    const card = element("div");
    Object.assign(card.style,
      { left: px(x), top: px(y), width: px(CARD.width), height: px(CARD.height) });
    return card;
  });
  const edges = graph.flatMap((step, i) =>
    step.parents.map((from) => ({ from, path: edgeBetween(places[from], places[i]) })));
  byId("edges").replaceChildren(...edges.map((edge) => edge.path));
  byId("graph").replaceChildren(byId("edges"), ...cards);
  byId("graph").style.width = px(Math.max(...places.map((at) => at.x)) + CARD.width);
  byId("graph").style.height = px(Math.max(...places.map((at) => at.y)) + CARD.height);
  drawing = { shape, cards, edges };
  past = [];
}

function fateBar(step) {
  const fates =
    { passed: step.passed, absorbed: step.absorbed, wait: step.waiting, bad: rejectedAt(step) };
  return element("div", "fates", ...Object.entries(fates).filter(([, n]) => n).map(([fate, n]) => {
    const part = element("span", fate);
    part.style.flexGrow = n;
    return part;
  }));
}

function drawStep(card, step, { operation, detail, topic }) {
  const what = [operation, topic || detail].filter(Boolean).join(" · ");
  const note = (className, count, word) =>
    count ? [element("span", className, `${brief(count)} ${word}`)] : [];
  const warnings = sum(Object.values(step.warnings));
  const faults = [...note("wait", step.waiting, "waiting"),
    ...note("bad", rejectedAt(step), "rejected"), ...note("wait", warnings, "warned")];
  card.className = `step ${step.kind}`;
  card.title = [step.name, what, ...Object.entries({
    in: step.in, passed: step.passed, absorbed: step.absorbed, waiting: step.waiting,
    ...step.rejected, out: step.out, ...step.warnings,
  }).map(([word, count]) => `${word}: ${exact(count)}`)].join("\n");
  fill(card,
    element("div", "", element("b", "", step.name), element("span", "rate", perSecond(step.inRate))),
    element("div", "quiet", element("span", "", what)),
    fateBar(step),
    element("div", "counts", element("span", "", `${brief(step.in)} in`),
      ...(faults.length > 1 ? [] : [element("span", "quiet", `${brief(step.out)} out`)]), ...faults));
}

function drawGraph({ graph, ledger: { steps } }) {
  steps.forEach((step, i) => drawStep(drawing.cards[i], step, graph[i]));
  for (const { from, path } of drawing.edges)
    path.classList.toggle("flowing", steps[from].outRate > 0);
}

// ---- The panels ----

function showPhase(phase, tone) {
  if (byId("phase").textContent !== phase) byId("phase").textContent = phase;
  byId("phase").className = `badge ${tone}`;
}

function drawTotals(status) {
  const steps = status.ledger.steps;
  const sources = steps.filter((step) => step.kind === "source");
  const rejected = sum(steps.map(rejectedAt));
  const waiting = total(steps, "waiting");
  const tile = (name, figure, note, tone = "") => element("div", "", element("dt", "", name),
    element("dd", `figure ${tone}`, figure), element("dd", "quiet", note));
  fill(byId("totals"),
    tile("Reading", perSecond(total(sources, "inRate")), `${exact(total(sources, "in"))} in all`),
    tile("Lag", brief(status.lag),
      status.skipped ? `${exact(status.skipped)} deleted unread` : "offsets behind",
      status.skipped ? "bad" : ""),
    tile("Waiting", brief(waiting), "for a row or a window", waiting ? "wait" : ""),
    tile("Rejected", brief(rejected), `${perSecond(total(steps, "rejectRate"))} now`,
      rejected ? "bad" : ""),
    tile("Last commit took", status.commits ? `${exact(status.commit_last_ms)} ms` : "none yet",
      `${brief(status.commits)} done, ${brief(status.aborts)} aborted`),
    tile("Memory", size(status.memory_bytes), `of ${size(status.memory_limit_bytes)}`));
}

function drawLag({ lag_history: history, wall_ms: now, lag }) {
  const samples = lag < 0 ? history : [...history, [now, lag]];
  const from = samples[0]?.[0] ?? now;
  const peak = Math.max(0, ...samples.map((sample) => sample[1]));
  const points = samples.map(([ms, behind]) =>
    [(ms - from) / Math.max(now - from, 1) * 600, 98 - behind / Math.max(peak, 1) * 94]);
  const line = points.length ? `M${points.join("L")}` : "";
  byId("lag-line").setAttribute("d", line);
  byId("lag-area").setAttribute("d", line && `${line}V100H0Z`);
  byId("lag-peak").textContent = `peak ${exact(peak)}`;
  byId("lag-from").textContent = timeOfDay(from);
  byId("lag-to").textContent = timeOfDay(now);
}

function drawList(id, items, whenEmpty, draw) {
  fill(byId(id), ...(items.length ? items.map(draw) : [element("p", "quiet", whenEmpty)]));
}

function adviceNote({ step, kind, text }) {
  return element("div", "advice", element("b", "", `${step}: ${kind}`), element("p", "", text));
}

function rejectNote(reject) {
  const field = (name) =>
    [element("span", "quiet", `${name} `), element("code", "", reject[name] ?? "null"), " "];
  const origin = reject.topic &&
    `${reject.topic}, partition ${reject.partition}, offset ${reject.offset}`;
  return element("div", "reject",
    element("div", "head", element("span", "badge bad", reject.reason),
      element("b", "", reject.step), element("span", "quiet", timeOfDay(reject.wall_ms))),
    element("p", "", ...field("key"), ...field("value")),
    ...[reject.detail, origin].filter(Boolean).map((line) => element("p", "quiet", line)));
}

// One row for each value of `field`, made from all its partitions.
function drawTable(id, titles, items, field, cellsOf) {
  const names = [...new Set(items.map((item) => item[field]))];
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  fill(byId(id), row("th", titles), ...names.map((name) =>
    row("td", [name, ...cellsOf(items.filter((item) => item[field] === name))])));
}

function inputCells(parts) {
  const clocks = parts.map((part) => part.clock_ms).filter((ms) => ms >= 0);
  return [exact(parts.length), exact(parts.some((part) => part.lag < 0) ? -1 : total(parts, "lag")),
    eventTime(clocks.length ? Math.min(...clocks) : -1)];
}

function storeCells(parts) {
  const restoring = parts.filter((part) => part.is_restoring);
  const done = total(restoring, "restored") / Math.max(total(restoring, "to_restore"), 1);
  return [
    restoring.length ? element("span", "wait", `restoring, ${Math.floor(done * 100)}%`)
      : exact(total(parts, "entries")),
    size(total(parts, "memory_bytes")), size(total(parts, "disk_bytes"))];
}

function draw(status) {
  document.title = `${status.app} · Weir`;
  byId("app").textContent = status.app;
  byId("share").textContent = `${status.partitions_owned} of ${status.partition_count} partitions`;
  showPhase(status.phase, { running: "good", failed: "bad" }[status.phase] ?? "wait");
  layOut(status.graph);
  addRates(status);
  drawTotals(status);
  drawGraph(status);
  drawLag(status);
  const noAdvice = status.ledger.steps.some(rejectedAt)
    ? "The counts point to no common cause. To trace a rejected key, run weir why."
    : "The counts show nothing to fix.";
  drawList("advice", status.ledger.advice, noAdvice, adviceNote);
  const noRejects = status.shows_rejects
    ? "None since this process started."
    : "Beyond loopback, rejects are shown only if the server has a token.";
  drawList("rejects", status.rejects, noRejects, rejectNote);
  drawTable("inputs", ["Topic", "Partitions", "Lag", "Event time (UTC)"], status.inputs, "topic",
    inputCells);
  drawTable("stores", ["Store", "Entries in memory", "Memory", "Disk"], status.stores, "name",
    storeCells);
}

async function poll() {
  // An address with a password in it cannot be fetched, so this one is made from its parts.
  const address = new URL("status.json", location.origin + location.pathname);
  const status = await fetch(address, { signal: AbortSignal.timeout(10 * POLL_MS) })
    .then((response) => (response.ok ? response.json() : null), () => null).catch(() => null);
  setTimeout(poll, POLL_MS);
  document.body.classList.toggle("stale", !status);
  if (status) draw(status);
  else showPhase("not answering", "bad");
}

poll();
