// Shows one pair at a time. The server keeps it for this tab while the tab goes on claiming it.

const part = (id) => document.getElementById(id);
const address = `/gates/${part("review").dataset.gate}/reviews`;
const buttons = [...document.querySelectorAll("#review button")];
const WAITING_MS = 500;
const KEEPING_MS = 20_000;

const reviewer = crypto.getRandomValues(new Uint32Array(4)).join("-");
const answered = [];
let shown = null;
let undone = null; // Shown by the next claim, as keys do nothing until that returns.
let timer;
let requests = Promise.resolve();
let isAnswering = false;

async function call(method, path, body) {
  const response = await fetch(`${address}/${path}`, { method, body: body && JSON.stringify(body) });
  const found = await response.json();
  if (!response.ok) throw new Error(found.detail);
  return found;
}

function asText(value) {
  if (typeof value === "string") return value;
  const isChat = Array.isArray(value) && value.length && value.every((each) => typeof each?.content === "string");
  return isChat ? value.map((each) => `${each.role}: ${each.content}`).join("\n\n") : JSON.stringify(value, null, 2);
}

// The page loads nothing from another host, so such an image is only named.
function asImage(url, place) {
  if (!/^(\/images\/|data:)/.test(url)) return `${url}\n`;
  return Object.assign(new Image(), { src: url, alt: `The case's image ${place + 1}`, className: "case-image" });
}

function show(review, ended) {
  if (review && review.id !== shown?.id) {
    for (const name of ["context", "input", "target", "first", "second"]) {
      part(name).textContent = asText(review[name]);
      part(name).parentElement.hidden = review[name] === null;
    }
    part("images").replaceChildren(...review.images.map(asImage));
    part("images").parentElement.hidden = !review.images.length;
    part("comment").value = "";
    window.scrollTo(0, 0);
  }
  shown = review;
  part("pair").dataset.review = review?.id ?? "";
  part("pair").hidden = !review;
  part("waiting").hidden = Boolean(review) || ended;
  part("ended").hidden = !ended;
  const kind = review?.second === null ? "one" : "pair";
  for (const button of buttons) button.hidden = !review || !button.dataset.for?.includes(kind);
  part("undo").hidden = ended || !answered.length;
}

async function claim() {
  const found = await call("POST", "claim", { reviewer, review: undone ?? shown?.id });
  undone = null;
  part("progress").textContent = `${found.answered} answered` + (found.ended ? "" : `, about ${found.about_left} left`);
  part("bar").value = found.ended ? 1 : found.answered / (found.answered + found.about_left);
  show(found.review, found.ended);
  return found.ended;
}

function complain(error) {
  part("fault").textContent = `That didn't work: ${error.message}.`;
  part("fault").hidden = false;
}

// One request at a time, so that a late reply can't put back a pair that has been answered.
function next(action) {
  requests = requests.then(async () => {
    clearTimeout(timer);
    await action?.().catch(complain);
    const ended = await claim().catch(complain);
    if (action) isAnswering = false;
    if (ended) part("fault").hidden = true;
    else timer = setTimeout(next, shown || ended === undefined ? KEEPING_MS : WAITING_MS);
  });
}

async function answer(review, given) {
  await call("PUT", review.id, { ...given, comment: part("comment").value || null, revision: review.revision });
  answered.push(review.id);
}

async function undo() {
  undone = (await call("DELETE", answered.at(-1))).id;
  answered.pop();
}

for (const button of buttons) {
  button.hidden = true;
  button.addEventListener("click", () => {
    if (isAnswering) return; // It would be an answer to a pair that the reviewer hasn't seen.
    const review = shown;
    isAnswering = part("fault").hidden = true;
    next(button.id === "undo" ? undo : () => answer(review, JSON.parse(button.dataset.answer)));
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target === part("comment")) {
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
  } else if (event.key === "c") {
    event.preventDefault();
    part("comment").focus();
  } else {
    buttons.find((button) => !button.hidden && button.dataset.key === event.key)?.click();
  }
});

// So that its pair is free at once, and after a reload comes back.
window.addEventListener("pagehide", () => {
  navigator.sendBeacon(`${address}/claim`, JSON.stringify({ reviewer, release: true }));
});

next();
