//! What `serve` tells systemd, heard on a datagram socket of the test's own.

use std::fs;
use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use tempfile::tempdir;

use crate::process::{Process, SERVE, owner_token, worldkeep};

const EXTENSION: &str = "EXTEND_TIMEOUT_USEC=60000000";
const END: &str = "the test's last message";

/// Stands in for the service manager.
struct Manager {
    name: String,
    address: SocketAddr,
    messages: Receiver<String>,
}

impl Manager {
    fn at_path(dir: &Path) -> Self {
        let name = dir.join("notify").display().to_string();
        Self::listen(SocketAddr::from_pathname(&name).unwrap(), name)
    }

    fn with_abstract_name(dir: &Path) -> Self {
        let name = dir.display().to_string();
        Self::listen(SocketAddr::from_abstract_name(&name).unwrap(), format!("@{name}"))
    }

    fn listen(address: SocketAddr, name: String) -> Self {
        let socket = UnixDatagram::bind_addr(&address).unwrap();
        let (heard, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                let length = match socket.recv(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    received => received.unwrap(),
                };
                let message = str::from_utf8(&buffer[..length]).unwrap();
                if message == END || heard.send(message.to_owned()).is_err() {
                    return;
                }
            }
        });
        Self { name, address, messages }
    }

    fn serve(&self, dir: &Path) -> Command {
        let mut command = worldkeep(dir, &SERVE);
        command.env("NOTIFY_SOCKET", &self.name);
        command
    }

    /// The messages up to and including the next that is `wanted`.
    fn until(&self, wanted: &str) -> Vec<String> {
        let mut heard = Vec::<String>::new();
        while heard.last().is_none_or(|last| last != wanted) {
            let next = self.messages.recv_timeout(Duration::from_secs(120));
            heard.push(next.unwrap_or_else(|_| panic!("no {wanted} after {heard:?}")));
        }
        heard
    }

    /// Whatever has been sent and not yet looked at.
    fn rest(self) -> Vec<String> {
        UnixDatagram::unbound().unwrap().send_to_addr(END.as_bytes(), &self.address).unwrap();
        self.messages.iter().collect()
    }
}

#[test]
fn a_server_says_when_it_is_ready_and_when_it_stops() {
    for listen in [Manager::at_path, Manager::with_abstract_name] {
        let dir = tempdir().unwrap();
        let manager = listen(dir.path());
        let server = Process::start(&mut manager.serve(dir.path())).unwrap();
        let start = manager.until("READY=1");
        assert!(start.contains(&format!("STATUS=serving at {}", server.addresses.http)));

        assert!(server.terminate().success());
        let stop = manager.rest();
        assert_eq!(stop[..3], ["STOPPING=1", "STATUS=saving every world", EXTENSION]);
    }
}

#[test]
fn a_slow_start_keeps_asking_for_time_and_is_ready_only_with_its_worlds() {
    let dir = tempdir().unwrap();
    let dir = dir.path();
    Process::serve(dir).open_bank(dir, 10);
    // A pipe in place of the certificate holds the start up for as long as the test likes.
    let pem = dir.join("data/certificate.pem");
    assert!(Command::new("mkfifo").arg(dir.join("pipe")).status().unwrap().success());
    let manager = Manager::at_path(dir);
    let mut command = manager.serve(dir);
    command.args(["--cert", "pipe", "--key"]).arg(&pem);
    let starting = std::thread::spawn(move || Process::start(&mut command).unwrap());

    let held: Vec<_> = (0..2).flat_map(|_| manager.until(EXTENSION)).collect();
    fs::write(dir.join("pipe"), fs::read(pem).unwrap()).unwrap();
    let server = starting.join().unwrap();
    assert_eq!(held, ["STATUS=recovering the worlds", EXTENSION, EXTENSION]);
    manager.until("READY=1");
    let transfer = ["call", "bank", "transfer", "1", "2", "3"];
    assert_eq!(server.run(dir, Some(&owner_token(dir)), &transfer).code, Some(0));
    assert_eq!(manager.rest(), [""; 0], "it asks for no more time once it is ready");
}

#[test]
fn a_start_that_fails_is_never_ready_and_its_cause_is_one_line() {
    let dir = tempdir().unwrap();
    let manager = Manager::at_path(dir.path());
    let mut command = manager.serve(dir.path());
    command.args(["--cert", "missing\nREADY=1", "--key", "missing"]);
    assert_eq!(Process::start(&mut command).err().unwrap().code, Some(1));
    let heard = manager.rest();
    assert!(heard.iter().flat_map(|message| message.lines()).all(|line| line != "READY=1"));
    let last = heard.last().unwrap();
    assert!(last.starts_with("STATUS=failed: ") && last.contains("missing"), "{heard:?}");
}

#[test]
fn only_the_process_that_a_watchdog_is_for_answers_it() {
    let dir = tempdir().unwrap();
    let manager = Manager::at_path(dir.path());
    let server = Process::start(manager.serve(dir.path()).env("WATCHDOG_USEC", "40000")).unwrap();
    (0..3).for_each(|_| drop(manager.until("WATCHDOG=1")));
    drop(server);
    manager.rest();

    let manager = Manager::with_abstract_name(dir.path());
    let mut command = manager.serve(dir.path());
    command.env("WATCHDOG_USEC", "40000").env("WATCHDOG_PID", std::process::id().to_string());
    let server = Process::start(&mut command).unwrap();
    let start = manager.until("READY=1");
    assert!(server.terminate().success());
    assert!(![start, manager.rest()].concat().contains(&"WATCHDOG=1".into()));
}

#[test]
fn a_manager_that_cannot_be_reached_costs_one_warning() {
    let dir = tempdir().unwrap();
    let mut command = worldkeep(dir.path(), &SERVE);
    let server = Process::start(command.env("NOTIFY_SOCKET", dir.path().join("gone"))).unwrap();
    assert_eq!(server.stderr().matches("cannot reach NOTIFY_SOCKET").count(), 1);
    assert!(server.terminate().success());
}
