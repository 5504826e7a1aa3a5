//! Tells systemd how a service is doing, as `sd_notify` does: one datagram for each message, to the
//! socket that `NOTIFY_SOCKET` names. Without that variable every function does nothing.
//!
//! A message that cannot be sent is logged, and never stops the service.

use std::ffi::OsStr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Once;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, io, thread};

const SOCKET_VARIABLE: &str = "NOTIFY_SOCKET";

/// How long a send waits for a manager whose queue is full.
const SEND_WAIT: Duration = Duration::from_secs(1);
/// systemd drops a message of more than 4,096 bytes.
const STATUS_BYTES_MAX: usize = 1024;
/// Slow work asks this often for [`EXTENSION`] more, so a host that stalls can miss many turns.
const EXTEND_EVERY: Duration = Duration::from_secs(1);
const EXTENSION: Duration = Duration::from_secs(60);
/// Work that has lasted this long is taken to hang, and the unit's time limit is let run out.
const EXTEND_FOR_MAX: Duration = Duration::from_secs(3600);

/// Whether a service manager is listening.
pub fn is_present() -> bool {
    env::var_os(SOCKET_VARIABLE).is_some_and(|name| !name.is_empty())
}

/// Ends the start: units that are ordered after this one may go ahead.
pub fn ready() {
    notify("READY=1");
}

/// Sets the line that `systemctl status` shows.
pub fn status(text: &str) {
    // A line break would start another assignment.
    let line = text[..text.floor_char_boundary(STATUS_BYTES_MAX)].replace(char::is_control, " ");
    notify(&format!("STATUS={line}"));
}

/// Says that the service has begun to stop.
pub fn stopping() {
    notify("STOPPING=1");
}

/// Gives the start or the stop at least this long from now.
pub fn extend_timeout(by: Duration) {
    notify(&format!("EXTEND_TIMEOUT_USEC={}", by.as_micros()));
}

/// Runs `work`, and keeps extending the time limit of the start or the stop until it returns.
pub fn extend_timeout_during<T>(work: impl FnOnce() -> T) -> T {
    if !is_present() {
        return work();
    }
    extend_timeout(EXTENSION);
    let (working, ended) = mpsc::channel::<()>();
    let began = Instant::now();
    let extend = move || {
        while ended.recv_timeout(EXTEND_EVERY) == Err(RecvTimeoutError::Timeout)
            && began.elapsed() < EXTEND_FOR_MAX
        {
            extend_timeout(EXTENSION);
        }
    };
    thread::scope(|scope| {
        let _working = working;
        if let Err(why) = thread::Builder::new().name("systemd".into()).spawn_scoped(scope, extend)
        {
            tracing::warn!("cannot keep asking systemd for more time: {why}");
        }
        work()
    })
}

/// If the unit sets `WatchdogSec=`, asks `is_well` four times in each such period for the rest of
/// the process's life, and reassures systemd each time that it says yes.
pub fn keep_watchdog(is_well: impl Fn() -> bool + Send + 'static) {
    let number = |name| env::var(name).ok()?.parse::<u64>().ok();
    // A child inherits the variables, and must not answer for its parent.
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    let period_us = number("WATCHDOG_USEC").filter(|&us| us > 0 && is_ours && is_present());
    let Some(period_us) = period_us else { return };
    let reassure = move || {
        loop {
            if is_well() {
                notify("WATCHDOG=1");
            }
            thread::sleep(Duration::from_micros(period_us / 4).max(Duration::from_millis(1)));
        }
    };
    if let Err(why) = thread::Builder::new().name("watchdog".into()).spawn(reassure) {
        tracing::warn!("cannot answer systemd's watchdog: {why}");
    }
}

fn notify(message: &str) {
    static WARNING: Once = Once::new();
    let Some(name) = env::var_os(SOCKET_VARIABLE).filter(|name| !name.is_empty()) else { return };
    if let Err(why) = send(&name, message) {
        WARNING.call_once(|| tracing::warn!("cannot reach {SOCKET_VARIABLE} {name:?}: {why}"));
    }
}

fn send(name: &OsStr, message: &str) -> io::Result<()> {
    let address = match name.as_bytes() {
        [b'@', rest @ ..] => SocketAddr::from_abstract_name(rest)?,
        [b'/', ..] => SocketAddr::from_pathname(name)?,
        _ => return Err(io::Error::other("it is neither an absolute path nor @NAME")),
    };
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(SEND_WAIT))?;
    socket.send_to_addr(message.as_bytes(), &address).map(drop)
}
