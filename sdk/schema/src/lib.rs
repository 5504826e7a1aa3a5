//! Types, values and table definitions shared by the engine, modules and clients.
//!
//! A value has one encoding, used for arguments, rows, the log and the wire (see [`Data`]).
//! A row is the encodings of its columns, one after another.

mod check;
mod codec;
mod convert;
mod data;
mod definition;
pub mod json;
pub mod key;
mod layout;
pub mod limits;
mod scalars;
mod types;

pub use check::SchemaError;
pub use codec::{DecodeError, Reader, put_bytes, put_signed, put_varint};
pub use convert::{Conversion, ConvertError};
pub use data::Data;
pub use definition::{
    Access, ColumnDef, ColumnId, GridDef, IndexDef, IndexId, IndexKind, Isolation, Latest,
    ReducerDef, ReducerId, Schema, TableDef, TableId, TableKind, Trigger,
};
pub use layout::{GridLeaves, Layout, Leaf};
pub use scalars::{Bytes, ConnectionId, Duration, Identity, TimerId, Timestamp, TxnId};
pub use types::{Field, Type, Variant};
