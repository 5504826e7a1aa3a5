//! To be written.

use worldkeep_schema::Schema;

use crate::File;

pub(crate) fn files(_: &Schema) -> Vec<File> {
    unimplemented!()
}
