//! The WebAssembly sandbox, driven through the executor.

mod c_module;
mod cache;
mod failures;
mod hostile;
mod loading;
mod parity;
mod state;
mod text;
mod world;
