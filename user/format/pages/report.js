// The page: controls, function table and source pane. A target's text only ever goes in as text nodes.
"use strict";

const PAGE_OF_ROWS = 200;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("profile").textContent);
const model = new Model(data);
const table = { column: "own", descending: true, limit: PAGE_OF_ROWS };

function element(tag, className, ...children) {
  const created = Object.assign(document.createElement(tag), { className });
  created.append(...children);
  return created;
}

function timeOf(ticks) {
  const seconds = ticks / data.rate;
  return seconds < 0.9995 ? `${Number((seconds * 1000).toPrecision(3))} ms` : `${seconds.toFixed(2)} s`;
}

const shareOf = (ticks) => `${((100 * ticks) / (model.ticks || 1)).toFixed(1)}%`;
const placeOf = (frame, line) => (frame.file && line ? `${frame.file}:${line}` : frame.file);
const shownPlace = (frame) => placeOf(frame, byId("lines").checked && frame.line);
const labelOf = (frame) => (frame.file ? `${frame.name} (${shownPlace(frame)})` : frame.name);

function costCell(ticks) {
  const cell = element("td", "cost", ...(ticks ? [timeOf(ticks), element("small", "", shareOf(ticks))] : []));
  cell.style.setProperty("--share", shareOf(ticks));
  return cell;
}

function showTooltip(box, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !box;
  if (!box) return;
  tooltip.replaceChildren(
    element("b", "", box.frame.name),
    element("p", "", shownPlace(box.frame)),
    `${timeOf(box.ticks)} \u00b7 ${shareOf(box.ticks)} \u00b7 ${box.ticks.toLocaleString("en")} samples`,
  );
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${event.clientY + 18}px`;
}

const flame = new Flame(byId("flame"), {
  labelOf,
  onHover: showTooltip,
  onZoom(box) {
    byId("reset").disabled = !box.parent;
    if (box.parent) choose(box.frame.function);
  },
});

function sortedFunctions() {
  const { items, total } = model.functions;
  const { column, descending } = table;
  const costs = model.functions[column];
  const keyOf = costs ? (number) => costs[number] : (number) => items[number][column];
  const order = (a, b) => (keyOf(a) > keyOf(b)) - (keyOf(a) < keyOf(b));
  return [...items.keys()]
    .filter((number) => total[number] && (!flame.matches || flame.matches[number]))
    .sort((a, b) => (descending ? order(b, a) : order(a, b)) || total[b] - total[a]);
}

function functionRow(number) {
  const { items, own, total } = model.functions;
  const frame = items[number];
  const row = element(
    "tr",
    number === flame.chosen ? "chosen" : "",
    costCell(own[number]),
    costCell(total[number]),
  );
  row.append(element("td", "name", frame.name), element("td", "file", placeOf(frame, frame.firstLine)));
  Object.assign(row, { number, tabIndex: 0, title: `${frame.name}\n${frame.file}` });
  row.onclick = () => choose(number);
  row.onkeydown = (event) => event.key === "Enter" && choose(number);
  return row;
}

function showTable() {
  const numbers = sortedFunctions();
  byId("rows").replaceChildren(...numbers.slice(0, table.limit).map(functionRow));
  byId("more").hidden = numbers.length <= table.limit;
  byId("more").textContent = `Show more of the ${numbers.length.toLocaleString("en")} functions`;
  for (const header of document.querySelectorAll("th")) {
    header.ariaSort =
      header.dataset.sort !== table.column ? "none" : table.descending ? "descending" : "ascending";
  }
}

// The numbers of the lines to list: those with samples, and whatever source there is around them.
function listedLines(frame, costs, source) {
  const sampled = [...costs.keys()].sort((a, b) => a - b);
  const first = Math.min(frame.firstLine || sampled[0] - 3, sampled[0]);
  const indentOf = (line) => source[line]?.search(/\S/) ?? -1;
  let last = sampled.at(-1);
  while (indentOf(last + 1) > Math.max(indentOf(first), 0)) last++;
  const near = Object.keys(source)
    .map(Number)
    .filter((line) => line >= first && line <= last);
  return [...new Set([...sampled, ...near])].sort((a, b) => a - b);
}

function showSource() {
  const pane = byId("source");
  const frame = model.functions.items[flame.chosen];
  if (!frame) return pane.replaceChildren(element("p", "", "Choose a function to see its lines."));
  const costs = new Map();
  model.lines.items.forEach((line, number) => {
    const ticks = model.lines.total[number];
    if (line.function === flame.chosen && line.line && ticks) costs.set(line.line, ticks);
  });
  const source = data.sources[frame.path] ?? {};
  const most = [...costs.values()].reduce((a, b) => Math.max(a, b), 1);
  const body = element("tbody", "");
  const lines = listedLines(frame, costs, source);
  const indents = lines.map((line) => source[line]?.search(/\S/)).filter((column) => column >= 0);
  const indent = indents.reduce((a, b) => Math.min(a, b), Infinity);
  let hottest;
  lines.forEach((line, at) => {
    if (at && line !== lines[at - 1] + 1 && line in source) {
      body.append(element("tr", "", element("td", ""), element("td", "number", "\u22ef")));
    }
    const ticks = costs.get(line) ?? 0;
    const code = element("td", "code", source[line]?.slice(indent) ?? "");
    const row = element("tr", "", costCell(ticks), element("td", "number", line), code);
    row.style.setProperty("--share", ticks && 0.06 + (0.34 * ticks) / most);
    if (ticks === most) hottest ??= row;
    body.append(row);
  });
  pane.replaceChildren(
    element("h2", "", frame.name, element("span", "file", frame.file)),
    element("table", "", body),
  );
  if (!costs.size) pane.append(element("p", "", "No line is known for this frame."));
  else if (!(frame.path in data.sources))
    pane.append(element("p", "", "The source could not be read when this page was made."));
  pane.scrollTop += hottest
    ? hottest.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 2
    : 0;
}

function choose(number) {
  flame.chosen = number;
  for (const row of byId("rows").children) row.classList.toggle("chosen", row.number === number);
  flame.paint();
  showSource();
}

function search() {
  const query = byId("search").value;
  const texts = model.functions.items.map((frame) =>
    frame.file ? `${frame.name} (${frame.file})` : frame.name,
  );
  flame.matches = query ? findMatches(texts, query) : null;
  byId("matched").textContent = query && `${shareOf(model.ticksUnder(flame.matches))} matched`;
  flame.paint();
  showTable();
}

function showFlame() {
  flame.show(Box.root(model, byId("lines").checked ? model.lines : model.functions, byId("invert").checked));
}

const isChosen = (id, thread) => !byId(id).value || byId(id).value === String(thread[id]);

// Lists the processes or the threads, busiest first.
function fillMenu(id, everything, threads) {
  const entries = new Map();
  for (const thread of threads) {
    const ticks = (entries.get(thread[id])?.ticks ?? 0) + thread.ticks;
    entries.set(thread[id], { name: thread[`${id}Label`], ticks });
  }
  byId(id).replaceChildren(new Option(everything, ""));
  for (const [value, { name, ticks }] of [...entries].sort((a, b) => b[1].ticks - a[1].ticks)) {
    byId(id).append(new Option(`${name} \u00b7 ${timeOf(ticks)}`, value));
  }
  byId(id).hidden = entries.size < 2;
}

function filter() {
  model.filter((thread) => isChosen("process", thread) && isChosen("thread", thread));
  showFlame();
  search();
  choose(model.functions.total[flame.chosen] ? flame.chosen : firstWorthReading());
}

function firstWorthReading() {
  const numbers = sortedFunctions();
  return numbers.find((number) => model.functions.items[number].line) ?? numbers[0];
}

function chooseProcess() {
  fillMenu(
    "thread",
    "All threads",
    data.threads.filter((thread) => isChosen("process", thread)),
  );
  filter();
}

function showLegend() {
  KINDS.forEach((name, kind) => {
    const swatch = element("i", "");
    swatch.style.background = colourOf(kind, 0.5, "var(--tone)");
    if (model.frames.some((frame) => frame.kind === kind))
      byId("legend").append(element("span", "", swatch, name));
  });
}

function setDark(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  flame.paint();
}

for (const header of document.querySelectorAll("th")) {
  header.onclick = () => {
    const column = header.dataset.sort;
    table.descending = column === table.column ? !table.descending : column in model.functions;
    table.column = column;
    showTable();
  };
}
byId("more").onclick = () => {
  table.limit += PAGE_OF_ROWS * 5;
  showTable();
};
byId("search").oninput = search;
byId("process").onchange = chooseProcess;
byId("thread").onchange = filter;
byId("invert").onchange = byId("lines").onchange = showFlame;
byId("reset").onclick = () => flame.zoom(flame.root);
byId("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
window.onkeydown = (event) => {
  if (event.key === "Escape") {
    byId("search").value = "";
    search();
    flame.zoom(flame.root);
  } else if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").select();
  }
};

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);
byId("title").textContent = document.title;
byId("summary").textContent = data.summary;
if (data.start) byId("summary").append(` \u00b7 ${new Date(data.start).toLocaleString()}`);
showLegend();
fillMenu("process", "All processes", data.threads);
chooseProcess();
