// Shows the view that the address names, and handles what works everywhere: keys and dropped scans.

import { call, link } from "./api.js";
import { hands, pages, skipped } from "./browse.js";
import { compare } from "./compare.js";
import { arrow, moveFocus, notice } from "./parts.js";
import { search } from "./search.js";

const views = new Map(Object.entries({ pages, hands, skipped, search, compare }));
const $ = (selector) => document.querySelector(selector);
const main = $("main");
const archive = call("archive");

/** The lists and searches that were left, by address, so that going back finds them as they were. */
const left = new Map();
const MOST_LEFT = 20;
let current;

async function route({ oldURL } = {}) {
  if (current && !current.matches(".compare, .notice")) {
    left.set(new URL(oldURL).hash, { element: current, scroll: main.scrollTop, focus: document.activeElement });
    if (left.size > MOST_LEFT) left.delete(left.keys().next().value);
  }
  current = undefined;
  const address = location.hash;
  const [view, values] = address.slice(1).split("?");
  const tab = views.has(view) ? view : "pages";
  for (const anchor of document.querySelectorAll("nav a")) anchor.ariaCurrent = anchor.hash === `#${tab}` ? "page" : null;

  const kept = left.get(address);
  left.delete(address);
  const waiting = notice(tab === "hands" ? "Grouping the pages into hands…" : "Loading…", "status");
  main.replaceChildren(waiting);
  const draw = () => views.get(tab)(Object.fromEntries(new URLSearchParams(values)));
  const element = kept?.element ?? (await draw().catch((error) => notice(error.message, "alert")));
  if (!waiting.isConnected) return;
  main.replaceChildren((current = element));
  main.scrollTop = kept?.scroll ?? 0;
  const focus = element.contains(kept?.focus ?? null) ? kept.focus : element.querySelector("[autofocus]");
  (focus ?? main).focus({ preventScroll: true });
}

async function upload(file) {
  if (!file) return;
  main.replaceChildren(notice(`Reading ${file.name}…`, "status"));
  try {
    const { upload_limit } = await archive;
    if (file.size > upload_limit) throw new Error(`${file.name} is over ${upload_limit / 2 ** 20} MiB. Use \`ductus search\` for it.`);
    const { source } = await call("uploads", { name: file.name }, { method: "POST", body: file });
    location.hash = link("search", { source });
  } catch (error) {
    // Under an address of its own, so that the tabs and the back button lead away from it.
    history.pushState(null, "", "#upload");
    main.replaceChildren((current = notice(error.message, "alert")));
  }
}

function onKey(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  const typing = event.target.matches("input[type=search], select");
  const leavesFilter = event.target.type === "search" && ["ArrowDown", "Enter"].includes(event.key);
  if (typing && !leavesFilter) return;
  const direction = leavesFilter ? [0, 1] : arrow(event);
  const button = [...document.querySelectorAll("[data-keys]")].find((each) => each.dataset.keys.split(" ").includes(event.key));
  const actions = {
    1: () => (location.hash = "pages"),
    2: () => (location.hash = "hands"),
    3: () => (location.hash = "skipped"),
    "/": () => $("input[type=search]")?.focus(),
    "?": () => $("#keys").showModal(),
    u: () => $("#file").click(),
    b: () => ($(".sheet")?.focus(), $(".sheet")?.onkeydown(event)),
    Escape: () => location.hash && history.back(),
  };
  const action = direction && $(".card") ? () => moveFocus(direction) : button ? () => button.click() : actions[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

addEventListener("hashchange", route);
addEventListener("keydown", onKey);
addEventListener("paste", (event) => upload(event.clipboardData.files[0]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("#drop").hidden = !event.dataTransfer.types.includes("Files");
});
addEventListener("dragleave", (event) => event.relatedTarget || ($("#drop").hidden = true));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("#drop").hidden = true;
  upload(event.dataTransfer.files[0]);
});
$("#choose").onclick = () => $("#file").click();
$("#show-keys").onclick = () => $("#keys").showModal();
$("#file").onchange = ({ target }) => {
  upload(target.files[0]);
  // Otherwise choosing the same file again would be no change.
  target.value = "";
};

route();
const about = await archive;
document.title = `${about.name} · ductus`;
$("#archive").textContent = about.name;
$("#page-count").textContent = about.pages.toLocaleString("en");
$("#skipped-count").textContent = about.skipped.toLocaleString("en");
