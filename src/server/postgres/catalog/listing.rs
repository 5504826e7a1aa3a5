//! A world's tables, indexes and virtual tables as Postgres would see them, for one viewer.
//!
//! Numbers are given after hidden tables are left out, so that no gap tells of one.

use worldkeep_schema::{ColumnDef, Field, IndexKind, TableDef, TableKind, Type};

use super::TABLES;
use crate::query::{Context, Kind, Value};
use crate::server::postgres::lexer::quoted;
use crate::server::postgres::types::PgType;

pub(super) const PG_CATALOG: usize = 11;
pub(super) const PUBLIC: usize = 2200;

/// Where Postgres starts to number what its users make.
const FIRST_OID: usize = 16_384;

/// The ways that a table or index is kept. A relation's number for one is its position, from 1.
pub(super) const METHODS: [&str; 4] = ["columns", "lookup", "ordered", "grid"];

pub(super) struct Attribute {
    pub name: String,
    pub ty: PgType,
    /// The type as the module has it.
    pub own_type: String,
    pub is_nullable: bool,
    pub default: Option<String>,
    pub is_identity: bool,
}

pub(super) struct Index {
    /// The table's position among the relations.
    pub table: usize,
    /// None for a grid.
    pub kind: Option<IndexKind>,
}

#[derive(Default)]
pub(super) struct Relation {
    pub oid: usize,
    pub schema: String,
    pub name: String,
    /// `r` for a table, `v` for a virtual table, `i` for an index.
    pub sort: &'static str,
    pub method: &'static str,
    pub is_unlogged: bool,
    pub has_index: bool,
    pub attributes: Vec<Attribute>,
    pub index: Option<Index>,
    pub rules: Vec<String>,
    pub description: Option<String>,
}

pub(super) struct Listing {
    pub world: String,
    pub worlds: Vec<String>,
    pub schemas: Vec<(usize, String)>,
    pub relations: Vec<Relation>,
}

impl Attribute {
    fn new(name: &str, ty: &Type) -> Self {
        Self {
            name: name.into(),
            ty: PgType::of_stored(ty),
            own_type: ty.to_string(),
            is_nullable: matches!(ty, Type::Option(_)),
            default: None,
            is_identity: false,
        }
    }

    fn stored(column: &ColumnDef) -> Self {
        let default = column.default.as_ref().map(|bytes| {
            let (mut ty, mut options) = (&column.ty, 0);
            while let Type::Option(inner) = ty {
                (ty, options) = (inner, options + 1);
            }
            match Value::decode(&Kind::from(ty.clone()), options, bytes) {
                bare @ (Value::Null | Value::Bool(_) | Value::Int(_)) => bare.to_string(),
                other => quoted(&other.to_string()),
            }
        });
        Self { default, is_identity: column.auto_increment, ..Self::new(&column.name, &column.ty) }
    }
}

impl Relation {
    pub fn key(&self) -> String {
        self.attributes.iter().map(|it| &*it.name).collect::<Vec<_>>().join(", ")
    }

    /// The letter and the words for the constraint that an index keeps, if it does.
    pub fn constraint(&self) -> Option<(&'static str, &'static str)> {
        match self.index.as_ref()?.kind? {
            IndexKind::Primary => Some(("p", "PRIMARY KEY")),
            IndexKind::Unique => Some(("u", "UNIQUE")),
            IndexKind::Ordered => None,
        }
    }
}

impl Listing {
    pub fn new(context: &Context<'_>, world: &str, worlds: &[String]) -> Self {
        let schemas = vec![(PG_CATALOG, "pg_catalog".into()), (PUBLIC, "public".into())];
        let mut listing =
            Self { world: world.into(), worlds: worlds.into(), schemas, relations: Vec::new() };
        for table in TABLES.iter().filter(|table| !table.name.contains("._")) {
            listing.add_view(table.name, &table.fields());
        }
        let (schema, sees_all) = (context.version.schema(), context.viewer.sees_all);
        for def in schema.tables.iter().filter(|def| def.public || sees_all) {
            listing.add_table(def, sees_all);
        }
        // A stored table hides a virtual one of its name.
        for table in context.virtual_tables.iter().filter(|it| schema.table_id(it.name()).is_none())
        {
            listing.add_view(table.name(), &table.columns());
        }
        listing
    }

    fn add(&mut self, schema: &str, relation: Relation) {
        if !self.schemas.iter().any(|known| known.1 == schema) {
            self.schemas.push((PUBLIC + self.schemas.len(), schema.into()));
        }
        let oid = FIRST_OID + self.relations.len();
        self.relations.push(Relation { oid, schema: schema.into(), ..relation });
    }

    fn add_view(&mut self, name: &str, fields: &[Field]) {
        let (schema, name) = name.split_once('.').unwrap_or(("public", name));
        let attribute =
            |it: &Field| Attribute { is_nullable: true, ..Attribute::new(&it.name, &it.ty) };
        let attributes = fields.iter().map(attribute).collect();
        self.add(
            schema,
            Relation { name: name.into(), sort: "v", attributes, ..Relation::default() },
        );
    }

    fn add_table(&mut self, def: &TableDef, sees_all: bool) {
        let (table, is_unlogged) = (self.relations.len(), def.kind != TableKind::Durable);
        let (access, kind) = (if def.public { "public" } else { "private" }, def.kind);
        let relation = Relation {
            name: def.name.clone(),
            sort: "r",
            method: "columns",
            is_unlogged,
            has_index: !def.indexes.is_empty() || def.grid.is_some(),
            attributes: def.columns.iter().map(Attribute::stored).collect(),
            // A rule can name a private table.
            rules: if sees_all { def.row_rules.clone() } else { Vec::new() },
            description: Some(format!("{access}, {kind:?}").to_lowercase()),
            ..Relation::default()
        };
        self.add("public", relation);
        let mut add_index = |name: &str, method, kind, attributes| {
            let (name, index) = (format!("{}_{name}", def.name), Some(Index { table, kind }));
            let rest = Relation { sort: "i", is_unlogged, ..Relation::default() };
            self.add("public", Relation { name, method, attributes, index, ..rest });
        };
        for index in &def.indexes {
            let columns = index.columns.iter().map(|column| &def.columns[column.index()]);
            let attributes = columns.map(|it| Attribute::new(&it.name, &it.ty)).collect();
            let (name, method) = match index.kind {
                IndexKind::Primary => ("pkey".into(), "lookup"),
                IndexKind::Unique => (format!("{}_key", index.name), "lookup"),
                IndexKind::Ordered => (format!("{}_idx", index.name), "ordered"),
            };
            add_index(&name, method, Some(index.kind), attributes);
        }
        if let Some(grid) = &def.grid {
            let space = grid.space.iter().map(|path| Attribute::new(path, &Type::U64));
            let place = [&grid.x, &grid.y].map(|path| Attribute::new(path, &Type::F32));
            add_index("grid", "grid", None, place.into_iter().chain(space).collect());
        }
    }

    pub fn schema_oid(&self, relation: &Relation) -> usize {
        let found = self.schemas.iter().find(|schema| schema.1 == relation.schema);
        found.expect("a relation's schema is listed").0
    }

    /// Each index, with its table.
    pub fn indexes(&self) -> impl Iterator<Item = (&Relation, &Relation)> {
        self.relations.iter().filter_map(|it| Some((it, &self.relations[it.index.as_ref()?.table])))
    }

    /// Each relation's attributes, numbered from 1.
    pub fn attributes(&self) -> impl Iterator<Item = (&Relation, usize, &Attribute)> {
        self.relations.iter().flat_map(|relation| {
            (1..).zip(&relation.attributes).map(move |(number, it)| (relation, number, it))
        })
    }
}
