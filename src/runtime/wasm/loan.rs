//! Lending a call's borrowed [`Host`] to a wasmtime store, whose data must be `'static`.
//!
//! A [`Loan`] holds pointers only while [`lend`] is running, and stays in its store.
#![allow(unsafe_code, reason = "a borrow whose lifetime a store cannot name")]

use std::ptr::NonNull;

use wasmtime::{Result, Store};
use worldkeep_module::host::Host;

use super::failure::violation;
use super::instance::State;
use super::module::WasmModule;

pub(super) struct Loan(Option<(NonNull<dyn Host>, NonNull<WasmModule>)>);

// SAFETY: while a loan holds pointers, `lend` has its store borrowed on the lender's thread. At any
// time that the store can move to another, the loan is empty.
unsafe impl Send for Loan {}

impl Loan {
    pub const NONE: Self = Self(None);

    #[inline]
    pub fn get(&mut self) -> Result<(&mut dyn Host, &WasmModule)> {
        let Some((host, module)) = &mut self.0 else {
            return Err(violation("only a reducer may use the database, not a kernel or start-up"));
        };
        // SAFETY: `lend` is still running and holds both borrows. `&mut self` makes this the only
        // reference to the host, and it ends before the import that asked for it returns.
        Ok(unsafe { (host.as_mut(), module.as_ref()) })
    }
}

/// Ends the loan, also when the engine panics inside an import.
struct Lent<'a>(&'a mut Store<State>);

impl Drop for Lent<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.data_mut().loan = Loan::NONE;
    }
}

/// Calls into `store`, whose imports may use `host` and `module` until the call returns.
#[inline]
pub(super) fn lend(
    store: &mut Store<State>,
    (host, module): (&mut dyn Host, &WasmModule),
    function: &wasmtime::TypedFunc<u32, u32>,
    argument: u32,
) -> Result<u32> {
    // SAFETY: only the lifetime changes, and `Lent` removes the pointer before the borrow ends.
    let host = unsafe {
        std::mem::transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host + 'static>>(host.into())
    };
    let lent = Lent(store);
    lent.0.data_mut().loan = Loan(Some((host, module.into())));
    function.call(&mut *lent.0, argument)
}
