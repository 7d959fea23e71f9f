// The form: send what was typed, and show only what belongs to the text as it is now.
const form = document.querySelector("form"), result = document.getElementById("result");
const PROBLEMS = {
  413: `The text is too long. The server takes at most ${MODEL.max_characters.toLocaleString("en")} characters.`,
  500: "The model failed on this text. The server's log has the cause.",
  503: "The server is busy, or is stopping. Try again in a moment.",
};
let request = null, composing = false;

function show(...parts) {
  result.replaceChildren(...parts);
  result.hidden = !parts.length;
}

async function predict(row, explain, signal) {
  const cells = [...form.querySelectorAll("[data-column]")].map((field) => [field.dataset.column, field.value]);
  const texts = cells.length
    ? { rows: [{ ...row, ...Object.fromEntries(cells) }] }
    : { texts: [row.text], text_pairs: form.text_pair && [row.text_pair] };
  const body = JSON.stringify({ ...texts, explain }), headers = { "Content-Type": "application/json" };
  const response = await fetch("predict", { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The server did not answer. Is it still running?");
  });
  const reply = await response.json().catch(() => ({}));
  if (reply.predictions) return reply.predictions[0];
  const detail = reply.detail?.replace("`texts[0]`", "The text").replace("`text_pairs[0]`", "The second text");
  throw new Error(PROBLEMS[response.status] ?? detail?.replaceAll("`", "") ?? `The server answered with error ${response.status}.`);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  request?.abort();
  const { signal } = (request = new AbortController());
  const row = { text: form.text.value, text_pair: form.text_pair?.value };
  const waiting = (words) => element("p", { id: "waiting", className: "soft" }, words);
  let shown = [];
  show(waiting("Predicting…"));
  try {
    // The reasons take far longer than the answer, so they follow it.
    let found = await predict(row, false, signal);
    if (MODEL.explains && !isBlank(found) && !signal.aborted) {
      show(...(shown = answerParts(found, row)), waiting("Finding the reasons…"));
      found = await predict(row, true, signal);
    }
    if (!signal.aborted) show(...answerParts(found, row));
  } catch (error) {
    if (!signal.aborted) show(...shown, element("p", { id: "problem", className: "bad", role: "alert" }, error.message));
  }
};

form.oninput = () => {
  request?.abort();
  show();
};

// With a Chinese input method, Enter first picks the characters. Safari says so only by code 229.
form.addEventListener("compositionstart", () => (composing = true));
form.addEventListener("compositionend", () => (composing = false));
form.onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !(composing || event.isComposing || event.keyCode === 229)) {
    event.preventDefault();
    form.requestSubmit();
  }
};
