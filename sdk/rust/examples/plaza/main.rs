//! Joins the plaza, walks east for three seconds, and shows who is near.

mod bindings;

use std::time::Duration;

use bindings::*;
use worldkeep_client::Outcome;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("ws://127.0.0.1:7700".into());
    let mut game = Game::builder("plaza").token_file("plaza.token").connect(&address)?;

    game.on_insert(|_, player: &Player| println!("{} is near", player.name));
    game.on_event(|_, shout: &Shout| println!("someone shouts {:?}", shout.text));
    game.subscribe(Shout::all());
    game.subscribe(Position::around_sender::<Player>("identity", 50.0).with::<Player>());
    game.call().join("Ada", 0.0, 0.0).then(|game, outcome| match outcome {
        Outcome::Committed(_) => _ = game.call().shout("hello"),
        other => eprintln!("could not join: {other:?}"),
    });
    game.wait_until(Duration::from_secs(10), |game| !game.db().player().is_empty())?;

    for frame in 0..180 {
        game.poll();
        if frame % 3 == 0 {
            game.input().walk(frame as f32 / 10.0, 0.0);
        }
        if frame % 60 == 59 {
            for at in game.db().position().interpolated() {
                let player = game.db().player().entity().find(at.entity);
                println!("{:?} is at {:.2}, {:.2}", player.map(|it| &it.name), at.x, at.y);
            }
        }
        std::thread::sleep(Duration::from_millis(16));
    }
    Ok(())
}
