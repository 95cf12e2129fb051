// The three lists: the archive's pages, its hands, and what was skipped.

import { call, link, pageSource } from "./api.js";
import { card, counted, endless, h, notice } from "./parts.js";

const pageCard = (id) => card(id, link("search", { source: pageSource(id) }));

export async function pages({ hand, filter = "" }) {
  const [results, count] = [h("div"), h("span", { class: "faint push" })];
  const input = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", value: filter });
  async function show(filter) {
    const grid = h("div", { class: "grid" });
    const total = await endless(grid, (offset) => call("pages", { hand, filter, offset }), pageCard);
    if (filter !== input.value) return;
    count.textContent = `${counted(total, "page")}. Open one to see what else its hand wrote.`;
    results.replaceChildren(total ? grid : notice("No page has that in its name."));
  }
  input.addEventListener("input", () => {
    history.replaceState(history.state, "", link("pages", { hand, filter: input.value }));
    show(input.value);
  });
  await show(filter);
  return h("div", {}, h("div", { class: "bar" }, h("h1", {}, hand ? `Hand ${hand}` : "Pages"), count, input), results);
}

export async function hands() {
  const list = h("div");
  const draw = ({ hand, pages, first }) => {
    const all = pages > first.length && h("a", { href: link("pages", { hand }) }, "Show all");
    const bar = h("div", { class: "bar" }, h("h2", {}, `Hand ${hand}`), h("span", { class: "faint" }, counted(pages, "page")), all);
    return h("section", { class: "hand" }, bar, h("div", { class: "grid" }, ...first.map(pageCard)));
  };
  const total = await endless(list, (offset) => call("hands", { offset }), draw);
  const summary = h("span", { class: "faint" }, `${counted(total, "group")}, the largest first. They are proposals: check them by eye.`);
  return h("div", {}, h("div", { class: "bar" }, h("h1", {}, "Hands"), summary), list);
}

export async function skipped() {
  const rows = h("tbody");
  const draw = ({ id, reason }) => h("tr", {}, h("td", {}, id), h("td", {}, reason));
  const total = await endless(rows, (offset) => call("skipped", { offset }), draw);
  if (!total) return notice("Nothing was skipped: every page can be searched.");
  const summary = h("span", { class: "faint" }, `${counted(total, "page")} that no search will find.`);
  const head = h("thead", {}, h("tr", {}, h("th", {}, "Page"), h("th", {}, "Reason")));
  return h("div", {}, h("div", { class: "bar" }, h("h1", {}, "Skipped"), summary), h("table", {}, head, rows));
}
