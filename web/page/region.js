// A box on a page, drawn with the pointer or the keyboard. A region is "x%,y%,width%,height%".

import { arrow, h } from "./parts.js";

/** A drag narrower than this, in percent of the page, is a click. */
const SMALLEST = 2;
const STEP = 2;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const parse = (region) => region?.split(",").map(parseFloat);

function place(box, sides) {
  box.hidden = !sides;
  ["left", "top", "width", "height"].forEach((side, at) => (box.style[side] = `${sides?.[at]}%`));
}

/** The outline of `region`, to lay over its page. */
export function outline(region) {
  const box = h("div", { class: "box" });
  place(box, parse(region));
  return box;
}

/** Wraps `image` so that a box can be drawn on it. `choose` gets each new region. */
export function sheet(image, region, choose) {
  const box = outline(region);
  const label = "The query. Press Enter for a box, move it with the arrows, size it with Shift, and press Enter again.";
  const element = h("div", { class: "sheet", tabindex: 0, role: "application", "aria-label": label }, image, box);
  let sides = parse(region);
  let anchor;
  const show = (changed) => place(box, (sides = changed));
  const commit = () => choose(sides?.map((side) => `${side.toFixed(1)}%`).join(","));
  const point = (event) => {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((at) => clamp(100 * at, 0, 100));
  };

  element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    anchor = point(event);
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => {
    if (!anchor) return;
    const [x, y] = point(event);
    show([Math.min(x, anchor[0]), Math.min(y, anchor[1]), Math.abs(x - anchor[0]), Math.abs(y - anchor[1])]);
  };
  element.onpointerup = (event) => {
    if (!anchor) return;
    if (point(event).some((at, axis) => Math.abs(at - anchor[axis]) < SMALLEST)) show(undefined);
    anchor = undefined;
    commit();
  };
  element.onkeydown = (event) => {
    const direction = arrow(event);
    if (event.key === "Enter" && sides) commit();
    else if (event.key === "Enter" || event.key === "b") show(sides ?? [10, 10, 80, 40]);
    else if (direction && sides) show(nudged(sides, direction, event.shiftKey));
    else return;
    event.preventDefault();
  };
  return element;
}

function nudged([x, y, width, height], [dx, dy], resize) {
  return resize
    ? [x, y, clamp(width + STEP * dx, SMALLEST, 100 - x), clamp(height + STEP * dy, SMALLEST, 100 - y)]
    : [clamp(x + STEP * dx, 0, 100 - width), clamp(y + STEP * dy, 0, 100 - height), width, height];
}
