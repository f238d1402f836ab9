// Keeps a page whose <main> has `data-live` up to date. It patches the page in place, so that scroll,
// focus, selected text, opened folds and half-typed filters all stay. A page that has ended, but may change again,
// names in `data-watch` a resource that is cheaper to ask for, and is patched only when that changes.

const PAUSE_MS = 2000;
const TIMEOUT_MS = 30000;

const main = document.querySelector("main");
const status = document.querySelector("#live-status");
const pauseButton = document.querySelector("#live-switch");
let paused = false;
let lastSeen;

function patch(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
  } else if (!node.isEqualNode(wanted)) {
    patchAttributes(node, wanted);
    patchChildren(node, wanted);
  }
}

function patchAttributes(element, wanted) {
  for (const name of new Set([...element.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

// Children are matched by id, or else in order among their kind. One that stays is moved only if it must be.
function patchChildren(parent, wanted) {
  const kindOf = (node) => node.id || node.nodeName;
  const present = new Map();
  for (const child of parent.childNodes) {
    if (!present.has(kindOf(child))) present.set(kindOf(child), []);
    present.get(kindOf(child)).push(child);
  }
  const pairs = [...wanted.childNodes].map((fresh) => [present.get(kindOf(fresh))?.shift(), fresh]);
  for (const gone of [...present.values()].flat()) gone.remove();

  let place = parent.firstChild;
  for (const [kept, fresh] of pairs) {
    // Moving an element would take its focus away, so the white space before it gives way.
    while (kept?.tagName && place !== kept && place.nodeType === Node.TEXT_NODE) {
      place = place.nextSibling;
      place.previousSibling.remove();
    }
    if (kept) patch(kept, fresh);
    if (kept && kept === place) place = place.nextSibling;
    else parent.insertBefore(kept ?? fresh, place);
  }
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (reply.status === 401) return say("Signed out: reload to sign in");
  if (reply.status >= 500) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (paused) return;
  const focused = document.activeElement;
  patch(main, page.querySelector("main"));
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  document.title = page.title;
  say(isLive() ? "Live" : "");
}

async function refreshIfChanged() {
  const reply = await fetch(watched(), { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const seen = await reply.text();
  if (seen !== lastSeen) await refresh();
  lastSeen = seen;
}

function watched() {
  return main.querySelector("[data-watch]")?.dataset.watch;
}

function isLive() {
  return main.hasAttribute("data-live");
}

function say(text) {
  if (status.textContent !== text) status.textContent = text;
  pauseButton.hidden = !isLive();
}

if (isLive()) say("Live");
pauseButton?.addEventListener("click", () => {
  paused = !paused;
  pauseButton.textContent = paused ? "Resume" : "Pause";
  say(paused ? "Paused" : "Live");
});

while (isLive() || watched()) {
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  if (paused || document.hidden) continue;
  await (isLive() ? refresh() : refreshIfChanged()).catch(() => {
    lastSeen = undefined;
    say("No answer from the server: retrying");
  });
}
