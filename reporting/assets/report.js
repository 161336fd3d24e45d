"use strict";
// Reviews and names enter the page only as text nodes. page.py documents the data.
const data = JSON.parse(document.getElementById("data").textContent);
const labels = data.labels;
const nodes = data.nodes.map(([name, parent, tally, groups], index) => (
  { index, name, parent, tally, groups, children: [], quotes: data.quotes[index] }
));
for (const node of nodes.slice(1)) nodes[node.parent].children.push(node);

const PAGE = 20;
const SIGNS = { positive: "+", mixed: "±", negative: "−" };
const state = { group: "", chosen: nodes[0], label: null, opener: null };
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const reviews = (count) => `${number(count)} review${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const styleOf = (index) => (Object.hasOwn(SIGNS, labels[index]) ? labels[index] : `other-${index % 5}`);

function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "onclick") element.addEventListener("click", value);
    else element.setAttribute(key, value);
  }
  element.append(...children);
  return element;
}

function tallyOf(node, group = state.group) {
  return (group === "" ? node.tally : node.groups[group]) ?? node.tally.map(() => 0);
}
const countsOf = (node, group) => tallyOf(node, group).slice(0, labels.length);
const isPresent = (node) => sum(countsOf(node)) > 0 || node.children.some(isPresent);
const pathOf = (node) => (node.parent > 0 ? `${pathOf(nodes[node.parent])} › ${node.name}` : node.name);

function bar(counts) {
  const text = counts.map((count, i) => `${number(count)} ${labels[i]}`).join(", ");
  const parts = counts.flatMap((count, i) => (
    count ? [make("span", { class: styleOf(i), style: `flex:${count}` })] : []
  ));
  return make("span", { class: "bar", role: "img", "aria-label": text, title: text }, ...parts);
}

function row(node, name, figure, label = null) {
  const onclick = (event) => choose(node, label, event.currentTarget);
  return make(
    "button",
    { class: "row", "data-node": node.index, "aria-current": node === state.chosen, onclick },
    make("span", { class: "name" }, name),
    make("span", { class: "figure" }, ...figure),
    bar(countsOf(node)),
  );
}

function leaders(sentiment) {
  const slot = labels.length + (sentiment === "positive");
  const label = labels.indexOf(sentiment);
  return nodes.slice(1)
    .filter((node) => label >= 0 && tallyOf(node)[label] > 0)
    .sort((a, b) => tallyOf(b)[slot] - tallyOf(a)[slot])
    .slice(0, 8);
}

function drawLeaders(id, sentiment) {
  const label = labels.indexOf(sentiment);
  const items = leaders(sentiment).map((node) => {
    const counts = countsOf(node);
    const figure = `${number(counts[label])} of ${number(sum(counts))}`;
    return make("li", {}, row(node, pathOf(node), [figure], label));
  });
  byId(id).replaceChildren(...(items.length ? items : [make("li", { class: "soft" }, "None found.")]));
}

function treeRow(node, name) {
  const counts = countsOf(node);
  const split = counts.map((count, i) => `${SIGNS[styleOf(i)] ?? `${labels[i]} `}${number(count)}`);
  const detail = make("span", { class: "split", "aria-hidden": true }, ` (${split.join(" ")})`);
  return row(node, name, [make("b", {}, number(sum(counts))), detail]);
}

function fill(list, members, draw, from = 0) {
  const items = members.slice(from, from + (from ? 5 * PAGE : PAGE)).map(draw);
  const next = from + items.length;
  list.append(...items);
  if (from) items[0].querySelector(".row").focus();
  if (next === members.length) return;
  const onclick = () => { more.remove(); fill(list, members, draw, next); };
  const text = `Show more (${number(members.length - next)} left)`;
  const more = make("li", {}, make("button", { class: "pill more", onclick }, text));
  list.append(more);
}

function branch(node) {
  const children = node.children.filter(isPresent);
  if (state.group !== "") children.sort((a, b) => sum(countsOf(b)) - sum(countsOf(a)));
  const list = make("ul", { hidden: "" });
  const onclick = () => {
    list.hidden = !list.hidden;
    if (!list.children.length) fill(list, children, branch);
    toggle.setAttribute("aria-expanded", !list.hidden);
    toggle.textContent = list.hidden ? "▸" : "▾";
  };
  const attributes = { class: "toggle", "aria-expanded": false, "aria-label": `Parts of ${node.name}`, onclick };
  const toggle = children.length ? make("button", attributes, "▸") : make("span", { class: "toggle" });
  if (node.parent < 0 && children.length) onclick();
  return make("li", {}, make("div", { class: "line" }, toggle, treeRow(node, node.name)), list);
}

function drawTree() {
  const query = byId("search").value.trim().toLowerCase();
  const tree = byId("tree");
  tree.replaceChildren();
  byId("matches").textContent = "";
  if (!query) return tree.append(branch(nodes[0]));
  const namesOf = (node) => (node.parent < 0 ? data.itemNames.join(" ") : pathOf(node));
  const found = nodes.filter((node) => namesOf(node).includes(query) && isPresent(node));
  byId("matches").textContent = `${number(found.length)} found`;
  fill(tree, found, (node) => make("li", {}, treeRow(node, pathOf(node))));
}

function comparison(node) {
  const cell = (tag, ...content) => make(tag, {}, ...content);
  const rows = Object.keys(node.groups).map((group) => {
    const counts = countsOf(node, group);
    const cells = counts.map((count) => cell("td", number(count)));
    return cell("tr", cell("th", data.groups[group][0]), ...cells, cell("td", bar(counts)));
  });
  const head = cell("tr", ...[data.groupBy, ...labels, "share"].map((name) => cell("th", name)));
  const table = cell("table", cell("thead", head), cell("tbody", ...rows));
  return make("details", rows.length <= 12 ? { open: "" } : {}, cell("summary", `By ${data.groupBy}`), table);
}

function quote([id, label, group, pieces]) {
  const text = pieces.map((piece, i) => (i % 2 ? make("mark", {}, piece) : piece));
  const source = [labels[label], `review ${id}`, ...(group === null ? [] : [data.groups[group][0]])];
  const caption = make("p", { class: "soft" }, make("span", { class: "swatch" }), source.join(" · "));
  return make("blockquote", { class: styleOf(label) }, caption, make("p", {}, ...text));
}

function drawDetail() {
  const node = state.chosen;
  const counts = countsOf(node);
  const total = state.label === null ? sum(counts) : counts[state.label];
  const quotes = node.quotes.filter(([, label, group]) => (
    (state.label === null || label === state.label) && (state.group === "" || `${group}` === state.group)
  ));
  const filter = (label, text) => {
    const onclick = () => {
      state.label = label;
      drawDetail();
      byId("detail").querySelector("[aria-pressed=true]").focus();
    };
    return make("button", { class: "pill", "aria-pressed": label === state.label, onclick }, text);
  };
  const filters = labels.map((name, i) => filter(i, `${number(counts[i])} ${name}`));
  const sampled = quotes.length < total ? `A sample: ${quotes.length} of ${reviews(total)}.` : `${reviews(total)}.`;
  byId("detail").replaceChildren(
    make("button", { class: "pill back", onclick: back }, "← Back"),
    make("h2", {}, pathOf(node)),
    bar(counts),
    make("div", { class: "filters" }, filter(null, "All"), ...filters),
    data.groupBy ? comparison(node) : "",
    make("p", { class: "soft" }, sampled),
    ...quotes.map(quote),
  );
}

function choose(node, label, opener) {
  Object.assign(state, { chosen: node, label, opener });
  for (const button of document.querySelectorAll(".row")) {
    button.setAttribute("aria-current", button.dataset.node === `${node.index}`);
  }
  drawDetail();
  document.body.classList.add("reading");
  byId("detail").scrollTop = 0;
  byId("detail").focus();
}

function back() {
  document.body.classList.remove("reading");
  state.opener?.focus();
}

function draw() {
  const count = state.group === "" ? data.reviews : data.groups[state.group][1];
  const verdicts = countsOf(nodes[0]);
  const shares = verdicts.map((value, i) => `${Math.round((100 * value) / sum(verdicts))}% ${labels[i]}`);
  const overall = ` ${number(sum(verdicts))} judge the ${nodes[0].name} as a whole: ${shares.join(", ")}.`;
  byId("overview").textContent = `${reviews(count)}.${sum(verdicts) ? overall : ""}`;
  drawLeaders("complaints", "negative");
  drawLeaders("praise", "positive");
  drawTree();
  drawDetail();
}

function start() {
  byId("legend").append(...labels.map((name, i) => (
    make("span", {}, make("span", { class: `swatch ${styleOf(i)}` }), `${SIGNS[styleOf(i)] ?? ""} ${name}`)
  )));
  const others = data.moreItemNames ? `, and ${number(data.moreItemNames)} rarer names` : "";
  const notes = [
    "Counts are of reviews, as a model read them. Complaints and praise are ranked by their number and their share.",
    data.itemNames.length && `Counted as the reviewed item: ${data.itemNames.join(", ")}${others}.`,
    data.failed && `Rows that could not be analysed, and are not counted: ${number(data.failed)}.`,
    data.omittedNodes && `The ${number(data.omittedNodes)} rarest names are only in the CSV report.`,
    data.omittedGroups && `The ${number(data.omittedGroups)} smallest groups are only in the CSV report.`,
  ];
  byId("notes").append(...notes.filter(Boolean).map((note) => make("p", {}, note)));
  if (data.groupBy) {
    byId("grouping").hidden = false;
    byId("group-by").textContent = data.groupBy;
    const options = data.groups.map(([name, count], i) => new Option(`${name} (${number(count)})`, i));
    byId("group").append(new Option("All", ""), ...options);
    byId("group").addEventListener("change", (event) => { state.group = event.target.value; draw(); });
  }
  byId("search").addEventListener("input", drawTree);
  byId("detail").addEventListener("keydown", (event) => event.key === "Escape" && back());
  const [worst] = leaders("negative");
  if (worst) Object.assign(state, { chosen: worst, label: labels.indexOf("negative") });
  draw();
}

start();
