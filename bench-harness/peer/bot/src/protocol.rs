//! As much of SpacetimeDB's protocol v3 as the workloads use.
//!
//! A WebSocket message holds any number of these messages, end to end. Numbers are little-endian,
//! a choice starts with a byte, and a list or a string starts with its length in four bytes.

use load_bot::Error;

pub const NAME: &str = "v3.bsatn.spacetimedb";

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// `args` are the reducer's arguments, each already encoded.
#[inline]
pub fn put_call(out: &mut Vec<u8>, request: u32, reducer: &str, args: &[&[u8]]) {
    out.push(3);
    out.extend(request.to_le_bytes());
    out.push(0);
    put_bytes(out, reducer.as_bytes());
    out.extend((args.iter().map(|arg| arg.len()).sum::<usize>() as u32).to_le_bytes());
    args.iter().for_each(|arg| out.extend_from_slice(arg));
}

/// A connection's only subscription, so its request and its set are both numbered 0.
pub fn put_subscribe(out: &mut Vec<u8>, queries: &[&str]) {
    out.extend([0; 9]);
    out.extend((queries.len() as u32).to_le_bytes());
    queries.iter().for_each(|query| put_bytes(out, query.as_bytes()));
}

/// Something that the server said. Rows are encoded, end to end.
#[derive(Debug, PartialEq)]
pub enum Said<'a> {
    Welcome {
        identity: [u8; 32],
        token: &'a str,
    },
    Rows {
        table: &'a [u8],
        inserted: &'a [u8],
        deleted: &'a [u8],
    },
    /// Comes after the subscription's first rows.
    Subscribed,
    /// Comes after the rows that the call changed.
    Answer {
        request: u32,
        outcome: Result<(), String>,
    },
}

/// Passes everything in `payload` to `hear`, in order.
#[inline]
pub fn read<'a>(
    payload: &'a [u8],
    mut hear: impl FnMut(Said<'a>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut reader = Reader(payload);
    while !reader.0.is_empty() {
        match reader.tag()? {
            0 => {
                let (identity, _connection) = (reader.array()?, reader.array::<16>()?);
                hear(Said::Welcome { identity, token: reader.text()? })?;
            }
            1 => {
                let _request_and_set = reader.array::<8>()?;
                for _ in 0..reader.u32()? {
                    let (table, inserted) = (reader.bytes()?, reader.rows()?);
                    hear(Said::Rows { table, inserted, deleted: &[] })?;
                }
                hear(Said::Subscribed)?;
            }
            3 => {
                let ids = if reader.tag()? == 0 { 8 } else { 4 };
                reader.take(ids)?;
                let reason = format!("{:?}", reader.text()?);
                return Err(Error::Refused { what: "a subscription".into(), reason });
            }
            4 => reader.changes(&mut hear)?,
            6 => {
                let (request, _time) = (reader.u32()?, reader.array::<8>()?);
                let outcome = match reader.tag()? {
                    0 => Ok(reader.bytes().and_then(|_returned| reader.changes(&mut hear))?),
                    1 => Ok(()),
                    2 => Err(Reader(reader.bytes()?).text()?.into()),
                    3 => Err(reader.text()?.into()),
                    _ => return Err(unreadable("an unknown kind of outcome")),
                };
                hear(Said::Answer { request, outcome })?;
            }
            _ => return Err(unreadable("a kind of message that was not asked for")),
        }
    }
    Ok(())
}

pub fn unreadable(what: &str) -> Error {
    Error::Foreign(format!("the peer sent {what}"))
}

/// What is left to read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..len).ok_or_else(|| unreadable("a message that is cut short"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        Ok(self.take(N)?.try_into().expect("it has N bytes"))
    }

    #[inline]
    fn tag(&mut self) -> Result<u8, Error> {
        Ok(self.take(1)?[0])
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Error> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    fn bytes(&mut self) -> Result<&'a [u8], Error> {
        let len = self.u32()?;
        self.take(len as usize)
    }

    pub fn text(&mut self) -> Result<&'a str, Error> {
        str::from_utf8(self.bytes()?).map_err(|_| unreadable("text that is not UTF-8"))
    }

    /// Skips the row size or the offsets, since the caller knows the schema.
    #[inline]
    fn rows(&mut self) -> Result<&'a [u8], Error> {
        let hint_len = if self.tag()? == 0 { 2 } else { self.u32()? as usize * 8 };
        self.take(hint_len)?;
        self.bytes()
    }

    /// One transaction's changes: by subscription, then by table, then in parts.
    #[inline]
    fn changes(
        &mut self,
        hear: &mut impl FnMut(Said<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for _ in 0..self.u32()? {
            let _set = self.u32()?;
            for _ in 0..self.u32()? {
                let table = self.bytes()?;
                for _ in 0..self.u32()? {
                    if self.tag()? != 0 {
                        return Err(unreadable("the rows of an event table"));
                    }
                    hear(Said::Rows { table, inserted: self.rows()?, deleted: self.rows()? })?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_follows_its_rows_and_one_cut_short_is_an_error() {
        let mut payload = [&[6, 9, 0, 0, 0][..], &[0; 8], &[0; 5]].concat();
        payload.extend([1, 0, 1].map(u32::to_le_bytes).as_flattened());
        put_bytes(&mut payload, b"t");
        payload.extend([1, 0, 0, 0, 0, 0, 3, 0]);
        put_bytes(&mut payload, b"new");
        payload.extend([&[1, 1, 0, 0, 0][..], &[0; 8]].concat());
        put_bytes(&mut payload, b"old");

        let mut heard = Vec::new();
        let hear = |said| {
            heard.push(said);
            Ok(())
        };
        read(&payload, hear).unwrap();
        let rows = Said::Rows { table: b"t", inserted: b"new", deleted: b"old" };
        assert_eq!(heard, [rows, Said::Answer { request: 9, outcome: Ok(()) }]);
        assert!((1..payload.len()).all(|len| read(&payload[..len], |_| Ok(())).is_err()));
    }
}
