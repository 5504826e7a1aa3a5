//! The transports, tested through their public interface.

/// Declares each function, which takes a transport, as one test for QUIC and one for laminar.
macro_rules! over_both_transports {
    ($($name:ident),* $(,)?) => {
        mod quic {
            $(#[test] fn $name() { super::$name(super::Transport::Quic) })*
        }
        mod laminar {
            $(#[test] fn $name() { super::$name(super::Transport::Laminar) })*
        }
    };
}

mod certificates;
mod conformance;
mod doorway;
mod laminar_faults;
mod quic_paths;
mod record;
mod simulation;
mod sockets;
mod websocket;
