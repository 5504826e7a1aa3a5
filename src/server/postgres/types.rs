//! The Postgres type that stands for each of Worldkeep's, and holds every value of it.

use pgwire::api::Type as Pg;
use worldkeep_schema::Type;

use crate::query::Kind;

/// Postgres counts time from the year 2000.
pub(super) const EPOCH_MICROS: i64 = 946_684_800_000_000;
pub(super) const DAY_MICROS: i64 = 86_400_000_000;

/// The sign word of a binary `numeric` below zero.
pub(super) const NUMERIC_NEGATIVE: u16 = 0x4000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PgType {
    Bool,
    Int2,
    Int4,
    Int8,
    Numeric,
    Float4,
    Float8,
    Text,
    Bytea,
    Timestamptz,
    Interval,
    Json,
}

/// What the catalog says of a type.
pub(super) struct Facts {
    pub pg: Pg,
    /// The name in SQL.
    pub title: &'static str,
    /// In bytes, or -1 if it varies.
    pub size: i16,
    pub category: &'static str,
}

impl PgType {
    pub const ALL: [Self; 12] = [
        Self::Bool,
        Self::Int2,
        Self::Int4,
        Self::Int8,
        Self::Numeric,
        Self::Float4,
        Self::Float8,
        Self::Text,
        Self::Bytea,
        Self::Timestamptz,
        Self::Interval,
        Self::Json,
    ];

    pub fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Null => Self::Text,
            Kind::Integer => Self::Numeric,
            Kind::Of(ty) => Self::of_stored(ty),
        }
    }

    pub fn of_stored(ty: &Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::U8 | Type::I8 | Type::I16 => Self::Int2,
            Type::U16 | Type::I32 => Self::Int4,
            Type::U32 | Type::I64 => Self::Int8,
            Type::U64 | Type::U128 | Type::I128 => Self::Numeric,
            Type::F32 => Self::Float4,
            Type::F64 => Self::Float8,
            Type::String | Type::Identity => Self::Text,
            Type::Bytes => Self::Bytea,
            Type::Timestamp => Self::Timestamptz,
            Type::Duration => Self::Interval,
            Type::Option(inner) => Self::of_stored(inner),
            Type::Enum { variants, .. } if variants.iter().all(|v| v.fields.is_empty()) => {
                Self::Text
            }
            Type::Vec(_) | Type::Struct { .. } | Type::Enum { .. } => Self::Json,
        }
    }

    pub fn facts(self) -> Facts {
        let (pg, title, size, category) = match self {
            Self::Bool => (Pg::BOOL, "boolean", 1, "B"),
            Self::Int2 => (Pg::INT2, "smallint", 2, "N"),
            Self::Int4 => (Pg::INT4, "integer", 4, "N"),
            Self::Int8 => (Pg::INT8, "bigint", 8, "N"),
            Self::Numeric => (Pg::NUMERIC, "numeric", -1, "N"),
            Self::Float4 => (Pg::FLOAT4, "real", 4, "N"),
            Self::Float8 => (Pg::FLOAT8, "double precision", 8, "N"),
            Self::Text => (Pg::TEXT, "text", -1, "S"),
            Self::Bytea => (Pg::BYTEA, "bytea", -1, "U"),
            Self::Timestamptz => (Pg::TIMESTAMPTZ, "timestamp with time zone", 8, "D"),
            Self::Interval => (Pg::INTERVAL, "interval", 16, "T"),
            Self::Json => (Pg::JSON, "json", -1, "U"),
        };
        Facts { pg, title, size, category }
    }

    pub fn oid(self) -> u32 {
        self.facts().pg.oid()
    }
}

/// The kind of a parameter whose type the client declares. Text, JSON and `numeric` each stand for
/// several, so there the parameter's use decides.
pub(super) fn declared_kind(oid: u32) -> Kind {
    Kind::from(match Pg::from_oid(oid).unwrap_or(Pg::UNKNOWN) {
        Pg::BOOL => Type::Bool,
        Pg::INT2 => Type::I16,
        Pg::INT4 => Type::I32,
        Pg::INT8 | Pg::OID => Type::I64,
        Pg::FLOAT4 => Type::F32,
        Pg::FLOAT8 => Type::F64,
        Pg::BYTEA => Type::Bytes,
        Pg::TIMESTAMPTZ | Pg::TIMESTAMP | Pg::DATE => Type::Timestamp,
        Pg::INTERVAL => Type::Duration,
        _ => return Kind::Null,
    })
}
