//! Checking a module's exports and imports against the ABI, before any of its code runs.

use wasmtime::{ExternType, ImportType, InstancePre, Linker, Module, ValType};

use super::instance::State;
use super::{ABI_VERSION, LoadError};

pub(super) const NAMESPACE: &str = "worldkeep";
pub(super) const MEMORY: &str = "memory";
pub(super) const START: &str = "worldkeep_start_v1";
pub(super) const DESCRIBE: &str = "worldkeep_describe";
pub(super) const RESERVE: &str = "worldkeep_reserve";
pub(super) const CALL: &str = "worldkeep_call";
pub(super) const KERNEL: &str = "worldkeep_kernel";

pub(super) fn link(linker: &Linker<State>, code: &Module) -> Result<InstancePre<State>, LoadError> {
    // The version comes first, since it explains any other mismatch.
    let prefix = START.trim_end_matches(ABI_VERSION);
    if code.get_export(START).is_none()
        && let Some(version) = code.exports().find_map(|export| export.name().strip_prefix(prefix))
    {
        return Err(LoadError::AbiVersion(format!("{version:.16}")));
    }
    if let Some(import) = code.imports().find(|import| import.module() != NAMESPACE) {
        return Err(forbidden(&import));
    }
    let linked = linker.instantiate_pre(code).map_err(|why| {
        let why = format!("{why:#}");
        LoadError::Import(format!("an import is not in ABI version {ABI_VERSION}: {why:.512}"))
    })?;
    if !matches!(code.get_export(MEMORY), Some(ExternType::Memory(_))) {
        return Err(LoadError::Export(format!("its memory as `{MEMORY}`")));
    }
    for (name, params, results) in [(START, 0, 0), (DESCRIBE, 0, 0), (RESERVE, 1, 1), (CALL, 1, 1)]
    {
        require_function(code, name, params, results)?;
    }
    if code.get_export(KERNEL).is_some() || code.imports().any(|it| it.name() == "wk_sweep") {
        require_function(code, KERNEL, 2, 0)?;
    }
    Ok(linked)
}

/// Every parameter and result of an export is an `i32`.
fn require_function(
    code: &Module,
    name: &str,
    params: usize,
    results: usize,
) -> Result<(), LoadError> {
    if let Some(ExternType::Func(ty)) = code.get_export(name)
        && (ty.params().len(), ty.results().len()) == (params, results)
        && ty.params().chain(ty.results()).all(|value| matches!(value, ValType::I32))
    {
        return Ok(());
    }
    let (params, result) = (vec!["i32"; params].join(", "), " -> i32".repeat(results));
    Err(LoadError::Export(format!("a function `{name}({params}){result}`")))
}

fn forbidden(import: &ImportType<'_>) -> LoadError {
    let (from, name) = (import.module(), import.name());
    let hint = if from.starts_with("wasi") {
        "That is WASI: build for wasm32-unknown-unknown, or freestanding in C"
    } else if from.contains("wbindgen") || from == "wbg" || name.starts_with("__wb") {
        "That is wasm-bindgen: turn off the `js` or `wasm-bindgen` feature of the dependency \
         that brings it in, and take time and randomness from the context"
    } else {
        "Define it in the module, or remove what calls it"
    };
    LoadError::Import(format!(
        "the module imports `{name:.128}` from `{from:.128}`, but modules reach no files or \
         sockets and import only from `{NAMESPACE}`. {hint}"
    ))
}
