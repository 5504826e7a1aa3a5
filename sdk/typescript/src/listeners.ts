// Callbacks, and the queue that runs them in order once the cache is whole.

/** Removes the callback that was added. */
export type Off = () => void;

/** Runs callbacks one at a time. What a callback causes runs after those already waiting. */
export class Dispatcher {
  private readonly queue: (() => void)[] = [];
  isRunning = false;
  readonly errors: Listeners<[Error]> = new Listeners(this);

  later(task: () => void): void {
    this.queue.push(task);
  }

  run(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    for (const task of this.queue) task();
    this.queue.length = 0;
    this.isRunning = false;
  }

  report(cause: unknown): void {
    if (this.errors.isEmpty) console.error(cause);
    else this.errors.emit(cause instanceof Error ? cause : new Error(String(cause)));
  }
}

export class Listeners<A extends unknown[]> {
  private entries: { callback?: (...args: A) => void }[] = [];

  constructor(private readonly dispatcher: Dispatcher) {}

  get isEmpty(): boolean {
    return this.entries.length === 0;
  }

  add(callback: (...args: A) => void): Off {
    const entry: (typeof this.entries)[number] = { callback };
    this.entries = [...this.entries, entry];
    return () => {
      delete entry.callback;
      this.entries = this.entries.filter((other) => other !== entry);
    };
  }

  /** Queues a call of those who are listening now. One that throws does not stop the others. */
  emit(...args: A): void {
    const { entries, dispatcher } = this;
    if (entries.length === 0) return;
    dispatcher.later(() => {
      for (const { callback } of entries) {
        try {
          callback?.(...args);
        } catch (error) {
          if ((this as unknown) === dispatcher.errors) console.error(error);
          else dispatcher.report(error);
        }
      }
    });
  }
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);

/** A promise that is settled from outside, and whose rejection nobody has to handle. */
export class Deferred<T> {
  resolve!: (value: T) => void;
  reject!: (error: Error) => void;
  readonly promise = new Promise<T>((resolve, reject) => Object.assign(this, { resolve, reject }));

  constructor() {
    this.promise.catch(() => {});
  }
}
