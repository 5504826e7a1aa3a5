//! Undoes the compression that a message's first byte names.
//!
//! Real players would each do this on their own machine. Here they share cores with the server, so
//! a message that many of them get is decompressed once.

use std::collections::VecDeque;
use std::io::Read;

use load_bot::Error;

use crate::protocol::unreadable;

/// Messages remembered. A few ticks can be on their way at once.
const RECENT_MAX: usize = 8;

#[derive(Default)]
pub struct Inflater {
    /// Each message and its payload, the last used first.
    recent: VecDeque<(Vec<u8>, Vec<u8>)>,
}

impl Inflater {
    pub fn payload<'a>(&'a mut self, message: &'a [u8]) -> Result<&'a [u8], Error> {
        let (&method, packed) = message.split_first().ok_or_else(|| unreadable("nothing"))?;
        if method == 0 {
            return Ok(packed);
        }
        let known = self.recent.iter().position(|entry| entry.0 == message);
        let entry = match known.and_then(|at| self.recent.remove(at)) {
            Some(entry) => entry,
            None => {
                let mut payload = Vec::with_capacity(packed.len() * 4);
                let read = match method {
                    1 => brotli_decompressor::Decompressor::new(packed, packed.len())
                        .read_to_end(&mut payload),
                    2 => flate2::bufread::GzDecoder::new(packed).read_to_end(&mut payload),
                    _ => return Err(unreadable("an unknown kind of compression")),
                };
                read.map_err(|_| unreadable("a message that does not decompress"))?;
                (message.to_vec(), payload)
            }
        };
        self.recent.truncate(RECENT_MAX - 1);
        self.recent.push_front(entry);
        Ok(&self.recent[0].1)
    }
}
