//! Running a sweep's kernel in another instance than the one that asked for the sweep.
//!
//! Instances of one file share no memory, but their function tables are equal, and a function
//! pointer is an index into that table. So a kernel travels as indexes and an encoded parameter.
#![allow(unsafe_code, reason = "function pointers and slices that come back from the engine")]

use std::{mem, slice};

use crate::host::SweepSlice;
use crate::{Columns, Data};

type Entry = unsafe fn(&[u8], &mut [SweepSlice<'_>]);

/// A kernel and its parameter, with no reference to this instance's memory.
pub struct DetachedKernel {
    /// The index of an [`Entry`].
    pub(super) entry: usize,
    /// What the entry is given: the index of the author's kernel, and then its parameter.
    pub(super) parameter: Vec<u8>,
}

impl DetachedKernel {
    pub(crate) fn new<T, C: Columns<T>, P: Data>(kernel: fn(P, C::Slices<'_>), value: P) -> Self {
        let mut parameter = (kernel as usize).to_le_bytes().to_vec();
        value.encode(&mut parameter);
        Self { entry: enter::<T, C, P> as Entry as usize, parameter }
    }
}

/// # Safety
///
/// `parameter` must come from [`DetachedKernel::new`] with the same types.
unsafe fn enter<T, C: Columns<T>, P: Data>(parameter: &[u8], slices: &mut [SweepSlice<'_>]) {
    let (index, value) = parameter.split_first_chunk().expect("the kernel's index comes first");
    let index = usize::from_le_bytes(*index) as *const ();
    // SAFETY: `new` made the index from a function pointer of this type.
    let kernel = unsafe { mem::transmute::<*const (), fn(P, C::Slices<'_>)>(index) };
    let value = P::from_bytes(value).expect("a sweep's parameter decodes as it was encoded");
    kernel(value, C::cast(&mut slices.iter_mut()));
}

/// The start of a page in the inbox. One [`Slice`] for each column follows.
#[repr(C)]
struct Page {
    parameter: *const u8,
    parameter_len: usize,
    columns: usize,
}

#[repr(C)]
struct Slice {
    start: *mut u8,
    len: usize,
    write: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn worldkeep_kernel(entry: *const (), page: *const Page) {
    // SAFETY: the engine hands back the two parts of one `DetachedKernel` unchanged. It has written
    // the page and its slices, which do not overlap, to the inbox, and leaves that alone until this
    // returns.
    unsafe {
        let columns = slice::from_raw_parts(page.add(1).cast::<Slice>(), (*page).columns);
        let mut slices: Vec<_> = (columns.iter())
            .map(|column| match column.write {
                0 => SweepSlice::Read(slice::from_raw_parts(column.start, column.len)),
                _ => SweepSlice::Write(slice::from_raw_parts_mut(column.start, column.len)),
            })
            .collect();
        let parameter = slice::from_raw_parts((*page).parameter, (*page).parameter_len);
        mem::transmute::<*const (), Entry>(entry)(parameter, &mut slices);
    }
}
