//! What a client reads, through a session that has subscribed to an area and to a table.
//!
//! Each part is a reliable message if its first byte is even, and else a datagram.

use std::time::Instant;

use worldkeep_client::{CallId, Event, Focus, Handle, Query, Session, ViewId};
use worldkeep_net::wire::{DatagramHead, Notice, VERSION, put_block, put_view};
use worldkeep_schema::{Identity, Reader, TxnId, put_bytes};

use super::{Target, Verdict};
use crate::{parts, sample};

/// Notices and datagrams. Every row in the client's cache must be of its table's types.
pub const NOTICES: Target = Target { name: "notices", decode, seeds };

fn decode(input: &[u8]) -> Verdict {
    let (mut session, now) = (Session::new("world", None), Instant::now());
    session.report_changes(true);
    let queries = [super::requests::area(Focus::Entity(vec![])), Query::Table("badge".into())];
    let views = queries.map(|query| session.subscribe(query));
    for part in parts::split(input) {
        match part.split_first() {
            Some((kind, message)) if kind % 2 == 0 => session.handle_reliable(now, message)?,
            Some((_, datagram)) => session.handle_unreliable(now, datagram)?,
            None => {}
        }
        while let Some(event) = session.poll_event() {
            if let Event::Emitted { view, row } = event {
                _ = session.view(view).map(|view| view.event::<(u32, String)>(&row));
            }
        }
        session.poll_output(session.next_timeout().unwrap_or(now), |_, _| {});
    }
    for view in views.into_iter().filter_map(|id| session.view(id)) {
        for entity in view.entities() {
            assert!(view.entity(entity.handle()).is_some());
        }
        let width = view.columns().len();
        assert!(view.values().unwrap().iter().all(|row| row.len() == width));
        _ = view.results::<(u64,)>();
        // A name leads to the first table that has it.
        let named = |name| view.tables().iter().find(|table| table.name == name);
        for table in ["body", "badge"].into_iter().filter_map(named) {
            _ = view.rows::<(u64,)>(&table.name);
            for row in view.entities().filter_map(|entity| entity.row_bytes(&table.name).unwrap()) {
                let mut reader = Reader::new(&row);
                table.columns.iter().for_each(|column| _ = column.ty.take(&mut reader).unwrap());
                reader.finish().unwrap();
            }
        }
    }
    Ok(())
}

fn message(notices: &[Notice<'_>]) -> Vec<u8> {
    let mut part = vec![0];
    notices.iter().for_each(|notice| notice.encode(&mut part));
    part
}

fn datagram(sequence: u64, needs_tick: u32) -> Vec<u8> {
    let mut part = vec![1];
    DatagramHead { sequence, tick: 2, needs_tick }.encode(&mut part);
    put_view(&mut part, ViewId(0), 1);
    put_block(&mut part, 0b111, [&[0, 1][..], &[5, 900], &[-4, -4], &[0, 1]].into_iter());
    put_block(&mut part, 0b10, [&[8][..], &[77]].into_iter());
    part
}

fn seeds() -> Vec<Vec<u8>> {
    let tables = ["body", "badge"].map(|name| sample::world().table_named(name).unwrap());
    let [body, badge] = tables.map(|table| {
        let (mut row, mut counted) = (Vec::new(), Vec::new());
        table.rows().next().unwrap().encode(&mut row);
        put_bytes(&mut counted, &row);
        counted
    });
    let (defs, entity) = (tables.map(|table| table.def()), [&body[..], &badge].concat());
    let [both, one] = [&defs[..], &defs[1..]].map(|defs| serde_json::to_string(defs).unwrap());
    let (area, table, txn) = (ViewId(0), ViewId(1), TxnId(9));
    let identity = Identity([7; 16]);
    let in_area = [
        message(&[
            Notice::Update { tick: 1, txn },
            Notice::Opened(area, &both),
            Notice::In(area),
            Notice::Put(Handle(0), &entity),
            Notice::Put(Handle(1), &entity),
            Notice::Ready,
        ]),
        datagram(1, 1),
        datagram(3, 2),
        message(&[
            Notice::Update { tick: 2, txn },
            Notice::In(area),
            Notice::Put(Handle(8), &[&body[..], &[0]].concat()),
            Notice::Patch { handle: Handle(1), table: 1, changes: &[1, 1, b'a'] },
            Notice::Drop(Handle(0)),
        ]),
    ];
    let in_table = message(&[
        Notice::Welcome {
            version: VERSION,
            identity,
            token: "token",
            tick_ms: 50,
            time: Default::default(),
            key: &[1],
        },
        Notice::Committed(CallId(0), txn),
        Notice::Failed(CallId(1), "no"),
        Notice::Refused(area, "no"),
        Notice::Opened(table, &one),
        Notice::In(table),
        Notice::Put(Handle(3), &badge),
        Notice::Event(&badge[1..]),
        Notice::EventsMissed(2),
        Notice::Announcement { text: "soon", restart_in_ms: Some(9) },
        Notice::Unknown(99, &[1, 2]),
    ]);
    let columns =
        r#"{"names": ["a", "b", "c", "d"], "parts": [[1, true]], "order": 1, "integers": [1]}"#;
    let in_result = message(&[
        Notice::Opened(table, &both),
        Notice::In(table),
        Notice::Columns(columns),
        Notice::Put(Handle(0), &entity),
        Notice::Put(Handle(1), &[&body[..], &[0]].concat()),
    ]);
    vec![in_result, parts::join(in_area), parts::join([&in_table, &in_table])]
}
