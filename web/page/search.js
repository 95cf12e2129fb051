// A query beside its matches.

import { call, link } from "./api.js";
import { card, h, notice, picture } from "./parts.js";
import { sheet } from "./region.js";

const TOP = 24;
let last = {};

/** The matches of a query. The last answer is kept, since comparing steps through it. */
export async function matches({ source, region, exclude, rerank }) {
  const values = { source, region, exclude, rerank, top: TOP };
  const key = JSON.stringify(values);
  if (last.key !== key) last = { key, matches: await call("search", values) };
  return last.matches;
}

function matchCard(query, { id, score, duplicate }, rank) {
  const badge = duplicate && h("span", { class: "badge", title: "Probably another scan of the same page" }, "duplicate");
  const element = card(id, link("compare", { ...query, rank: rank + 1 }), badge, h("b", {}, score.toFixed(2)));
  const strength = h("div", { class: "strength" });
  strength.style.setProperty("--score", `${100 * Math.max(score, 0)}%`);
  element.append(strength);
  return element;
}

function choice(label, options, selected, choose) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === selected }, text));
  return h("select", { "aria-label": label, onchange: (event) => choose(event.target.value) }, ...items);
}

/** A chooser among the pages of a dropped file that has several. */
function pageChoice({ source }, pages) {
  const sourceOf = (page) => source.replace(/\d+$/, page);
  const options = Array.from({ length: pages }, (_, page) => [sourceOf(page), `Page ${page + 1}`]);
  return choice("Page of the file", options, source, (source) => location.replace(link("search", { source })));
}

export async function search(query) {
  const about = await call("about", { source: query.source });
  const [results, page] = [h("div", { "aria-live": "polite" }), h("div")];
  const whole = h("button", { onclick: () => update({ region: undefined }).then(drawPage) }, "Whole page");

  async function update(change) {
    const asked = (query = { ...query, ...change });
    history.replaceState(history.state, "", link("search", query));
    whole.hidden = !query.region;
    results.replaceChildren(notice("Searching…", "status"));
    const answer = await matches(query).then(
      (found) =>
        found.length
          ? h("div", { class: "grid" }, ...found.map((match, rank) => matchCard(asked, match, rank)))
          : notice("No other page is left to match."),
      (error) => notice(error.message, "alert"),
    );
    if (asked === query) results.replaceChildren(answer);
  }
  function drawPage() {
    const image = picture(query.source, "page", (reason) => page.replaceChildren(notice(reason, "alert")));
    page.replaceChildren(sheet(image, query.region, (region) => update({ region })));
  }

  const scopes = [["", "All pages"], ["file", "Other files"], ["folder", "Other folders"]];
  const scope = query.source.startsWith("page:") && choice("Where to look", scopes, query.exclude, (exclude) => update({ exclude }));
  const rerank = h("input", { type: "checkbox", checked: !!query.rerank, onchange: () => update({ rerank: rerank.checked }) });
  const title = h("div", { class: "bar" }, h("h1", { class: "push" }, about.name), about.pages > 1 && pageChoice(query, about.pages), whole);
  const hint = h("p", { class: "faint" }, "Several hands on the page? Drag a box around one, or press ", h("kbd", {}, "b"), ".");
  const rerankLabel = h("label", { title: "Let the matches vouch for each other" }, rerank, " Re-rank");
  const options = h("div", { class: "bar" }, h("h2", { class: "push" }, "Most alike"), rerankLabel, scope);
  drawPage();
  await update({});
  return h("div", { class: "search" }, h("section", {}, title, page, hint), h("section", {}, options, results));
}
