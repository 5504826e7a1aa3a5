//! Running modules as WebAssembly, behind the ABI of `docs/abi.md`.
//!
//! Nothing that a module does reaches past its call: it sees only its own memory and the call's
//! [`Host`](worldkeep_module::host::Host), within limits on time, memory and stack. An instance
//! that has trapped is never entered again.

mod cache;
mod clock;
mod failure;
mod imports;
mod instance;
mod interface;
mod loan;
mod memory;
mod module;
mod pool;
mod replay;
mod sweep;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use wasmtime::{Config, Engine, Linker, WasmBacktraceDetails};
use worldkeep_module::host::Module;

use self::cache::CacheEntry;
use self::clock::Clock;
use self::instance::{Program, State};
use self::module::WasmModule;
use crate::limits::{WASM_BACKTRACE_FRAMES_MAX, WASM_BYTES_MAX, WASM_STACK_BYTES_MAX};

/// The version of the ABI that this engine speaks.
const ABI_VERSION: &str = "1";

/// Compiling yields to play, but still gets a tenth of a busy core.
const COMPILER_NICENESS: i32 = 10;

/// What modules may use.
#[derive(Debug, Clone)]
pub struct WasmOptions {
    /// The time for one call.
    pub call_time: Duration,
    /// The time for a call of an owner-only, init or migrate reducer.
    pub long_call_time: Duration,
    /// The memory of one instance.
    pub memory_bytes_max: usize,
    /// Where to keep compiled code. The server runs what is there, so only it may write there.
    pub cache_dir: Option<PathBuf>,
    /// Whether to run each call again on a fresh instance, and warn if it acts differently.
    pub catch_state: bool,
}

impl Default for WasmOptions {
    fn default() -> Self {
        Self {
            call_time: Duration::from_secs(1),
            long_call_time: Duration::from_secs(60),
            memory_bytes_max: 256 << 20,
            cache_dir: None,
            catch_state: false,
        }
    }
}

/// Why a module cannot be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The sandbox could not be set up. No module is at fault.
    #[error("cannot start the WebAssembly runtime: {0}")]
    Runtime(String),
    /// The bytes are something else.
    #[error("this is not a WebAssembly module; give the `.wasm` file that the build made")]
    NotWasm,
    /// The file has this many bytes.
    #[error("the module has {0} bytes; the limit is {limit} MiB", limit = WASM_BYTES_MAX >> 20)]
    TooLarge(usize),
    /// The file is damaged, or uses a feature that is turned off.
    #[error("the module is not valid WebAssembly: {0}")]
    Invalid(String),
    /// The module was built for this other version of the ABI.
    #[error(
        "the module uses ABI version {0} and this server version {ABI_VERSION}; \
         build it with the SDK of this server's release"
    )]
    AbiVersion(String),
    /// An export is missing or has the wrong type.
    #[error("the module must export {0}; in Rust, build a cdylib that has `module!()`")]
    Export(String),
    /// The module asks for something that the engine does not give.
    #[error("{0}")]
    Import(String),
    /// The module trapped or ran out of time while starting or describing itself.
    #[error("{0}")]
    Start(String),
    /// The file is the part of a module that is given to players.
    #[error(
        "this is a client build, which has only predictable reducers and public tables; \
         give the file that is built without `--client` or WORLDKEEP_PREDICTABLE_ONLY"
    )]
    ClientBuild,
    /// The schema cannot be read, or breaks a rule.
    #[error("the module's schema is not valid: {0}")]
    Schema(String),
}

/// The sandbox. A server needs one. Its clock thread stops once it and its modules are dropped.
pub struct WasmRuntime {
    options: WasmOptions,
    linker: Linker<State>,
    clock: Arc<Clock>,
    compilers: ThreadPool,
    cores: usize,
}

impl WasmRuntime {
    /// Sets up the compiler and starts the clock.
    pub fn new(options: WasmOptions) -> Result<Self, LoadError> {
        Self::start(options).map_err(|why| LoadError::Runtime(format!("{why:#}")))
    }

    fn start(options: WasmOptions) -> wasmtime::Result<Self> {
        let engine = Engine::new(
            Config::new()
                .epoch_interruption(true)
                .max_wasm_stack(WASM_STACK_BYTES_MAX)
                .wasm_backtrace_max_frames(NonZero::new(WASM_BACKTRACE_FRAMES_MAX))
                .wasm_backtrace_details(WasmBacktraceDetails::Disable)
                .wasm_memory64(false)
                .wasm_multi_memory(false)
                .relaxed_simd_deterministic(true)
                // Instances live long, so a slower start is worth quicker indirect calls.
                .table_lazy_init(false),
        )?;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let compilers = ThreadPoolBuilder::new()
            .num_threads(cores)
            .thread_name(|at| format!("wasm-compile-{at}"))
            // On Linux this sets the priority of the calling thread alone.
            .start_handler(|_| _ = rustix::process::setpriority_process(None, COMPILER_NICENESS))
            .build()?;
        let (linker, clock) = (imports::linker(&engine)?, Arc::new(Clock::start(engine)?));
        Ok(Self { options, linker, clock, compilers, cores })
    }

    /// Checks and compiles a module, and starts an instance for each core. It blocks the caller,
    /// for seconds if the module is large and not in the cache.
    pub fn load(&self, wasm: &[u8]) -> Result<Arc<dyn Module>, LoadError> {
        if wasm.len() > WASM_BYTES_MAX {
            return Err(LoadError::TooLarge(wasm.len()));
        }
        if !wasm.starts_with(b"\0asm") {
            return Err(LoadError::NotWasm);
        }
        // wasmtime compiles on whichever rayon pool it is called from.
        self.compilers.install(|| self.compile_and_start(wasm))
    }

    fn compile_and_start(&self, wasm: &[u8]) -> Result<Arc<dyn Module>, LoadError> {
        let engine = self.linker.engine();
        let entry = self.options.cache_dir.as_ref().map(|dir| CacheEntry::new(dir, engine, wasm));
        let cached = entry.as_ref().and_then(|entry| entry.read(engine));
        let unsaved = entry.filter(|_| cached.is_none());
        let code = (cached.map_or_else(|| wasmtime::Module::from_binary(engine, wasm), Ok))
            .map_err(|why| LoadError::Invalid(format!("{:.1024}", format!("{why:#}"))))?;
        let program = Program {
            code: interface::link(&self.linker, &code)?,
            clock: self.clock.clone(),
            options: self.options.clone(),
        };
        let module = WasmModule::start(program, self.cores)?;
        if let Some(Err(why)) = unsaved.map(|entry| entry.write(&code)) {
            tracing::warn!("cannot cache a compiled module, so it will be compiled again: {why:#}");
        }
        Ok(Arc::new(module))
    }
}
