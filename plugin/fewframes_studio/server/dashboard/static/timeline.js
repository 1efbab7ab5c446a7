// A video's timeline: a click shows that frame, and zooming fetches the stretch in more detail.

import { draw, fetchElement, get } from "./dashboard.js";

const SNAP_PIXELS = 5;
const timeline = document.getElementById("timeline");
const whole = document.getElementById("whole");
const panel = () => document.getElementById("frame");
let figure;
// Replies can overtake each other, and only the latest request counts.
const latest = { stretch: 0, frame: 0 };

function drawWithCursor() {
  const x = Number(panel().dataset.frame);
  const cursor = { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: "#1b2030", width: 1.5 } };
  return draw(timeline, { data: figure.data, layout: { ...figure.layout, shapes: [...figure.layout.shapes, cursor] } });
}

async function showStretch(query) {
  const turn = ++latest.stretch;
  const fresh = await (await get(`${timeline.dataset.source}?${new URLSearchParams(query)}`)).json();
  if (turn !== latest.stretch) return;
  figure = fresh;
  whole.hidden = !query;
  await drawWithCursor();
}

async function showFrame(query) {
  const turn = ++latest.frame;
  const fresh = await fetchElement(query, "frame");
  // With the picture at hand, boxes never sit on the wrong one, and nothing jumps.
  await Object.assign(new Image(), { src: fresh.querySelector("img").getAttribute("src") }).decode().catch(() => {});
  if (turn !== latest.frame) return;
  const focused = document.activeElement.getAttribute("aria-label");
  panel().replaceWith(fresh);
  [...fresh.querySelectorAll("[data-step]")].find((step) => step.getAttribute("aria-label") === focused)?.focus();
  history.replaceState(null, "", query);
  await drawWithCursor();
}

// Plotly's point is the one last hovered over, which lags behind a quick mouse. A near one is a mark or a spike.
function clickedFrame({ points: [point], event }) {
  const area = timeline.querySelector(".nsewdrag").getBoundingClientRect();
  const [first, last] = point.xaxis.range;
  const perPixel = (last - first) / area.width;
  const pointed = first + (event.clientX - area.left) * perPixel;
  return Math.round(Math.abs(point.x - pointed) < SNAP_PIXELS * perPixel ? point.x : pointed);
}

await showStretch();
timeline.on("plotly_click", (click) => showFrame(`?frame=${clickedFrame(click)}`));
timeline.on("plotly_relayout", ({ "xaxis.range[0]": first, "xaxis.range[1]": last }) => {
  if (first !== undefined && last !== undefined) showStretch({ first: Math.floor(first), last: Math.ceil(last) });
});
whole.addEventListener("click", () => showStretch());
document.addEventListener("click", (event) => {
  const step = event.target.closest?.("[data-step]");
  if (!step) return;
  event.preventDefault();
  showFrame(step.getAttribute("href"));
});
