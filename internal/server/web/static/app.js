// Selection, keys and refreshing. Every page works without this file.
"use strict";

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const ticks = (within) => all("input[name=id]", within);
const selection = () => ticks().filter((tick) => tick.checked).map((tick) => tick.value);
const coveredBy = (box) => ticks(box.closest(".group") ?? document);

// Only a record's own box is ever sent. The boxes of groups and of the page merely mirror those.
function showSelection() {
  if (!one("#actions")) return;
  for (const box of all("#all, [data-group]")) {
    const covered = coveredBy(box);
    box.checked = covered.every((tick) => tick.checked);
    box.indeterminate = !box.checked && covered.some((tick) => tick.checked);
  }
  const count = selection().length;
  one("#selected").textContent = count ? `${count} selected` : "Nothing selected";
  one("#approve").disabled = one("#reject").disabled = !count;
  one("#actions").classList.toggle("idle", !count);
  one("#actions").hidden = !ticks().length;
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

// What the server last sent for each region, since the page's own copy changes as it is used.
const sent = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));

// offered names all that a button on the page could decide, in order.
const offered = () => [...ticks().map((tick) => tick.value), ...all("form.decide").map((form) => form.getAttribute("action"))].join();

// For a moment after the offer has changed, a click is more likely meant for what was there before.
const STEADY_AFTER = 1000;
let changedAt = -STEADY_AFTER;
document.addEventListener("submit", (event) => {
  if (event.submitter?.matches("[name=group], [name=action]") && performance.now() - changedAt < STEADY_AFTER) event.preventDefault();
});

function adopt(page) {
  const chosen = new Set(selection());
  const known = new Set(ticks().map((tick) => tick.value));
  const unfolded = all("details[open]").map((details) => details.id);
  const before = { offer: offered(), focus: document.activeElement.id, note: one("#note")?.value };
  for (const region of all("[data-live]")) {
    const next = page.getElementById(region.id);
    if (next && next.innerHTML !== sent.get(region.id)) {
      sent.set(region.id, next.innerHTML);
      region.replaceChildren(...next.childNodes);
    }
  }
  for (const details of all("details")) details.open = unfolded.includes(details.id);
  for (const tick of ticks()) {
    tick.checked = chosen.has(tick.value);
    if (known.has(tick.value)) continue;
    tick.closest(".row").classList.add("new");
    tick.closest("details")?.setAttribute("open", "");
  }
  if (one("#note")) one("#note").value = before.note ?? "";
  const changed = offered() !== before.offer;
  if (changed) changedAt = performance.now();
  const focused = document.getElementById(before.focus);
  if (!(changed && focused?.matches("button"))) focused?.focus({ preventScroll: true });
  document.title = page.title;
  document.body.dataset.refresh = page.body.dataset.refresh;
  showSelection();
}

let timer;
function schedule() {
  clearTimeout(timer);
  const seconds = Number(document.body.dataset.refresh);
  if (seconds) timer = setTimeout(refresh, seconds * 1000);
}

async function refresh() {
  // A link or a fold that has the keyboard's focus, and no id to find it by, would lose it.
  const busy = document.activeElement.matches("[data-live] :focus-visible:not([id])");
  if (Number(document.body.dataset.refresh) && !document.hidden && !busy) {
    try {
      const address = new URL(location.href);
      if (selection().length) address.searchParams.set("keep", selection().join(" "));
      const response = await fetch(address);
      if (response.ok) adopt(new DOMParser().parseFromString(await response.text(), "text/html"));
      one("#stale").hidden = response.ok;
    } catch {
      one("#stale").hidden = false;
    }
  }
  schedule();
}

document.addEventListener("visibilitychange", refresh);
addEventListener("pageshow", showSelection);
document.documentElement.classList.add("scripted");
showSelection();
schedule();
