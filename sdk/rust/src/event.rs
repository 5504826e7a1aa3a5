//! What a client learns. By the time an event is seen, the views hold its whole update.

use std::time::Duration;

use crate::{CallId, Handle, Receipt, Timestamp, TxnId, ViewId};

/// Something that the server said.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The server accepted the connection; the identity and token are now known.
    Welcomed,
    /// A call is committed and durable.
    Committed {
        /// The call.
        call: CallId,
        /// The last transaction that it made or saw.
        txn: TxnId,
    },
    /// A call changed nothing.
    Failed {
        /// The call.
        call: CallId,
        /// The reducer's error, or the server's.
        reason: String,
    },
    /// How the calls with receipts went that a lost connection left unanswered. See
    /// [`Session::again`](crate::Session::again).
    Receipts {
        /// A transaction that includes every committed one.
        txn: TxnId,
        /// Each call, as the lost connection numbered it, in order.
        calls: Vec<(CallId, Receipt)>,
    },
    /// The answer to a ping.
    Pong {
        /// The ping's number.
        number: u64,
        /// The server's time.
        time: Timestamp,
    },
    /// The server is about to close the connection, and trying again would not help.
    Rejected {
        /// Why.
        reason: String,
    },
    /// The server's operator has something to tell the players.
    Announced(Announcement),
    /// A view holds all its first rows.
    Ready(ViewId),
    /// A publish changed a view's tables. Its entities have been replaced, and have new handles.
    Reopened(ViewId),
    /// A view could not be opened, or a publish has removed what it read.
    Refused {
        /// The view.
        view: ViewId,
        /// Why.
        reason: String,
    },
    /// An entity of a view changed. See [`Session::report_changes`](crate::Session::report_changes).
    Changed {
        /// The view.
        view: ViewId,
        /// The entity.
        handle: Handle,
        /// How.
        change: Change,
    },
    /// A row of an event table.
    Emitted {
        /// The view.
        view: ViewId,
        /// The encoded row; read it with [`View::event`](crate::View::event).
        row: Vec<u8>,
    },
    /// Events were dropped because this client was not keeping up.
    EventsMissed {
        /// The view.
        view: ViewId,
        /// How many.
        count: u64,
    },
}

/// A broadcast or a restart notice, from the server's operator.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Announcement {
    /// Plain text, of up to 4 KiB. It may be empty.
    pub text: String,
    /// The time left until the server restarts, if this warns of that.
    pub restart_in: Option<Duration>,
}

/// How an entity changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// It is new to the view.
    Entered,
    /// An exact value changed, or it gained or lost a component row.
    Updated,
    /// A latest-class value changed.
    Latest,
    /// It is no longer in the view.
    Left,
}
