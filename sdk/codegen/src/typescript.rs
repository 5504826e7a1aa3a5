//! To be written.

use worldkeep_schema::Schema;

use crate::File;

pub(crate) fn files(_: &Schema) -> Vec<File> {
    unimplemented!()
}

pub(crate) fn files_without_build_step(_: &Schema) -> Vec<File> {
    unimplemented!()
}
