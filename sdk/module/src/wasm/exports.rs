//! The functions that the engine calls. It never enters an instance that is already running, and
//! never again one that has trapped.
#![allow(unsafe_code, reason = "exported symbols, and the memory that the engine fills")]

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use worldkeep_schema::{ConnectionId, Identity, ReducerId, Timestamp};

use super::imports::{self, Engine};
use crate::host::{Invocation, Module};

static MODULE: OnceLock<Arc<dyn Module>> = OnceLock::new();

thread_local! {
    /// Its spare capacity is where the engine puts a call or a page.
    static INBOX: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// The start of a call in the inbox. The arguments follow.
#[repr(C)]
struct Call {
    sender: [u8; 16],
    connection: u64,
    time: i64,
    seed: u64,
    reducer: u32,
    args_len: usize,
}

unsafe extern "C" {
    fn __wasm_call_ctors();
}

fn module() -> &'static dyn Module {
    &**MODULE.get().expect("the engine starts an instance before it uses it")
}

#[unsafe(no_mangle)]
extern "C" fn worldkeep_start_v1() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        imports::abort(panic.payload_as_str().unwrap_or("no message"), &place);
    }));
    MODULE.get_or_init(|| {
        // SAFETY: this is the only call, and it runs once. Because it is here, the linker does not
        // add one to every export.
        unsafe { __wasm_call_ctors() };
        (super::chosen().make)()
    });
}

#[unsafe(no_mangle)]
extern "C" fn worldkeep_describe() {
    let json = serde_json::to_string(module().schema()).expect("a schema has a JSON form");
    imports::reply(&[super::chosen().opening, &json[1..]].concat());
}

#[unsafe(no_mangle)]
extern "C" fn worldkeep_reserve(len: usize) -> *mut u8 {
    drop(INBOX.take());
    let mut inbox = Vec::with_capacity(len);
    let start = inbox.as_mut_ptr();
    INBOX.set(inbox);
    start
}

#[unsafe(no_mangle)]
unsafe extern "C" fn worldkeep_call(start: *const Call) -> u32 {
    // SAFETY: the engine has written an aligned `Call` and its arguments to the inbox, which it
    // leaves alone until this returns.
    let (call, args) =
        unsafe { (&*start, std::slice::from_raw_parts(start.add(1).cast(), (*start).args_len)) };
    let call = Invocation {
        reducer: ReducerId(call.reducer as u16),
        args,
        sender: Identity(call.sender),
        connection: ConnectionId(call.connection),
        time: Timestamp(call.time),
        seed: call.seed,
    };
    let Err(why) = module().call(&call, &mut Engine) else { return 0 };
    imports::reply(&why);
    1
}
