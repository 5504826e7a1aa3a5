//! What a server reads: a message of requests, or a datagram that acknowledges.

use std::time::Instant;

use worldkeep_client::{Area, Focus, Query, Reply, Session};
use worldkeep_net::wire::{Ack, Request};
use worldkeep_schema::Reader;

use super::{Target, Verdict};

/// Requests and acknowledgements. Whatever decodes must encode to the same bytes.
pub const REQUESTS: Target = Target { name: "requests", decode, seeds };

fn decode(input: &[u8]) -> Verdict {
    let (mut reader, mut again) = (Reader::new(input), Vec::new());
    if let Ok(mut ack) = Ack::decode(input) {
        ack.encode(&mut again);
        assert_eq!(again, input);
        let (before, next) = (ack, ack.newest.saturating_add(1));
        ack.add(next);
        assert_eq!(ack.covers(before.newest), before.covers(before.newest));
        again.clear();
    }
    while !reader.is_empty() {
        Request::decode(&mut reader)?.encode(&mut again);
    }
    assert_eq!(again, input);
    Ok(())
}

pub(super) fn area(focus: Focus) -> Query {
    let (table, components) = ("body".into(), vec!["badge".into()]);
    Query::Area(Area { table, components, focus, enter_radius: 10.0, leave_radius: 12.0 })
}

fn seeds() -> Vec<Vec<u8>> {
    let queries = [
        Query::Table("badge".into()),
        Query::sql_with("SELECT name FROM badge WHERE id < $1", &[&7]),
        area(Focus::Point { space: 1, x: 2.0, y: -3.0 }),
        area(Focus::Entity(vec![1, 0, 0, 0])),
        area(Focus::Sender { table: "player".into(), column: "identity".into() }),
    ];
    let (mut session, mut seeds) = (Session::new("world", Some("token")), Vec::new());
    for (query, reply) in queries.into_iter().zip([Reply::AtOnce, Reply::WithUpdate].repeat(8)) {
        let view = session.subscribe(query);
        session.call_with("spawn", &(7u32,), reply).unwrap();
        session.unsubscribe(view);
        session.poll_output(Instant::now(), |message, _| seeds.push(message.to_vec()));
    }
    seeds
}
