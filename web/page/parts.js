// The pieces that the views are built from.

import { imageUrl, pageSource } from "./api.js";

/** Makes an element. Children that are strings become text, so no name is ever read as HTML. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

export const notice = (text, role) => h("p", { class: "notice", role }, text);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const name = (text) => h("span", { class: "name", title: text }, h("bdi", {}, text));

/** An image that, if it cannot be had, tells `explain` the server's reason. */
export function picture(source, size, explain) {
  const url = imageUrl(source, size);
  const onerror = async () => explain(await (await fetch(url)).text());
  return h("img", { loading: size === "thumbnail" && "lazy", src: url, alt: "", draggable: "false", onerror });
}

/** A page's thumbnail as a link, with `extras` beside its name. */
export function card(id, href, ...extras) {
  const image = picture(pageSource(id), "thumbnail", (reason) => (image.alt = reason));
  return h("a", { class: "card", href }, image, h("div", { class: "caption" }, name(id), ...extras));
}

/**
 * Fills `list` a batch at a time, as its end scrolls into view. `load(offset)` gives
 * `{ total, items }`, and `draw` makes each item's element. Resolves after the first batch.
 */
export async function endless(list, load, draw) {
  let offset = 0;
  const watcher = new IntersectionObserver(
    (entries) => entries.some((entry) => entry.isIntersecting) && more(),
    { root: document.querySelector("main"), rootMargin: "800px" },
  );
  async function more() {
    watcher.disconnect();
    const { total, items } = await load(offset);
    list.append(...items.map(draw));
    offset += items.length;
    if (offset < total) watcher.observe(list.lastElementChild);
    return total;
  }
  return more();
}

/** The direction of an arrow key, as [x, y]. */
export const arrow = (event) =>
  ({ ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] })[event.key];

/** Moves the focus to the thumbnail that lies next in a direction. */
export function moveFocus([x, y]) {
  const cards = [...document.querySelectorAll(".card")];
  const at = cards.indexOf(document.activeElement);
  if (at < 0) return cards[0]?.focus();
  if (x) return cards[at + x]?.focus();
  const from = cards[at].getBoundingClientRect();
  const distance = (card) => {
    const to = card.getBoundingClientRect();
    const ahead = (to.top - from.top) * y;
    return ahead > 1 ? ahead * 100 + Math.abs(to.left - from.left) : Infinity;
  };
  cards.reduce((best, card) => (distance(card) < distance(best) ? card : best), cards[at]).focus();
}
