// Making elements. A string given as a child is always text; nothing here parses markup.

export type Child = Node | string | false | null | undefined;

type Tags = HTMLElementTagNameMap;
type Properties<K extends keyof Tags> = Partial<Omit<Tags[K], "style" | `${string}HTML`>>;

/** `h("p", "note wide", ...)` gives classes, and `h("p", { title }, ...)` properties. */
export function h<K extends keyof Tags>(
  tag: K,
  given: string | Properties<K> = "",
  ...children: Child[]
): Tags[K] {
  const element = document.createElement(tag);
  if (typeof given !== "string") Object.assign(element, given);
  else if (given) element.className = given;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => !!child));
}

/** Leaves equal text alone, so that what the user has selected stays selected. */
export function setText(element: Node, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

export function button(label: Child, onclick: () => void, className = ""): HTMLButtonElement {
  return h("button", { type: "button", className, onclick }, label);
}

export function select(
  ariaLabel: string,
  options: (readonly [value: string, label: string])[],
  onchange: (value: string) => void,
): HTMLSelectElement {
  const element = h("select", { ariaLabel, onchange: () => onchange(element.value) });
  setOptions(element, options);
  return element;
}

/** Keeps the choice if it is still on offer, and does not disturb a list that is open. */
export function setOptions(element: HTMLSelectElement, options: (readonly [string, string])[]) {
  const chosen = element.selectedOptions[0]?.value;
  element.length = Math.min(element.length, options.length);
  options.forEach(([value, label], at) => {
    const option = element.options[at] ?? element.appendChild(h("option"));
    option.value = value;
    setText(option, label);
  });
  if (options.some(([value]) => value === chosen)) element.value = chosen!;
}

export function toggle(label: string, checked: boolean, onchange: (on: boolean) => void) {
  const box = h("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return h("label", "toggle", box, label);
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return h("section", { className: "card", ariaLabel: title }, h("h2", "", title), ...children);
}

export function empty(title: string, ...hint: Child[]): HTMLElement {
  return h("div", "empty", h("strong", "", title), h("p", "", ...hint));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A place for an error, which takes no room while there is none. */
export class Fault {
  readonly element = h("pre", { className: "fault", role: "alert", hidden: true });

  readonly show = (error?: unknown): void => {
    this.element.hidden = error === undefined;
    setText(this.element, error === undefined ? "" : messageOf(error));
  };
}

/** Keeps a canvas's pixels matched to its size on the screen. */
export function fitCanvas(canvas: HTMLCanvasElement, signal: AbortSignal, resized: () => void) {
  const observer = new ResizeObserver(() => {
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    canvas.getContext("2d")!.scale(devicePixelRatio, devicePixelRatio);
    resized();
  });
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
}

export function icon(outline: string): SVGElement {
  const make = (tag: string) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [make("svg"), make("path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", outline);
  svg.append(path);
  return svg;
}
