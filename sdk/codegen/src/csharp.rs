//! To be written.

use worldkeep_schema::Schema;

use crate::File;

pub(crate) fn files(_: &Schema, _: &str) -> Vec<File> {
    unimplemented!()
}
