// The panel on the right: one topic, theme or thing, with the reviews behind it.
const KINDS = { topic: "Topic", theme: "Theme", thing: "Thing", item: "Reviewed item", rival: "Rival" };
const withBreaks = (text) => text.replace(/<br\s*\/?>/gi, "\n");

// The review's characters from `start` to `end`, with the opinion and its thing marked.
function marked(review, mark, start, end) {
  const characters = Array.from(review.text);
  const [, , , opinionStart, opinionEnd, thingStart, thingEnd] = mark;
  const inside = mark.slice(3, 7).filter((cut) => start < cut && cut < end);
  const cuts = [...new Set([start, ...inside, Math.min(end, characters.length)])].sort((a, b) => a - b);
  return cuts.slice(1).map((cut, i) => {
    let piece = withBreaks(characters.slice(cuts[i], cut).join(""));
    if (thingStart < cut && cut <= thingEnd) piece = make("b", { class: "thing" }, piece);
    return opinionStart < cut && cut <= opinionEnd ? make("mark", {}, piece) : piece;
  });
}

function quote([review, mark], label) {
  const words = make("p", { dir: "auto" }, marked(review, mark, mark[1], mark[2]));
  let isWhole = false;
  function onclick() {
    isWhole = !isWhole;
    words.replaceChildren(...marked(review, mark, ...(isWhole ? [0, Infinity] : mark.slice(1, 3))));
    toggle.textContent = isWhole ? "Less" : "Whole review";
    toggle.setAttribute("aria-expanded", isWhole);
  }
  const toggle = make("button", { class: "plain", "aria-expanded": false, onclick }, "Whole review");
  const source = [
    `Review ${review.id}`,
    review.rating !== null && `★ ${review.rating}`,
    ...groupings.map(({ column }, slot) => `${column} ${review.names[slot]}`),
    timeline?.names[review.period],
  ];
  const hasMore = mark[2] - mark[1] < Array.from(review.text.trim()).length;
  const caption = soft(source.filter(Boolean).join(" · "), hasMore && [" · ", toggle]);
  return make("blockquote", { class: styleOf(label), tabindex: -1 }, words, caption);
}

function quoteBlock(subject, label, phrase) {
  const quotes = quotesOf(subject, label, phrase);
  const total = phrase ? phrasesOf(subject, label, true).find(([words]) => words === phrase)?.[1] : countsOf(subject)[label];
  const cut = (review, start, end) => withBreaks(Array.from(review.text).slice(start, end).join(""));
  const rows = () => [
    ["id", "sentiment", "opinion", "thing", "sentence", "rating", "period", ...groupings.map(({ column }) => column), "review"],
    ...quotes.map(([review, mark]) => [
      review.id, labels[label], ...[3, 5, 1].map((i) => cut(review, mark[i], mark[i + 1])),
      review.rating, timeline?.names[review.period], ...review.names, withBreaks(review.text),
    ]),
  ];
  const saying = phrase ? ` that say “${phrase}”` : "";
  let caption = `${plural(quotes.length, "review")}${saying}.`;
  if (quotes.length !== total && total !== undefined) {
    const sample = total === null ? plural(quotes.length, "review") : `${outOf([quotes.length, total])} reviews`;
    caption = `A sample of ${sample}${saying}, as the page is full. A report made with --where has room for more.`;
  }
  return block("Quotes", caption, quotes.length && rows, paged("ol", quotes, (each) => quote(each, label), 20));
}

function phraseChips(subject, label, chosen) {
  const phrases = phrasesOf(subject, label).slice(0, 8);
  if (chosen && phrases.every(([words]) => words !== chosen)) phrases.push([chosen, null]);
  const chips = phrases.map(([words, count]) => link(
    opening(subject, label, words === chosen ? "" : words),
    { class: "chip", "aria-current": words === chosen, "data-focus": `phrase ${words}` },
    words, count !== null && [" ", span("soft", number(count))],
  ));
  return chips.length && make("div", { class: "chips", role: "group", "aria-label": "Commonest phrases" }, chips);
}

function findings(subject) {
  const { cost, rise } = subject;
  const fact = (name, ...text) => make("div", {}, make("dt", {}, name), make("dd", {}, ...text));
  const spots = subject.hotspots.filter((spot) => !state.group || spot.key === state.group).slice(0, 3);
  const whole = state.group ? " In all groups." : "";
  const facts = [
    cost && (cost.clear || cost.low > 0) && fact(
      "Cost", make("b", {}, `${stars(cost.stars)} stars`),
      ` in each of ${plural(cost.reviews, "rated review")} (${interval(cost)}).${cost.clear ? "" : " It may be chance."}${whole}`,
    ),
    cost && !cost.clear && cost.low <= 0 && fact("Cost", `No clear loss of stars (${interval(cost)}, in ${plural(cost.reviews, "rated review")}).${whole}`),
    rise && fact("Rising", `${riseText(rise)}.${whole}`),
    ...spots.map((spot) => fact(
      "Hot spot", link(openingSpot(spot), {}, `${spot.column} ${spot.name}`),
      `: ${shareText(spot.inside)}, against ${percent(spot.elsewhere)} of the other ${number(spot.elsewhere[1])}.`,
    )),
  ].filter(Boolean);
  return facts.length && make("dl", {}, facts);
}

// A part of the detail that is drawn when it is first unfolded.
function folded(title, draw, open = false) {
  const part = make("details", {}, make("summary", {}, title));
  const fill = () => part.children.length === 1 && part.append(draw());
  part.addEventListener("toggle", fill);
  if (open) fill();
  part.open = open;
  return part;
}

function groupList(subject, label, { column, members }) {
  const shares = members.map((group) => [countsOf(subject, group)[label], group.reviews, group]);
  const found = shares.filter(([count]) => count).sort((a, b) => b[0] - a[0]);
  const highest = found.reduce((peak, [count, total]) => Math.max(peak, count / total), 0);
  const draw = ([count, total, group]) => row(
    { ...opening(subject, label), group: group.key }, group.name, `${outOf([count, total])} reviews`,
    make("b", {}, percent([count, total])), meter(count / total / highest, label),
  );
  const rows = () => [[column, "reviews", "out of"], ...found.map(([count, total, group]) => [group.name, count, total])];
  return make("div", {}, downloadButton(`${subject.name} by ${column}`, rows), paged("ol", found, draw, 10));
}

function relatives(subject) {
  if (subject.kind === "topic") return themes.filter((theme) => theme.topic === subject.name);
  if (subject.kind === "thing") return themes.filter((theme) => theme.thing === subject.name);
  return subject.kind === "item" ? themes.filter((theme) => theme.thing === null) : [];
}

function detail(subject, wanted, phrase) {
  const back = link({ open: "", label: "", phrase: "" }, { class: "pill back" }, "← Back to the list");
  const head = [back, make("p", { class: "kicker" }, KINDS[subject.kind]), make("h2", { class: "title" }, titleOf(subject))];
  if (!isCounted(subject, chosenGroup())) {
    return [...head, soft("This is too rare for the page to count by group. ", link({ group: "" }, {}, "See it in all reviews."))];
  }
  const counts = countsOf(subject);
  const label = labels.includes(wanted) ? labels.indexOf(wanted) : counts[NEGATIVE] ? NEGATIVE : counts.indexOf(Math.max(...counts));
  const filters = labels.map((name, i) => (counts[i] || i === label) && link(
    opening(subject, i), { class: "pill", "aria-current": i === label, "data-focus": `label ${name}` },
    span(`swatch ${styleOf(i)}`), `${number(counts[i])} ${name}`,
  ));
  const inner = ranked(relatives(subject), label);
  const places = (subject.nodes ?? []).filter((node) => sum(countsOf(node)));
  const spellings = subject.spellings?.filter((name) => name !== subject.name) ?? [];
  const isComplaint = label === NEGATIVE;
  const overTime = () => make(
    "div", {}, downloadButton(`${subject.name} by ${timeline.period}`, trendRows(trendOf(subject))),
    chart(trendOf(subject), subject.rise?.since),
  );
  return [
    ...head,
    make("p", {}, `${percent([counts[label], reviewsIn()])} ${labels[label]}: ${number(counts[label])} of ${scope()}.`),
    spellings.length && soft(`Also called ${spellings.join(", ")}.`),
    places.length > 1 && soft(`In the tree: ${places.slice(0, 8).map((node) => `${pathOf(node)} ${number(sum(countsOf(node)))}`).join(", ")}${places.length > 8 ? "…" : "."}`),
    make("div", { class: "chips" }, filters),
    isComplaint && findings(subject),
    inner.length && folded(`${plural(inner.length, "theme")} in it`, () => themeList(inner, label, 4), !subject.phrases),
    isComplaint && subject.trend && !state.group && folded(`By ${timeline.period}`, overTime, Boolean(subject.rise) || state.view === "trend"),
    ...(state.group || !counts[label] ? [] : groupings.filter((each) => isCounted(subject, each))).map((each) => folded(`By ${each.column}`, () => groupList(subject, label, each))),
    subject.phrases && phraseChips(subject, label, phrase),
    quoteBlock(subject, label, subject.phrases ? phrase : ""),
  ].filter(Boolean);
}
