//! Calls and the link: order, limits, and trying again.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use worldkeep_client::{Data, Outcome, Status, TxnId};
use worldkeep_net::wire::Notice;

use crate::generated::rules::*;
use crate::script::{Script, def};

fn outcomes(script: &mut Script) -> Receiver<Outcome> {
    let (sender, receiver) = channel();
    script.game.on_result(move |_, result| sender.send(result.outcome.clone()).unwrap());
    receiver
}

fn texts(script: &mut Script) -> Vec<String> {
    script.listen();
    script.calls.iter().map(|args| String::from_bytes(args).unwrap()).collect()
}

#[test]
fn only_calls_that_had_no_effect_are_sent_again_and_results_wait_for_the_cache() {
    let mut script = Script::new();
    script.hold(Hat::all(), vec![def("hat")], &[]);
    let results = outcomes(&mut script);
    ["forgotten", "done", "refused", "lost"]
        .into_iter()
        .for_each(|it| _ = script.game.call().say(it));
    script.game.input().say("step");
    script.cut();
    assert!(results.try_iter().eq([Outcome::Unknown]));
    script.game.call().say("later");

    script.connect(Some(&[3, 1, 2, 0]));
    assert_eq!(texts(&mut script), ["lost", "later"]);
    assert_eq!(results.try_iter().count(), 0);
    let view = script.newest_view();
    script.tell(|message| message.open(view, vec![def("hat")], false).add(Notice::Ready));
    let results: Vec<_> = results.try_iter().collect();
    assert!(matches!(results[..], [Outcome::Unknown, Outcome::Committed(_), Outcome::Failed(_)]));
}

#[test]
fn calls_wait_in_order_for_the_link_and_the_window_up_to_a_limit() {
    let mut script = Script::new();
    let results = outcomes(&mut script);
    script.cut();
    (0..4097).for_each(|at| _ = script.game.call().say(&at.to_string()));
    script.game.input().say("step");
    script.game.call().say(&"x".repeat(1 << 20));
    script.pass(Duration::ZERO);
    for cause in ["4096 calls", "link", "the limit is 524288"] {
        assert!(matches!(results.try_recv(), Ok(Outcome::Failed(why)) if why.contains(cause)));
    }

    script.connect(Some(&[]));
    for round in 0..16 {
        assert_eq!(texts(&mut script).len() as u64, (round + 1) * 256);
        script.tell(|message| (0..256).fold(message, |all, at| all.commit(round * 256 + at)));
    }
    assert!(texts(&mut script).into_iter().eq((0..4096).map(|at| at.to_string())));
    assert!(results.try_iter().eq(vec![Outcome::Committed(TxnId(1)); 4096]));
}

#[test]
fn a_silent_link_is_given_up_and_tries_slow_down_to_five_seconds() {
    let mut script = Script::new();
    script.pass(Duration::from_millis(7990));
    assert_eq!(*script.game.status(), Status::Connected);
    script.pass(Duration::from_millis(10));
    assert!(matches!(script.game.status(), Status::Reconnecting(why) if why.contains("silent")));
    for most_ms in [100, 200, 400, 800, 1600, 3200, 5000, 5000] {
        let waited_ms = script.wait_for_dial().as_millis();
        assert!((most_ms / 2..=most_ms + 10).contains(&waited_ms), "{waited_ms} of {most_ms}");
        script.cut();
    }
}

#[test]
fn a_malformed_message_is_reported_and_the_client_comes_back() {
    let mut script = Script::new();
    let (sender, errors) = channel();
    script.game.on_error(move |_, error| sender.send(error.to_string()).unwrap());
    script.game.handle_reliable(script.now, &[0]);
    assert!(errors.try_recv().unwrap().contains("malformed"));
    script.connect(Some(&[]));
    assert_eq!(*script.game.status(), Status::Connected);
}

#[test]
fn a_rejection_ends_every_call_and_all_tries() {
    let mut script = Script::new();
    let results = outcomes(&mut script);
    script.game.call().say("sent");
    script.cut();
    script.game.call().say("never sent");
    script.wait_for_dial();
    script.tell(|message| message.add(Notice::Rejected("banned")));
    script.cut();
    script.pass(Duration::from_secs(60));
    assert_eq!(*script.game.status(), Status::Rejected("banned".into()));
    assert!(matches!(
        results.try_iter().collect::<Vec<_>>()[..],
        [Outcome::Unknown, Outcome::Failed(_)]
    ));
    assert_eq!(script.game.next_timeout(), None);
}
