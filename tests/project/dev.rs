//! From nothing to a live world: `new`, `dev`, connect, and edit while connected.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use worldkeep::server::Addresses;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Event};

use crate::build::with_toolchain;
use crate::{success, worldkeep};

/// A running `worldkeep dev`, killed when dropped, and the file that gets all its output.
struct Dev(Child, PathBuf);

impl Drop for Dev {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Dev {
    /// Waits for a line with this text, keeping the player's connection alive.
    fn await_line(&self, text: &str, mut player: Option<&mut Client>) -> String {
        let deadline = Instant::now() + Duration::from_secs(600);
        loop {
            let output = fs::read_to_string(&self.1).unwrap();
            if let Some(line) =
                output.split_inclusive('\n').find(|l| l.contains(text) && l.ends_with('\n'))
            {
                return line.into();
            }
            assert!(Instant::now() < deadline, "no {text:?} in:\n{output}");
            std::thread::sleep(Duration::from_millis(20));
            player.iter_mut().for_each(|player| drop(player.poll(Duration::ZERO).unwrap()));
        }
    }
}

fn walks(player: &mut Client, dx: f32) -> bool {
    player.call("walk", &(dx, 0.0f32)).unwrap();
    loop {
        for event in player.poll(Duration::from_secs(1)).unwrap() {
            match event {
                Event::Committed { .. } => return true,
                Event::Failed { .. } => return false,
                _ => {}
            }
        }
    }
}

#[test]
fn saved_changes_reach_a_connected_player_and_mistakes_do_not() {
    let root = tempfile::tempdir().unwrap();
    success(&mut worldkeep(root.path(), &["new", "arena"]));
    let (dir, log) = (root.path().join("arena"), root.path().join("output"));
    let output = File::options().create(true).append(true).open(&log).unwrap();
    let mut command = with_toolchain(&dir, &["dev", "--listen", "127.0.0.1:0", "--json"]);
    let dev = Dev(command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap(), log);
    let addresses: Addresses = serde_json::from_str(&dev.await_line("fingerprint", None)).unwrap();
    dev.await_line("\"created\":true", None);

    let mut player =
        Client::connect(&addresses.target(Transport::Quic).unwrap(), "arena", None).unwrap();
    dev.await_line("player 1 is here", Some(&mut player));
    assert!(walks(&mut player, 3.0) && !walks(&mut player, 30.0));

    let path = dir.join("src/lib.rs");
    let source = fs::read_to_string(&path).unwrap();
    fs::write(&path, source.replace("STEP_MAX: f32 = 5.0", "STEP_MAX: f32 = fifty")).unwrap();
    dev.await_line("the module does not build", Some(&mut player));
    assert!(walks(&mut player, 3.0));

    let counter =
        "static STEPS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        player.x = STEPS.fetch_add(1, std::sync::atomic::Ordering::Relaxed) as f32";
    let step = "player.x = (player.x + dx).clamp(-REACH, REACH)";
    let edited = source.replace("f32 = 5.0", "f32 = 50.0").replace(step, counter);
    fs::write(&path, edited).unwrap();
    dev.await_line("\"created\":false", Some(&mut player));
    assert!((0..10).all(|_| walks(&mut player, 30.0)));
    dev.await_line("outside", Some(&mut player));
}
