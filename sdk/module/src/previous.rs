//! Reading, in a migration, the rows that a table held before the publish.
//!
//! Rows come a page at a time, so a table may be far larger than the module's memory.

use std::iter::FusedIterator;
use std::marker::PhantomData;

use worldkeep_schema::{Data, Reader};

use crate::scratch::Scratch;
use crate::table::stored;
use crate::{Context, Db};

/// Rows in a page: enough to hide the cost of asking, and 16 MiB even if each takes 64 KiB.
const PAGE_ROWS: u32 = 256;

/// An iterator over a table's rows from before the publish. Made by [`Context::previous`].
#[must_use = "the old rows are not read until they are iterated"]
pub struct Previous<'a, T> {
    db: Db<'a>,
    table: String,
    row_type: String,
    /// Where the next page starts; `None` after the last.
    cursor: Option<u32>,
    page: Scratch,
    bytes_read: usize,
    rows_left: u32,
    row: PhantomData<fn() -> T>,
}

impl<'a> Context<'a> {
    /// In a `#[reducer(migrate)]`: the rows that `table` held before this publish. `T` is a struct
    /// with `#[derive(Data)]` whose fields name some of the old columns.
    ///
    /// Outside a migration, or if the table or a column was not there, the whole call fails.
    pub fn previous<T: Data>(&self, table: &str) -> Previous<'a, T> {
        Previous {
            db: self.db,
            table: table.into(),
            row_type: serde_json::to_string(&T::data_type())
                .expect("a type can be written as JSON"),
            cursor: Some(0),
            page: Scratch::take(),
            bytes_read: 0,
            rows_left: 0,
            row: PhantomData,
        }
    }
}

impl<T: Data> Iterator for Previous<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        if self.rows_left == 0 {
            let mut cursor = self.cursor?;
            let Self { db, table, row_type, page, .. } = self;
            page.clear();
            self.rows_left = db.or_fail_call(|link| {
                link.host.read_previous(table, row_type, &mut cursor, PAGE_ROWS, page)
            });
            (self.cursor, self.bytes_read) = ((self.rows_left > 0).then_some(cursor), 0);
        }
        self.rows_left = self.rows_left.checked_sub(1)?;
        let mut reader = Reader::new(&self.page[self.bytes_read..]);
        let row = stored(T::decode(&mut reader));
        self.bytes_read = self.page.len() - reader.rest().len();
        Some(row)
    }
}

impl<T: Data> FusedIterator for Previous<'_, T> {}
