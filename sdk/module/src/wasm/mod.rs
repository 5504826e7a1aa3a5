//! The module's side of the WebAssembly ABI, which `docs/abi.md` specifies.
//!
//! The exports are defined here, once, and `module!()` only registers itself. So a module's crate
//! holds no `unsafe`, and may depend on another module's crate.

mod exports;
mod imports;
mod kernel;

use std::sync::Arc;

pub use kernel::DetachedKernel;

use crate::host::Module;

/// Offers a `fn() -> Arc<dyn Module>` as the module of the WebAssembly file.
#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($make:path) => {
        $crate::generated::submit! {
            $crate::wasm::Candidate {
                path: ::std::module_path!(),
                is_dependency: ::std::option_env!("CARGO_PRIMARY_PACKAGE").is_none(),
                opening: if $crate::__is_client_build!() { r#"{"client_build":true,"# } else { "{" },
                make: $make,
            }
        }
    };
}

/// What `module!()` registers.
pub struct Candidate {
    /// The Rust module that it stands in.
    pub path: &'static str,
    /// Whether its crate is only a dependency of the one being built.
    pub is_dependency: bool,
    /// How the JSON of its schema starts. A client build says there that it is one.
    pub opening: &'static str,
    /// Makes the module.
    pub make: fn() -> Arc<dyn Module>,
}

inventory::collect!(Candidate);

/// The outermost module of the crate being built.
fn chosen() -> &'static Candidate {
    let rank = |it: &Candidate| (it.is_dependency, it.path.matches("::").count());
    let mut candidates: Vec<_> = inventory::iter::<Candidate>().collect();
    candidates.sort_by_key(|it| (rank(it), it.path));
    match candidates[..] {
        [] => panic!("the crate declares no module; add `worldkeep_module::module!();` to lib.rs"),
        [first, second, ..] if rank(first) == rank(second) => panic!(
            "a WebAssembly file holds one module, but `{}` and `{}` each have a `module!()`",
            first.path, second.path
        ),
        [first, ..] => first,
    }
}
