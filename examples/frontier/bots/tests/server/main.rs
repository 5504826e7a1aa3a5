//! Frontier as WebAssembly in a real server process, under races, cheats and bots.

mod cheating;
mod conservation;
#[allow(dead_code, reason = "the agent's tests use the rest")]
#[path = "../../../agent/tests/server/rig.rs"]
mod rig;
mod scenarios;

use frontier::{Building, Inventory, TOWN, count_of, item, structure};

use crate::rig::{Guest, Server};

/// A level spot where players may fight and build.
const CAMP: (f32, f32) = (TOWN + 0.5, TOWN + 19.5);

/// A world with no monsters, in which nothing makes or destroys items unasked.
fn quiet_server() -> Server {
    let server = Server::start();
    server.command(&["call", "frontier", "set_monsters", "0"]);
    server.sql("UPDATE world SET rings = rings_made");
    server
}

fn grant(server: &Server, guest: &Guest, item: u8, count: u32) {
    let [player, item, count] = [guest.entity, item.into(), count].map(|it| it.to_string());
    server.command(&["call", "frontier", "grant", &player, &item, &count]);
}

fn camper(server: &Server, name: &str) -> Guest {
    let guest = Guest::join(server, name, None);
    server.put(&guest, CAMP.0, CAMP.1);
    guest
}

fn gold_of(guest: &Guest) -> u32 {
    count_of(&guest.rows::<Inventory>("inventory")[0].stacks, item::GOLD) as u32
}

/// Builds a chest beside the camp, and gives its entity.
fn build_chest(server: &Server, owner: &mut Guest) -> u32 {
    grant(server, owner, item::PLANK, 2);
    let mut sites = [(1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)].into_iter();
    let is_built = sites.any(|(dx, dy)| {
        owner.call("build", &(structure::CHEST, CAMP.0 as i32 + dx, CAMP.1 as i32 + dy)).is_ok()
    });
    assert!(is_built, "there is no room beside the camp");
    owner.until("the chest is seen", |it| !it.rows::<Building>("building").is_empty());
    owner.rows::<Building>("building")[0].entity
}
