// The protocol's primitives. A reader throws on anything short, overlong or not UTF-8.

const DECODER = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const ENCODER = new TextEncoder();
const DIGITS = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

export function hex(bytes: Uint8Array): string {
  let text = "";
  for (const byte of bytes) text += DIGITS[byte];
  return text;
}

export class Reader {
  at = 0;
  readonly view: DataView;

  constructor(private readonly data: Uint8Array) {
    this.view = new DataView(data.buffer, data.byteOffset, data.byteLength);
  }

  get isEmpty(): boolean {
    return this.at === this.data.length;
  }

  /** Moves past `length` bytes, and gives where they start. */
  skip(length: number): number {
    if (length > this.data.length - this.at) throw new Error("the bytes end too soon");
    return (this.at += length) - length;
  }

  take(length: number): Uint8Array {
    return this.data.subarray(this.skip(length), this.at);
  }

  byte(): number {
    return this.data[this.skip(1)]!;
  }

  flag(): boolean {
    const byte = this.byte();
    if (byte > 1) throw new Error(`a flag is ${byte}, not 0 or 1`);
    return byte === 1;
  }

  /** LEB128 of up to 53 bits. */
  number(): number {
    for (let value = 0, scale = 1; scale < 2 ** 56; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte === 0 && scale > 1) throw new Error("a number is not in its shortest form");
      if (byte < 128 && Number.isSafeInteger(value)) return value;
      if (byte < 128) break;
    }
    throw new Error("a number is too large");
  }

  /** LEB128 of up to 64 bits. */
  wide(): bigint {
    for (let value = 0n, shift = 0n; shift < 64n; shift += 7n) {
      const byte = this.byte();
      value |= BigInt(byte & 127) << shift;
      if (byte === 0 && shift > 0n) throw new Error("a number is not in its shortest form");
      if (byte < 128 && value >> 64n === 0n) return value;
    }
    throw new Error("a number is too large");
  }

  signed(): number {
    const zigzag = this.number();
    return zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
  }

  time(): bigint {
    return this.view.getBigInt64(this.skip(8), true);
  }

  bytes(): Uint8Array {
    return this.take(this.number());
  }

  text(): string {
    return DECODER.decode(this.bytes());
  }

  finish(): void {
    if (!this.isEmpty) throw new Error("bytes are left over");
  }
}

export class Writer {
  length = 0;
  private data = new Uint8Array(64);
  view = new DataView(this.data.buffer);

  /** Makes room for `length` bytes, and gives where they start. It may replace `view`. */
  grow(length: number): number {
    if (this.length + length > this.data.length) {
      const larger = new Uint8Array(2 * (this.length + length));
      larger.set(this.data);
      this.data = larger;
      this.view = new DataView(larger.buffer);
    }
    return (this.length += length) - length;
  }

  byte(value: number): this {
    const at = this.grow(1);
    this.data[at] = value;
    return this;
  }

  raw(bytes: Uint8Array): this {
    const at = this.grow(bytes.length);
    this.data.set(bytes, at);
    return this;
  }

  number(value: number): this {
    for (; value >= 128; value = Math.floor(value / 128)) this.byte((value % 128) | 128);
    return this.byte(value);
  }

  wide(value: bigint): this {
    for (; value >= 128n; value >>= 7n) this.byte(Number(value & 127n) | 128);
    return this.byte(Number(value));
  }

  /** The low 64 bits, at full width. */
  word(value: bigint): this {
    const at = this.grow(8);
    this.view.setBigUint64(at, BigInt.asUintN(64, value), true);
    return this;
  }

  f32(value: number): this {
    const at = this.grow(4);
    this.view.setFloat32(at, value, true);
    return this;
  }

  bytes(bytes: Uint8Array): this {
    return this.number(bytes.length).raw(bytes);
  }

  text(text: string): this {
    return this.bytes(ENCODER.encode(text));
  }

  /** Gives what has been written, and starts again. */
  finish(): Uint8Array {
    const written = this.data.slice(0, this.length);
    this.length = 0;
    return written;
  }
}
