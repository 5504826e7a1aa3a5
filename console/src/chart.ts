// A line or bar chart on a canvas. Its legend gives the values under the pointer, or the last ones.

import { fill, fitCanvas, h } from "./dom.js";

export const COLOURS = ["#4fd6b0", "#6aa9ff", "#f5b955", "#f27d8e", "#b79bff", "#8fd45f"];

export interface Plot {
  /** Rising numbers for lines; for bars, their positions from 0. */
  xs: number[];
  series: { name: string; values: (number | null)[]; colour?: string }[];
  bars?: boolean;
  /** The left edge, if that is not the first x. */
  from?: number;
  xText: (x: number) => string;
  yText: (y: number) => string;
}

const MARGIN = { left: 62, right: 10, top: 8, bottom: 22 };

/** Round bounds that include 0, and the step between marks. */
function axis(plot: Plot): [low: number, high: number, step: number] {
  let [low, high] = [0, 0];
  for (const value of plot.series.flatMap(({ values }) => values)) {
    [low, high] = [Math.min(low, value ?? 0), Math.max(high, value ?? 0)];
  }
  if (low === high) return [0, 1, 1];
  const rough = high / 4 - low / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough)! * power;
  return [Math.floor(low / step) * step, Math.ceil(high / step) * step, step];
}

/** About `room` places for labels. One that is near a point moves to it, so its label is exact. */
function marksAcross({ xs, bars }: Plot, first: number, last: number, room: number): number[] {
  const count = Math.max(2, Math.floor(room));
  if (bars) return xs.filter((_, at) => at % Math.ceil(xs.length / count) === 0);
  const gap = (last - first) / (count - 1);
  const inner = Array.from({ length: count - 2 }, (_, at) => {
    const even = first + gap * (at + 1);
    const nearest = xs.reduce((a, b) => (Math.abs(a - even) < Math.abs(b - even) ? a : b));
    return Math.abs(nearest - even) < gap / 3 ? nearest : even;
  });
  return [...new Set([first, ...inner, last])];
}

export class Chart {
  private readonly canvas = h("canvas");
  private readonly legend = h("div", "legend");
  readonly element = h("div", "chart", this.legend, h("div", "plot", this.canvas));
  private plot?: Plot;
  private pointer?: number;

  constructor(signal: AbortSignal) {
    fitCanvas(this.canvas, signal, () => this.draw());
    this.canvas.onpointermove = this.canvas.onpointerleave = (event) => {
      this.pointer = event.type === "pointermove" ? event.offsetX : undefined;
      this.draw();
    };
  }

  show(plot: Plot): void {
    this.plot = plot;
    this.draw();
  }

  private draw(): void {
    const { plot, canvas, pointer } = this;
    if (!plot) return;
    const pen = canvas.getContext("2d")!;
    const [left, right] = [MARGIN.left, canvas.clientWidth - MARGIN.right];
    const [top, bottom] = [MARGIN.top, canvas.clientHeight - MARGIN.bottom];
    const [low, high, step] = axis(plot);
    const pad = plot.bars ? 0.5 : 0;
    const [first, last] = [(plot.from ?? plot.xs[0] ?? 0) - pad, (plot.xs.at(-1) ?? 0) + pad];
    const toX = (x: number) => left + (right - left) * ((x - first) / (last - first) || 0);
    const toY = (y: number) => bottom - (bottom - top) * ((y - low) / (high - low));
    pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);

    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    pen.textAlign = "right";
    for (let mark = 0; mark <= Math.min(10, Math.round((high - low) / step)); mark++) {
      const y = Math.round(toY(low + mark * step));
      pen.fillStyle = "#222b37";
      pen.fillRect(left, y, right - left, 1);
      pen.fillStyle = "#8794a6";
      pen.fillText(plot.yText(low + mark * step), left - 8, y);
    }
    const marks = plot.xs.length ? marksAcross(plot, first, last, (right - left) / 130) : [];
    for (const x of marks) {
      pen.textAlign = x === first ? "left" : x === last ? "right" : "center";
      pen.fillText(plot.xText(x).slice(0, 20), toX(x), bottom + 14);
    }

    const colours = plot.series.map(({ colour }, at) => colour ?? COLOURS[at % COLOURS.length]!);
    for (const [at, { values }] of [...plot.series.entries()].reverse()) {
      const points = values.map((y, i) =>
        y === null ? null : ([toX(plot.xs[i]!), toY(y)] as const),
      );
      pen.fillStyle = pen.strokeStyle = colours[at]!;
      if (!plot.bars) {
        trace(pen, points, at === 0 ? toY(0) : undefined);
        continue;
      }
      const width = Math.min(48, (0.8 * (toX(1) - toX(0))) / plot.series.length);
      for (const [x, y] of points.filter((point) => point !== null)) {
        pen.fillRect(x + width * (at - plot.series.length / 2), y, width * 0.94, toY(0) - y);
      }
    }

    let read = plot.xs.length - 1;
    if (pointer !== undefined && read >= 0) {
      const distance = (at: number) => Math.abs(toX(plot.xs[at]!) - pointer);
      read = plot.xs.reduce((best, _, at) => (distance(at) < distance(best) ? at : best), read);
      pen.fillStyle = "#8794a6";
      pen.fillRect(toX(plot.xs[read]!), top, 1, bottom - top);
    }
    const entries = plot.series.map(({ name, values }, at) => {
      const [swatch, value] = [h("i"), values[read] ?? null];
      swatch.style.background = colours[at]!;
      return h(
        "span",
        "",
        swatch,
        `${name} `,
        h("b", "", value === null ? "–" : plot.yText(value)),
      );
    });
    const place = pointer !== undefined && read >= 0 && h("time", "", plot.xText(plot.xs[read]!));
    fill(this.legend, ...entries, place);
  }
}

/** A line with gaps where there is no value, shaded down to `floor` if that is given. */
function trace(
  pen: CanvasRenderingContext2D,
  points: (readonly [number, number] | null)[],
  floor?: number,
): void {
  pen.lineWidth = 1.6;
  pen.lineJoin = "round";
  for (let start = 0, end; start < points.length; start = end + 1) {
    for (end = start; points[end];) end++;
    const run = points.slice(start, end).filter((point) => point !== null);
    if (run.length === 1) pen.fillRect(run[0]![0] - 1.5, run[0]![1] - 1.5, 3, 3);
    if (run.length < 2) continue;
    pen.beginPath();
    run.forEach(([x, y]) => pen.lineTo(x, y));
    pen.stroke();
    if (floor === undefined) continue;
    pen.lineTo(run.at(-1)![0], floor);
    pen.lineTo(run[0]![0], floor);
    pen.globalAlpha = 0.12;
    pen.fill();
    pen.globalAlpha = 1;
  }
}
