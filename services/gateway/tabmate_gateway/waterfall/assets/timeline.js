// Above the rows: the whole trace in miniature, where dragging zooms, and the axis of the part in view.

import { element } from "./dom.js";

export function drawOverview(overview, trace) {
  const canvas = overview.querySelector("canvas");
  const [width, height] = [overview.clientWidth, overview.clientHeight].map((size) => size * devicePixelRatio);
  Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  const colours = [...new Set(trace.services.values())].map((number) => resolved(canvas, `--colour-${number}`));
  const failed = resolved(canvas, "--failed");
  const rows = trace.rows(() => true, new Set());
  const step = Math.min(height / rows.length, 4 * devicePixelRatio);
  rows.forEach((span, index) => {
    pen.fillStyle = span.error === null ? colours[span.colour] : failed;
    const [left, length] = [span.start_ms, span.duration_ms].map((ms) => (ms / trace.length) * width);
    pen.fillRect(left, index * step, Math.max(length, 1), Math.max(step * 0.75, 1));
  });
}

/** A canvas cannot choose between a variable's light and dark values, but its element can. */
function resolved(canvas, variable) {
  canvas.style.color = `var(${variable})`;
  return getComputedStyle(canvas).color;
}

export function drawZoom(overview, axis, trace, [from, to]) {
  const share = (ms, start, length) => `${((ms - start) / length) * 100}%`;
  Object.assign(overview.querySelector("i").style, {
    left: share(from, 0, trace.length),
    width: share(to, from, trace.length),
  });

  const rough = (to - from) / Math.max(2, axis.clientWidth / 80);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const [unit, size] = step >= 500 ? ["s", 1000] : ["ms", 1];
  const ticks = [];
  for (let count = Math.ceil(from / step); count * step < to - step / 2; count++) {
    const tick = element("span", {}, `${Number(((count * step) / size).toPrecision(12))} ${unit}`);
    tick.style.left = share(count * step, from, to - from);
    ticks.push(tick);
  }
  axis.replaceChildren(...ticks);
}

/** Calls `zoom(from, to)` as a range is dragged out, and with the whole trace on a plain click. */
export function onDrag(overview, trace, zoom) {
  const timeAt = (x) => {
    const { left, width } = overview.getBoundingClientRect();
    return Math.min(Math.max((x - left) / width, 0), 1) * trace.length;
  };
  let start;
  overview.addEventListener("pointerdown", (event) => {
    overview.setPointerCapture(event.pointerId);
    start = event.clientX;
    zoom(0, trace.length);
  });
  overview.addEventListener("pointermove", (event) => {
    if (!overview.hasPointerCapture(event.pointerId) || Math.abs(event.clientX - start) < 4) return;
    zoom(timeAt(Math.min(start, event.clientX)), timeAt(Math.max(start, event.clientX)));
  });
}
