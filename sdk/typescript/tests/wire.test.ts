// The protocol's literal bytes, and bytes and values that are wrong.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type Query, type Type, decode, encode } from "worldkeep";
import { Reader, Writer, hex } from "../src/wire/bytes.ts";
import { Datagrams } from "../src/wire/datagrams.ts";
import { readNotices } from "../src/wire/notices.ts";
import { encodeQuery } from "../src/wire/query.ts";
import { Requests } from "../src/wire/requests.ts";
import { WELCOME, bytes } from "./mock.ts";

const notices = (digits: string) => readNotices(new Reader(bytes(digits)));

test("each request has its documented bytes", () => {
  const keyed = {
    name: "p",
    columns: [{ name: "id", type: "u16" }],
    indexes: [{ name: "id", kind: "primary", columns: [0] }],
  } as const;
  const subscribe = (query: Query) => (out: Requests) =>
    out.subscribe(
      7,
      encodeQuery(query, () => keyed),
    );
  const area = { area: "p", components: ["c"], radius: 1, leaveRadius: 2 };
  const AREA = "05 07 02 0170 01 0163 0000803f 00000040";
  const cases: [(out: Requests) => unknown, string][] = [
    [(out) => out.hello("w", "tk"), "01 01 0177 02746b"],
    [
      (out) => out.hello("w", "tk", { key: bytes("08"), first: 300, count: 3, sentAfter: 9n }),
      "0a 01 0177 02746b 0108 ac02 03 0900000000000000",
    ],
    [(out) => out.ping(5), "09 05"],
    [
      (out) => [true, false].map((it) => out.call("go", "[]", bytes("09"), it)),
      "02 02676f 025b5d 07 00 0109 03 00 0109",
    ],
    [subscribe({ table: "t" }), "05 07 01 0174"],
    [
      subscribe({ ...area, focus: { space: 5, x: 0.5, y: -2 } }),
      `${AREA} 01 0500000000000000 0000003f 000000c0`,
    ],
    [subscribe({ ...area, focus: { entity: 4 } }), `${AREA} 02 020400`],
    [
      subscribe({ ...area, focus: { sender: { table: "a", column: "i" } } }),
      `${AREA} 03 0161 0169`,
    ],
    [subscribe({ sql: "q", params: [5n] }), "05 07 03 0171 01 0135"],
    [(out) => out.unsubscribe(7), "06 07"],
  ];
  for (const [write, digits] of cases) {
    const sent: Uint8Array[] = [];
    const out = new Requests(
      (message) => sent.push(message),
      () => {},
    );
    write(out);
    out.flush();
    assert.deepEqual(sent, [bytes(`00 ${digits}`)]);
  }
});

test("each notice is read from its documented bytes, and from no part of them", () => {
  const identity = "000102030405060708090a0b0c0d0e0f";
  const cases: [string, object][] = [
    [
      WELCOME,
      {
        kind: "welcome",
        version: 1,
        token: "tk",
        identity,
        tickMs: 50,
        time: 9n,
        key: bytes("08"),
      },
    ],
    ["02 01 ffffffffffffffffff01", { kind: "committed", call: 1, txn: 2n ** 64n - 1n }],
    ["03 02 026e6f", { kind: "failed", call: 2, reason: "no" }],
    ["04 8001 09", { kind: "update", tick: 128, txn: 9n }],
    ["05 07 025b5d", { kind: "opened", view: 7, json: "[]" }],
    ["06 07 026e6f", { kind: "refused", view: 7, reason: "no" }],
    ["07 07", { kind: "in", view: 7 }],
    ["08 03 03 012a00", { kind: "put", handle: 3, rows: bytes("012a00") }],
    ["09 03 01 02 022a", { kind: "patch", handle: 3, table: 1, changes: bytes("022a") }],
    ["0a 03", { kind: "drop", handle: 3 }],
    ["0b 012a", { kind: "event", row: bytes("2a") }],
    ["0c 05", { kind: "missed", count: 5 }],
    ["0d", { kind: "ready" }],
    ["0e 027b7d", { kind: "columns", json: "{}" }],
    ["0f 09 03 010200", { kind: "receipts", txn: 9n, fates: bytes("010200") }],
    ["10 05 0900000000000000", { kind: "pong", ping: 5, time: 9n }],
    ["11 026e6f", { kind: "rejected", reason: "no" }],
    ["12 04 026869 00", { kind: "announcement", text: "hi", restartInMs: undefined }],
    ["12 02 00 01", { kind: "announcement", text: "", restartInMs: 0 }],
    ["12 06 00 8080808010", { kind: "announcement", text: "", restartInMs: 2 ** 32 - 1 }],
    ["ff 02 0102", { kind: "unknown" }],
  ];
  for (const [digits, notice] of cases) {
    assert.deepEqual(notices(digits), [notice]);
    for (let length = 1; length < bytes(digits).length; length++) {
      assert.throws(() => notices(hex(bytes(digits).slice(0, length))), /end too soon/);
    }
  }
  assert.throws(() => notices("00"), /no notice of kind 0/);
  assert.throws(() => notices("07 8000"), /shortest form/);
  assert.throws(() => notices("07 ffffffffffffffff7f"), /too large/);
  assert.throws(() => notices("02 01 ffffffffffffffffff02"), /too large/);
  assert.throws(() => notices("11 01ff"), TypeError);
});

function lanesOf(datagrams: Datagrams, datagram: Uint8Array, updateTick = 97) {
  const lanes: [number, number[], number[]][] = [];
  datagrams.apply(new Reader(datagram), updateTick, () => ({
    applyLane: (lane, handles, steps, count) =>
      lanes.push([lane, [...handles.slice(0, count)], [...steps.slice(0, count)]]),
  }));
  return lanes;
}

test("a datagram is applied and acknowledged unless it is late or early", () => {
  const datagrams = new Datagrams();
  for (const sequence of [1, 2, 3, 4, 5, 6]) lanesOf(datagrams, bytes(`0${sequence} 64 03`));
  const body = "00 07 01  03 05 14 02 24 01 03 a801 0e 00  01 01 08 03";
  assert.deepEqual(lanesOf(datagrams, bytes(`07 64 03 ${body}`), 96), []);
  lanesOf(datagrams, bytes("08 64 03"));
  const handles = [10, 11, 12];
  const lanes = [
    [0, handles, [-1, 4, 5]],
    [2, handles, [7, 7, 7]],
    [0, [4], [-2]],
  ];
  assert.deepEqual(lanesOf(datagrams, bytes(`09 64 03 ${body}`)), lanes);
  assert.deepEqual(datagrams.takeAck(), bytes("01 09 04"));
  assert.deepEqual(lanesOf(datagrams, bytes(`09 64 03 ${body}`)), []);
  assert.equal(datagrams.takeAck(), undefined);
  assert.throws(() => lanesOf(datagrams, bytes("0a 64 03 8101 01")), /129 entities/);
  assert.throws(() => lanesOf(datagrams, bytes("0b 64 03 02 01 00 21")), /33 bits/);
});

test("columns of every width are unpacked, and wrap at 32 bits", () => {
  for (let width = 0n; width <= 32n; width++) {
    const offsets = Array.from({ length: 11 }, (_, at) =>
      BigInt.asUintN(Number(width), ~(BigInt(at) * 0x9e3779b1n)),
    );
    let packed = offsets.reduceRight((rest, offset) => (rest << width) | offset, 0n);
    const out = new Writer().raw(bytes("01 00 00  00 00 01  0b 01 00 00  0a")).byte(Number(width));
    for (let bit = 0n; bit < 11n * width; bit += 8n, packed >>= 8n) out.byte(Number(packed & 255n));
    const steps = offsets.map((offset) => Number(BigInt.asIntN(32, offset + 5n)));
    assert.deepEqual(lanesOf(new Datagrams(), out.finish())[0]![2], steps, `width ${width}`);
  }
});

test("a value that is not of its type is refused by name", () => {
  const point: Type = { struct: { name: "Point", fields: [{ name: "x", type: { vec: "u8" } }] } };
  const suit: Type = { enum: { name: "Suit", variants: [{ name: "Clubs" }] } };
  const cases: [Type, unknown, RegExp][] = [
    [point, { x: [1, 256] }, /`value.x\[1\]` must be u8, not 256/],
    [point, null, /must be Point, not null/],
    ["i32", 1.5, /must be i32, not 1.5/],
    ["u64", 2 ** 60, /must be u64/],
    ["u128", -1n, /must be u128/],
    ["identity", "abc", /must be identity, not "abc"/],
    [suit, { tag: "constructor" }, /must be Suit, not "constructor"/],
    [{ option: { option: "u8" } }, 5, /must be Option<Option<u8>>/],
  ];
  for (const [type, value, error] of cases) assert.throws(() => encode(type, value), error);
  assert.throws(() => decode("bool", bytes("02")), /not 0 or 1/);
  assert.throws(() => decode(suit, bytes("0100")), /Suit has no variant 1/);
  assert.throws(() => decode({ vec: "u8" }, bytes("ffffffff0f 00")), /end too soon/);
  assert.throws(() => decode("constructor" as Type, bytes("")), /no type/);
});

test("`__proto__` is a name like any other", () => {
  const inner: Type = { struct: { name: "", fields: [{ name: "constructor", type: "u8" }] } };
  const type: Type = { struct: { name: "", fields: [{ name: "__proto__", type: inner }] } };
  const value = decode(type, bytes("07"));
  assert.equal(Object.getPrototypeOf(value), Object.prototype);
  assert.equal(JSON.stringify(value), '{"__proto__":{"constructor":7}}');
  assert.deepEqual(encode(type, value), bytes("07"));
});
