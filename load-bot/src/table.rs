//! Reads a whole table over a connection of its own, as the reference for a check.

use std::time::{Duration, Instant};

use worldkeep_client::{Client, Data, Event, Query, Target};

use crate::Error;

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);

/// Every row of `table`, exactly as the server holds it. A private table needs the owner's token.
pub fn fetch_rows<T: Data + 'static>(
    target: &Target,
    world: &str,
    token: Option<&str>,
    table: &str,
) -> Result<Vec<T>, Error> {
    let deadline = Instant::now() + FETCH_TIMEOUT;
    let mut client = Client::connect(target, world, token)?;
    let id = client.subscribe(Query::Table(table.into()));
    while Instant::now() < deadline {
        for event in client.poll(Duration::from_millis(100))? {
            if let Event::Refused { reason, .. } = event {
                return Err(Error::Refused { what: format!("a view of `{table}`"), reason });
            }
        }
        if let Some(view) = client.view(id).filter(|view| view.is_ready()) {
            return Ok(view.rows(table)?);
        }
    }
    Err(Error::TimedOut(format!("reading the table `{table}`")))
}
