// j and k move between rows or steps, n follows the "next" link, and / goes to the filters.

function move(forward) {
  const stops = [...document.querySelectorAll("[data-stop]")].filter((stop) => !stop.closest("details:not([open])"));
  const here = stops.findIndex((stop) => stop.contains(document.activeElement));
  const firstInView = stops.find((stop) => stop.getBoundingClientRect().top >= 0) ?? stops.at(-1);
  const target = here < 0 ? firstInView : stops[here + (forward ? 1 : -1)];
  target?.focus({ preventScroll: true });
  target?.scrollIntoView({ block: "nearest" });
}

const ACTIONS = new Map([
  ["j", () => move(true)],
  ["k", () => move(false)],
  ["n", () => document.querySelector("a[rel=next]")?.click()],
  ["/", () => document.querySelector(".filters input:not([type=hidden])")?.focus()],
]);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea")) return;
  if (ACTIONS.has(event.key)) {
    event.preventDefault();
    ACTIONS.get(event.key)();
  }
});
