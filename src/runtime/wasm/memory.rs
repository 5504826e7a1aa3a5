//! An instance's memory as the engine sees it: how far it may grow, and checked access to it.
//!
//! Every pointer and length from a module becomes a slice here, or stops the instance.

use std::borrow::Cow;
use std::ops::Bound;

use wasmtime::{Error, ResourceLimiter, Result};
use worldkeep_module::host::{Circle, Selection};
use worldkeep_schema::IndexId;

use super::failure::{stop, violation};
use crate::limits::WASM_TABLE_ENTRIES_MAX;

pub(super) struct Memory<'a>(pub &'a mut [u8]);

impl Memory<'_> {
    #[inline]
    pub fn bytes(&self, at: u32, len: u32) -> Result<&[u8]> {
        self.0.get(at as usize..at as usize + len as usize).ok_or_else(|| outside(at, len))
    }

    #[inline]
    pub fn bytes_mut(&mut self, at: u32, len: u32) -> Result<&mut [u8]> {
        self.0.get_mut(at as usize..at as usize + len as usize).ok_or_else(|| outside(at, len))
    }

    /// The first `most` bytes of a text, with whatever is not UTF-8 replaced.
    pub fn text(&self, at: u32, len: u32, most: usize) -> Result<Cow<'_, str>> {
        let bytes = self.bytes(at, len)?;
        Ok(String::from_utf8_lossy(&bytes[..bytes.len().min(most)]))
    }

    #[inline]
    pub fn words<const N: usize>(&self, at: u32) -> Result<[u32; N]> {
        let (words, _) = self.bytes(at, 4 * N as u32)?.as_chunks();
        Ok(std::array::from_fn(|at| u32::from_le_bytes(words[at])))
    }

    pub fn selection(&self, at: u32) -> Result<Selection<'_>> {
        let circle = |low, high, numbers: [u32; 3]| {
            let [x, y, radius] = numbers.map(f32::from_bits);
            Circle { space: (u64::from(high) << 32) | u64::from(low), x, y, radius }
        };
        let words: [[u32; 3]; 3] = bytemuck::must_cast(self.words::<9>(at)?);
        Ok(match words {
            [[0, ..], ..] => Selection::All,
            [[1, row, len], ..] => Selection::Equal(self.bytes(row, len)?),
            [[2, index, descending], lower, upper] => Selection::Range {
                index: IndexId(id(index)?),
                lower: self.bound(lower)?,
                upper: self.bound(upper)?,
                descending: descending != 0,
            },
            [[3, low, high], numbers, _] => Selection::Within(circle(low, high, numbers)),
            [[4, low, high], numbers, _] => Selection::Nearest(circle(low, high, numbers)),
            [[kind, ..], ..] => return Err(violation(format!("{kind} is no kind of selection"))),
        })
    }

    fn bound(&self, [kind, at, len]: [u32; 3]) -> Result<Bound<&[u8]>> {
        match kind {
            0 => Ok(Bound::Unbounded),
            1 => self.bytes(at, len).map(Bound::Included),
            2 => self.bytes(at, len).map(Bound::Excluded),
            _ => Err(violation(format_args!("{kind} is no kind of bound"))),
        }
    }
}

/// The number of a table, index, column or reducer.
#[inline]
pub(super) fn id(number: u32) -> Result<u16> {
    number.try_into().map_err(|_| violation(format_args!("{number} is too large for an id")))
}

#[cold]
fn outside(at: u32, len: u32) -> Error {
    violation(format_args!("{len} bytes at address {at} are outside its memory"))
}

/// Stops an instance that asks for too much, where a refusal would end in a nameless trap.
pub(super) struct Growth {
    pub bytes: usize,
    pub bytes_max: usize,
}

impl Growth {
    #[cold]
    pub fn exceeded(&self) -> Error {
        let mebibytes = self.bytes_max as f64 / f64::from(1 << 20);
        stop(format_args!("needed more than its memory limit of {mebibytes} MiB"))
    }
}

impl ResourceLimiter for Growth {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > self.bytes_max {
            return Err(self.exceeded());
        }
        self.bytes = desired;
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > WASM_TABLE_ENTRIES_MAX {
            return Err(stop(format_args!("needed over {WASM_TABLE_ENTRIES_MAX} table entries")));
        }
        Ok(true)
    }

    fn tables(&self) -> usize {
        1
    }
}
