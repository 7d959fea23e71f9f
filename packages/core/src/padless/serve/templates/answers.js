// A prediction as elements. Users' text only ever becomes text nodes.
const UNFAMILIAR = 0.05, MOST_LABELS = 10;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shaded(made, share) {
  made.style.setProperty("--share", share);
  return made;
}

const percent = (share) => `${(100 * (share < 1 ? Math.min(share, 0.999) : 1)).toFixed(1)}%`;
const isBlank = (found) => found.prediction === null && !found.abstained && !found.entities;
const chip = (value) => element("bdi", { className: "chip" }, spell(value));

function spell(value) {
  if (Array.isArray(value)) return value.map(spell).join(", ") || "(no label)";
  return typeof value === "number" ? String(Number(value.toPrecision(6))) : value.replaceAll("##", " › ");
}

function answerParts(found, row) {
  if (isBlank(found)) return [element("p", { id: "answer", className: "doubtful" }, "There is no text to read.")];
  // A model that was stored without familiarity shows it by having no word to go on.
  const wordless = found.evidence?.length === 0 && found.prediction?.length !== 0;
  const strange = found.familiarity === null ? wordless : found.familiarity < UNFAMILIAR;
  const notes = caveats(found, strange).map((words) => element("p", { className: "warning" }, words));
  if (found.entities) return [...notes, ...entityParts(found.entities, row.text)];
  const words = found.abstained ? "No answer" : `${strange ? "Only a guess: " : ""}${spell(found.prediction)}`;
  const answer = element("p", { id: "answer", className: `text${found.abstained || strange ? " doubtful" : ""}` }, words);
  const levels = (found.levels ?? []).map((one, at) => element("p", { className: "level soft" }, `Level ${at + 1}: `, chip(one.prediction), ` ${percent(one.confidence)} sure`));
  return [answer, ...notes, ...levels, probabilities(found), ...reasons(found, row), ...similarRows(found.similar ?? [])];
}

function caveats(found, strange) {
  const notes = [], deepest = found.levels?.at(-1), familiarity = found.familiarity?.toFixed(2);
  if (found.abstained_for === "familiarity") {
    notes.push(`Withheld, as this text is unfamiliar: it is unlike the training data. Its familiarity is ${familiarity}, and this server asks for ${MODEL.min_familiarity}.`);
  } else if (strange) {
    const sign = familiarity ? `Its familiarity is ${familiarity}, and most ordinary texts have over ${UNFAMILIAR}` : "None of its words moves the answer";
    notes.push(`This text is unfamiliar: it is unlike the training data, or in another language. ${sign}.`);
  }
  if (found.abstained_for === "confidence") {
    notes.push(`Withheld, as the model is only ${percent(found.confidence)} sure, and this server asks for ${percent(MODEL.min_confidence)}.`);
  } else if (deepest && !found.abstained && spell(deepest.prediction) !== spell(found.prediction)) {
    notes.push(`The answer stops at this level, as the model is only ${percent(deepest.confidence)} sure of the last, and this server asks for ${percent(MODEL.min_confidence)}.`);
  } else if (!deepest && found.probabilities?.[found.prediction] < Math.max(...Object.values(found.probabilities ?? {})) && !Array.isArray(found.prediction)) {
    notes.push("This is not the likeliest label. The model leans this way on purpose: to meet a target, or to catch a rare label.");
  }
  if (found.cut) notes.push("The text was cut: it is longer than the model reads, so the answer rests on a part of it.");
  return notes;
}

function probabilities(found) {
  const likeliest = Object.entries(found.probabilities ?? {}).sort((a, b) => b[1] - a[1]).slice(0, MOST_LABELS);
  const cells = ([label, share]) => [
    element("bdi", {}, ...spell(label).split(/(?<=_)/).flatMap((part) => [part, element("wbr")])),
    shaded(element("i"), percent(share)),
    element("b", {}, percent(share)),
  ];
  return element("div", { id: "probabilities", className: "bars" }, ...likeliest.flatMap(cells));
}

// The text with `mark(span, words)` in place of each span. Offsets count code points, not UTF-16 units.
function marked(text, spans, mark) {
  const points = Array.from(text), pieces = [], part = (from, to) => points.slice(from, to).join("");
  let done = 0;
  for (const span of [...spans].sort((a, b) => a.start - b.start)) {
    pieces.push(part(done, span.start), mark(span, part(span.start, span.end)));
    done = span.end;
  }
  return element("p", { className: "text", dir: "auto" }, ...pieces, part(done));
}

function entityParts(entities, text) {
  const mark = (entity, words) => {
    const made = element("mark", { className: `entity c${MODEL.labels.indexOf(entity.label) % {{ colours }}}` }, words);
    made.dataset.label = entity.label;
    return made;
  };
  const entry = (one) => element("li", {}, element("bdi", {}, one.text), " ", chip(one.label), element("small", {}, ` ${percent(one.confidence)} sure`));
  return [
    element("p", { id: "answer" }, entities.length === 1 ? "1 entity" : `${entities.length || "No"} entities`),
    marked(text, entities, mark),
    element("ul", { className: "entries" }, ...entities.map(entry)),
  ];
}

function reasons(found, row) {
  const evidence = found.evidence ?? [], strongest = Math.max(...evidence.map((one) => Math.abs(one.weight)));
  const mark = (one, words) => shaded(
    element("mark", { className: one.weight > 0 ? "for" : "against", title: `weight ${one.weight.toPrecision(2)}` }, words),
    0.12 + (0.4 * Math.abs(one.weight)) / strongest,
  );
  const [up, down] = MODEL.labels.length ? ["for the answer", "against it"] : ["raise the number", "lower it"];
  const legend = element("small", {}, " Words that ", MODEL.labels.length ? "speak " : "", element("span", { className: "chip right" }, up), " or ", element("span", { className: "chip wrong" }, down));
  // With several labels, each has its own reasons.
  return [...new Set(evidence.map((one) => one.label))].flatMap((label, at) => [
    element("h3", {}, "Why", ...(label === undefined ? [] : [" ", chip(label)]), at ? "" : legend),
    ...Object.entries(row).filter(([, text]) => text).map(([side, text]) =>
      marked(text, evidence.filter((one) => one.label === label && (one.side ?? "text") === side), mark)),
  ]);
}

function similarRows(rows) {
  const entry = (one) => element("li", {},
    ...[one.text, one.text_pair].filter(Boolean).map((text) => element("p", { className: "text" }, text)),
    element("small", {}, "labelled ", chip(one.label), ` · line ${one.line} of the training data`));
  return rows.length ? [element("h3", {}, "The nearest training rows"), element("ul", { id: "similar", className: "entries" }, ...rows.map(entry))] : [];
}
