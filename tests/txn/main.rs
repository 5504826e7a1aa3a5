//! The store and the executor, through their public interface.

mod auto_increment;
mod examples;
mod frames;
mod histories;
mod isolation;
mod model;
mod random_calls;
mod refusals;
mod script;
mod types;
mod versions;
mod world;
