// Everything around the text: the count, the estimate, and earlier answers.
const $ = (selector) => document.querySelector(selector);
const number = (value) => value.toLocaleString(language);
const percent = (share) => `${Math.round(100 * share)}%`;
const spell = (labels) => labels.join(", ") || words.noLabel;
const MILESTONE = 50;

// A string among the children becomes a text node, so a user's text is never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS($("#curve").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function drawCurve(curve) {
  $("#curve").toggleAttribute("hidden", curve.length < 2);
  if (curve.length < 2) return;
  const first = curve[0], last = curve.at(-1);
  const bottom = Math.min(0.8, Math.floor(5 * Math.min(...curve.map((point) => point.low))) / 5);
  const x = (labels) => 38 + (256 * (labels - first.labels)) / (last.labels - first.labels || 1);
  const y = (score) => 6 + (102 * (1 - score)) / (1 - bottom);
  const points = (name) => curve.map((point) => `${x(point.labels)},${y(point[name])}`);
  $("#curve").replaceChildren(
    ...[bottom, (1 + bottom) / 2, 1].flatMap((score) => [
      shape("line", { x1: 38, x2: 294, y1: y(score), y2: y(score) }),
      shape("text", { x: 32, y: y(score) + 4, "text-anchor": "end" }, percent(score)),
    ]),
    shape("polygon", { points: [...points("high"), ...points("low").reverse()].join(" ") }),
    shape("polyline", { points: points("score").join(" ") }),
    shape("circle", { cx: x(last.labels), cy: y(last.score), r: 3.5 }),
    shape("text", { x: 38, y: 125 }, number(first.labels)),
    shape("text", { x: 294, y: 125, "text-anchor": "end" }, number(last.labels)),
  );
}

function drawEstimate({ metric, curve, advice, scored_rows }) {
  const now = curve.at(-1);
  $("#metric").textContent = words[metric];
  $("#score").textContent = now ? percent(now.score) : "";
  $("#interval").textContent = now ? words.interval(percent(now.low), percent(now.high)) : "";
  $("#advice").textContent = words[now && advice === "too_few" ? "early" : advice];
  $("#basis").textContent = words.basis(number(scored_rows));
  drawCurve(curve);
}

// A list stays in place while nothing in it changes, or a click on it could miss.
function drawList(section, items, draw) {
  const list = $(section).lastElementChild, content = JSON.stringify(items);
  $(section).hidden = !items.length;
  if (list.drawn !== content) list.replaceChildren(...items.map(draw));
  list.drawn = content;
}

function drawProgress(status, { answer, correct }) {
  const button = (onclick, ...children) => element("button", { onclick }, ...children);
  const text = (tag, item) => element(tag, { className: "text", dir: "auto" }, item.text);
  const toMilestone = status.labelled && (((status.labelled - 1) % MILESTONE) + 1) / MILESTONE;
  $("#count").textContent = number(status.labelled);
  $("#total").textContent = words.total(number(status.texts));
  $("#milestone").style.setProperty("--share", percent(toMilestone));
  if (status.estimate) drawEstimate(status.estimate);
  $("#estimate").hidden = !status.estimate;
  $("#to-doubts").textContent = status.doubted.length ? words.toDoubts(status.doubted.length) : "";
  $("#needy h2").textContent = words.needy(number(status.needy.length));
  drawList("#needy", status.needy.slice(0, 8), ({ label, rows }) =>
    element("span", { className: "chip" }, element("bdi", {}, label), element("small", {}, number(rows))));
  drawList("#recent", status.recent, (item) =>
    element("li", {}, button(() => correct(item.id), text("span", item), element("b", {}, spell(item.answer)))));
  drawList("#doubts", status.doubted.slice(0, 5), (item) =>
    element("li", {}, text("p", item), element("div", { className: "actions" },
      button(() => answer(item.id, item.answer), words.keep(spell(item.answer))),
      button(() => answer(item.id, item.suggested), words.change(spell(item.suggested))),
      button(() => correct(item.id), words.other))));
}
