//! The attribute and derive macros of worldkeep-module.
