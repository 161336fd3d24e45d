"use strict";
// The data that page.py documents, as objects, and the view, which lives in the address.
const data = JSON.parse(document.getElementById("data").textContent);
const labels = data.labels;
const NEGATIVE = labels.indexOf("negative");
const POSITIVE = labels.indexOf("positive");
const timeline = data.timeline;

const themeOf = (kind) => ([name, thing, topic, counts, phrases, cost, rise]) => ({
  kind, name, thing, topic, counts, phrases,
  cost: cost && { stars: cost[0], low: cost[1], high: cost[2], reviews: cost[3], clear: cost[4], total: cost[0] * cost[3] },
  rise: rise && { since: rise[0], recent: rise[1], before: rise[2] },
});
const topics = data.topics.map(themeOf("topic"));
const themes = data.themes.map(themeOf("theme"));
const things = [];
const nodes = [];
for (const [name, parent, counts, thing, totals, spellings, isRival] of data.tree) {
  if (totals) things.push({ kind: isRival ? "rival" : "thing", name, counts: totals, spellings, nodes: [] });
  const node = { kind: "node", name, counts, parent: nodes[parent], thing: things[thing], children: [] };
  node.parent?.children.push(node);
  node.thing.nodes.push(node);
  nodes.push(node);
}
const item = things[0];
const theItem = item.name === "the item" ? item.name : `the ${item.name}`;
item.kind = "item";
item.spellings = data.itemNames;

const subjects = [...topics, ...themes, ...things, ...nodes];
const byKey = new Map();
subjects.forEach((subject, number) => {
  Object.assign(subject, { number, quotes: labels.map(() => []), hotspots: [] });
  subject.key = `${subject.kind}:${subject.name}`;
  while (subject.kind !== "node" && byKey.has(subject.key)) subject.key += "'";
  byKey.set(subject.key, subject);
});

function* pairs(flat, from = 0) {
  for (let i = from; i < flat.length; i += 2) yield [flat[i], flat[i + 1]];
}

for (const trend of timeline?.trends ?? []) subjects[trend[0]].trend = trend;

const groups = new Map();
const groupings = data.groupings.map(({ column, omitted, least, groups: rows }, slot) => {
  const members = rows.map(([, name, reviews, cells]) => ({ column, least, slot, name, reviews, cells, key: `${column}=${name}` }));
  for (const group of members) groups.set(group.key, group);
  return { column, omitted, least, members };
});

const hotspots = data.hotspots.map(([subject, column, name, inside, elsewhere]) => {
  const spot = { subject: subjects[subject], column, name, inside, elsewhere, key: `${column}=${name}` };
  spot.subject.hotspots.push(spot);
  return spot;
});

const quoted = data.quoted.map(([id, text, rating, period, names, marks]) => ({ id, text, rating, period, names, marks }));
for (const review of quoted) {
  for (const mark of review.marks) {
    for (const [subject, label] of pairs(mark, 7)) subjects[subject].quotes[label].push([review, mark]);
  }
}

const FIELDS = ["view", "group", "open", "label", "phrase", "q"];
const state = {};

function readAddress() {
  const found = new URLSearchParams(location.hash.slice(1));
  for (const field of FIELDS) state[field] = found.get(field) ?? "";
  if (!groups.has(state.group)) state.group = "";
  if (!byKey.has(state.open)) state.open = "";
}

function addressOf(changes) {
  const next = { ...state, ...changes };
  const fields = FIELDS.filter((field) => next[field]).map((field) => [field, next[field]]);
  return `${location.href.split("#")[0]}#${new URLSearchParams(fields)}`;
}

const chosenGroup = () => groups.get(state.group) ?? null;
const sum = (values) => values.reduce((a, b) => a + b, 0);
const reviewsIn = (group = chosenGroup()) => group?.reviews ?? data.reviews;

// In a full page, rare subjects have no counts by group. `within` is a group or a grouping.
const isCounted = (subject, within) => !within || within.least === 1 || sum(subject.counts) >= within.least || subject.hotspots.length > 0;

function countsOf(subject, group = chosenGroup()) {
  if (!group) return subject.counts;
  group.counts ??= group.cells.map((cells) => new Map(pairs(cells)));
  return group.counts.map((counts) => counts.get(subject.number) ?? 0);
}

function ranked(candidates, label) {
  const counted = candidates.map((subject) => [countsOf(subject)[label], subject]);
  return counted.filter(([count]) => count > 0).sort((a, b) => b[0] - a[0]).map(([, subject]) => subject);
}

// One quote from each review of the chosen group that the page holds.
function quotesOf(subject, label, phrase = "") {
  const group = chosenGroup();
  const seen = new Set();
  return subject.quotes[label].filter(([review, mark]) => (
    (!group || review.names[group.slot] === group.name)
    && (!phrase || data.phrases[mark[0]] === phrase)
    && !seen.has(review) && seen.add(review)
  ));
}

// `[words, reviews]`, commonest first. Where only a sample of the reviews is known, they are null.
function phrasesOf(subject, label, all = false) {
  const group = chosenGroup();
  const exact = group ? [] : subject.phrases[label];
  if (exact.length && !all) return exact;
  const users = new Map();
  for (const [review, mark] of subject.quotes[label]) {
    const words = data.phrases[mark[0]];
    if (!words || (group && review.names[group.slot] !== group.name)) continue;
    users.set(words, (users.get(words) ?? new Set()).add(review));
  }
  for (const [words] of exact) users.delete(words);
  const isWhole = quotesOf(subject, label).length === countsOf(subject)[label];
  const rest = [...users].sort((a, b) => b[1].size - a[1].size || a[0].length - b[0].length);
  return [...exact, ...rest.map(([words, reviews]) => [words, isWhole ? reviews.size : null])];
}

const givesReason = (subject) => subject.kind !== "topic" || !data.noReason.includes(subject.name);
const costliest = (kind) => kind.filter((s) => s.cost?.clear).sort((a, b) => b.cost.total - a.cost.total);
const pathOf = (node) => (node.parent?.parent ? `${pathOf(node.parent)} › ${node.name}` : node.name);

// Words without their case, accents, joints and English plural endings.
function stems(text) {
  const words = text.toLowerCase().normalize("NFKD").replace(/[\u0300-\u036f'’]/g, "").split(/[^\p{L}\p{N}\p{M}\p{So}]+/u);
  return words.filter(Boolean).map((word) => (
    word.length > 3 ? word.replace(/(?<!s)s$/, "").replace(/ie$/, "y").replace(/(?<=[sxz]|ch|sh)e$/, "") : word
  ));
}

// Rates a text: 3 for the very words, 2 for the same stems, 1 if it holds them all, or else 0.
function matcher(query) {
  const exact = query.trim().toLowerCase();
  const wanted = stems(query);
  const joined = wanted.join("");
  const known = new Map();
  const isIn = (words) => (stem) => words.some((word) => (/^[a-z]/.test(stem) ? word.startsWith(stem) : word.includes(stem)));
  function rate(text) {
    if (text === exact) return 3;
    const words = stems(text);
    if (!joined || !words.length) return 0;
    if (words.join("") === joined) return 2;
    return wanted.every(isIn(words)) || words.includes(joined) ? 1 : 0;
  }
  function rated(text) {
    if (text && !known.has(text)) known.set(text, rate(text));
    return known.get(text) ?? 0;
  }
  rated.isPart = (text) => wanted.length > 1 && Boolean(text) && wanted.some(isIn(stems(text)));
  return rated;
}

// `{subject, label, phrase, count}` for all that the query finds: best match first, then commonest.
function search(query) {
  const rate = matcher(query);
  const found = [];
  const thingRates = new Map();
  for (const subject of [...things, ...topics]) {
    const match = Math.max(rate(subject.name), ...(subject.spellings ?? []).map((name) => Math.min(2, rate(name))));
    if (subject.kind === "thing") thingRates.set(subject.name, match);
    found.push({ subject, match, label: null, count: sum(countsOf(subject)) });
  }
  for (const subject of themes) {
    const whole = rate(subject.name.toLowerCase());
    const match = Math.max(whole, rate(subject.topic), thingRates.get(subject.thing) ?? rate(subject.thing));
    // "Thin walls" is a phrase and its thing.
    const needsThing = !match && rate.isPart(subject.thing);
    const ratePhrase = (words) => Math.max(rate(words), needsThing ? rate(`${words} ${subject.thing}`) : 0);
    labels.forEach((_, label) => {
      const count = countsOf(subject)[label];
      if (!count) return;
      if (match) found.push({ subject, match: match - 0.5, label, count });
      const mayHold = subject.phrases[label].some(([words]) => ratePhrase(words))
        || subject.quotes[label].some(([, mark]) => ratePhrase(data.phrases[mark[0]]));
      for (const [phrase, reviews] of mayHold ? phrasesOf(subject, label, true) : []) {
        const rated = ratePhrase(phrase);
        if (rated) found.push({ subject, match: rated - 0.6, label, phrase, count: reviews });
      }
    });
  }
  return found.filter(({ match, count }) => match > 0 && count !== 0).sort((a, b) => b.match - a.match || b.count - a.count);
}
