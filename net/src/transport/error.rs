//! Why a node could not start or go on. The failure of one connection is an event, never an error.

use std::{io, net::SocketAddr, path::PathBuf};

/// A failure of the transport layer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An address could not be bound.
    #[error("cannot bind UDP {addr}: {cause}{}", bind_hint(cause))]
    Bind {
        /// The address asked for.
        addr: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// A certificate or key file cannot be used.
    #[error("{}: {problem}", path.display())]
    Certificate {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong with it, and what to do.
        problem: String,
    },
    /// A setting makes no sense.
    #[error("{0}")]
    Config(String),
    /// The node holds as many connections as its limits allow.
    #[error("too many connections: raise the limit or use another node")]
    Full,
    /// A system call failed.
    #[error("network I/O failed: {0}")]
    Io(#[from] io::Error),
}

fn bind_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "; stop the program that holds the port, or choose another",
        io::ErrorKind::AddrNotAvailable => "; choose an address of this host",
        io::ErrorKind::PermissionDenied => "; choose a port above 1023",
        _ => "",
    }
}
