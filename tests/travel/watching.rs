//! A replay that is served from this process, and what its subscribers get.

use worldkeep::server::Playback;
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Event, Query};

use crate::annals::{ALL, Annals, config, lock, replay_watched, serve};
use crate::players::{ROUND, assert_mentions, call, eventually, watch};

#[test]
fn subscribers_get_rows_and_events_across_a_publish_and_run_no_hook() {
    let mut annals = Annals::new();
    annals.enlist(1, "Ada");
    (1..=5u32).for_each(|coins| _ = annals.call("pay", (1u32, coins)));
    let last_of_first = annals.call("rename", (1u32, "Bea".to_owned()));
    annals.publish("second");
    annals.call("pay", (1u64, 100u64));
    let dir = annals.close();
    {
        let data = lock(dir.path());
        let world = data.world("game").unwrap();
        let version = world.version_at(ALL.to).unwrap();
        let refusal = Playback::start(config(dir.path()), ("game", world.past().files()), &version);
        assert_mentions(refusal.map(drop).unwrap_err(), "identity.key is missing");
    }
    serve(dir.path()).stop().unwrap();

    let (data, mut stage, mut cheers) = (lock(dir.path()), None, Vec::new());
    let files = data.world("game").unwrap().past().files().clone();
    replay_watched(&data, (ALL, None, false), |scene| {
        let (playback, client, [heroes, cheer]) = stage.get_or_insert_with(|| {
            let playback =
                Playback::start(config(dir.path()), ("game", &files), scene.version).unwrap();
            let target = playback.addresses().target(Transport::WebSocket).unwrap();
            let mut client = Client::connect(&target, "game", None).unwrap();
            assert!(!playback.has_had_subscriber());
            let views = ["hero", "cheer"].map(|table| watch(&mut client, table));
            assert!(playback.has_had_subscriber());
            assert_mentions(call(&mut client, "double", ()).unwrap_err(), "this is a replay");
            let private = client.subscribe(Query::Table("diary".into()));
            let is_refusal =
                |e: &Event| matches!(e, Event::Refused { view, .. } if *view == private);
            eventually(|| client.poll(ROUND).unwrap().into_iter().find(is_refusal));
            (playback, client, views)
        });
        playback.show(scene.version, scene.events);
        if scene.version.txn().0 == last_of_first {
            assert_eq!(scene.version.table_named("diary").unwrap().len(), 1);
            eventually(|| {
                for event in client.poll(ROUND).unwrap() {
                    let Event::Emitted { row, .. } = event else { continue };
                    cheers.push(client.view(*cheer).unwrap().event::<(u32,)>(&row).unwrap().0);
                }
                let rows: Vec<(u32, String, u32)> =
                    client.view(*heroes).unwrap().rows("hero").unwrap();
                (rows == [(1, "Bea".into(), 25)]).then_some(())
            });
        }
    });
    assert_eq!(cheers, [1, 2, 3, 4, 5]);
    let (_playback, mut client, _) = stage.unwrap();
    let view = watch(&mut client, "champion");
    let rows: Vec<(u32, u64, String, u64)> = client.view(view).unwrap().rows("champion").unwrap();
    assert_eq!((rows.len(), rows[0].3), (1, 125));
}
