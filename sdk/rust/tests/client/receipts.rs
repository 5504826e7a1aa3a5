//! What a session asks about the connection that it takes over from.

use std::time::Instant;

use worldkeep_client::{CallId, Error, Event, Identity, Receipt, Reply, Session, Timestamp, TxnId};
use worldkeep_net::wire::{Notice, Request, Resume, VERSION};
use worldkeep_schema::Reader;

fn tell(session: &mut Session, notices: &[Notice<'_>]) {
    let mut message = Vec::new();
    notices.iter().for_each(|notice| notice.encode(&mut message));
    session.handle_reliable(Instant::now(), &message).unwrap();
}

fn welcome(key: &[u8]) -> Notice<'_> {
    let (identity, time) = (Identity([7; 16]), Timestamp(10));
    Notice::Welcome { version: VERSION, identity, token: "mine", tick_ms: 50, time, key }
}

fn assert_asks(session: &mut Session, question: Resume<'_>) {
    let mut sent = Vec::new();
    session.poll_output(Instant::now(), |bytes, _| sent.extend_from_slice(bytes));
    let resume = Some(question);
    let hello = Request::Hello { version: VERSION, world: "w", token: "mine", resume };
    assert_eq!(Request::decode(&mut Reader::new(&sent)).unwrap(), hello);
}

#[test]
fn unanswered_calls_are_asked_about_until_a_server_answers() {
    let mut first = Session::new("w", None);
    tell(&mut first, &[welcome(b"one")]);
    let call = |session: &mut Session| session.call_with_receipt("f", &(), Reply::AtOnce).unwrap();
    let a = call(&mut first);
    first.call("f", &()).unwrap();
    tell(&mut first, &[Notice::Pong(0, Timestamp(20))]);
    let [b, c, d] = [(); 3].map(|()| call(&mut first));
    tell(&mut first, &[Notice::Failed(c, "no"), Notice::Committed(a, TxnId(1))]);

    let question = Resume { key: b"one", first: 1, count: 3, sent_after: Timestamp(20) };
    let mut never_welcomed = first.again();
    assert_asks(&mut never_welcomed, question);
    let mut third = never_welcomed.again();
    assert_asks(&mut third, question);

    tell(&mut third, &[welcome(b"three"), Notice::Receipts(TxnId(2), &[1, 0, 0])]);
    let calls = vec![(b, Receipt::Committed), (d, Receipt::NotRun)];
    let events: Vec<_> = std::iter::from_fn(|| third.poll_event()).collect();
    assert_eq!(events, [Event::Welcomed, Event::Receipts { txn: TxnId(2), calls }]);
    let nothing = Resume { key: b"three", first: 0, count: 0, sent_after: Timestamp(0) };
    assert_asks(&mut third.again(), nothing);
}

#[test]
fn calls_with_receipts_wait_for_the_welcome_and_for_the_oldest_answer() {
    let mut session = Session::new("w", None);
    let call = |session: &mut Session| session.call_with_receipt("f", &(), Reply::AtOnce);
    assert!(matches!(call(&mut session), Err(Error::NoRoomForReceipt)));
    tell(&mut session, &[welcome(b"one")]);
    assert_eq!(std::iter::from_fn(|| call(&mut session).ok()).count(), 256);
    tell(&mut session, &[Notice::Committed(CallId(1), TxnId(1))]);
    assert!(!session.has_room_for_receipt());
    tell(&mut session, &[Notice::Committed(CallId(0), TxnId(1))]);
    assert_eq!(std::iter::from_fn(|| call(&mut session).ok()).count(), 2);
}
