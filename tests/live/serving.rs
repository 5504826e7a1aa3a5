//! Subscriptions and rules on a real server, with real clients.

use load_bot::transfer;
use tempfile::TempDir;
use worldkeep::server::{Config, PublishOptions, Server, Source};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Event, Query, ViewId};

use crate::players::{ROUND, assert_mentions, commit, eventually};
use crate::town::{self, Avatar, Edit, Hero, hero, say};

fn serve() -> (Server, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let mut config = Config::new(dir.path());
    (config.listen, config.policy.tick_ms) = ("127.0.0.1:0".parse().unwrap(), 10);
    config.modules = (config.modules.with("open", town::ruled(&[])))
        .with("owned", town::ruled(&[("hero", "owner = :sender")]))
        .with("misspelt", town::ruled(&[("hero", "level > 1 OR ownr = :sender")]));
    (Server::start(config).unwrap(), dir)
}

fn connect(server: &Server, world: &str, token: Option<&str>) -> Client {
    Client::connect(&server.addresses().target(Transport::Quic).unwrap(), world, token).unwrap()
}

fn open(client: &mut Client, query: Query) -> ViewId {
    let view = client.subscribe(query);
    eventually(|| client.poll(ROUND).unwrap().contains(&Event::Ready(view)).then_some(view))
}

/// Gives a client the hero `id`, at `x`.
fn enter(client: &mut Client, id: u32, x: f32) {
    let identity = client.identity().unwrap();
    let edits = vec![
        Edit::Hero(Hero { owner: identity, x, ..hero(id) }),
        Edit::Avatar(Avatar { id, identity }),
    ];
    commit(client, "edit", (edits,));
}

#[test]
fn only_nearby_players_hear_what_is_said() {
    let (server, _dir) = serve();
    server.publish("town", "open").unwrap();
    let chat = "SELECT speaker FROM say WHERE near(say, 30, hero, (SELECT id FROM avatar WHERE identity = :sender))";
    let mut players = [(0, 0.0), (1, 25.0), (2, 500.0)].map(|(id, x)| {
        let mut client = connect(&server, "town", None);
        enter(&mut client, id, x);
        (open(&mut client, Query::sql(chat)), client)
    });
    // The last two reach everyone between them, so nobody's silence needs a wait.
    let said = vec![
        say(10, -10.0, 0.0),
        say(11, 40.0, 0.0),
        say(12, 250.0, 0.0),
        say(99, 9.0, 0.0),
        say(99, 510.0, 0.0),
    ];
    commit(&mut connect(&server, "town", None), "edit", (said,));
    let heard = players.each_mut().map(|(view, client)| {
        let mut heard = Vec::<u32>::new();
        eventually(|| {
            for event in client.poll(ROUND).unwrap() {
                let Event::Emitted { row, .. } = event else { panic!("{event:?}") };
                heard.push(client.view(*view).unwrap().event(&row).unwrap());
            }
            heard.contains(&99).then(|| heard.clone())
        })
    });
    assert_eq!(heard, [vec![10, 99], vec![11, 99], vec![99]]);
}

#[test]
fn a_published_rule_takes_rows_from_connected_players_and_a_bad_one_is_refused() {
    let (server, _dir) = serve();
    let publish = |world, module| {
        server.publish_with(world, Source::Linked(module), PublishOptions::default())
    };
    assert_mentions(
        publish("town", "misspelt").unwrap_err(),
        "table `hero`: row rule `level > 1 OR ownr",
    );
    assert!(server.world("town").is_err());
    publish("town", "open").unwrap();
    let tokens = [None, Some(server.owner_token())];
    let mut clients = tokens.map(|token| connect(&server, "town", token.as_deref()));
    clients.iter_mut().zip(0..).for_each(|(client, id)| enter(client, id, 0.0));
    let queries =
        [Query::Table("hero".into()), Query::sql("SELECT * FROM hero h WHERE within(h, 9, 0, 0)")];
    let views = clients.each_mut().map(|client| queries.clone().map(|query| open(client, query)));
    let sizes = |clients: &mut [Client; 2]| {
        [0, 1].map(|at| {
            // An outcome comes with the update that shows it.
            commit(&mut clients[at], "edit", (Vec::<Edit>::new(),));
            views[at].map(|view| clients[at].view(view).unwrap().len())
        })
    };
    assert_mentions(publish("town", "misspelt").unwrap_err(), "(line 1, column 14)");
    assert_eq!(sizes(&mut clients), [[2, 2], [2, 2]]);
    publish("town", "owned").unwrap();
    assert_eq!(sizes(&mut clients), [[1, 1], [2, 2]]);
}

#[test]
fn watchers_of_busy_accounts_end_with_the_right_balances() {
    let (server, _dir) = serve();
    server.publish("bank", "bank").unwrap();
    commit(
        &mut connect(&server, "bank", Some(&server.owner_token())),
        "seed",
        (500u32, 1_000_000i64),
    );
    let config = transfer::Config {
        target: server.addresses().target(Transport::Quic).unwrap(),
        world: "bank".into(),
        accounts: 500,
        zipf: 0.0,
        clients: 2,
        in_flight: 20,
        rate: None,
        watchers: 40,
        seconds: 1.0,
        warmup_seconds: 0.0,
        loss: 0.02,
        seed: 1,
        threads: 1,
    };
    let report = transfer::run(&config, |_| ()).unwrap();
    assert!(report.faults().is_empty() && report.committed > 0, "{report:?}");
}
