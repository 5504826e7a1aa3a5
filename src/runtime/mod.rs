//! Where a world's rules come from, and when the server runs them of its own accord.

mod clock;
mod linked;
mod pace;
mod scheduler;
mod wasm;

pub(crate) use clock::Clock;
pub use linked::LinkedModules;
pub use pace::Pace;
pub use scheduler::Scheduler;
pub use wasm::{LoadError, WasmOptions, WasmRuntime};
