//! The store and the executor, through their public interface.

mod auto_increment;
mod changes;
mod examples;
mod frames;
mod histories;
mod hooks;
mod isolation;
mod migrations;
mod model;
mod publishing;
mod random_calls;
mod receipts;
mod refusals;
mod room;
mod schema_histories;
mod script;
mod stage;
mod timers;
mod types;
mod versions;
mod world;
