//! Writes and syncs through io_uring, one blocking call at a time.
//!
//! No request outlives the call that made it, which is what lets the kernel borrow the caller's
//! bytes and file. A sync is linked to the write before it, since a ring orders nothing else.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use io_uring::{IoUring, Probe, opcode, squeue, types};

/// A write and its sync.
const REQUESTS_MAX: usize = 2;

pub(super) struct Ring {
    /// Gone once the kernel has refused a submission, so that no leftover request can ever run.
    uring: Option<IoUring>,
}

impl Ring {
    pub(super) fn new() -> io::Result<Ring> {
        Ok(Ring { uring: Some(IoUring::new(REQUESTS_MAX as u32)?) })
    }

    /// Tries each system call and request in use, as a seccomp filter may block any one of them.
    pub(super) fn probe() -> io::Result<()> {
        let uring = IoUring::new(REQUESTS_MAX as u32)?;
        let mut probe = Probe::new();
        uring.submitter().register_probe(&mut probe)?;
        if !probe.is_supported(opcode::Write::CODE) || !probe.is_supported(opcode::Fsync::CODE) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // SAFETY: a no-op refers to nothing.
        let [result] = unsafe { Ring { uring: Some(uring) }.run([opcode::Nop::new().build()])? };
        outcome(result).map(drop)
    }

    /// Returns how many bytes were written, which may be fewer than all.
    pub(super) fn write(&mut self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: `file` and `bytes` are borrowed for the whole call.
        let [written] = unsafe { self.run([write_request(file, offset, bytes)])? };
        outcome(written)
    }

    /// Returns how many bytes were written, and the sync's result if it ran. A short write cancels
    /// the sync.
    pub(super) fn write_and_sync(
        &mut self,
        file: &File,
        offset: u64,
        bytes: &[u8],
    ) -> io::Result<(usize, Option<io::Result<()>>)> {
        let write = write_request(file, offset, bytes).flags(squeue::Flags::IO_LINK);
        // SAFETY: `file` and `bytes` are borrowed for the whole call.
        let [written, synced] = unsafe { self.run([write, sync_request(file)])? };
        let cancelled = synced == -rustix::io::Errno::CANCELED.raw_os_error();
        Ok((outcome(written)?, (!cancelled).then(|| outcome(synced).map(drop))))
    }

    pub(super) fn sync(&mut self, file: &File) -> io::Result<()> {
        // SAFETY: `file` is borrowed for the whole call.
        let [synced] = unsafe { self.run([sync_request(file)])? };
        outcome(synced).map(drop)
    }

    /// Submits `requests` and returns their results once the kernel is done with all of them.
    ///
    /// # Safety
    ///
    /// The memory and files that the requests name must stay valid until this returns.
    unsafe fn run<const N: usize>(&mut self, requests: [squeue::Entry; N]) -> io::Result<[i32; N]> {
        let mut uring = self.uring.take().ok_or_else(|| io::Error::other("the ring has failed"))?;
        for (index, request) in (0..).zip(requests) {
            // SAFETY: the caller keeps the request valid during this call. Every way out either
            // waits for its completion or drops the ring with the request unsubmitted.
            let pushed = unsafe { uring.submission().push(&request.user_data(index)) };
            pushed.expect("the ring is empty between calls");
        }
        while uring.completion().len() < N {
            match uring.submit_and_wait(N) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                    let submitted = N - uring.submission().len();
                    while uring.completion().len() < submitted {
                        std::thread::yield_now();
                    }
                    return Err(error);
                }
                _ => {}
            }
        }
        let mut results = [0; N];
        for completion in uring.completion() {
            results[completion.user_data() as usize] = completion.result();
        }
        self.uring = Some(uring);
        Ok(results)
    }
}

fn write_request(file: &File, offset: u64, bytes: &[u8]) -> squeue::Entry {
    let length = u32::try_from(bytes.len()).expect("a write is at most WRITE_BYTES_MAX");
    opcode::Write::new(types::Fd(file.as_raw_fd()), bytes.as_ptr(), length).offset(offset).build()
}

fn sync_request(file: &File) -> squeue::Entry {
    opcode::Fsync::new(types::Fd(file.as_raw_fd())).flags(types::FsyncFlags::DATASYNC).build()
}

fn outcome(result: i32) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result))
}
