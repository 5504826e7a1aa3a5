//! Driving clients until something happens.

use std::time::{Duration, Instant};

use worldkeep_client::{CallId, Client, Data, Event, Query, TxnId, ViewId};

/// The longest that one round of a wait blocks.
pub const ROUND: Duration = Duration::from_millis(2);

/// Tries `probe` until it gives something. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "the awaited condition never held");
    }
}

/// Waits for a condition that needs no client to be polled.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    eventually(|| {
        std::thread::sleep(ROUND);
        holds().then_some(())
    });
}

#[track_caller]
pub fn outcome(client: &mut Client, id: CallId) -> Result<TxnId, String> {
    eventually(|| {
        client.poll(ROUND).unwrap().into_iter().find_map(|event| match event {
            Event::Committed { call, txn } if call == id => Some(Ok(txn)),
            Event::Failed { call, reason } if call == id => Some(Err(reason)),
            _ => None,
        })
    })
}

#[track_caller]
pub fn call(
    client: &mut Client,
    reducer: &str,
    args: impl Data + 'static,
) -> Result<TxnId, String> {
    let id = client.call(reducer, &args).unwrap();
    outcome(client, id)
}

#[track_caller]
pub fn commit(client: &mut Client, reducer: &str, args: impl Data + 'static) -> TxnId {
    call(client, reducer, args).unwrap()
}

/// Waits for this many outcomes, none of which may be a failure.
#[track_caller]
pub fn await_commits(client: &mut Client, mut count: usize) {
    eventually(|| {
        for event in client.poll(ROUND).unwrap() {
            assert!(!matches!(event, Event::Failed { .. }), "{event:?}");
            count -= usize::from(matches!(event, Event::Committed { .. }));
        }
        (count == 0).then_some(())
    });
}

/// Subscribes to a table, and waits for its rows.
#[track_caller]
pub fn watch(client: &mut Client, table: &str) -> ViewId {
    let view = client.subscribe(Query::Table(table.into()));
    eventually(|| client.poll(ROUND).unwrap().contains(&Event::Ready(view)).then_some(view))
}

/// The cached accounts, by id.
pub fn accounts(client: &Client, view: ViewId) -> Vec<(u32, i64)> {
    let mut rows = client.view(view).unwrap().rows("account").unwrap();
    rows.sort_unstable();
    rows
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, cause: &str) {
    let text = text.to_string();
    assert!(text.contains(cause), "{text:?} lacks {cause:?}");
}
