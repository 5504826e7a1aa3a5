//! A world with any tables, filled through SQL and a module that stores what it is given.

use std::sync::Arc;

use worldkeep::query::{Changes, Context, QueryError, Rows, Statement, Viewer};
use worldkeep::store::Version;
use worldkeep::txn::{Batch, Executor, Strategy};
use worldkeep_module::host::{Host, Invocation, Module, RowKey};
use worldkeep_schema::{
    Bytes, ColumnDef, ColumnId, Data, Field, GridDef, Identity, IndexDef, IndexId, IndexKind,
    Layout, ReducerDef, ReducerId, Schema, TableDef, TableId, Type, Variant,
};

/// A table, then the keys to delete, the rows to update and the rows to insert.
type Edit = (u16, Vec<Bytes>, Vec<Bytes>, Vec<Bytes>);

struct Editor(Schema);

impl Module for Editor {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        let (table, removed, updated, inserted) = Edit::from_bytes(call.args).unwrap();
        let (table, index) = (TableId(table), IndexId(0));
        for key in removed {
            assert!(host.delete(RowKey { table, index, key: &key.0 }).unwrap());
        }
        for row in updated {
            assert!(host.update(table, index, &row.0).unwrap());
        }
        inserted
            .into_iter()
            .try_for_each(|mut row| host.insert(table, &mut row.0).map_err(|why| why.to_string()))
    }
}

pub struct World(Executor);

impl World {
    pub fn new(tables: impl Into<Vec<TableDef>>) -> Self {
        let params = vec![Field::new("edit", Edit::data_type())];
        let schema = Schema {
            tables: tables.into(),
            reducers: vec![ReducerDef { name: "edit".into(), params, ..Default::default() }],
        };
        Self(Executor::new(
            Version::new(schema.clone()).unwrap(),
            Arc::new(Editor(schema)),
            Strategy::Serial,
        ))
    }

    pub fn version(&self) -> &Version {
        self.0.version()
    }

    pub fn context(&self) -> Context<'_> {
        Context::new(self.version(), Viewer::SERVER)
    }

    pub fn changes(&self, sql: &str) -> Result<Changes, QueryError> {
        Statement::prepare(sql, &self.context())?.changes(&self.context(), &[])
    }

    /// Applies a write. A row that it changes must have a first column that is its slot and its key.
    #[track_caller]
    pub fn write(&mut self, sql: &str) -> usize {
        let changes = self.changes(sql).unwrap_or_else(|error| panic!("{}", error.render(sql)));
        let table = self.version().table(changes.table).unwrap();
        let updated = changes.updated.iter().map(|update| {
            let row = table.rows().find(|row| row.leaf(0) == update.slot.to_le_bytes()).unwrap();
            let mut leaves: Vec<_> =
                (0..Layout::of(table.def()).leaves.len()).map(|leaf| row.leaf(leaf)).collect();
            update.leaves.iter().for_each(|(leaf, value)| leaves[*leaf] = value);
            Bytes(leaves.concat())
        });
        let removed = changes.removed.iter().map(|slot| Bytes(slot.to_bytes())).collect();
        let inserted = changes.inserted.iter().cloned().map(Bytes).collect();
        self.edit((changes.table.0, removed, updated.collect(), inserted));
        changes.row_count()
    }

    pub fn insert<T: Data>(&mut self, table: u16, rows: impl IntoIterator<Item = T>) {
        self.edit((
            table,
            Vec::new(),
            Vec::new(),
            rows.into_iter().map(|row| Bytes(row.to_bytes())).collect(),
        ));
    }

    #[track_caller]
    fn edit(&mut self, edit: Edit) {
        let mut batch = Batch::default();
        batch.push(ReducerId(0), Identity::SERVER, &edit.to_bytes());
        assert_eq!(self.0.run(&batch).outcomes[0].as_ref().err(), None);
    }

    #[track_caller]
    pub fn show(&self, sql: &str) -> String {
        show(&self.context(), sql)
    }

    #[track_caller]
    pub fn error(&self, sql: &str) -> QueryError {
        let outcome =
            Statement::prepare(sql, &self.context()).and_then(|statement| {
                match statement.is_write() {
                    true => statement.changes(&self.context(), &[]).map(drop),
                    false => statement.query(&self.context(), &[]).map(drop),
                }
            });
        outcome.err().unwrap_or_else(|| panic!("no error from {sql:.200}"))
    }

    /// Checks each line, which is a query, ` => `, and what it shows or a `!` and part of its error.
    #[track_caller]
    pub fn check(&self, lines: &str) {
        check(&self.context(), lines);
    }
}

pub fn query(context: &Context<'_>, sql: &str) -> Result<Rows, QueryError> {
    Statement::prepare(sql, context)?.query(context, &[])
}

/// Rows joined by `; `, and their values by `, `.
pub fn shown(rows: &Rows) -> String {
    let rows = rows
        .rows
        .iter()
        .map(|row| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
    rows.collect::<Vec<_>>().join("; ")
}

#[track_caller]
pub fn show(context: &Context<'_>, sql: &str) -> String {
    shown(&query(context, sql).unwrap_or_else(|error| panic!("{sql}\n{}", error.render(sql))))
}

#[track_caller]
pub fn check(context: &Context<'_>, lines: &str) {
    let mut wrong = Vec::new();
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (sql, expected) = line.rsplit_once(" =>").unwrap();
        let outcome =
            Statement::prepare(sql, context).and_then(|statement| match statement.is_write() {
                true => statement
                    .changes(context, &[])
                    .map(|changes| format!("{} changed", changes.row_count())),
                false => statement.query(context, &[]).map(|rows| shown(&rows)),
            });
        match (outcome, expected.trim().strip_prefix('!')) {
            (Ok(got), None) if got == expected.trim() => {}
            (Err(error), Some(part)) if error.to_string().contains(part) => {}
            (got, _) => wrong.push(format!("{line}\n    got {got:?}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

pub fn option(ty: Type) -> Type {
    Type::Option(Box::new(ty))
}

fn fields(fields: &[(&str, Type)]) -> Vec<Field> {
    fields.iter().map(|(name, ty)| Field::new(name, ty.clone())).collect()
}

/// A public table. Each index is its kind and its columns, and is named after them.
pub fn table(name: &str, columns: &[(&str, Type)], indexes: &[(IndexKind, &[u16])]) -> TableDef {
    let index = |(kind, key): &(IndexKind, &[u16])| IndexDef {
        name: key.iter().map(|&at| columns[usize::from(at)].0).collect::<Vec<_>>().join("_"),
        kind: *kind,
        columns: key.iter().copied().map(ColumnId).collect(),
    };
    TableDef {
        name: name.into(),
        public: true,
        columns: columns.iter().map(|(name, ty)| ColumnDef::new(name, ty.clone())).collect(),
        indexes: indexes.iter().map(index).collect(),
        ..TableDef::default()
    }
}

pub const BY_ID: (IndexKind, &[u16]) = (IndexKind::Primary, &[0]);

/// `(id, space, x, y)`, with a grid.
pub fn places(name: &str) -> TableDef {
    let columns = [("id", Type::U32), ("space", Type::U8), ("x", Type::F32), ("y", Type::F32)];
    let grid = GridDef { x: "x".into(), y: "y".into(), space: Some("space".into()), cell: 8.0 };
    TableDef { grid: Some(grid), ..table(name, &columns, &[BY_ID]) }
}

pub fn player(number: u8) -> Viewer {
    Viewer { identity: Identity([number; 16]), sees_all: false }
}

/// Three heroes with a value of every kind, and tables whose names SQL reserves.
pub fn heroes() -> World {
    let point = Type::Struct {
        name: "Point".into(),
        fields: fields(&[("x", Type::F32), ("y", Type::F32)]),
    };
    let variant =
        |name: &str, data: &[(&str, Type)]| Variant { name: name.into(), fields: fields(data) };
    let weapons = [
        variant("Fist", &[]),
        variant("Sword", &[("damage", Type::U16)]),
        variant("Bow", &[("range", Type::F32), ("damage", Type::U16)]),
        variant("Spell", &[("0", Type::String)]),
    ];
    let ranks = ["Squire", "Knight", "Duke"].map(|name| variant(name, &[]));
    let columns = [
        ("id", Type::U32),
        ("name", Type::String),
        ("pos", point.clone()),
        ("home", option(point.clone())),
        ("weapon", Type::Enum { name: "Weapon".into(), variants: weapons.into() }),
        ("rank", Type::Enum { name: "Rank".into(), variants: ranks.into() }),
        ("path", Type::Vec(Box::new(point))),
        ("gold", Type::U128),
        ("owner", Type::Identity),
        ("seen", Type::Timestamp),
        ("badge", option(Type::Bytes)),
    ];
    let mut hero = table(
        "hero",
        &columns,
        &[BY_ID, (IndexKind::Unique, &[1]), (IndexKind::Ordered, &[5]), (IndexKind::Ordered, &[2])],
    );
    hero.columns[0].auto_increment = true;
    hero.columns[7].default = Some(7u128.to_bytes());
    let reserved = ["from", "to", "time", "user", "floor", "interval", "value", "top", "Level"]
        .map(|name| (name, Type::I32));
    let mut world = World::new([
        hero,
        table("user", &reserved, &[]),
        table("position", &[("x", Type::I8)], &[]),
    ]);
    let [one, two] = [1, 2].map(|number| player(number).identity);
    world.write(&format!(
        r#"INSERT INTO hero VALUES
        (1, 'Ann', '[0.1, 2]', NULL, 'Fist', 'Duke', '[]', 340282366920938463463374607431768211455, '{one}', '2030-01-31T12:34:56.5Z', NULL),
        (2, 'Bób', '{{"x": 3, "y": 4}}', '[5, 6]', '{{"Bow": [9.5, 3]}}', 'Squire', '[[1, 2], [3, 4]]', 10, '{two}', '2030-02-01 00:00:00', 'c0ff'),
        (3, 'c%t', '[-1, 0]', '[7, 8]', '{{"Spell": ["zap"]}}', 'Knight', '[[5, 6]]', DEFAULT, '{two}', '2030-05-06T01:00:00+02:00', x'00')"#
    ));
    world.write("INSERT INTO user (from, to, time, user, floor, interval, value, top, level) VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9)");
    world.write("INSERT INTO position VALUES (-1), (2)");
    world
}
