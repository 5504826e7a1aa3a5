//! The client against a scripted server, in virtual time. `sdk/conformance` has it meet a real one.

mod announcements;
mod calls;
mod generated {
    pub mod awkward;
    pub mod empty;
    pub mod rules;
}
mod merging;
mod motion;
mod names;
mod prediction;
mod receipts;
mod rules;
mod script;
mod setup;
