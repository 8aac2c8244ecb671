// Lets a file be dropped anywhere on the page, and refuses one that is too large before it is sent.
"use strict";

const chooser = document.querySelector("#upload [name=file]");

function checkSize() {
  const tooLarge = chooser.files[0]?.size > Number(chooser.dataset.maxBytes);
  chooser.setCustomValidity(tooLarge ? "A file may be at most 1 GiB. Export fewer sessions at a time." : "");
  chooser.reportValidity();
}

if (chooser) {
  chooser.addEventListener("change", checkSize);
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (event.target.matches?.("input") || event.dataTransfer.files.length !== 1) return;
    event.preventDefault();
    chooser.files = event.dataTransfer.files;
    chooser.focus();
    checkSize();
  });
}
