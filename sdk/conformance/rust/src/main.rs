//! The Rust client as the conformance scenario drives it. The README one folder up has the protocol.

mod bindings;
mod commands;
mod reports;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

use self::commands::Driver;

const FRAME: Duration = Duration::from_millis(5);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
    let Ok(first) = lines.recv() else { return Ok(()) };
    let mut driver = Driver::connect(&serde_json::from_str(&first?)?)?;
    println!("{}", json!({ "reply": null }));
    loop {
        let line = lines.recv_timeout(FRAME);
        driver.game.poll();
        match line {
            Ok(line) => {
                let command: Value = serde_json::from_str(&line?)?;
                println!("{}", json!({ "reply": driver.obey(&command)? }));
                driver.game.flush();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    driver.game.close();
    Ok(())
}
