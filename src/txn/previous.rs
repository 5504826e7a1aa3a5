//! Reading the world as it was before a publish, for a module's own migration.

use worldkeep_schema::{Conversion, Field, Reader, Type};

use crate::store::{RowId, Version};

/// Appends up to `limit` rows from slot `cursor` on, each as `row_type`.
pub(super) fn read(
    previous: &Version,
    (name, row_type): (&str, &str),
    cursor: &mut u32,
    limit: u32,
    out: &mut Vec<u8>,
) -> Result<u32, String> {
    let table = previous.table_named(name).ok_or("the world had no such table")?;
    let wanted: Type =
        serde_json::from_str(row_type).map_err(|why| format!("the row type: {why}"))?;
    wanted.check().map_err(|why| why.to_string())?;
    let fields = table.def().columns.iter().map(|c| Field::new(&c.name, c.ty.clone())).collect();
    let stored = Type::Struct { name: name.into(), fields };
    let conversion = Conversion::between(&stored, &wanted).map_err(|why| why.to_string())?;
    if let Some(field) = conversion.added.first() {
        return Err(format!("it had no column `{}`", field.name));
    }
    let (start, mut next, mut count, mut bytes) = (out.len(), *cursor, 0, Vec::new());
    for row in table.rows_from(RowId(*cursor)).take(limit as usize) {
        bytes.clear();
        row.encode(&mut bytes);
        if let Err(why) = conversion.apply(&mut Reader::new(&bytes), out) {
            out.truncate(start);
            return Err(why.to_string());
        }
        (next, count) = (row.id.0 + 1, count + 1);
    }
    *cursor = next;
    Ok(count)
}
