// Shapes, in units of one tile.

export type Pen = CanvasRenderingContext2D;
export type Drawing = (pen: Pen) => void;

export function oval(
  pen: Pen,
  colour: string,
  x: number,
  y: number,
  wide: number,
  tall = wide,
): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.ellipse(x, y, wide, tall, 0, 0, 2 * Math.PI);
  pen.fill();
}

export function box(
  pen: Pen,
  colour: string,
  x: number,
  y: number,
  wide: number,
  tall: number,
  round = 0.04,
): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(x, y, wide, tall, round);
  pen.fill();
}

/** `corners` is x, y, x, y and so on. */
export function shape(pen: Pen, colour: string, ...corners: number[]): void {
  pen.fillStyle = colour;
  pen.beginPath();
  for (let at = 0; at < corners.length; at += 2) pen.lineTo(corners[at]!, corners[at + 1]!);
  pen.fill();
}

export function newPen(pixels: number): Pen {
  const canvas = document.createElement("canvas");
  canvas.width = canvas.height = pixels;
  return canvas.getContext("2d")!;
}
