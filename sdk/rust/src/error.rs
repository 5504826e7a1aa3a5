//! What can go wrong on a client.

use worldkeep_net::wire::ARGS_BYTES_MAX;
use worldkeep_schema::DecodeError;

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A socket or the transport's set-up failed.
    #[error(transparent)]
    Transport(#[from] worldkeep_net::transport::Error),
    /// The connection has ended. Calls with no outcome yet may or may not have been committed.
    #[error("disconnected: {0}")]
    Closed(String),
    /// The server sent something that is not in the protocol.
    #[error("the server's message is malformed: {0}")]
    Protocol(#[from] DecodeError),
    /// A call was not sent.
    #[error("a call's arguments take {0} bytes; the limit is {ARGS_BYTES_MAX}")]
    ArgsTooLarge(usize),
    /// A call with a receipt was not sent.
    #[error("a call with a receipt must wait for the welcome, or for earlier ones to be answered")]
    NoRoomForReceipt,
    /// An address cannot be used.
    #[error("cannot connect to `{address}`: {cause}")]
    Address {
        /// The address as given.
        address: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The token store could not be read or written.
    #[error("the token store failed: {0}")]
    TokenStore(#[source] std::io::Error),
    /// The server turned the client away, and trying again would not help.
    #[error("the server turned the client away: {0}")]
    Rejected(String),
    /// A wait ended before what it waited for.
    #[error("timed out while {0}")]
    TimedOut(crate::Status),
    /// Results were asked of something that is not an open SQL subscription.
    #[error("only a subscription to SQL has results, until it is ended")]
    NoResults,
    /// A view was asked for a table that it does not hold.
    #[error("the view has no table `{0}`")]
    NoSuchTable(String),
    /// A row does not fit the Rust type that it was asked for as.
    #[error("a row of `{table}` does not fit the type asked for: {cause}")]
    WrongType {
        /// The table.
        table: String,
        /// How it does not fit.
        cause: String,
    },
}
