//! A result's rows as the rows of tables, which is how a client is sent them.
//!
//! A select of whole tables keeps their definitions. Any other has one table, `result`. With
//! ORDER BY a table `order` follows, whose bytes sort as the rows do.

use worldkeep_schema::{ColumnDef, Reader, TableDef, Type, key, put_bytes};

use super::asked::whole_tables;
use crate::query::error::{Result, fault};
use crate::query::plan::{Expr, Select, Sort};
use crate::query::run::Run;
use crate::query::value::number::float;
use crate::query::{Kind, Value};
use crate::store::Version;

pub(crate) struct Form {
    pub tables: Vec<TableDef>,
    /// Each output's type and levels of `Option`. There are none if the rows are whole.
    columns: Vec<(Kind, usize)>,
}

/// A row being made. The buffers are used again for the next.
#[derive(Default)]
pub(super) struct Line {
    /// Its sort keys.
    pub rank: Vec<u8>,
    /// A length and a row for each table.
    pub rows: Vec<u8>,
    one: Vec<u8>,
}

impl Form {
    pub(super) fn new(select: &Select, kinds: &[Kind], version: &Version) -> Result<Self> {
        let table = |name: &str, columns| TableDef {
            name: name.into(),
            public: true,
            columns,
            ..TableDef::default()
        };
        let (mut columns, mut defs) = (Vec::new(), Vec::new());
        let mut tables = match whole_tables(select, version) {
            Some(tables) => tables.iter().map(|&id| version.at(id).def().clone()).collect(),
            None => {
                for (at, (output, kind)) in select.outputs.iter().zip(kinds).enumerate() {
                    let is_root =
                        |id| select.sources.iter().any(|s| s.id == id && s.left_on.is_none());
                    let options = match output {
                        Expr::Stored(column) if is_root(column.source) => column.options,
                        _ => 1,
                    };
                    let ty = kind.ty().cloned().unwrap_or(Type::I128);
                    columns.push((Kind::from(ty.clone()), options));
                    let ty = (0..options).fold(ty, |ty, _| Type::Option(ty.into()));
                    defs.push(ColumnDef::new(&format!("c{at}"), ty));
                }
                let result = table("result", defs);
                result.check().map_err(|why| fault!(Limit, "{why}"))?;
                vec![result]
            }
        };
        if !select.order.is_empty() {
            tables.push(table("order", vec![ColumnDef::new("key", Type::Bytes)]));
        }
        Ok(Self { tables, columns })
    }

    pub(super) fn is_whole_rows(&self) -> bool {
        self.columns.is_empty()
    }

    /// Sets `line.rows` to the current result, whose sort keys are the first `sort_bytes` of its rank.
    pub(super) fn encode<'a>(
        &self,
        run: &mut Run<'a>,
        select: &'a Select,
        line: &mut Line,
        sort_bytes: usize,
    ) -> Result<()> {
        let Line { rank, rows, one } = line;
        rows.clear();
        let mut finish = |one: &mut Vec<u8>| {
            put_bytes(rows, one);
            one.clear();
        };
        one.clear();
        if self.is_whole_rows() {
            for source in &select.sources {
                run.row(source.id).inspect(|row| row.encode(one));
                finish(one);
            }
        } else {
            for (output, (kind, options)) in select.outputs.iter().zip(&self.columns) {
                run.eval(output)?.encode(kind, *options, one)?;
            }
            finish(one);
        }
        if !select.order.is_empty() {
            put_bytes(one, &rank[..sort_bytes]);
            finish(one);
        }
        run.spend(rows.len() / 16)
    }
}

impl Line {
    /// Sets `rank` to the sort keys of the current result.
    pub fn rank<'a>(&mut self, run: &mut Run<'a>, order: &'a [Sort]) -> Result<()> {
        self.rank.clear();
        for sort in order {
            let value = run.eval(&sort.key)?;
            if value.is_null() {
                self.rank.push(if sort.nulls_first { 0 } else { 2 });
                continue;
            }
            self.rank.push(1);
            let start = self.rank.len();
            append_sortable(&value, &mut self.rank, &mut self.one)?;
            if sort.descending {
                self.rank[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
        Ok(())
    }
}

/// Appends bytes that sort as SQL sorts values of one type, and that start no other value's.
fn append_sortable(value: &Value, out: &mut Vec<u8>, scratch: &mut Vec<u8>) -> Result<()> {
    let mut integer = |is_negative: bool, bits: u128| {
        let width = 16 - (if is_negative { !bits } else { bits }).leading_zeros() as u8 / 8;
        out.push(if is_negative { 0x7f - width } else { 0x80 + width });
        out.extend_from_slice(&bits.to_be_bytes()[usize::from(16 - width)..]);
        Ok(())
    };
    let value = match *value {
        Value::Int(number) => return integer(number < 0, number as u128),
        Value::Huge(number) => return integer(false, number),
        Value::F32(_) | Value::F64(_) if float(value).is_nan() => &Value::F64(f64::NAN.abs()),
        // Adding zero turns -0 into 0.
        Value::F32(_) | Value::F64(_) => &Value::F64(float(value) + 0.0),
        _ => value,
    };
    let kind = value.kind();
    scratch.clear();
    value.encode(&kind, 0, scratch)?;
    let ty = kind.ty().expect("only NULL and integers have no column type");
    key::append(ty, &mut Reader::new(scratch), out).expect("an encoded value is valid");
    Ok(())
}
