// Draws the groups and the changes that pass the filters, a screenful at a time. What users wrote only ever becomes a text node.
"use strict";

/**
 * @typedef {{ action: string, size: number, text: string }} Group
 * @typedef {{ name: string, action: string, module: string, type: string, root: string, group: number, cause: string, diff: string }} Change
 * @typedef {"action" | "module" | "type" | "root"} Facet
 */

const SCREENFUL = 100;
/** An option's value, which no name can have. */
const ALL = "\n";
/** @type {Facet[]} */
const FACETS = ["action", "module", "type", "root"];
/** @type {Record<string, string>} */
const ACTION_NAMES = { delete: "destroy", remove: "forget", drift: "outside" };
/** @type {[RegExp, string][]} */
const LINE_TONES = [
  [/^\s*([-+.]\/[-+]) |# forces replacement$|^\s*forced by /, "replace"],
  [/^\s*\+ /, "create"],
  [/^\s*- /, "delete"],
  [/^\s*~ /, "update"],
  [/^\s*(cause[ :]|<= )/, "cause"],
  [/^\s*(#|\(|known after apply:|no longer set:)/, "comment"],
];

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page has no ${id}.`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[K]}
 */
function make(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @type {{ groups: Group[], changes: Change[] }} */
const plan = JSON.parse(element("data", HTMLScriptElement).text);
const form = element("filters", HTMLFormElement);
const search = element("search", HTMLInputElement);
const searched = plan.changes.map((change) => `${change.name}\n${change.cause}\n${change.diff}`.toLowerCase());

/**
 * @param {string} text
 * @returns {HTMLPreElement}
 */
function coloured(text) {
  const block = make("pre", "");
  for (const line of text.trimEnd().split("\n")) {
    const tone = LINE_TONES.find(([pattern]) => pattern.test(line));
    block.append(tone ? make("span", tone[1], line) : line, "\n");
  }
  return block;
}

/**
 * @param {Change} change
 * @param {boolean} isOpen
 * @returns {HTMLElement}
 */
function changeRow(change, isOpen) {
  const action = make("b", "", ACTION_NAMES[change.action] ?? change.action);
  const row = make("details", change.action, make("summary", "", action, change.name));
  const fill = () => {
    if (row.childElementCount === 1) row.append(coloured(change.cause ? `  cause: ${change.cause}\n${change.diff}` : change.diff));
  };
  row.addEventListener("toggle", fill);
  row.open = isOpen;
  if (isOpen) fill();
  return row;
}

/**
 * @param {Group} group
 * @param {Change[]} members Those that pass the filters.
 * @returns {HTMLElement}
 */
function groupCard(group, members) {
  const whole = group.size === 1 ? "Its diff" : `${group.size} diffs`;
  const button = make("button", "", members.length < group.size ? `${members.length} of ${whole}` : whole);
  button.addEventListener("click", () => {
    drawChanges(members, "Changes of one group");
    element("every-title", HTMLElement).focus();
  });
  return make("article", `card ${group.action}`, coloured(group.text), button);
}

/**
 * Replaces the list's content. A button at its end adds the next screenful, and hands the focus on to it.
 * @template T
 * @param {HTMLElement} list
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} draw
 */
function drawList(list, items, draw) {
  /** @param {number} start */
  const extend = (start) => {
    const rows = items.slice(start, start + SCREENFUL).map(draw);
    const left = items.length - start - rows.length;
    list.append(...rows);
    if (left > 0) {
      const more = make("button", "more", `Show ${Math.min(left, SCREENFUL)} more of ${left}`);
      more.addEventListener("click", () => {
        const next = extend(start + SCREENFUL)[0]?.querySelector("summary, button");
        more.remove();
        if (next instanceof HTMLElement) next.focus();
      });
      list.append(more);
    }
    return rows;
  };
  list.replaceChildren(items.length === 0 ? make("p", "", "Nothing matches.") : "");
  extend(0);
}

/**
 * @param {Change[]} changes
 * @param {string} title
 */
function drawChanges(changes, title) {
  element("every-title", HTMLElement).textContent = title;
  drawList(element("changes", HTMLElement), changes, (change) => changeRow(change, changes.length <= 3));
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = FACETS.map((facet) => ({ facet, value: element(facet, HTMLSelectElement).value })).filter(({ value }) => value !== ALL);
  const changes = plan.changes.filter(
    (change, at) => chosen.every(({ facet, value }) => change[facet] === value) && words.every((word) => searched[at].includes(word)),
  );
  /** @type {Map<number, Change[]>} */
  const members = new Map();
  for (const change of changes) {
    const group = members.get(change.group) ?? [];
    members.set(change.group, group);
    group.push(change);
  }
  drawList(element("groups", HTMLElement), [...members], ([group, all]) => groupCard(plan.groups[group], all));
  drawChanges(changes, changes.length < plan.changes.length ? "Matching changes" : "Every change");
  element("status", HTMLOutputElement).textContent = `${changes.length} of ${plan.changes.length} changes`;
}

/** @param {Facet} facet */
function offer(facet) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const change of plan.changes) counts.set(change[facet], (counts.get(change[facet]) ?? 0) + 1);
  const select = element(facet, HTMLSelectElement);
  select.add(new Option("All", ALL));
  for (const value of facet === "action" ? counts.keys() : [...counts.keys()].sort()) {
    const name = facet === "action" ? (ACTION_NAMES[value] ?? value) : value || "root module";
    select.add(new Option(`${name} (${counts.get(value)})`, value));
  }
  if (facet === "root" && counts.has("")) select.closest("label")?.setAttribute("hidden", "");
}

/** @param {string} text */
function searchFor(text) {
  for (const facet of FACETS) element(facet, HTMLSelectElement).value = ALL;
  search.value = text;
  filter();
}

/** @param {Event} event */
function pickFromPicture(event) {
  const box = event.target instanceof Element ? event.target.closest("[data-search]") : null;
  if (!box || (event instanceof KeyboardEvent && event.key !== "Enter" && event.key !== " ")) return;
  event.preventDefault();
  searchFor(box.getAttribute("data-search") ?? "");
  element("every-title", HTMLElement).focus();
}

function switchTheme() {
  const { classList } = document.documentElement;
  const isDark = classList.contains("dark") || (!classList.contains("light") && matchMedia("(prefers-color-scheme: dark)").matches);
  classList.toggle("dark", !isDark);
  classList.toggle("light", isDark);
}

function start() {
  FACETS.forEach(offer);
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    searchFor("");
  });
  element("theme", HTMLElement).addEventListener("click", switchTheme);
  document.addEventListener("click", pickFromPicture);
  document.addEventListener("keydown", pickFromPicture);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
  for (const id of ["filters", "appendices", "every"]) element(id, HTMLElement).hidden = false;
  element("plain", HTMLElement).remove();
  filter();
}

// Without changes of objects, the plain digest says all.
if (plan.changes.length > 0) start();
