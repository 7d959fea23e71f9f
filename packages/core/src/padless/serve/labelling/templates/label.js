// The text, its labels and the keys.
const KEYS = 9;
const search = $("#search");
let status, shown = null, isCorrecting = false, showsAll = false;
let ticked = new Set(), options = [], active = -1;
let isBusy = false, actions = 0, clickedOn;

// The name is in storage only while the page is away. So a reload keeps it, and a copied tab does not.
const tab = sessionStorage.getItem("tab") ?? Math.random().toString(36).slice(2);
sessionStorage.removeItem("tab");
addEventListener("pagehide", () => {
  sessionStorage.setItem("tab", tab);
  navigator.sendBeacon(`api/leave?tab=${tab}`);
});

function complain(kind, detail = "") {
  Object.assign($("#problem"), { hidden: !kind, kind });
  $("#problem b").textContent = words[kind] ?? "";
  $("#problem span").textContent = detail;
  if (kind) $("#saved").textContent = "";
}

// The reply, or null after showing why there is none.
async function ask(route, body) {
  try {
    const sent = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(`api/${route}?tab=${tab}`, sent), reply = await response.json();
    if ($("#problem").kind === "offline") complain(null);
    if (response.ok) return reply;
    complain(response.status === 507 ? "unsaved" : "refused", reply.detail);
  } catch {
    complain("offline");
  }
  return null;
}

// One action at a time: a key pressed meanwhile was meant for a text that is about to go.
async function act(route, body) {
  if (isBusy) return null;
  isBusy = true;
  actions += 1;
  const reply = await ask(route, body);
  isBusy = false;
  if (reply) complain(null);
  return reply;
}

async function advance(route, body, message = "") {
  const before = status?.labelled, reply = await act(route, body);
  if (!reply) return;
  update(reply.status);
  if (reply.next?.id !== shown?.id || isCorrecting || reply.next?.answer) show(reply.next);
  const isMilestone = status.labelled > before && status.labelled % MILESTONE === 0;
  $("#saved").textContent = isMilestone ? words.milestone(number(status.labelled)) : message;
}

const isKnown = (label) => status.labels.some((known) => known.label === label);
const answer = (id, labels) =>
  advance("answer", { id, labels, new: !labels.every(isKnown) }, words.saved(spell(labels)));
const skip = () => (isCorrecting ? advance("next") : advance("skip", { id: shown.id }, words.skipped));
const undo = () => status.can_undo && advance("undo", {}, words.undone);
const save = () => ticked.size && answer(shown.id, [...ticked]);

async function correct(id) {
  const text = await act(`texts/${id}`);
  if (!text) return;
  show(text);
  $("#saved").textContent = "";
}

function choose(label) {
  if (!status.multi_label) return answer(shown.id, [label]);
  if (!ticked.delete(label)) ticked.add(label);
  endSearch();
}

function update(latest) {
  status = latest;
  drawProgress(status, { answer, correct });
  $("#undo").disabled = $("#undo-last").disabled = !status.can_undo;
  $("#save").hidden = $("#none").hidden = !status.multi_label;
  $("#empty h2").textContent = status.labelled + status.skipped < status.texts ? words.inOtherTabs : words.nothingLeft;
  $("#unskip").hidden = !status.skipped;
  $("#unskip").textContent = words.unskip(number(status.skipped));
  if (status.problem && $("#problem").hidden) complain("stalled", status.problem);
}

function show(text) {
  shown = text;
  isCorrecting = Boolean(text?.answer);
  $("#card").hidden = !text;
  $("#empty").hidden = Boolean(text);
  if (!text) return;
  ticked = new Set(text.answer);
  showsAll = false;
  $("#card").classList.toggle("correcting", isCorrecting);
  $("#place").textContent = isCorrecting
    ? words.correcting(number(text.line))
    : words.line(number(text.line)) + (status.multi_label ? words.tick : "");
  $("#skip span").textContent = isCorrecting ? words.cancel : words.skip;
  const box = Object.assign($("#text"), { textContent: text.text, scrollTop: 0 });
  box.classList.toggle("long", text.text.length > 280);
  if (!matchMedia("(prefers-reduced-motion)").matches) box.animate({ opacity: [0.35, 1] }, 120);
  if (box.getBoundingClientRect().top < 0) scrollTo(0, 0);
  endSearch();
}

function endSearch() {
  search.value = "";
  search.blur();
  drawOptions();
}

const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_-]+/g, " ").trim();

// The labels to offer now. Where all have a key, each keeps its key, so that fingers can learn them.
function offered(query) {
  const byLikelihood = (a, b) => b.probability - a.probability;
  const likelihoods = new Map(shown.labels.map(({ label, probability }) => [label, probability]));
  const added = [...ticked].filter((label) => !isKnown(label)).map((label) => ({ label, description: "" }));
  const all = [...status.labels, ...added].map((one) => ({ ...one, probability: likelihoods.get(one.label) ?? 0 }));
  if (query) {
    const matches = (text) => query.split(" ").every((word) => plain(text).includes(word));
    const begins = (text) => query.split(" ").every((word) => ` ${plain(text)}`.includes(` ${word}`));
    const rank = ({ label }) => (plain(label) === query) + begins(label) + matches(label);
    return all.filter((one) => matches(`${one.label} ${one.description}`)).sort((a, b) => rank(b) - rank(a) || byLikelihood(a, b));
  }
  if (all.length <= KEYS) return all;
  return all.sort(byLikelihood).filter(({ label }, at) => at < KEYS || showsAll || ticked.has(label));
}

const breakable = (label) => element("bdi", {}, ...label.split(/(?<=_)/).flatMap((part) => [part, element("wbr", {})]));

function drawOptions() {
  const query = plain(search.value), labels = offered(query);
  const [first, second] = shown.labels, hidden = status.labels.length - labels.length;
  const likeliest = first.probability > (second?.probability ?? 0) && first.label;
  const option = (onclick, key, ...rest) => element("button", { className: "option", onclick }, element("kbd", {}, key), ...rest);
  options = labels.map(({ label, description, probability }, at) => {
    const name = element("span", {}, breakable(label), element("small", {}, description));
    const node = option(() => choose(label), !query && at < KEYS ? at + 1 : "", name, element("small", {}, percent(probability)));
    node.style.setProperty("--share", percent(probability));
    node.classList.toggle("likeliest", label === likeliest);
    node.setAttribute("aria-pressed", ticked.has(label));
    return node;
  });
  const extra = [];
  if (query && !labels.some(({ label }) => plain(label) === query)) {
    const name = search.value.trim();
    extra.push(option(() => choose(name), "⇧ Enter", words.create(name)));
    extra[0].classList.add("new");
    options.push(extra[0]);
  }
  $("#options").replaceChildren(...options);
  if (!query && hidden > 0) {
    const showAll = () => { showsAll = true; drawOptions(); };
    $("#options").append(option(showAll, "", element("small", {}, words.more(number(hidden)))));
  }
  $("#save").disabled = !ticked.size;
  search.placeholder = search.ariaLabel = words.search(number(status.labels.length));
  // A new label is never the one that Enter takes, or every typing mistake would become a label.
  activate(query && labels.length ? 0 : -1);
}

function activate(at) {
  active = at;
  options.forEach((node, place) => node.classList.toggle("active", place === at));
  options[at]?.scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  const { key, target } = event, isSearching = target === search;
  const digit = /^\d$/.test(key) ? key : !event.shiftKey && event.code.match(/^Digit(\d)$/)?.[1];
  if (event.ctrlKey || event.metaKey) return key === "z" && !search.value && undo;
  if (event.altKey) return null;
  if (key === "ArrowLeft" && !isSearching) return undo;
  if (!shown) return null;
  if (key === "Escape") return isCorrecting && !isSearching ? skip : endSearch;
  if (key === "ArrowDown" && target.id !== "text") return () => activate(Math.min(active + 1, options.length - 1));
  if (key === "ArrowUp" && active >= 0) return () => activate(active - 1);
  if (key === "Enter" && !target.matches("button")) {
    if (event.shiftKey) return () => $(".option.new")?.click();
    return active >= 0 ? () => options[active].click() : status.multi_label && !search.value && save;
  }
  if (isSearching) return null;
  if (key === "ArrowRight") return skip;
  if (key === "/") return () => search.focus();
  if (digit === "0") return status.multi_label && (() => answer(shown.id, []));
  if (digit) return !search.value && (() => options[digit - 1]?.click());
  if (/^\p{L}$/u.test(key)) search.focus();
  return null;
}

addEventListener("keydown", (event) => {
  // With an input method, Enter and the digits first pick the characters. Safari says so by code 229.
  if (event.isComposing || event.keyCode === 229 || !status || $("#end").open) return;
  const action = onKey(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not answer texts that nobody has read.
  if (!event.repeat || event.key === "ArrowDown" || event.key === "ArrowUp") action();
});
addEventListener("click", (event) => {
  // The second click of a double click would land on the next text's label.
  if (event.detail > 1 && event.target.closest("button") && shown?.id !== clickedOn) event.stopPropagation();
  else clickedOn = shown?.id;
  // After a click, Enter belongs to the page again, and not to that button.
  if (event.detail) event.target.closest("button")?.blur();
}, true);

async function finish() {
  const reply = await act("finish", {});
  if (!reply) return;
  $("#summary").textContent = words.summary(number(reply.labelled));
  $("#sheet").textContent = reply.sheet;
  $("#command").textContent = reply.command;
  $("#copy").textContent = words.copy;
  $("#end").showModal();
}

search.oninput = drawOptions;
$("#curve").ariaLabel = words.curve;
$("#undo").onclick = $("#undo-last").onclick = undo;
$("#skip").onclick = skip;
$("#save").onclick = save;
$("#none").onclick = () => answer(shown.id, []);
$("#add").onclick = () => Object.assign(search, { placeholder: words.nameLabel }).focus();
$("#unskip").onclick = () => advance("unskip", {});
$("#finish").onclick = $("#finish-last").onclick = finish;
$("#resume").onclick = () => $("#end").close();
$("#copy").onclick = async () => {
  await navigator.clipboard.writeText($("#command").textContent);
  $("#copy").textContent = words.copied;
};

// The model learns in the background. What it finds never moves the labels of the text that shows.
async function watch() {
  if (!shown) {
    const reply = await ask("next");
    if (reply && !shown) {
      update(reply.status);
      show(reply.next);
    }
  } else {
    const before = actions, latest = isBusy ? null : await ask("status");
    if (latest && actions === before) update(latest);
  }
  setTimeout(watch, 1500);
}
watch();
