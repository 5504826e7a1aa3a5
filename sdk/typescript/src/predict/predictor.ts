// Where calls are run ahead of the server. This one lets every call wait.

export class Predictor {
  readonly isBehind = false;
  constructor(
    readonly subscriptions: unknown,
    readonly sender: unknown,
  ) {}
  use: (module: never) => void = () => {};
  add: (call: unknown, time: bigint) => boolean = () => false;
  expire: (now: number) => void = () => {};
  rebase(): void {}
}
