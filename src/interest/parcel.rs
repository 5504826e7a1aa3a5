//! A tick's messages for some sessions of one group, in one buffer.

/// One thing to do on a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Message<'a> {
    /// Send this reliably.
    Reliable {
        /// The message.
        bytes: &'a [u8],
        /// How many calls' outcomes it holds.
        outcomes: u32,
    },
    /// Send this as a datagram.
    Datagram(&'a [u8]),
    /// Close the connection for this reason.
    Close(&'a str),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Reliable { outcomes: u32 },
    Datagram,
    Close,
}

/// Messages in the order they are to be sent.
#[derive(Debug, Default)]
pub struct Parcel {
    /// The group of every session in it.
    pub group: usize,
    /// The messages, and after them the one being written.
    pub(super) bytes: Vec<u8>,
    items: Vec<(u64, Kind, usize)>,
}

impl Parcel {
    /// Each message, with the key of its session.
    pub fn messages(&self) -> impl Iterator<Item = (u64, Message<'_>)> {
        let mut start = 0;
        self.items.iter().map(move |&(key, kind, end)| {
            let bytes = &self.bytes[std::mem::replace(&mut start, end)..end];
            let message = match kind {
                Kind::Reliable { outcomes } => Message::Reliable { bytes, outcomes },
                Kind::Datagram => Message::Datagram(bytes),
                Kind::Close => Message::Close(str::from_utf8(bytes).expect("a reason is text")),
            };
            (key, message)
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The size of the message being written.
    pub(super) fn open_bytes(&self) -> usize {
        self.bytes.len() - self.items.last().map_or(0, |item| item.2)
    }

    pub(super) fn finish(&mut self, key: u64, kind: Kind) {
        self.items.push((key, kind, self.bytes.len()));
    }

    pub(super) fn discard(&mut self) {
        self.bytes.truncate(self.bytes.len() - self.open_bytes());
    }
}
