//! Where a world's rules come from, and when the server runs them of its own accord.

mod linked;
mod scheduler;
mod ticks;
mod wasm;

pub use linked::LinkedModules;
pub use scheduler::Scheduler;
pub(crate) use ticks::Ticks;
pub use wasm::{LoadError, WasmOptions, WasmRuntime};
