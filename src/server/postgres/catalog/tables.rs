//! Each table of the catalog: the columns that psql and drivers read, and its rows.

use super::listing::{Listing, METHODS, PG_CATALOG, PUBLIC, Relation};
use crate::query::Value;
use crate::server::postgres::types::PgType;

type Rows = Vec<Vec<Value>>;

pub(super) struct Definition {
    pub name: &'static str,
    /// The columns that `rows` gives: text, or marked `:int` or `:bool`.
    pub columns: &'static str,
    /// Further columns, each `name=value` in every row.
    pub constants: &'static str,
    pub rows: fn(&Listing) -> Rows,
}

trait Cell {
    fn cell(&self) -> Value;
}

impl Cell for str {
    fn cell(&self) -> Value {
        self.into()
    }
}

impl Cell for bool {
    fn cell(&self) -> Value {
        Value::Bool(*self)
    }
}

impl Cell for usize {
    fn cell(&self) -> Value {
        Value::Int(*self as i128)
    }
}

impl Cell for i64 {
    fn cell(&self) -> Value {
        Value::Int((*self).into())
    }
}

impl Cell for PgType {
    fn cell(&self) -> Value {
        Value::Int(self.oid().into())
    }
}

impl Cell for Option<String> {
    fn cell(&self) -> Value {
        self.as_deref().map_or(Value::Null, Value::from)
    }
}

macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($cell.cell()),+] };
}

pub(super) static TABLES: &[Definition] = &[
    Definition {
        name: "information_schema.schemata",
        columns: "catalog_name schema_name",
        constants: "schema_owner=owner",
        rows: |all| all.schemas.iter().map(|(_, name)| row![all.world, name]).collect(),
    },
    Definition {
        name: "information_schema.tables",
        columns: "table_catalog table_schema table_name table_type",
        constants: "",
        rows: |all| {
            let sort = |it: &Relation| if it.sort == "r" { "BASE TABLE" } else { "VIEW" };
            let tables = all.relations.iter().filter(|it| it.index.is_none());
            tables.map(|it| row![all.world, it.schema, it.name, sort(it)]).collect()
        },
    },
    Definition {
        name: "information_schema.columns",
        columns: "table_catalog table_schema table_name column_name ordinal_position:int \
                  column_default is_nullable data_type udt_name is_identity",
        constants: "udt_schema=pg_catalog is_generated=NEVER character_maximum_length=null",
        rows: columns,
    },
    Definition {
        name: "information_schema.table_constraints",
        columns: "constraint_catalog constraint_name table_catalog table_name constraint_type",
        constants: "constraint_schema=public table_schema=public is_deferrable=NO",
        rows: |all| {
            let row = |(index, table): (&Relation, &Relation)| {
                Some(row![all.world, index.name, all.world, table.name, index.constraint()?.1])
            };
            all.indexes().filter_map(row).collect()
        },
    },
    Definition {
        name: "information_schema.key_column_usage",
        columns: "constraint_catalog constraint_name table_catalog table_name column_name \
                  ordinal_position:int",
        constants: "constraint_schema=public table_schema=public",
        rows: |all| {
            let keys = all.attributes().filter(|(index, ..)| index.constraint().is_some());
            keys.filter_map(|(index, number, it)| {
                let table = &all.relations[index.index.as_ref()?.table];
                Some(row![all.world, index.name, all.world, table.name, it.name, number])
            })
            .collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_tables",
        columns: "schemaname tablename hasindexes:bool rowsecurity:bool",
        constants: "tableowner=owner tablespace=null hasrules=false hastriggers=false",
        rows: |all| {
            let tables = all.relations.iter().filter(|it| it.sort == "r");
            tables.map(|it| row![it.schema, it.name, it.has_index, !it.rules.is_empty()]).collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_indexes",
        columns: "schemaname tablename indexname indexdef",
        constants: "tablespace=null",
        rows: |all| {
            let indexes = all.indexes();
            indexes.map(|(it, on)| row![it.schema, on.name, it.name, definition(it, on)]).collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_database",
        columns: "oid:int datname",
        constants: "datdba=10 encoding=6 datcollate=C datctype=C.UTF-8 datistemplate=false \
                    datallowconn=true dattablespace=1663 datacl=null",
        rows: |all| (1usize..).zip(&all.worlds).map(|(oid, name)| row![oid, name]).collect(),
    },
    Definition {
        name: "pg_catalog.pg_tablespace",
        columns: "",
        constants: "oid=1663 spcname=pg_default",
        rows: |_| vec![Vec::new()],
    },
    Definition {
        name: "pg_catalog.pg_namespace",
        columns: "oid:int nspname",
        constants: "nspowner=10 nspacl=null",
        rows: |all| all.schemas.iter().map(|(oid, name)| row![oid, name]).collect(),
    },
    Definition {
        name: "pg_catalog.pg_class",
        columns: "oid:int relname relnamespace:int relkind relam:int relpersistence relnatts:int \
                  relhasindex:bool relrowsecurity:bool",
        constants: "relowner=10 reloftype=0 reltablespace=0 reltoastrelid=0 relchecks=0 \
                    relhasrules=false relhastriggers=false relforcerowsecurity=false \
                    relispartition=false relreplident=d",
        rows: classes,
    },
    Definition {
        name: "pg_catalog.pg_am",
        columns: "oid:int amname",
        constants: "",
        rows: |_| (1usize..).zip(METHODS).map(|(oid, name)| row![oid, name]).collect(),
    },
    Definition {
        name: "pg_catalog.pg_attribute",
        columns: "attrelid:int attname atttypid:int attnum:int attnotnull:bool atthasdef:bool \
                  attidentity",
        constants: "atttypmod=-1 attisdropped=false attgenerated= attcollation=0 attstorage=p \
                    attcompression= attstattarget=-1",
        rows: |all| {
            let rows = all.attributes().map(|(of, number, it)| {
                let identity = if it.is_identity { "d" } else { "" };
                row![
                    of.oid,
                    it.name,
                    it.ty,
                    number,
                    !it.is_nullable,
                    it.default.is_some(),
                    identity
                ]
            });
            rows.collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_attrdef",
        columns: "adrelid:int adnum:int adbin",
        constants: "",
        rows: |all| {
            let with_default = all.attributes().filter(|(.., it)| it.default.is_some());
            with_default.map(|(of, number, it)| row![of.oid, number, it.default]).collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_type",
        columns: "oid:int typname typlen:int typcategory",
        constants: "typnamespace=11 typowner=10 typtype=b typdelim=, typrelid=0 typelem=0 \
                    typarray=0 typbasetype=0 typtypmod=-1 typnotnull=false typcollation=0",
        rows: |_| {
            let types = PgType::ALL.map(|ty| (ty, ty.facts()));
            types.map(|(ty, it)| row![ty, it.pg.name(), i64::from(it.size), it.category]).into()
        },
    },
    Definition {
        name: "pg_catalog.pg_collation",
        columns: "oid:int collname",
        constants: "",
        rows: |_| vec![row![950usize, "C"]],
    },
    Definition {
        name: "pg_catalog.pg_index",
        columns: "indexrelid:int indrelid:int indnkeyatts:int indisunique:bool indisprimary:bool",
        constants: "indimmediate=true indisclustered=false indisvalid=true indisreplident=false \
                    indpred=null",
        rows: |all| {
            let rows = all.indexes().map(|(it, table)| {
                let letter = it.constraint().map(|constraint| constraint.0);
                row![it.oid, table.oid, it.attributes.len(), letter.is_some(), letter == Some("p")]
            });
            rows.collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_constraint",
        columns: "oid:int conname contype conrelid:int conindid:int",
        constants: "connamespace=2200 condeferrable=false condeferred=false confrelid=0",
        rows: |all| {
            let row = |(it, table): (&Relation, &Relation)| {
                Some(row![it.oid, it.name, it.constraint()?.0, table.oid, it.oid])
            };
            all.indexes().filter_map(row).collect()
        },
    },
    Definition {
        name: "pg_catalog.pg_policy",
        columns: "polname polrelid:int polqual",
        constants: "polcmd=r polpermissive=true polroles={player} polwithcheck=null",
        rows: |all| {
            let rules = all.relations.iter().flat_map(|table| {
                let numbered = (1..).zip(&table.rules);
                numbered.map(|(number, rule)| row![format!("rule_{number}"), table.oid, rule])
            });
            rules.collect()
        },
    },
    // Its columns' names are such that no argument of a rewritten function can mean one.
    Definition {
        name: "pg_catalog._answers",
        columns: "_call _object:int _part:int _answer",
        constants: "",
        rows: answers,
    },
];

fn columns(all: &Listing) -> Rows {
    let word = |flag| if flag { "YES" } else { "NO" };
    let columns = all.attributes().filter(|(of, ..)| of.index.is_none());
    let rows = columns.map(|(of, number, it)| {
        let mut row = row![all.world, of.schema, of.name, it.name, number, it.default];
        let ty = it.ty.facts();
        row.extend(row![word(it.is_nullable), ty.title, ty.pg.name(), word(it.is_identity)]);
        row
    });
    rows.collect()
}

fn classes(all: &Listing) -> Rows {
    let rows = all.relations.iter().map(|it| {
        let method = METHODS.iter().position(|&name| name == it.method).map_or(0, |at| at + 1);
        let persistence = if it.is_unlogged { "u" } else { "p" };
        let mut row = row![it.oid, it.name, all.schema_oid(it), it.sort, method, persistence];
        row.extend(row![it.attributes.len(), it.has_index, !it.rules.is_empty()]);
        row
    });
    rows.collect()
}

fn definition(index: &Relation, table: &Relation) -> String {
    let unique = if index.constraint().is_some() { "UNIQUE " } else { "" };
    let Relation { name, method, .. } = index;
    format!("CREATE {unique}INDEX {name} ON public.{} USING {method} ({})", table.name, index.key())
}

/// What the catalog's functions give, for the dialect's rules to look up.
fn answers(all: &Listing) -> Rows {
    const WHOLE: usize = 0;
    let mut rows = Vec::from(PgType::ALL.map(|ty| row!["type", ty, WHOLE, ty.facts().title]));
    for it in &all.relations {
        rows.push(row!["description", it.oid, WHOLE, it.description]);
        rows.push(row!["name", it.oid, WHOLE, format!("{}.{}", it.schema, it.name)]);
        if matches!(all.schema_oid(it), PG_CATALOG | PUBLIC) {
            rows.extend(["name", "visible"].map(|call| row![call, it.oid, WHOLE, it.name]));
        }
    }
    for (it, table) in all.indexes() {
        rows.push(row!["index", it.oid, WHOLE, definition(it, table)]);
        let constraint = it.constraint().map(|(_, words)| format!("{words} ({})", it.key()));
        rows.push(row!["constraint", it.oid, WHOLE, constraint]);
    }
    rows.extend(all.attributes().map(|(of, number, it)| match of.index {
        Some(_) => row!["index", of.oid, number, it.name],
        None => row!["description", of.oid, number, it.own_type],
    }));
    rows
}
