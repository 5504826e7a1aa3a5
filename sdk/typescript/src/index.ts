// The package's public surface.

export type * from "./api.js";
export { connect } from "./client.js";
export type { Off } from "./listeners.js";
export type {
  ColumnDef,
  Duration,
  Field,
  GridDef,
  Identity,
  IndexDef,
  ReducerDef,
  Row,
  Schema,
  TableDef,
  Timestamp,
  Type,
  Value,
  Variant,
} from "./schema.js";
export { type TokenStore, browserTokenStore, fileTokenStore } from "./tokens.js";
export { decode, encode } from "./wire/values.js";
