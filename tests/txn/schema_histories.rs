//! Random schema changes and writes, held against a plain model and against replay.

use std::collections::HashSet;
use std::ops::Bound;

use fastrand::Rng;
use serde_json::{Value, json};
use worldkeep_module::host::{Circle, RowKey, Selection};
use worldkeep_schema::{
    ColumnDef, ColumnId, GridDef, IndexDef, IndexId, IndexKind, Reader, TableDef, TableId,
    TableKind, Type, json, key,
};

use crate::stage::{Release, Stage, decode_rows, encode_row, json_rows, table};
use crate::world::assert_same;

fn encoded(ty: &Type, value: &Value) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    json::encode(ty, value, &mut bytes).ok().map(|()| bytes)
}

/// A row's key in an index: as a module gives it, and as it sorts.
fn keys(def: &TableDef, index: &IndexDef, row: &Value) -> (Vec<u8>, Vec<u8>) {
    let (mut plain, mut sortable) = (Vec::new(), Vec::new());
    for id in &index.columns {
        let ty = &def.columns[id.index()].ty;
        let bytes = encoded(ty, &row[id.index()]).unwrap();
        key::append(ty, &mut Reader::new(&bytes), &mut sortable).unwrap();
        plain.extend(bytes);
    }
    (plain, sortable)
}

fn sorted(mut rows: Vec<Value>) -> Vec<Value> {
    rows.sort_by_cached_key(Value::to_string);
    rows
}

/// Checks that every index and grid answers as a scan does.
pub fn check_indexes(stage: &mut Stage) {
    for (at, def) in stage.version().schema().tables.clone().iter().enumerate() {
        let (table, rows) = (TableId(at as u16), stage.rows(&def.name));
        let select = |stage: &mut Stage, selection: Selection<'static>| {
            let found = stage.call(move |host| {
                let mut out = Vec::new();
                host.select(table, selection, u32::MAX, &mut out).map(|_| out)
            });
            decode_rows(def, &found.unwrap())
        };
        for (at, index_def) in def.indexes.iter().enumerate() {
            let (index, mut expected) = (IndexId(at as u16), rows.clone());
            let found = if index_def.kind == IndexKind::Ordered {
                expected.sort_by_cached_key(|row| keys(def, index_def, row).1);
                let (lower, upper) = (Bound::Unbounded, Bound::Unbounded);
                select(stage, Selection::Range { index, lower, upper, descending: false })
            } else {
                let each: Vec<_> = rows.iter().map(|row| keys(def, index_def, row).0).collect();
                let found = stage.call(move |host| {
                    let mut out = Vec::new();
                    for key in &each {
                        host.get(RowKey { table, index, key }, None, &mut out)?;
                    }
                    Ok(out)
                });
                decode_rows(def, &found.unwrap())
            };
            assert_same(&found, &expected, &index_def.name);
        }
        let Some(grid) = &def.grid else { continue };
        let [x, y] =
            [&grid.x, &grid.y].map(|name| def.columns.iter().position(|c| c.name == *name));
        let distance = |row: &Value| {
            row[x.unwrap()].as_f64().unwrap().hypot(row[y.unwrap()].as_f64().unwrap())
        };
        let near = rows.iter().filter(|row| distance(row) <= 20.3).cloned().collect();
        let circle = Circle { space: 0, x: 0.0, y: 0.0, radius: 20.3 };
        assert_same(&sorted(select(stage, Selection::Within(circle))), &sorted(near), "grid");
    }
}

#[derive(Clone)]
struct Model {
    def: TableDef,
    /// In storage order.
    rows: Vec<Value>,
    /// For each column, the greatest number that it has held while counting.
    counters: Vec<u64>,
}

fn random_number_type(rng: &mut Rng) -> Type {
    let optional = Type::Option(Type::U32.into());
    rng.choice([Type::U8, Type::U16, Type::I32, Type::U32, Type::U64, optional]).unwrap()
}

fn random_value(column: &ColumnDef, rng: &mut Rng) -> Value {
    match column.ty {
        _ if column.auto_increment => json!(0),
        Type::F32 => json!(f64::from(rng.i8(-40..40))),
        Type::String => json!(format!("{}{}", "x".repeat(rng.usize(..60)), rng.u32(..))),
        Type::U8 => json!(rng.u8(..)),
        Type::Option(_) if rng.u16(..900) == 0 => Value::Null,
        _ => json!(rng.u16(..3000)),
    }
}

impl Model {
    fn new(name: &str) -> Self {
        let columns = [("id auto primary", Type::U32), ("x", Type::F32), ("y", Type::F32)];
        Self { def: table(name, &columns), rows: Vec::new(), counters: vec![0; 3] }
    }

    fn edit_rows(&mut self, mut edit: impl FnMut(&mut Vec<Value>)) {
        self.rows.iter_mut().for_each(|row| edit(row.as_array_mut().unwrap()));
    }

    /// Makes one change, which may be one that the rows do not allow.
    fn change(&mut self, name: String, rng: &mut Rng) {
        let count = self.def.columns.len();
        let (at, other) = (rng.usize(..count), rng.usize(..count));
        let column = &mut self.def.columns[at];
        let is_number = !matches!(column.ty, Type::F32 | Type::String);
        match rng.u8(..14) {
            0 => self.def.renamed_from = Some(std::mem::replace(&mut self.def.name, name)),
            1 if column.ty != Type::F32 => {
                column.renamed_from = Some(std::mem::replace(&mut column.name, name));
            }
            2 | 3 if is_number => {
                column.ty = random_number_type(rng);
                column.default = None;
                column.auto_increment &= column.ty.is_integer();
            }
            4 if column.ty.is_integer() => column.auto_increment ^= true,
            5 if column.ty != Type::F32 => {
                self.def.columns.remove(at);
                self.counters.remove(at);
                self.edit_rows(|row| drop(row.remove(at)));
                self.def.indexes.retain(|index| index.columns.iter().all(|id| id.index() != at));
                self.renumber(|id| id - usize::from(id > at));
            }
            6 => {
                self.def.columns.swap(at, other);
                self.counters.swap(at, other);
                self.edit_rows(|row| row.swap(at, other));
                self.renumber(|id| {
                    if id == at {
                        other
                    } else if id == other {
                        at
                    } else {
                        id
                    }
                });
            }
            7 | 8 => {
                let kinds = [IndexKind::Primary, IndexKind::Unique, IndexKind::Ordered];
                let kind = rng.choice(kinds).unwrap();
                let mut columns = vec![ColumnId(at as u16)];
                columns.extend((other != at && rng.bool()).then_some(ColumnId(other as u16)));
                self.def.indexes.retain(|index| index.kind != kind);
                self.def.indexes.insert(0, IndexDef { name, kind, columns });
            }
            9 => {
                let (x, y, cell) = ("x".into(), "y".into(), f32::from(rng.u8(3..6)));
                self.def.grid = (rng.u8(..4) > 0).then_some(GridDef { x, y, space: None, cell });
            }
            10 if self.def.kind == TableKind::Durable => self.def.kind = TableKind::Transient,
            10 | 11 if self.def.kind == TableKind::Transient => {
                (self.def.kind, self.rows) = (TableKind::Durable, Vec::new());
            }
            _ => self.add_column(&name, rng),
        }
        self.raise_counters();
    }

    fn add_column(&mut self, name: &str, rng: &mut Rng) {
        let ty = if rng.bool() { Type::String } else { random_number_type(rng) };
        let mut column = ColumnDef::new(name, ty);
        let (default, mut number) = (random_value(&column, rng), 0);
        column.default = encoded(&column.ty, &default);
        column.auto_increment = column.ty.is_integer() && rng.bool();
        self.edit_rows(|row| {
            number += 1;
            row.push(if column.auto_increment { json!(number) } else { default.clone() });
        });
        self.def.columns.push(column);
        self.counters.push(0);
    }

    fn renumber(&mut self, new_place: impl Fn(usize) -> usize) {
        let ids = self.def.indexes.iter_mut().flat_map(|index| &mut index.columns);
        ids.for_each(|id| id.0 = new_place(id.index()) as u16);
    }

    fn raise_counters(&mut self) {
        for (at, _) in self.def.columns.iter().enumerate().filter(|(_, c)| c.auto_increment) {
            let held = self.rows.iter().filter_map(|row| row[at].as_u64());
            self.counters[at] = held.fold(self.counters[at], u64::max);
        }
    }

    fn is_possible(&self) -> bool {
        let Self { def, rows, .. } = self;
        let fits = |row: &Value| {
            def.columns.iter().enumerate().all(|(at, c)| encoded(&c.ty, &row[at]).is_some())
        };
        let is_distinct = |index: &IndexDef| {
            rows.iter().map(|row| keys(def, index, row)).collect::<HashSet<_>>().len() == rows.len()
        };
        rows.iter().all(fits)
            && def
                .indexes
                .iter()
                .all(|index| index.kind == IndexKind::Ordered || is_distinct(index))
    }

    fn write(&mut self, stage: &mut Stage, rng: &mut Rng) {
        let ((id, def), most) = (stage.find(&self.def.name), rng.choice([3, 30, 600]).unwrap());
        let doomed: Vec<_> = (0..rng.usize(..=self.rows.len().min(40)))
            .map(|_| encode_row(&def, &self.rows.swap_remove(rng.usize(..self.rows.len()))))
            .collect();
        let rows: Vec<_> = (0..rng.usize(..most))
            .map(|_| encode_row(&def, &def.columns.iter().map(|c| random_value(c, rng)).collect()))
            .collect();
        let inserted = stage.call(move |host| {
            for row in &doomed {
                assert_eq!(host.delete_where(id, Selection::Equal(row), 1), Ok(1));
            }
            let mut rows = rows.clone();
            rows.retain_mut(|row| host.insert(id, row).is_ok());
            Ok(rows.concat())
        });
        for row in decode_rows(&def, &inserted.unwrap()) {
            for (at, _) in def.columns.iter().enumerate().filter(|(_, c)| c.auto_increment) {
                let number = row[at].as_u64().unwrap();
                assert!(number > self.counters[at], "{number} is drawn twice");
                self.counters[at] = number;
            }
            self.rows.push(row);
        }
        let stored = stage.rows(&def.name);
        assert_same(&sorted(stored.clone()), &sorted(self.rows.clone()), "after writes");
        self.rows = stored;
        assert!(self.is_possible(), "a unique key repeats");
    }
}

fn release(models: &[Model]) -> Release {
    Release::of(models.iter().map(|model| model.def.clone()).collect::<Vec<_>>())
}

#[test]
fn random_changes_and_writes_equal_a_plain_model_and_their_replay() {
    let (mut done, mut refused) = (0, 0);
    for seed in 0..8 {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let mut models = vec![Model::new("a"), Model::new("b")];
        let (mut stage, mut kept) = (Stage::new(&release(&models)), Vec::new());
        for step in 0..40 {
            models[rng.usize(..2)].write(&mut stage, rng);
            let mut next = models.clone();
            next.iter_mut().for_each(|model| {
                model.change(format!("{}_{step}", &model.def.name[..1]), rng);
            });
            rng.shuffle(&mut next);
            let result = stage.publish(&release(&next));
            assert_eq!(result.is_ok(), next.iter().all(Model::is_possible), "{result:?}");
            match result {
                Ok(_) => (models, done) = (next, done + 1),
                Err(_) => refused += 1,
            }
            models.iter().for_each(|m| assert_same(&stage.rows(&m.def.name), &m.rows, "migrated"));
            check_indexes(&mut stage);
            if step % 8 == 7 {
                kept.push((stage.version().clone(), models[0].clone()));
                stage.restart();
                for model in models.iter_mut().filter(|m| m.def.kind == TableKind::Transient) {
                    model.rows.clear();
                    model.counters.fill(0);
                }
                check_indexes(&mut stage);
            }
        }
        for (version, model) in kept {
            assert_same(&json_rows(&version, &model.def.name), &model.rows, "an old version");
        }
    }
    assert!(done > 150 && refused > 10, "{done} done, {refused} refused");
}
