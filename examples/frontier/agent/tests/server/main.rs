//! Frontier as WebAssembly on a real server: the agent, and the subscriptions in the README.

mod rig;

use std::process::{Command, Stdio};

use frontier::*;
use rig::{Guest, Process, Server};

fn agent(server: &Server, token: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_frontier-agent"));
    command.args(["--address", &server.quic, "--fingerprint", &server.fingerprint]);
    command.env("FRONTIER_AGENT_TOKEN", token).stderr(Stdio::piped());
    command
}

fn tree(guest: &Guest, entity: u32) -> Option<Resource> {
    guest.rows::<Resource>("resource").into_iter().find(|it| it.entity == entity)
}

fn fell_an_oak(server: &Server, guest: &mut Guest) -> u32 {
    let is_oak = |it: &Resource| it.kind == resource::OAK && it.remaining > 0;
    guest.until("an oak is in view", |guest| guest.rows("resource").iter().any(is_oak));
    let oak = guest.rows("resource").into_iter().find(is_oak).unwrap();
    server.put(guest, oak.x + 1.0, oak.y);
    server.sql(&format!("UPDATE resource SET remaining = 1 WHERE entity = {}", oak.entity));
    guest.call("gather", &(oak.entity,)).unwrap();
    oak.entity
}

#[test]
fn the_agent_regrows_trees_when_due_and_outlasts_a_restart() {
    let mut server = Server::start();
    let token = server.command(&["token", "create", "--role", "service"])["token"].clone();
    let _agent = Process(agent(&server, token.as_str().unwrap()).spawn().unwrap());
    let mut ada = Guest::join(&server, "Ada", None);

    server.sql("UPDATE action_kind SET cooldown_ms = 0");
    server.sql("UPDATE resource_kind SET regrow_s = 3600");
    let slow = fell_an_oak(&server, &mut ada);
    server.sql("UPDATE resource_kind SET regrow_s = 0");
    let quick = fell_an_oak(&server, &mut ada);
    ada.until("it regrows", |ada| tree(ada, quick).is_some_and(|it| it.remaining == 6));
    assert_eq!(server.sql("SELECT entity FROM stump"), serde_json::json!([[slow]]));
    let refusal = ada.call("regrow_tree", &(slow,)).unwrap_err();
    assert!(refusal.contains("service"), "{refusal}");

    let (token, place) =
        (ada.client.token().unwrap().to_owned(), server.sql("SELECT * FROM position"));
    server.restart();
    let mut ada = Guest::join(&server, "Ada", Some(&token));
    assert_eq!(server.sql("SELECT * FROM position"), place);
    ada.until("monsters are back", |ada| !ada.rows::<Monster>("monster").is_empty());
    let later = fell_an_oak(&server, &mut ada);
    ada.until("it regrows", |ada| tree(ada, later).is_some_and(|it| it.remaining == 6));
    server.command(&["call", "frontier", "audit"]);

    let output = agent(&server, &token).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains("takes a service token"), "{message}");
}

#[test]
fn subscriptions_follow_their_player_and_keep_secrets() {
    let server = Server::start();
    server.sql("UPDATE action_kind SET cooldown_ms = 0");
    let [mut ada, mut bob, mut far] =
        ["Ada", "Bob", "Far"].map(|it| Guest::join(&server, it, None));
    ada.until("all are in view", |ada| ada.rows::<Look>("look").len() == 3);
    ada.until("slimes are in view", |ada| !ada.rows::<Monster>("monster").is_empty());
    // Only an area is sent datagrams.
    ada.until("one moves", |ada| ada.client.latest_updates() > 0);
    let packs = ada.everything::<Inventory>("inventory");
    assert_eq!(packs.iter().map(|it| it.entity).collect::<Vec<_>>(), [ada.entity]);

    server.put(&far, TOWN - 25.0, TOWN);
    ada.call("say", &("hello".to_owned(),)).unwrap();
    bob.until("he hears", |bob| bob.heard == ["hello"]);
    far.call("say", &("anybody?".to_owned(),)).unwrap();
    far.until("they hear themselves", |far| !far.heard.is_empty());
    assert_eq!(far.heard, ["anybody?"]);

    let plank = item::PLANK.to_string();
    server.command(&["call", "frontier", "grant", &ada.entity.to_string(), &plank, "8"]);
    server.command(&["call", "frontier", "grant", &ada.entity.to_string(), "3", "2"]);
    server.put(&ada, TOWN + 3.5, TOWN + 0.5);
    server.put(&bob, TOWN + 3.5, TOWN + 0.5);
    let town = TOWN as i32;
    ada.call("build", &(structure::CHEST, town + 5, town - 1)).unwrap();
    ada.call("build", &(structure::HOUSE, town + 5, town + 1)).unwrap();
    let built =
        |kind| ada.rows::<Building>("building").iter().find(|it| it.kind == kind).unwrap().entity;
    let (chest, house) = (built(structure::CHEST), built(structure::HOUSE));

    // An exact view would have nothing past its radius, and would round nothing.
    server.put(&far, TOWN - 15.001, TOWN);
    let is_beyond =
        |place: Place| place.distance(Place { space: 0, x: TOWN - 15.0, y: TOWN }) > 20.1;
    far.until("the views are seen to be areas", |far| {
        far.rows::<Position>("position").iter().any(|it| it.x == TOWN - 15.0)
            && far.rows::<Building>("building").iter().any(|it| is_beyond(it.place()))
            && far.rows::<Resource>("resource").iter().any(|it| is_beyond(it.place()))
    });

    ada.call("befriend", &(bob.entity,)).unwrap();
    assert_eq!(bob.everything::<Chest>("chest"), []);
    bob.call("open_chest", &(chest,)).unwrap();
    assert_eq!(bob.rows::<Chest>("chest").len(), 1);
    ada.call("unfriend", &(bob.entity,)).unwrap();
    bob.until("the chest shuts", |bob| bob.rows::<Chest>("chest").is_empty());

    ada.call("propose_trade", &(bob.entity,)).unwrap();
    bob.until("he is asked", |bob| bob.rows::<Trade>("trade").len() == 1);
    assert_eq!(far.everything::<Trade>("trade"), []);

    ada.call("enter_house", &(house,)).unwrap();
    ada.until("only the room is in view", |ada| {
        ada.rows::<Chunk>("chunk").iter().map(|it| it.space).eq([house])
            && ada.rows::<Position>("position").len() == 1
            && ada.rows::<Resource>("resource").is_empty()
            && ada.rows::<Monster>("monster").is_empty()
    });
}
