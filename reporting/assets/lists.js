// The views on the left. Each gives its blocks, and the first line of the first is opened by default.
const IDENTITY = ["name", "thing", "topic"];
const identity = (subject) => [subject.name, subject.thing, subject.topic];
const everyGroup = () => (chosenGroup() ? ` These figures are of all ${plural(data.reviews, "review")}, whatever the group.` : "");

function themeList(members, label, first) {
  const most = members.reduce((peak, subject) => Math.max(peak, countsOf(subject)[label]), 1);
  return paged("ol", members, (subject) => {
    const count = countsOf(subject)[label];
    const title = [...titleOf(subject), ...(label === NEGATIVE ? badges(subject) : [])];
    if (!givesReason(subject)) title.push(" ", span("soft", "no reason given"));
    const figure = [make("b", {}, number(count)), ` · ${percent([count, reviewsIn()])}`];
    const remark = phrasesOf(subject, label).slice(0, 3).map(phraseText).join(", ");
    return row(opening(subject, label), title, remark, figure, meter(count / most, label));
  }, first);
}

function themeBlock(title, members, label, first) {
  const rows = () => [
    [...IDENTITY, "reviews", "out of", "commonest phrases"],
    ...members.map((s) => [...identity(s), countsOf(s)[label], reviewsIn(), phrasesOf(s, label).slice(0, 5).map(phraseText).join(", ")]),
  ];
  const content = members.length ? themeList(members, label, first) : soft("None found.");
  return block(title, `Out of ${scope()}.`, members.length && rows, content);
}

function themeView(word, label) {
  const byTopic = ranked(topics, label).sort((a, b) => givesReason(b) - givesReason(a));
  return [
    byTopic.length && themeBlock(`${word} by topic`, byTopic, label, 6),
    themeBlock(`${word} by theme`, ranked(themes, label), label, 15),
  ];
}

function costView() {
  const [column, rated] = data.ratings;
  function costBlock(title, members) {
    const rows = () => [
      [...IDENTITY, "stars lost in all", "stars lost in each review", "95% interval from", "to", "reviews", "out of"],
      ...members.map((s) => [...identity(s), Math.round(s.cost.total), s.cost.stars, s.cost.low, s.cost.high, s.cost.reviews, rated]),
    ];
    const draw = (subject) => {
      const { cost } = subject;
      const remark = `${stars(cost.stars)} in each of ${plural(cost.reviews, "review")} (${interval(cost)})`;
      const figure = [make("b", {}, number(Math.round(cost.total))), " stars"];
      return row(opening(subject, NEGATIVE), titleOf(subject), remark, figure, meter(cost.total / members[0].cost.total, NEGATIVE));
    };
    const caption = `Net of the other complaints in the same review, out of ${plural(rated, "review")} with a “${column}”.${everyGroup()}`;
    return block(title, caption, members.length && rows, members.length ? paged("ol", members, draw, 10) : soft("No complaint clearly costs stars."));
  }
  return [costBlock("Stars lost by theme", costliest(themes)), topics.length && costBlock("Stars lost by topic", costliest(topics))];
}

const risingSubjects = () => [...topics, ...themes].filter((s) => s.rise).sort((a, b) => b.rise.recent[0] - a.rise.recent[0]);

function trendView() {
  const members = risingSubjects();
  const rows = () => [
    [...IDENTITY, "since", "reviews since", "out of", "reviews before", "out of"],
    ...members.map((s) => [...identity(s), s.rise.since, ...s.rise.recent, ...s.rise.before]),
  ];
  const draw = (subject) => {
    const { recent, before } = subject.rise;
    const figure = [`${percent(before)} → `, make("b", {}, percent(recent))];
    return row(opening(subject, NEGATIVE), fullTitleOf(subject), riseText(subject.rise), figure);
  };
  const dated = `Out of ${plural(sum(timeline.sizes), "review")} with a “${timeline.column}”.${everyGroup()}`;
  return [
    block("Reviews with a complaint", dated, trendRows(timeline.complaints), chart(timeline.complaints)),
    block(
      "Rising complaints", "In a larger share of the latest reviews than chance explains.", members.length && rows,
      members.length ? paged("ol", members, draw, 15) : soft("No complaint is clearly rising."),
    ),
  ];
}

const hotspotsShown = () => hotspots.filter((spot) => !state.group || spot.key === state.group);
const openingSpot = (spot) => ({ ...opening(spot.subject, NEGATIVE), group: groups.has(spot.key) ? spot.key : "" });

function hotspotView() {
  function spotBlock(title, members) {
    const rows = () => [
      [...IDENTITY, "column", "group", "reviews", "out of", "reviews elsewhere", "out of"],
      ...members.map((spot) => [...identity(spot.subject), spot.column, spot.name, ...spot.inside, ...spot.elsewhere]),
    ];
    const highest = members.reduce((peak, { inside }) => Math.max(peak, inside[0] / inside[1]), 0);
    const draw = (spot) => {
      const title = [...titleOf(spot.subject), ` in ${spot.column} `, make("b", {}, spot.name)];
      const remark = `${outOf(spot.inside)} reviews, against ${shareText(spot.elsewhere)} elsewhere`;
      return row(openingSpot(spot), title, remark, make("b", {}, percent(spot.inside)), meter(spot.inside[0] / spot.inside[1] / highest, NEGATIVE));
    };
    const caption = "Groups in which a larger share of the reviews complain than chance explains.";
    return block(title, caption, members.length && rows, members.length ? paged("ol", members, draw, 10) : soft("No group clearly stands out."));
  }
  const of = (kind) => hotspots.filter((spot) => spot.subject.kind === kind);
  return [spotBlock("Hot spots by theme", of("theme")), topics.length && spotBlock("Hot spots by topic", of("topic"))];
}

const isPresent = (node) => sum(countsOf(node)) > 0 || node.children.some(isPresent);
const splitText = (counts) => counts.flatMap((count, i) => (count ? [`${number(count)} ${labels[i]}`] : [])).join(", ");

function branch(node) {
  const counts = countsOf(node);
  const [here, total] = [sum(counts), sum(countsOf(node.thing))];
  const remark = `${splitText(counts)}${total > here ? `${here ? "; " : ""}${number(total)} in all places` : ""}`;
  const line = row(opening(node.thing, null), node.name, remark, here && make("b", {}, number(here)), here && split(counts));
  const children = node.children.filter(isPresent).sort((a, b) => sum(countsOf(b)) - sum(countsOf(a)));
  let list = null;
  function onclick() {
    if (list) list.hidden = !list.hidden;
    else whole.append(list = paged("ul", children, branch, 20));
    toggle.setAttribute("aria-expanded", !list.hidden);
  }
  const attributes = { class: "toggle", "aria-expanded": false, "aria-label": `Parts of ${node.name}`, onclick };
  const toggle = children.length ? make("button", attributes) : span("toggle");
  const whole = make("div", {}, make("div", { class: "line" }, toggle, line));
  if (!node.parent && children.length) onclick();
  return whole;
}

function treeView() {
  const rows = () => [
    ["path", "reviews", ...labels, "out of"],
    ...nodes.filter(isPresent).map((node) => [pathOf(node), sum(countsOf(node)), ...countsOf(node), reviewsIn()]),
  ];
  const caption = `Reviews that give each thing a verdict, out of ${scope()}.`;
  return [block("Everything that is judged", caption, rows, make("div", { id: "tree" }, branch(nodes[0])))];
}

function searchView() {
  const found = search(state.q);
  const rows = () => [
    ["kind", "name", "phrase", "sentiment", "reviews", "out of"],
    ...found.map(({ subject, phrase, label, count }) => [subject.kind, subject.name, phrase, labels[label], count, reviewsIn()]),
  ];
  const draw = ({ subject, label, phrase, count }) => {
    const title = phrase ? [make("b", {}, `“${phrase}”`)] : fullTitleOf(subject);
    const remark = label === null ? splitText(countsOf(subject)) : `${labels[label]}${phrase ? `, of ${subject.name}` : ""}`;
    const figure = count === null ? "quoted" : make("b", {}, number(count));
    return row(opening(subject, label, phrase), title, remark, figure, label === null ? split(countsOf(subject)) : meter(1, label));
  };
  const content = found.length ? paged("ol", found, draw, 20) : soft("Nothing found.");
  return [block(`Search: ${state.q.trim()}`, `${number(found.length)} found. Figures are out of ${scope()}.`, found.length && rows, content)];
}

const VIEWS = new Map([
  NEGATIVE >= 0 && ["complaints", ["Complaints", () => themeView("Complaints", NEGATIVE)]],
  data.ratings && ["cost", ["Stars lost", costView]],
  timeline && ["trend", ["Trends", trendView]],
  groupings.length && ["where", ["Hot spots", hotspotView]],
  POSITIVE >= 0 && ["praise", ["Praise", () => themeView("Praise", POSITIVE)]],
  ["tree", ["Tree", treeView]],
].filter(Boolean));

// The short answer to "what should we fix first?", for the chosen group.
function headlines() {
  const card = (kicker, changes, title, text) => make("li", {}, link(
    { q: "", ...changes }, { class: "card" }, span("kicker", kicker), span("name", title), span("soft", text),
  ));
  const commonest = (kicker, subject) => subject && card(
    kicker, { view: "", ...opening(subject, NEGATIVE) }, titleOf(subject),
    `${outOf([countsOf(subject)[NEGATIVE], reviewsIn()])} reviews (${percent([countsOf(subject)[NEGATIVE], reviewsIn()])})`,
  );
  const [costly] = state.group ? [] : [...costliest(topics), ...costliest(themes)];
  const [rising] = state.group ? [] : risingSubjects();
  const [spot] = hotspotsShown();
  const findings = [
    costly && card("Costs most stars", { view: "cost", ...opening(costly, NEGATIVE) }, fullTitleOf(costly),
      `${stars(costly.cost.stars)} stars in each of ${plural(costly.cost.reviews, "review")}`),
    rising && card("Rising", { view: "trend", ...opening(rising, NEGATIVE) }, fullTitleOf(rising),
      `Since ${rising.rise.since}: ${percent(rising.rise.before)} → ${percent(rising.rise.recent)} of reviews`),
    spot && card("Hot spot", { view: "where", ...openingSpot(spot) }, fullTitleOf(spot.subject),
      `${outOf(spot.inside)} reviews with ${spot.column} ${spot.name}`),
  ].filter(Boolean);
  const topic = commonest("Top complaint", ranked(topics.filter(givesReason), NEGATIVE)[0]);
  const theme = (!topic || findings.length < 3) && commonest("Commonest theme", ranked(themes, NEGATIVE)[0]);
  return [topic, theme, ...findings].filter(Boolean);
}
