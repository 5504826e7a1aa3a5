//! Changing a world's module while players stay connected.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use worldkeep::log::{FileDisk, IoMode};
use worldkeep::server::{Config, PublishOptions, PublishReport, Refusal, Server, Source};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Event, Reply};

use crate::editions::{broken, first, second, spare, stuck};
use crate::players::{ROUND, assert_mentions, call, commit, eventually, outcome, watch};
use crate::site::{Site, config, rows};

const WORLD: &str = "first";
const CAREFUL: PublishOptions = PublishOptions { dry_run: false, destroy_data: false };
const FORCED: PublishOptions = PublishOptions { dry_run: false, destroy_data: true };

fn link(config: &mut Config) {
    config.modules = (config.modules.clone().with("first", first::module()))
        .with("second", second::module())
        .with("spare", spare::module())
        .with("broken", broken::module())
        .with("stuck", stuck::module());
}

/// A world on the first edition, with five coins in purse 1, and a player in it.
fn opened() -> (Site, Client) {
    let site = Site::with(WORLD, Arc::new(FileDisk::new(IoMode::Auto).unwrap()), link);
    let mut player = site.guest(Transport::Quic, WORLD);
    commit(&mut player, "earn", (1u32, 5u32));
    (site, player)
}

fn publish(site: &Site, module: &str, options: PublishOptions) -> Result<PublishReport, Refusal> {
    site.server.publish_with(WORLD, Source::Linked(module), options)
}

fn restarted(Site { server, dir }: Site) -> Site {
    server.stop().unwrap();
    let mut config = config(dir.path());
    link(&mut config);
    Site { server: Server::start(config).unwrap(), dir }
}

fn old_purse(coins: u32) -> first::Purse {
    first::Purse { id: 1, coins, note: "new".into() }
}

#[test]
fn no_call_or_event_is_lost_or_repeated_across_many_swaps() {
    let (site, mut player) = opened();
    let (receipts, is_done) = (watch(&mut player, "receipt"), AtomicBool::new(false));
    let (mut sent, mut committed, mut received) = (0, 0, 0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..10 {
                publish(&site, "second", CAREFUL).unwrap();
                site.server.publish_with(WORLD, Source::Earlier, FORCED).unwrap();
            }
            is_done.store(true, Ordering::Relaxed);
        });
        eventually(|| {
            while sent < committed + 500 && !is_done.load(Ordering::Relaxed) {
                player.call_with("earn", &(1u32, 1u32), Reply::AtOnce).unwrap();
                sent += 1;
            }
            for event in player.poll(ROUND).unwrap() {
                assert!(
                    !matches!(event, Event::Failed { .. } | Event::Refused { .. }),
                    "{event:?}"
                );
                committed += u32::from(matches!(event, Event::Committed { .. }));
                received +=
                    u32::from(matches!(event, Event::Emitted { view, .. } if view == receipts));
            }
            (is_done.load(Ordering::Relaxed) && committed == sent && received >= sent).then_some(())
        });
    });
    assert!(sent >= 500);
    assert_eq!(received, sent);
    assert_eq!(restarted(site).rows::<first::Purse>(WORLD, "purse"), [old_purse(5 + sent)]);
}

#[test]
fn an_old_client_keeps_working_through_renames_widenings_and_additions() {
    let (site, mut player) = opened();
    let (purses, receipts) = (watch(&mut player, "purse"), watch(&mut player, "receipt"));
    publish(&site, "second", CAREFUL).unwrap();

    let (earn, mut events) = (player.call("earn", &(1u32, 2u32)).unwrap(), Vec::new());
    eventually(|| {
        events.extend(player.poll(ROUND).unwrap());
        events
            .iter()
            .any(|event| matches!(event, Event::Committed { call, .. } if *call == earn))
            .then_some(())
    });
    assert!(events.contains(&Event::Reopened(purses)));
    assert_eq!(player.view(purses).unwrap().rows::<first::Purse>("purse").unwrap(), [old_purse(7)]);
    let receipt = events.iter().find_map(|event| match event {
        Event::Emitted { row, .. } => Some(player.view(receipts).unwrap().event(row).unwrap()),
        _ => None,
    });
    assert_eq!(receipt, Some(first::Receipt { id: 1 }));

    let badges = watch(&mut player, "badge");
    commit(&mut player, "award", ("brave".to_string(),));
    assert_eq!(player.view(badges).unwrap().len(), 1);
    let now = second::Purse { level: 7, id: 1, gold: 7, note: "new".into() };
    assert_eq!(restarted(site).rows::<second::Purse>(WORLD, "purse"), [now]);
}

#[test]
fn an_old_client_is_told_what_no_longer_fits_and_stays_connected() {
    let (site, mut player) = opened();
    let (purses, receipts) = (watch(&mut player, "purse"), watch(&mut player, "receipt"));
    commit(&mut player, "greet", ("Ada".to_string(),));
    publish(&site, "second", CAREFUL).unwrap();
    let refusal = call(&mut player, "greet", ("Ada".to_string(),)).unwrap_err();
    assert_mentions(refusal, "greet(name: string, title: string): `title` is missing");

    commit(&mut player, "earn", (1u32, u64::from(u32::MAX)));
    let misfit = player.view(purses).unwrap().rows::<first::Purse>("purse").unwrap_err();
    assert_mentions(misfit, "4294967300 does not fit u32");
    let refusal = site.server.publish_with(WORLD, Source::Earlier, FORCED).unwrap_err();
    assert_mentions(refusal, "4294967300 does not fit u32");

    commit(&mut player, "earn", (1u32, 0u64, Some(u64::from(u32::MAX))));
    site.server.publish_with(WORLD, Source::Earlier, FORCED).unwrap();
    commit(&mut player, "earn", (1u32, 0u64, None::<u64>));
    assert_mentions(call(&mut player, "earn", (1u32, 1u64, Some(1u64))).unwrap_err(), "no place");
    publish(&site, "spare", FORCED).unwrap();
    let reason = eventually(|| {
        player.poll(ROUND).unwrap().into_iter().find_map(|event| match event {
            Event::Refused { view, reason } if view == receipts => Some(reason),
            _ => None,
        })
    });
    assert_mentions(reason, "no public table `receipt`");
    assert_mentions(
        player.view(purses).unwrap().rows::<first::Purse>("purse").unwrap_err(),
        "no `note`",
    );
    assert_mentions(call(&mut player, "earn", (1u32, 1u32)).unwrap_err(), "no reducer `earn`");
}

#[test]
fn a_dry_run_a_destructive_step_and_a_failed_migration_each_change_nothing() {
    let (site, mut player) = opened();
    let plan =
        publish(&site, "spare", PublishOptions { dry_run: true, destroy_data: false }).unwrap();
    assert!(
        plan.steps.iter().any(|step| step.destroys_data && step.text.contains("note")),
        "{plan:?}"
    );
    assert_mentions(publish(&site, "spare", CAREFUL).unwrap_err(), "--destroy-data");
    assert_mentions(
        publish(&site, "broken", CAREFUL).unwrap_err(),
        "`reform` failed: the reform is called off",
    );
    assert_mentions(
        site.server.publish_with(WORLD, Source::Earlier, CAREFUL).unwrap_err(),
        "no earlier module",
    );
    assert!(!publish(&site, "first", CAREFUL).unwrap().changed);

    commit(&mut player, "earn", (1u32, 1u32));
    assert_eq!(restarted(site).rows::<first::Purse>(WORLD, "purse"), [old_purse(6)]);
}

#[test]
fn a_linked_module_that_changed_with_the_program_is_migrated_to_unless_that_destroys_data() {
    let (Site { server, dir }, _player) = opened();
    server.stop().unwrap();
    let start_with = |module| {
        let mut config = config(dir.path());
        config.modules = config.modules.with("first", module);
        Server::start(config)
    };
    assert_mentions(start_with(spare::module()).err().unwrap(), "would destroy data");
    let server = start_with(second::module()).unwrap();
    assert_eq!(rows::<second::Purse>(&server.world(WORLD).unwrap(), "purse")[0].gold, 5);
}

#[test]
fn a_world_whose_executor_is_stuck_does_not_hold_up_another() {
    let (site, mut player) = opened();
    let purses = watch(&mut player, "purse");
    site.server.publish("stuck", "stuck").unwrap();
    let mut hanger = site.guest(Transport::Quic, "stuck");
    let hang = hanger.call("hang", &()).unwrap();
    hanger.poll(ROUND).unwrap();
    stuck::MEETING.wait();

    commit(&mut player, "earn", (1u32, 1u32));
    publish(&site, "second", CAREFUL).unwrap();
    assert_eq!(player.view(purses).unwrap().rows::<first::Purse>("purse").unwrap(), [old_purse(6)]);
    stuck::MEETING.wait();
    outcome(&mut hanger, hang).unwrap();
}
