// The server never sees a link's anchor. The browser carries the form's own through the redirect.

const form = document.querySelector("main form");
form.addEventListener("submit", () => {
  form.action = form.action.split("#")[0] + location.hash;
});
