// Keyboard shortcuts. An element with data-key answers to that key; the pages work without this script too.
const typing = (target) => target.matches("select, input:not([type=radio], [type=checkbox])");

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || typing(event.target)) return;

  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[event.key];
  if (step) return rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();

  const target = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

document.querySelector("[data-agree]")?.addEventListener("click", ({ currentTarget: button }) => {
  button.form.elements.label.value = button.dataset.agree;
  button.form.requestSubmit();
});
