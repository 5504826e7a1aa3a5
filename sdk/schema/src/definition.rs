//! What a module declares: its tables and reducers. Stored and sent as JSON.

use serde::{Deserialize, Serialize};

use crate::{Field, Type};

macro_rules! position {
    ($(#[$doc:meta] $name:ident)*) => {$(
        #[$doc]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u16);

        impl $name {
            /// The position, for indexing.
            #[inline]
            pub fn index(self) -> usize {
                self.0.into()
            }
        }
    )*};
}

position! {
    /// A position in [`Schema::tables`].
    TableId
    /// A position in [`Schema::reducers`].
    ReducerId
    /// A position in [`TableDef::columns`].
    ColumnId
    /// A position in [`TableDef::indexes`].
    IndexId
}

/// A world's tables and reducers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    /// The tables.
    pub tables: Vec<TableDef>,
    /// The reducers.
    pub reducers: Vec<ReducerDef>,
}

impl Schema {
    /// The table of this name.
    pub fn table_id(&self, name: &str) -> Option<TableId> {
        self.tables.iter().position(|table| table.name == name).map(|at| TableId(at as u16))
    }

    /// The reducers with this trigger.
    pub fn triggered_by(&self, trigger: Trigger) -> impl Iterator<Item = ReducerId> {
        let reducers = self.reducers.iter().enumerate();
        reducers.filter(move |(_, def)| def.trigger == trigger).map(|(at, _)| ReducerId(at as u16))
    }

    /// The reducer of this name.
    pub fn reducer_id(&self, name: &str) -> Option<ReducerId> {
        self.reducers.iter().position(|def| def.name == name).map(|at| ReducerId(at as u16))
    }
}

/// A table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableDef {
    /// The name.
    pub name: String,
    /// How long rows last.
    #[serde(default)]
    pub kind: TableKind,
    /// Whether players may subscribe to it. The owner always may.
    #[serde(default)]
    pub public: bool,
    /// The columns, in the order of a row's encoding.
    pub columns: Vec<ColumnDef>,
    /// The indexes, of which at most one is primary.
    #[serde(default)]
    pub indexes: Vec<IndexDef>,
    /// The spatial index.
    #[serde(default)]
    pub grid: Option<GridDef>,
    /// The name it had in the module before. A publish then keeps its rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Rules in SQL. If there are any, a player sees only the rows that one of them admits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub row_rules: Vec<String>,
}

impl TableDef {
    /// The primary key, if there is one.
    pub fn primary_key(&self) -> Option<IndexId> {
        let at = self.indexes.iter().position(|index| index.kind == IndexKind::Primary)?;
        Some(IndexId(at as u16))
    }
}

/// How long a table's rows last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    /// Logged, and there after a restart.
    #[default]
    Durable,
    /// Never logged, and empty after a restart.
    Transient,
    /// Delivered to subscribers once, and not kept.
    Event,
}

/// A column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnDef {
    /// The name.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub ty: Type,
    /// Whether inserting 0 draws the next unused number.
    #[serde(default)]
    pub auto_increment: bool,
    /// Set when area subscribers need only the newest value.
    #[serde(default)]
    pub latest: Option<Latest>,
    /// The encoded value that existing rows get when the column is added; else the type's zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Vec<u8>>,
    /// The name it had in the module before. A publish then keeps its values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
}

impl ColumnDef {
    /// An exact column with no auto-increment.
    pub fn new(name: &str, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            auto_increment: false,
            latest: None,
            default: None,
            renamed_from: None,
        }
    }
}

/// Marks a column whose changes travel in datagrams, where a newer value supersedes a lost one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Latest {
    /// The step to which `f32` values are rounded on the wire. The store keeps them exact.
    #[serde(default)]
    pub quantum: Option<f32>,
}

/// An index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexDef {
    /// The name.
    pub name: String,
    /// What it answers and enforces.
    pub kind: IndexKind,
    /// The key's columns, most significant first.
    pub columns: Vec<ColumnId>,
}

/// What an index answers and enforces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexKind {
    /// Unique, and the row's identity: it cannot be updated.
    Primary,
    /// At most one row for each key.
    Unique,
    /// Any number of rows for each key, in key order.
    Ordered,
}

/// A spatial index over two `f32` values. A path such as `position.x` reaches into a struct.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GridDef {
    /// The path of the first coordinate.
    pub x: String,
    /// The path of the second coordinate.
    pub y: String,
    /// The path of an unsigned integer that names the space (map, interior, instance).
    #[serde(default)]
    pub space: Option<String>,
    /// The side of a cell, in the coordinates' unit.
    pub cell: f32,
}

/// A reducer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReducerDef {
    /// The name.
    pub name: String,
    /// The arguments.
    #[serde(default)]
    pub params: Vec<Field>,
    /// What makes it run.
    #[serde(default)]
    pub trigger: Trigger,
    /// Who may call it.
    #[serde(default)]
    pub access: Access,
    /// What it may see of calls that run beside it.
    #[serde(default)]
    pub isolation: Isolation,
    /// Whether clients may run it ahead of the server, on what they can see.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub predictable: bool,
}

/// What makes a reducer run. Clients can only start those with [`Trigger::Call`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Trigger {
    /// A client's call.
    #[default]
    Call,
    /// The world's creation.
    Init,
    /// The publish that first brings a reducer of this name to an existing world.
    Migrate,
    /// A player connecting. If it fails, the player is turned away.
    Connect,
    /// A player's connection ending, also by a crash of the server.
    Disconnect,
    /// A timer.
    Scheduled,
    /// A fixed rate.
    Tick {
        /// The time from one run to the next.
        period_ms: u32,
    },
}

/// Who may call a reducer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Any player.
    #[default]
    Anyone,
    /// Services, admins and the server's owner.
    Service,
    /// Admins and the server's owner.
    Owner,
}

/// What a reducer may see of calls that run beside it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// The outcome is that of running calls one by one.
    #[default]
    Serializable,
    /// Reads may come from the start of the batch; only rows it writes must be unchanged.
    Snapshot,
}

impl ReducerDef {
    /// The name and parameters, as Rust would write them.
    pub fn signature(&self) -> String {
        let params: Vec<_> = self.params.iter().map(|p| format!("{}: {}", p.name, p.ty)).collect();
        format!("{}({})", self.name, params.join(", "))
    }
}
