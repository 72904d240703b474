// Selection, keys and refreshing. Every page works without this file.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const ticks = (within) => all("input[name=id]:enabled", within);
const selection = () => ticks().filter((tick) => tick.checked).map((tick) => tick.value);
const coveredBy = (box) => ticks(box.closest(".group") ?? document);

// Only a record's own box is ever sent. The boxes of groups and of the page merely mirror those.
function showSelection() {
  for (const box of all("#all, [data-group]")) {
    const covered = coveredBy(box);
    const some = covered.some((tick) => tick.checked);
    box.checked = some && covered.every((tick) => tick.checked);
    box.indeterminate = some && !box.checked;
  }
  one("#selected")?.replaceChildren(`${selection().length || "Nothing"} selected`);
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("#all, [data-group]")) coveredBy(target).forEach((tick) => (tick.checked = target.checked));
  showSelection();
});

const currentRow = () => document.activeElement.closest(".row:not(.head)");

function move(step) {
  const rows = all(".row:not(.head)").filter((row) => !row.closest("details:not([open])"));
  rows[Math.min(Math.max(rows.indexOf(currentRow()) + step, 0), rows.length - 1)]?.focus();
}

// No key decides by itself: a and r go to the button, and Enter presses it.
const keys = {
  j: () => move(1),
  k: () => move(-1),
  x: () => currentRow()?.querySelector("input")?.click(),
  "*": () => one("#all")?.click(),
  o: () => (currentRow()?.querySelector("a.title") ?? currentRow()?.parentElement.querySelector("summary"))?.click(),
  a: () => one("#approve")?.focus(),
  r: () => one("#reject")?.focus(),
  "/": () => one("#search")?.focus(),
  Escape: () => {
    ticks().forEach((tick) => (tick.checked = false));
    showSelection();
  },
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(keys, event.key)) {
    event.preventDefault();
    keys[event.key]();
  }
});

// morph changes a node in place to match another, so that focus, folds, ticks and typed text stay.
// An element marked data-own belongs to this script.
function morph(shown, next) {
  if (shown === next) return;
  if (shown.nodeValue !== next.nodeValue) shown.nodeValue = next.nodeValue;
  if (!next.attributes || next.hasAttribute("data-own")) return;
  for (const name of shown.getAttributeNames()) if (name !== "open" && !next.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of next.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const key = (node) => node.getAttribute?.("id") ?? node.nodeName;
  const rest = [...shown.childNodes];
  for (const child of [...next.childNodes]) {
    const at = rest.findIndex((node) => key(node) === key(child));
    if (at < 0 || (at > 0 && key(child) === child.nodeName)) {
      shown.insertBefore(child, rest[0] ?? null);
    } else {
      rest.splice(0, at).forEach((node) => node.remove());
      morph(rest.shift(), child);
    }
  }
  rest.forEach((node) => node.remove());
}

// An offer is something that a button on the page can decide.
const offers = (within) => new Map(all("[data-offer]", within).map((element) => [element.dataset.offer, element]));
const without = (these, those) => [...these].filter(([key]) => !those.has(key)).map(([, element]) => element);

function leftOut(gone, come) {
  const parts = [gone.length && `${gone.length} changed or decided`, come.length && `${come.length} new`].filter(Boolean);
  return parts.length ? `Left out: ${parts.join(", ")}.` : "";
}

// A pull request has no offer between two of its commits, and the next one must still be taken in.
let offered = offers(document).size > 0;

// update never adds to what the buttons decide, and moves no row, until the person takes the changes in.
function update(page, takeIn) {
  const shown = offers(document);
  const next = offers(page);
  const gone = without(shown, next);
  const come = without(next, shown);
  const hold = !takeIn && offered && (come.length > 0 || gone.some((offer) => offer.matches(".row")));
  document.title = page.title;
  for (const group of all(".group")) {
    const inGroup = (row) => row.closest(".group")?.id === group.id;
    one(".left-out", group).textContent = hold ? leftOut(gone.filter(inGroup), come.filter(inGroup)) : "";
  }
  if (hold) {
    // What is known about an offer stays current, since its button still works.
    for (const part of all("[data-current]")) morph(part, page.getElementById(part.id) ?? part);
    for (const [key, offer] of shown) if (next.has(key) && offer.matches(".row")) morph(offer, next.get(key));
    gone.forEach(withdraw);
    one("#changed .left-out")?.replaceChildren(leftOut(gone, come));
  } else {
    const chosen = selection();
    morph(document.body, page.body);
    ticks().forEach((tick) => (tick.checked = chosen.includes(tick.value)));
    if (takeIn) without(offers(document), shown).forEach(markNew);
    offered = next.size > 0 || (offered && !takeIn);
  }
  one("#changed")?.toggleAttribute("hidden", !hold);
  showSelection();
}

function withdraw(offer) {
  offer.classList.add("gone");
  for (const control of all("[type=checkbox], button", offer)) Object.assign(control, { checked: false, disabled: true });
  const button = offer.closest(".group")?.querySelector("[name=group]");
  if (!button) return;
  const ids = button.value.split(" ").filter((id) => id !== one("[name=id]", offer).value);
  Object.assign(button, { value: ids.join(" "), textContent: `Approve ${ids.length}`, disabled: !ids.length });
}

function markNew(offer) {
  one(".new", offer)?.removeAttribute("hidden");
  offer.closest("details")?.setAttribute("open", "");
}

let timer;
function schedule() {
  clearTimeout(timer);
  const seconds = Number(document.body.dataset.refresh);
  if (seconds) timer = setTimeout(refresh, seconds * 1000);
}

async function refresh(takeIn) {
  if (Number(document.body.dataset.refresh) && !document.hidden) {
    // Rows that newer ones have pushed to the next page still count as shown.
    const keep = takeIn ? selection() : all("input[name=id]").map((tick) => tick.value);
    const address = new URL(location.href);
    if (keep.length) address.searchParams.set("keep", keep.join(" "));
    const html = await fetch(address, { signal: AbortSignal.timeout(30000) }).then((answer) => answer.ok && answer.text()).catch(() => false);
    if (html) update(new DOMParser().parseFromString(html, "text/html"), takeIn);
    one("#stale").hidden = Boolean(html);
  }
  schedule();
}

document.addEventListener("click", (event) => {
  // The second half of a double click may have landed on the next page.
  if (event.detail > 1 && event.target.closest("a, button")) event.preventDefault();
  else if (event.target.matches("#take-in")) refresh(true);
});

// A confirmation takes a moment to arm, so that the tap that asked for it cannot also give it.
for (const button of all("[data-wait]")) {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), 700);
}

document.addEventListener("visibilitychange", () => refresh());
// Back may restore a result whose button has been pressed since.
addEventListener("pageshow", ({ persisted }) => (persisted && one("#again") ? location.reload() : showSelection()));
document.documentElement.classList.add("scripted");
showSelection();
schedule();
