// Small conveniences. Every page works without them.
"use strict";

const announce = (text) => (document.getElementById("announcer").textContent = text);

async function copy(button) {
  const text = button.dataset.copy || button.parentElement.querySelector("pre").textContent;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // The clipboard is closed to pages served over plain HTTP.
    window.prompt("Copy this:", text);
    return;
  }
  const use = button.querySelector("use");
  const show = (icon) => use?.setAttribute("href", use.getAttribute("href").replace(/#.*/, icon));
  show("#check");
  button.classList.add("copied");
  announce("Copied");
  setTimeout(() => {
    show("#copy");
    button.classList.remove("copied");
  }, 1500);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  if (target.closest("[data-print]")) window.print();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm || event.target.dataset.confirm;
  if (question && !window.confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.selectAll) return;
  for (const box of document.getElementsByName(target.dataset.selectAll)) box.checked = target.checked;
});

// htmx leaves the page as it is when a request fails, which would look as if the click had been ignored.
function showFailure(text) {
  const toast = document.getElementById("request-failed");
  toast.querySelector("div").textContent = text;
  toast.hidden = !text;
}

document.addEventListener("htmx:sendError", () => showFailure("The site cannot be reached. Check your connection."));
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const page = new DOMParser().parseFromString(xhr.responseText, "text/html");
  showFailure(page.getElementById("error-message")?.textContent || `That did not work (error ${xhr.status}). Reload the page and try again.`);
});
document.addEventListener("htmx:afterRequest", ({ detail }) => detail.successful && showFailure(""));

// A live region that is itself swapped in is not read out, so results speak through one that stays.
document.addEventListener("htmx:load", ({ target }) => {
  const result = target.matches("[data-announce]") ? target : target.querySelector("[data-announce]");
  if (result && target !== document.body) announce(result.dataset.announce);
});

// A message such as "Now press Verify" is out of date once the result is in.
document.addEventListener("verified", () => document.querySelectorAll("[data-message]").forEach((note) => note.remove()));
