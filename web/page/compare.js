// A query and one of its matches, side by side, to zoom and pan.

import { call, link, pageSource } from "./api.js";
import { arrow, h, name, notice, picture } from "./parts.js";
import { outline } from "./region.js";
import { matches } from "./search.js";

const ZOOM_STEP = 1.4;
const MOST_ZOOM = 40;
const PAN_STEP = 60;

/** One page in a window. At zoom 1 it fits, and `x` and `y` are its centre's offset in pixels. */
class Pane {
  constructor(source, title, region) {
    this.image = picture(source, "page", (reason) => this.window.replaceChildren(notice(reason, "alert")));
    this.sheet = h("div", {}, this.image, outline(region));
    this.window = h("div", { class: "window", tabindex: 0, role: "img", "aria-label": title }, this.sheet);
    const more = h("a", { href: link("search", { source }) }, "Search with this page");
    this.element = h("div", { class: "pane" }, this.window, h("div", { class: "caption" }, name(title), more));
    this.image.onload = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.window);
    this.fit();
  }

  fit() {
    Object.assign(this, { zoom: 1, x: 0, y: 0 }).draw();
  }

  pan(dx, dy) {
    Object.assign(this, { x: this.x + dx, y: this.y + dy }).draw();
  }

  /** Zooms about a point, given from the window's centre, which stays where it is. */
  magnify(factor, [x, y] = [0, 0]) {
    const zoom = Math.min(Math.max(this.zoom * factor, 1), MOST_ZOOM);
    const change = zoom / this.zoom;
    Object.assign(this, { zoom, x: x + (this.x - x) * change, y: y + (this.y - y) * change }).draw();
  }

  draw() {
    const { naturalWidth, naturalHeight } = this.image;
    const { clientWidth, clientHeight } = this.window;
    if (!naturalWidth) return;
    const scale = this.zoom * Math.min(clientWidth / naturalWidth, clientHeight / naturalHeight);
    const [width, height] = [naturalWidth * scale, naturalHeight * scale];
    // The page always covers the window's centre, so it cannot be lost.
    this.x = Math.min(Math.max(this.x, -width / 2), width / 2);
    this.y = Math.min(Math.max(this.y, -height / 2), height / 2);
    const [left, top] = [this.x + (clientWidth - width) / 2, this.y + (clientHeight - height) / 2];
    Object.assign(this.sheet.style, { left: `${left}px`, top: `${top}px`, width: `${width}px` });
  }
}

/** Gives `pane` its gestures, which move all of `moved()`. */
function listen(pane, moved) {
  const area = pane.window;
  const fromCentre = (event) => {
    const { left, top, width, height } = area.getBoundingClientRect();
    return [event.clientX - left - width / 2, event.clientY - top - height / 2];
  };
  const zoom = (event, factor) => moved().forEach((each) => each.magnify(factor, fromCentre(event)));
  area.onwheel = (event) => (event.preventDefault(), zoom(event, Math.exp(-event.deltaY / 400)));
  area.ondblclick = (event) => zoom(event, ZOOM_STEP ** 2);
  area.onpointerdown = (event) => area.setPointerCapture(event.pointerId);
  area.onpointermove = (event) => event.buttons && moved().forEach((each) => each.pan(event.movementX, event.movementY));
  area.onkeydown = (event) => {
    const [x, y] = arrow(event) ?? [];
    if (x === undefined) return;
    event.preventDefault();
    moved().forEach((each) => each.pan(-x * PAN_STEP, -y * PAN_STEP));
  };
}

export async function compare({ rank, ...query }) {
  const [about, found] = await Promise.all([call("about", { source: query.source }), matches(query)]);
  const match = found[rank - 1];
  if (!match) throw new Error("That match is no longer among the results.");
  const panes = [new Pane(query.source, about.name, query.region), new Pane(pageSource(match.id), match.id)];
  const together = h("input", { type: "checkbox", checked: true });
  panes.forEach((pane) => listen(pane, () => (together.checked ? panes : [pane])));
  panes[1].window.autofocus = true;

  const tool = (text, label, keys, act) =>
    h("button", { "aria-label": label, title: label, "data-keys": keys, onclick: () => panes.forEach(act) }, text);
  const step = (text, key, to) => {
    const onclick = () => location.replace(link("compare", { ...query, rank: to }));
    return h("button", { "data-keys": key, disabled: !found[to - 1], onclick }, text);
  };
  const bar = h(
    "div",
    { class: "bar" },
    h("h1", {}, `Match ${rank} of ${found.length}`),
    match.duplicate && h("span", { class: "badge" }, "duplicate"),
    h("span", { class: "faint push" }, `Score ${match.score.toFixed(3)}. Scroll to zoom, drag to pan.`),
    h("label", {}, together, " Move together"),
    tool("−", "Zoom out", "-", (pane) => pane.magnify(1 / ZOOM_STEP)),
    tool("+", "Zoom in", "+ =", (pane) => pane.magnify(ZOOM_STEP)),
    tool("Fit", "Fit the pages", "0", (pane) => pane.fit()),
    step("← Previous", "p", rank - 1),
    step("Next →", "n", Number(rank) + 1),
  );
  return h("div", { class: "compare" }, bar, h("div", { class: "panes" }, ...panes.map((pane) => pane.element)));
}
