//! The server's processes: starting them, finding them again, measuring, signalling and reaping.
//!
//! A process is the server's if it descends from one that is, or carries this run's mark in its
//! environment. Nothing else is ever signalled, even if it has come by one of their numbers.

use std::collections::HashSet;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fmt, io};

use rustix::io::Errno;
use rustix::process::{self as sys, Pid, PidfdFlags, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::procfs::{self, FileId, Process, ProcessId};

const MARK_VARIABLE: &str = "WORLDKEEP_SUPERVISED";

/// Enough to find a run's processes again. The mark is saved before anything is started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    boot: String,
    mark: String,
    /// `None` until it has started, and once it has left its work to a daemon.
    first: Option<ProcessId>,
}

impl Record {
    pub fn new() -> io::Result<Self> {
        let mark = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        Ok(Self { boot: procfs::boot_id(), mark, first: None })
    }
}

/// How the first process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Killed(i32),
    /// It was not this supervisor's child.
    Unknown,
}

impl End {
    /// Shells and Java report the signal that stopped them as 128 more than its number.
    fn is_orderly(self) -> bool {
        let is_request = |signal| [Signal::TERM, Signal::INT].map(Signal::as_raw).contains(&signal);
        match self {
            Self::Exited(code) => code == 0 || is_request(code - 128),
            Self::Killed(signal) => is_request(signal),
            Self::Unknown => false,
        }
    }
}

impl fmt::Display for End {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(out, "exited with status {code}"),
            Self::Killed(signal) => match signal_hook::low_level::signal_name(signal) {
                Some(name) => write!(out, "was ended by {name}"),
                None => write!(out, "was ended by signal {signal}"),
            },
            Self::Unknown => out.write_str("ended"),
        }
    }
}

pub struct Tree {
    record: Record,
    members: Vec<Process>,
    /// Those whose environment has been read and has no mark.
    strangers: HashSet<ProcessId>,
    end: Option<End>,
    has_had_mishap: bool,
}

impl Tree {
    /// Starts the server in a process group of its own, so that Ctrl-C does not reach it.
    pub fn start(mut record: Record, command: &mut Command) -> io::Result<Self> {
        sys::set_child_subreaper(Some(sys::getpid()))?;
        let child = command.env(MARK_VARIABLE, &record.mark).process_group(0).spawn()?;
        let first = procfs::process(child.id() as i32)
            .ok_or_else(|| io::Error::other("/proc does not show the new process"))?;
        record.first = Some(first.id);
        Ok(Self {
            record,
            members: vec![first],
            strangers: HashSet::new(),
            end: None,
            has_had_mishap: false,
        })
    }

    /// What is left of an earlier supervisor's server, if anything.
    pub fn find(record: Record) -> Option<Self> {
        let mut tree = Self {
            record,
            members: Vec::new(),
            strangers: HashSet::new(),
            end: None,
            has_had_mishap: false,
        };
        (tree.record.boot == procfs::boot_id()).then(|| tree.refresh())?;
        (!tree.is_empty()).then_some(tree)
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn first_pid(&self) -> Option<i32> {
        Some(self.record.first?.pid)
    }

    /// Looks at `/proc` again, and reaps whatever has ended.
    pub fn refresh(&mut self) {
        let Ok(mut others) = procfs::all() else { return };
        let (me, first) = (sys::getpid().as_raw_nonzero().get(), self.record.first);
        let known: HashSet<_> = self.members.iter().map(|member| member.id).chain(first).collect();
        let assignment = format!("{MARK_VARIABLE}={}", self.record.mark);
        let is_marked = |id: ProcessId| {
            !self.strangers.contains(&id) && procfs::has_variable(id.pid, &assignment)
        };
        let is_orphan =
            |it: &Process| it.parent == me && first.is_some_and(|id| id.pid == it.group);
        let mut members: Vec<_> = others
            .extract_if(.., |it| {
                it.id.pid != me && (known.contains(&it.id) || is_orphan(it) || is_marked(it.id))
            })
            .collect();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.id.pid) {
            members.extend(others.extract_if(.., |it| it.parent == parent && it.id.pid != me));
            next += 1;
        }
        // Errands are waited for on this same thread, so no zombie here is anyone else's to reap.
        for zombie in members.iter().chain(&others).filter(|it| it.has_ended && it.parent == me) {
            let reaped = sys::waitpid(Pid::from_raw(zombie.id.pid), WaitOptions::NOHANG);
            let Ok(Some((_, status))) = reaped else { continue };
            let killed = status.terminating_signal().map(End::Killed);
            let end = status.exit_status().map(End::Exited).or(killed);
            self.has_had_mishap |= members.contains(zombie) && !end.is_some_and(End::is_orderly);
            if Some(zombie.id) == first {
                self.end = end;
            }
        }
        members.retain(|member| !member.has_ended);
        let is_up = members.iter().any(|member| first.is_none_or(|first| member.id == first));
        self.end = self.end.or((!is_up).then_some(End::Unknown));
        // The environment of a process in the midst of `exec` reads as empty, but that of one
        // which has been forked from the server is then found through its parent.
        self.strangers = others.iter().filter(|it| it.parent != me).map(|it| it.id).collect();
        self.members = members;
    }

    pub fn end(&self) -> Option<End> {
        self.end
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether any process has ended badly, or may have, since [`Self::forget_mishaps`].
    pub fn has_had_mishap(&self) -> bool {
        self.has_had_mishap || self.end == Some(End::Unknown) && self.record.first.is_some()
    }

    pub fn forget_mishaps(&mut self) {
        self.has_had_mishap = false;
    }

    pub fn any_handles_term(&self) -> bool {
        self.members.iter().any(|member| member.handles_term)
    }

    /// From now on the server is up while any of its processes is.
    pub fn follow_daemon(&mut self) {
        (self.record.first, self.end) = (None, None);
    }

    /// Pages that processes share are counted once, where that decides whether `limit` is passed.
    pub fn memory_bytes(&self, limit: Option<u64>) -> u64 {
        let sum = |of: fn(i32) -> u64| self.members.iter().map(|member| of(member.id.pid)).sum();
        let bytes = sum(procfs::memory_bytes);
        let is_in_doubt = self.members.len() > 1 && limit.is_some_and(|limit| bytes > limit);
        if is_in_doubt { sum(procfs::memory_share_bytes) } else { bytes }
    }

    pub fn written_files(&self) -> HashSet<FileId> {
        written_by(&self.members)
    }

    /// Signals the first process, or once that has gone, those that it left behind.
    pub fn signal(&self, signal: Signal) {
        let is_member = |pid| self.members.iter().any(|member| member.id.pid == pid);
        let first = self.members.iter().find(|member| Some(member.id) == self.record.first);
        match first {
            Some(first) => send(first.id, signal),
            None => (self.members.iter().filter(|member| !is_member(member.parent)))
                .for_each(|member| send(member.id, signal)),
        }
    }

    pub fn signal_all(&self, signal: Signal) {
        self.members.iter().for_each(|member| send(member.id, signal));
    }
}

/// What any process that this user can see has open for writing.
pub fn files_written_by_anyone() -> HashSet<FileId> {
    written_by(&procfs::all().unwrap_or_default())
}

fn written_by(processes: &[Process]) -> HashSet<FileId> {
    let mut files = HashSet::new();
    processes.iter().for_each(|process| procfs::add_written_files(process.id.pid, &mut files));
    files
}

/// The descriptor is opened first and the start compared second, so the signal reaches this very
/// process or none.
fn send(id: ProcessId, signal: Signal) {
    let Some(pid) = Pid::from_raw(id.pid) else { return };
    let descriptor = sys::pidfd_open(pid, PidfdFlags::empty());
    if procfs::process(id.pid).is_none_or(|process| process.id != id) {
        return;
    }
    let sent = match descriptor {
        Ok(descriptor) => sys::pidfd_send_signal(descriptor, signal),
        // Linux before 5.3, or a container that blocks the call.
        Err(Errno::NOSYS | Errno::PERM) => sys::kill_process(pid, signal),
        Err(why) => Err(why),
    };
    if let Some(why) = sent.err().filter(|&why| why != Errno::SRCH) {
        tracing::warn!(pid = id.pid, "cannot signal the server: {why}");
    }
}
