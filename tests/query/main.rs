//! SQL, through its public interface.

mod errors;
mod expressions;
mod fast_paths;
mod generator;
mod limits;
mod oracle;
mod parameters;
mod rules;
mod spatial;
mod virtual_tables;
mod world;
mod writes;
