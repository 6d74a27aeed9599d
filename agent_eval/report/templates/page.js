// A link into a folded part unfolds it, and takes the keyboard there.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  for (let part = target; part; part = part.parentElement) {
    part.hidden = false;
    if (part.tagName === "DETAILS") part.open = true;
  }
  const stop = target.tagName === "DETAILS" ? target.firstElementChild : target;
  if (stop === target) target.tabIndex = -1;
  target.scrollIntoView();
  stop.focus({ preventScroll: true });
}
addEventListener("hashchange", reveal);
addEventListener("click", (event) => event.target.closest("a")?.href === location.href && reveal());
reveal();

for (const box of document.querySelectorAll("input[data-filter]")) {
  box.hidden = false;
  box.addEventListener("input", () => {
    for (const item of document.querySelectorAll(box.dataset.filter)) {
      item.hidden = !item.firstElementChild.textContent.toLowerCase().includes(box.value.toLowerCase());
    }
  });
}
