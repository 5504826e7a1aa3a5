//! The bounds of WebAssembly modules.

/// A module's file. One with hundreds of tables and reducers takes a few MiB.
pub const WASM_BYTES_MAX: usize = 64 << 20;

/// The JSON of a module's schema, or of one row type.
pub const WASM_SCHEMA_BYTES_MAX: usize = 16 << 20;

/// The thread's stack that an instance may use. A reducer and its sweep's kernel can be on one
/// thread, and both must fit in 2 MiB together with the engine's own frames.
pub const WASM_STACK_BYTES_MAX: usize = 384 << 10;

/// Entries in a module's function table, each of which costs every instance a word.
pub const WASM_TABLE_ENTRIES_MAX: usize = 1 << 20;

/// The step in which a call's time is counted.
pub const WASM_CLOCK_TICK_MS: u64 = 10;

/// The time that an instance has to start or to describe itself, unless a call has more.
pub const WASM_START_MS: u64 = 2000;

/// An instance that has grown by more is replaced after its call, since its memory cannot shrink.
pub const WASM_GROWTH_BYTES_KEPT: usize = 64 << 20;

/// Threads of a world that have an instance to themselves. Further ones share.
pub const WASM_WORKERS_MAX: usize = 256;

/// Instances kept for threads whose own is busy, as it is when its reducer sweeps.
pub const WASM_SPARE_INSTANCES_MAX: usize = 16;

/// The parameter of a sweep, which is copied for every page.
pub const WASM_KERNEL_PARAMETER_BYTES_MAX: usize = 64 << 10;

/// Frames in the backtrace of a failed call.
pub const WASM_BACKTRACE_FRAMES_MAX: usize = 64;

/// Compiled modules kept on disk. Those unused for longest go first.
pub const WASM_CACHE_FILES_MAX: usize = 256;

/// The record of a call's operations that `catch_state` keeps. A call that needs more is unchecked.
pub const WASM_TAPE_BYTES_MAX: usize = 16 << 20;
