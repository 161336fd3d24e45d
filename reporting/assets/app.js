// Draws the view that the address holds. Every control only changes the address.
const drawn = { lists: null, open: null, opener: null, scroll: 0 };
const isNarrow = matchMedia("(max-width: 56rem)");
history.scrollRestoration = "manual";

function drawLists() {
  const view = VIEWS.has(state.view) ? state.view : VIEWS.keys().next().value;
  const isSearch = Boolean(state.q.trim());
  const hadFocus = byId("tabs").contains(document.activeElement);
  byId("tabs").replaceChildren(...[...VIEWS].map(([name, [title]]) => (
    link({ view: name, q: "", open: "", label: "", phrase: "" }, { "aria-current": !isSearch && name === view }, title)
  )));
  if (hadFocus) byId("tabs").querySelector("[aria-current=true]")?.focus();
  byId("view").replaceChildren(...(isSearch ? searchView() : VIEWS.get(view)[1]()).filter(Boolean));
  byId("headlines").replaceChildren(...headlines());

  const verdicts = countsOf(item);
  const shares = verdicts.map((count, i) => `${percent([count, sum(verdicts)])} ${labels[i]}`).join(", ");
  const sentences = [
    `${scope()}.`,
    sum(verdicts) && `Of the ${number(sum(verdicts))} that name and judge ${theItem}: ${shares}.`,
    data.notAnalysed && !state.group && `${number(data.notAnalysed)} more were not analysed, and are left out.`,
    chosenGroup()?.least > 1 && `What has under ${number(chosenGroup().least)} reviews in all is not listed by group.`,
    data.where.length && `Only rows where ${data.where.join(" and ")}.`,
  ];
  byId("overview").textContent = sentences.filter(Boolean).join(" ");
}

function drawDetail() {
  const rows = [...byId("view").querySelectorAll(".row")];
  const first = rows.length ? new URLSearchParams(rows[0].hash.slice(1)) : new Map();
  const [open, label, phrase] = ["open", "label", "phrase"].map((field) => (state.open ? state[field] : first.get(field) ?? ""));
  const subject = byKey.get(open) ?? (state.q.trim() ? null : ranked([...topics.filter(givesReason), ...themes], NEGATIVE)[0]);
  const focus = document.activeElement?.dataset?.focus;
  byId("detail").replaceChildren(...(subject ? detail(subject, label, phrase) : [soft("Choose a line to read its reviews.")]));
  const chosen = (kept, group) => `${open}|${kept}|${kept ? phrase : ""}|${group}`;
  const keys = [chosen(label, ""), chosen(label, state.group), chosen("", ""), `${open}|${label}||`];
  const current = keys.map((key) => rows.find((each) => each.dataset.open === key)).find(Boolean);
  for (const each of rows) each.setAttribute("aria-current", each === current);
  if (focus) [...byId("detail").querySelectorAll("[data-focus]")].find((each) => each.dataset.focus === focus)?.focus();
  return current;
}

function draw() {
  const wasReading = Boolean(drawn.open);
  if (!wasReading) drawn.scroll = scrollY;
  readAddress();
  byId("group").value = state.group;
  if (byId("search").value !== state.q) byId("search").value = state.q;
  const lists = JSON.stringify([state.view, state.group, state.q]);
  if (lists !== drawn.lists) drawLists();
  const current = drawDetail();
  document.body.classList.toggle("reading", Boolean(state.open));

  if (state.open !== drawn.open) byId("detail").scrollTop = 0;
  if (state.open && state.open !== drawn.open) {
    if (drawn.lists !== null) byId("detail").focus({ preventScroll: true });
    if (isNarrow.matches) scrollTo(0, 0);
  } else if (!state.open && wasReading && lists === drawn.lists) {
    drawn.opener?.focus({ preventScroll: true });
    if (isNarrow.matches) scrollTo(0, drawn.scroll);
  }
  Object.assign(drawn, { lists, open: state.open, opener: current ?? drawn.opener });
}

function start() {
  const { themes: rareThemes, nodes: rareNodes, hotspots: smallSpots } = data.omitted;
  const notes = [
    "Counts are of reviews, as a model read them. A theme is a thing and a topic. One review can both praise a theme and complain of it.",
    data.ratings && `Ratings are from the column “${data.ratings[0]}”.`,
    timeline && `Dates are from the column “${timeline.column}”.`,
    data.itemNames.length && `The commonest names of the reviewed item: ${data.itemNames.join(", ")}.`,
    ...data.notes,
    rareThemes && `The ${number(rareThemes)} rarest themes are only in the JSON report.`,
    smallSpots && `The ${number(smallSpots)} smallest hot spots are only in the JSON report.`,
    rareNodes && `The ${number(rareNodes)} rarest lines of the tree are only in the CSV report.`,
    ...groupings.map(({ column, omitted }) => omitted && `${number(omitted)} groups of “${column}” are only in the CSV report.`),
  ];
  byId("notes").append(...notes.filter(Boolean).map((note) => make("p", {}, note)));

  const options = groupings.map(({ column, members }) => make(
    "optgroup", { label: column }, members.map((group) => new Option(`${group.name} (${number(group.reviews)})`, group.key)),
  ));
  byId("group").append(new Option(`All reviews (${number(data.reviews)})`, ""), ...options);
  byId("group").hidden = !groupings.length;
  byId("group").addEventListener("change", (event) => location.assign(addressOf({ group: event.target.value, phrase: "" })));

  // A search is one step of the history, however many keys it takes.
  let typing = null;
  byId("search").addEventListener("input", ({ target }) => {
    clearTimeout(typing);
    const move = () => location[state.q && !state.open ? "replace" : "assign"](addressOf({ q: target.value, open: "", label: "", phrase: "" }));
    typing = setTimeout(move, 150);
  });
  byId("detail").addEventListener("keydown", (event) => {
    if (event.key === "Escape" && state.open) location.assign(addressOf({ open: "", label: "", phrase: "" }));
  });
  addEventListener("hashchange", draw);
  addEventListener("pageshow", () => { byId("group").value = state.group; });
  draw();
}

start();
