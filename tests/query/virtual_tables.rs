//! Relations that the caller supplies.

use std::cell::RefCell;
use std::ops::ControlFlow;

use worldkeep::query::{ErrorKind, QueryError, Scan, Value, VirtualTable};
use worldkeep_schema::{Field, Type};

use crate::world::{check, heroes};

/// The numbers below 100 and their squares, and then a failure.
#[derive(Default)]
struct Squares(RefCell<Vec<String>>);

impl VirtualTable for Squares {
    fn name(&self) -> &str {
        "maths.squares"
    }

    fn columns(&self) -> Vec<Field> {
        vec![Field::new("n", Type::U64), Field::new("square", Type::U64)]
    }

    fn scan(
        &self,
        scan: &Scan<'_>,
        emit: &mut dyn FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<(), QueryError> {
        self.0.borrow_mut().push(format!("{:?} {:?}", scan.wanted, scan.bounds[0]));
        let is_cut_short =
            (0..100).try_for_each(|n| emit(vec![Value::Int(n), Value::Int(n * n)])).is_break();
        match is_cut_short || scan.bounds[0].1 != std::ops::Bound::Unbounded {
            true => Ok(()),
            false => Err(QueryError::new(ErrorKind::Source, "out of numbers")),
        }
    }
}

#[test]
fn a_scan_is_told_its_columns_and_bounds_and_can_be_stopped() {
    let (world, squares) = (heroes(), Squares::default());
    let (mut context, tables) = (world.context(), [&squares as &dyn VirtualTable]);
    context.virtual_tables = &tables;
    check(
        &context,
        "SELECT count(*) FROM squares WHERE n > 2 AND n >= 5 AND 9 > n => 4
        SELECT square FROM maths.squares LIMIT 2 OFFSET 3 => 9; 16
        SELECT name, square FROM hero LEFT JOIN squares ON n = id AND n <= 2 => Ann, 1; Bób, 4; c%t, NULL
        SELECT count(*) FROM squares => !out of numbers
        SELECT 1 FROM other.squares => !no table
        DELETE FROM squares => !only the module's tables",
    );
    let expected = [
        "[true, false] (Included(Int(5)), Excluded(Int(9)))",
        "[false, true] (Unbounded, Unbounded)",
        "[true, true] (Unbounded, Included(Int(2)))",
        "[false, false] (Unbounded, Unbounded)",
    ];
    assert_eq!(*squares.0.borrow(), expected);
}
