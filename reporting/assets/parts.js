// Small pieces of the page. Reviews and names enter it only as text nodes.
const byId = (id) => document.getElementById(id);
const formatter = new Intl.NumberFormat("en");
const number = (value) => formatter.format(value);
const plural = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
const outOf = ([count, total]) => `${number(count)} of ${number(total)}`;
const STYLED = ["positive", "mixed", "negative"];
const styleOf = (label) => (STYLED.includes(labels[label]) ? labels[label] : `other-${label % 5}`);

function percent([count, total]) {
  const share = (100 * count) / (total || 1);
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(share > 0 && share < 9.95 ? 1 : 0)}%`;
}

function make(tag, attributes, ...children) {
  const isDrawn = ["svg", "rect", "title"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "onclick") element.addEventListener("click", value);
    else element.setAttribute(key, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}
const span = (style, ...children) => make("span", { class: style }, ...children);
const soft = (...children) => make("p", { class: "soft" }, ...children);

// A link to another view. Its address is made when it is used, from the view of that moment.
function link(changes, attributes, ...children) {
  const element = make("a", { href: addressOf(changes), ...attributes }, ...children);
  for (const type of ["pointerdown", "focus", "click"]) {
    element.addEventListener(type, () => { element.href = addressOf(changes); });
  }
  return element;
}

const opening = (subject, label, phrase = "") => ({ open: subject.key, label: labels[label] ?? "", phrase });

function titleOf(subject) {
  if (subject.kind === "rival") return [make("b", {}, subject.name), " ", span("tag", "rival")];
  if (subject.kind !== "theme" || subject.topic === null) return [make("b", {}, subject.name)];
  if (subject.thing === null) return [make("b", {}, subject.topic), " ", span("soft", `of ${theItem}`)];
  return [make("b", {}, subject.thing), " ", span("tag", subject.topic)];
}

// A title for lists that hold themes and topics together.
const fullTitleOf = (subject) => [...titleOf(subject), ...(subject.kind === "topic" ? [" ", span("soft", "whole topic")] : [])];

function badges(subject) {
  if (chosenGroup()) return subject.hotspots.some((spot) => spot.key === state.group) ? [" ", span("badge", "hot spot")] : [];
  const words = [subject.rise && "▲ rising", subject.hotspots.length && plural(subject.hotspots.length, "hot spot")];
  return words.filter(Boolean).flatMap((text) => [" ", span("badge", text)]);
}

const phraseText = ([words, count]) => `“${words}”${count === null ? "" : `\u00a0${number(count)}`}`;

function meter(share, label) {
  return span("bar", make("span", { class: styleOf(label), style: `width:${100 * share}%` }));
}

function split(counts) {
  const text = counts.map((count, i) => `${number(count)} ${labels[i]}`).join(", ");
  const parts = counts.map((count, i) => count && make("span", { class: styleOf(i), style: `flex:${count}` }));
  return make("span", { class: "bar", role: "img", "aria-label": text, title: text }, parts);
}

// A line of a list: what it is, with a remark below; then its figure, with a bar below.
function row(changes, title, remark, figure, bar) {
  return link(
    changes,
    { class: "row", "data-open": `${changes.open}|${changes.label}|${changes.phrase}|${changes.group ?? ""}` },
    span("name", title), span("figure", figure), span("remark", remark), bar,
  );
}

// A list that draws its first members, and more on demand.
function paged(tag, members, draw, first) {
  const list = make(tag, {});
  function fill(from, count) {
    const items = members.slice(from, from + count).map((member) => make("li", {}, draw(member)));
    const next = from + items.length;
    list.append(...items);
    if (from) items[0].querySelector("a, button, blockquote")?.focus({ preventScroll: true });
    if (next === members.length) return;
    const onclick = () => { more.remove(); fill(next, 100); };
    const more = make("li", {}, make("button", { class: "more", onclick }, `Show more (${number(members.length - next)} left)`));
    list.append(more);
  }
  fill(0, members.length > first + 1 ? first : first + 1);
  return list;
}

// A cell that a spreadsheet would run as a formula gets an apostrophe before it.
function csvCell(cell) {
  if (typeof cell === "number") return cell;
  const text = cell ?? "";
  const isFormula = /^\s*[=+\-@]/.test(text) && !/^[-+]?\d+([.,]\d+)?$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function downloadButton(name, rows) {
  function onclick() {
    const lines = rows().map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
    const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
    const file = [name, state.group].join(" ").toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 100);
    make("a", { href, download: `${file}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return make("button", { class: "pill csv", "aria-label": `Download as CSV: ${name}`, onclick }, "↓ CSV");
}

// A titled part of a view. `rows` gives what it shows as a table, header first.
function block(title, caption, rows, ...content) {
  const heading = make("div", { class: "heading" }, make("div", {}, make("h2", {}, title), soft(caption)), rows && downloadButton(title, rows));
  return make("section", {}, heading, ...content);
}

// The share of each period's reviews that complain. Periods with few reviews are pale.
function chart(counts, since = null) {
  const { names, sizes, enough } = timeline;
  const shares = counts.map((count, i) => count / (sizes[i] || 1));
  const peak = (values) => values.reduce((a, b) => Math.max(a, b), 0);
  const highest = peak(shares.filter((_, i) => sizes[i] >= enough)) || peak(shares) || 0.01;
  const step = 10 ** Math.floor(Math.log10(highest)) / 2;
  const top = Math.min(1, Math.ceil(highest / step - 1e-9) * step);
  const bars = names.flatMap((name, i) => {
    const height = Math.min(1, shares[i] / top);
    const style = `${since !== null && name >= since ? "now" : "then"}${sizes[i] < enough ? " few" : ""}`;
    const text = `${name}: ${outOf([counts[i], sizes[i]])} reviews (${percent([counts[i], sizes[i]])})`;
    return [
      make("rect", { class: style, x: i + 0.1, width: 0.8, y: 1 - height, height }),
      make("rect", { class: "slot", x: i, width: 1, y: 0, height: 1, "data-text": text }),
    ];
  });
  const usual = `Share of each ${timeline.period}’s reviews.${sizes.some((size) => size && size < enough) ? ` Pale bars rest on under ${enough} reviews.` : ""}`;
  const caption = make("figcaption", {}, usual);
  const label = `Share of reviews by ${timeline.period}, from ${names[0]} to ${names.at(-1)}`;
  const plot = make("svg", { viewBox: `0 0 ${names.length} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label });
  for (const bar of bars) plot.append(bar);
  plot.addEventListener("pointerover", (event) => { caption.textContent = event.target.dataset.text ?? usual; });
  plot.addEventListener("mouseleave", () => { caption.textContent = usual; });
  const ticks = names.length > 4 ? [names[0], names[(names.length - 1) >> 1], names.at(-1)] : names;
  return make(
    "figure", { class: "chart" },
    span("scale", span("", percent([top, 1])), span("", "0%")), plot,
    span(names.length > 4 ? "ticks" : "ticks each", ticks.map((name) => span("", name))), caption,
  );
}

function trendOf(subject) {
  const counts = timeline.names.map(() => 0);
  for (const [period, count] of pairs(subject.trend, 1)) counts[period] = count;
  return counts;
}

const trendRows = (counts) => () => [
  [timeline.period, "reviews that complain", "out of"],
  ...timeline.names.map((name, i) => [name, counts[i], timeline.sizes[i]]),
];

const stars = (value) => value.toFixed(2).replace("-", "−");
const interval = (cost) => `95% interval ${stars(cost.low)} to ${stars(cost.high)}`;
const shareText = (share) => `${percent(share)} (${outOf(share)})`;
const riseText = (rise) => `${shareText(rise.recent)} since ${rise.since}, against ${shareText(rise.before)} before`;
const scope = () => (chosenGroup() ? `${plural(reviewsIn(), "review")} with ${chosenGroup().column} ${chosenGroup().name}` : plural(data.reviews, "review"));
