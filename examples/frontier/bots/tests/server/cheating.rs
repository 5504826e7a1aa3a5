//! A client that sends what no honest one would.

use frontier::{Chest, Inventory, Stack, Trade, item};
use worldkeep_client::Data;

use crate::rig::{Guest, Server};
use crate::{CAMP, build_chest, camper, quiet_server};

fn refused<A: Data + 'static>(
    server: &Server,
    cheat: &mut Guest,
    reducer: &str,
    args: A,
    reason: &str,
) {
    let tables = ["position", "inventory", "chest", "opened_chest", "loot", "trade", "ledger"];
    let state = || tables.map(|table| server.sql(&format!("SELECT * FROM {table}")));
    let before = state();
    let refusal = cheat.call(reducer, &args).expect_err(reducer);
    assert!(refusal.contains(reason), "{reducer}: {refusal}");
    assert_eq!(state(), before, "{reducer}");
}

#[test]
fn every_cheat_is_refused_and_changes_nothing() {
    let server = &quiet_server();
    let ([mut owner, mut cheat], (x, y)) = (["Owner", "Cheat"].map(|it| camper(server, it)), CAMP);
    let (cheat, chest) = (&mut cheat, build_chest(server, &mut owner));
    owner.call("deposit", &(chest, item::GOLD, 5u32)).unwrap();
    owner.call("open_chest", &(chest,)).unwrap();

    refused(server, cheat, "walk", (x, y - 15.0), "too far");
    refused(server, cheat, "walk", (f32::NAN, y), "not a place");
    refused(server, cheat, "walk", (x, f32::INFINITY), "not a place");
    let far =
        server.sql("SELECT entity FROM resource WHERE y < 500 LIMIT 1")[0][0].as_u64().unwrap();
    refused(server, cheat, "gather", (far as u32,), "out of reach");
    refused(server, cheat, "open_chest", (chest,), "friends");
    refused(server, cheat, "withdraw", (chest, item::GOLD, 5u32), "friends");
    refused(server, cheat, "demolish", (chest,), "not yours");
    refused(server, cheat, "drop_items", (item::GOLD, -5i32), "count");
    refused(server, cheat, "drop_items", (item::GOLD, -5i32 as u32), "not enough");
    refused(server, cheat, "grant", (cheat.entity, item::GOLD, 5u32), "grant");

    cheat.call("propose_trade", &(owner.entity,)).unwrap();
    let (trade, all) = (cheat.rows::<Trade>("trade")[0].id, Stack { item: item::GOLD, count: 10 });
    refused(server, cheat, "set_offer", (trade, vec![all, all]), "not enough");

    // Long enough that no stall of this test can outlast it.
    server.sql("UPDATE action_kind SET cooldown_ms = 60000");
    cheat.call("drop_items", &(item::GOLD, 1u32)).unwrap();
    refused(server, cheat, "drop_items", (item::GOLD, 1u32), "not ready");

    let packs = cheat.everything::<Inventory>("inventory");
    assert_eq!(Vec::from_iter(packs.iter().map(|pack| pack.entity)), [cheat.entity]);
    assert!(cheat.everything::<Chest>("chest").is_empty());
}

#[test]
fn chat_reaches_only_those_nearby() {
    let server = quiet_server();
    let [mut speaker, mut near, mut far] = ["Speaker", "Near", "Far"].map(|it| camper(&server, it));
    server.put(&far, CAMP.0, CAMP.1 - 30.0);
    // An outcome comes with an update, so the server has moved each one's views by then.
    for guest in [&mut near, &mut far] {
        guest.call("close_chest", &()).unwrap();
    }
    speaker.call("say", &("psst".to_owned(),)).unwrap();
    far.call("say", &("anyone?".to_owned(),)).unwrap();
    for guest in [&mut near, &mut far] {
        guest.until("it hears something", |it| !it.heard.is_empty());
        guest.call("close_chest", &()).unwrap();
    }
    assert_eq!([near.heard, far.heard], [["psst"], ["anyone?"]]);
}
