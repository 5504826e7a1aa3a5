// Work that goes on until its signal ends it.

export function sleep(ms: number): Promise<void> {
  return new Promise((resume) => setTimeout(resume, ms));
}

/** The share of the time that repeated work may keep the server busy. */
const BUSY_SHARE_MAX = 0.25;

/**
 * Runs `work` now and again every `periodMs`, or less often if it is slow. It rests while the tab
 * is hidden. `report` is given each failure, and nothing after each success.
 */
export function repeat(
  signal: AbortSignal,
  periodMs: number,
  report: (error?: unknown) => void,
  work: () => Promise<void>,
): void {
  void (async () => {
    while (!signal.aborted) {
      const started = performance.now();
      await work().then(
        () => signal.aborted || report(),
        (error: unknown) => signal.aborted || report(error),
      );
      const took = performance.now() - started;
      await sleep(Math.max(periodMs, took / BUSY_SHARE_MAX) - took);
      while (document.hidden && !signal.aborted) await sleep(250);
    }
  })();
}

/** One piece of work at a time: each turn ends the one before, and `outer` ends them all. */
export class Turns {
  private present = new AbortController();

  constructor(private readonly outer: AbortSignal) {
    outer.addEventListener("abort", () => this.present.abort());
  }

  next(): AbortSignal {
    this.present.abort();
    if (!this.outer.aborted) this.present = new AbortController();
    return this.present.signal;
  }
}
