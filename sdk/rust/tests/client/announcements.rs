//! What the operator tells players, and what a later server may add to the protocol.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use worldkeep_client::{CallId, Outcome, Query, Session, Status, TxnId};
use worldkeep_net::wire::Notice;

use crate::script::{Script, def};

fn listen(script: &mut Script) -> mpsc::Receiver<(String, Option<Duration>)> {
    let (sender, heard) = mpsc::channel();
    script
        .game
        .on_announcement(move |_, it| sender.send((it.text.clone(), it.restart_in)).unwrap());
    script.game.on_error(|_, error| panic!("{error}"));
    heard
}

#[test]
fn announcements_are_heard_in_order_while_the_cache_is_still_catching_up() {
    let mut script = Script::new();
    let heard = listen(&mut script);
    script.hold(Query::Table("body".into()), vec![def("body")], &[]);
    script.cut();
    script.connect(Some(&[]));
    script.tell(|message| {
        message
            .add(Notice::Announcement { text: "hello", restart_in_ms: None })
            .add(Notice::Announcement { text: "", restart_in_ms: Some(0) })
            .add(Notice::Announcement { text: "soon", restart_in_ms: Some(1500) })
    });
    let expected = [("hello", None), ("", Some(0)), ("soon", Some(1500))]
        .map(|(text, ms)| (text.to_string(), ms.map(Duration::from_millis)));
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), expected);
}

#[test]
fn kinds_and_fields_of_a_later_server_are_skipped() {
    let mut script = Script::new();
    let heard = listen(&mut script);
    let (sender, outcomes) = mpsc::channel();
    script.game.call().say("hi").then(move |_, outcome| sender.send(outcome.clone()).unwrap());
    let body = script.game.subscribe(Query::Table("body".into()));
    let view = script.newest_view();
    script.tell(|message| {
        message
            .add(Notice::In(view))
            .add(Notice::Unknown(19, &[]))
            .open(view, vec![def("body")], false)
            .add(Notice::Unknown(255, &[17; 300]))
            .add(Notice::Ready)
            .add(Notice::Unknown(18, b"\x02hi\x00more"))
            .add(Notice::Committed(CallId(0), TxnId(1)))
    });
    assert_eq!(*script.game.status(), Status::Connected);
    assert!(script.game.is_ready(body));
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [("hi".into(), None)]);
    assert_eq!(outcomes.try_recv(), Ok(Outcome::Committed(TxnId(1))));
}

#[test]
fn keys_that_a_later_server_adds_to_a_table_are_ignored_and_the_known_ones_kept() {
    let mut body = def("body");
    (body.renamed_from, body.columns[0].renamed_from) = (Some("was".into()), Some("old".into()));
    let mut json = serde_json::to_value([&body]).unwrap();
    for place in ["", "/grid", "/indexes/0", "/columns/1", "/columns/1/latest"] {
        let object = json.pointer_mut(&format!("/0{place}")).and_then(|it| it.as_object_mut());
        object.unwrap().insert("later".into(), serde_json::json!({ "a": [1] }));
    }
    let (mut session, mut message) = (Session::new("w", None), Vec::new());
    let view = session.subscribe(Query::Table("body".into()));
    Notice::Opened(view, &json.to_string()).encode(&mut message);
    session.handle_reliable(Instant::now(), &message).unwrap();
    assert_eq!(session.view(view).unwrap().tables(), [body]);
}
