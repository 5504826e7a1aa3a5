//! Listing the players, telling them something, and putting one off.

use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value, json};
use worldkeep_net::wire::ANNOUNCEMENT_BYTES_MAX;

use super::countdown::{Announcement, time_from_now};
use super::errand::{Report, Task};
use crate::limits::{BAN_REASON_BYTES_MAX, PLAYERS_PAGE_DEFAULT, PLAYERS_PAGE_MAX};
use crate::server::access::{Subject, check_line, check_rank};
use crate::server::lifecycle::Shared;
use crate::server::{Caller, Permission, Refusal};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct Page {
    world: Option<String>,
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct Broadcast {
    #[serde(default)]
    text: String,
    world: Option<String>,
    restart_in_s: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct Kick {
    target: Subject,
    reason: Option<String>,
    world: Option<String>,
}

pub(super) fn check_text(text: &str) -> Result<(), Refusal> {
    match text.len() {
        ..=ANNOUNCEMENT_BYTES_MAX => Ok(()),
        bytes => Err(Refusal::Invalid(format!(
            "the text has {bytes} bytes, and the limit is {ANNOUNCEMENT_BYTES_MAX}"
        ))),
    }
}

impl Shared {
    /// Connections are numbered as they come, so paging neither skips nor repeats one that stays.
    pub(in crate::server) async fn list_players(&self, page: Page) -> Result<Value, Refusal> {
        let limit = page.limit.unwrap_or(PLAYERS_PAGE_DEFAULT);
        if limit > PLAYERS_PAGE_MAX {
            return Err(Refusal::Invalid(format!("`limit` may be {PLAYERS_PAGE_MAX} at most")));
        }
        // One more tells whether there is another page.
        let task = Task::List { after: page.after, limit: limit + usize::from(limit > 0) };
        let Report { count, mut listed } = self.on_shards(task, page.world.as_deref()).await?;
        listed.sort_unstable_by_key(|(who, _)| who.connection);
        let next = (listed.len() > limit).then(|| listed[limit - 1].0.connection);
        let now = Instant::now();
        let players = listed.iter().take(limit).map(|(who, world)| {
            json!({
                "connection": who.connection,
                "identity": who.caller.identity.to_string(),
                "role": who.caller.role,
                "world": world.name(),
                "address": who.address.to_canonical(),
                "connected_s": (now - who.since).as_secs(),
            })
        });
        Ok(json!({ "count": count, "players": players.collect::<Vec<_>>(), "next": next }))
    }

    pub(in crate::server) async fn broadcast(&self, asked: Broadcast) -> Result<Value, Refusal> {
        let Broadcast { text, world, restart_in_s } = asked;
        check_text(&text)?;
        if text.trim().is_empty() && restart_in_s.is_none() {
            return Err(Refusal::Invalid("a broadcast needs a `text`".into()));
        }
        world.iter().try_for_each(|name| self.worlds.get(name).map(drop))?;
        let due = restart_in_s.map(|seconds| time_from_now("restart_in_s", seconds)).transpose()?;
        let announcement = Announcement { text, world, due };
        self.admin.countdowns.keep_for_newcomers(&announcement);
        Ok(json!({ "players": self.announce(&announcement).await? }))
    }

    /// Returns how many connections it was sent to.
    pub(super) async fn announce(&self, announcement: &Announcement) -> Result<usize, Refusal> {
        let mut notice = Vec::new();
        announcement.encode(&mut notice);
        let told = self.on_shards(Task::Announce(notice.into()), announcement.world.as_deref());
        Ok(told.await?.count)
    }

    pub(in crate::server) async fn kick(&self, by: Caller, kick: Kick) -> Result<Value, Refusal> {
        let Kick { target, reason, world } = kick;
        check_rank(by, target)?;
        check_line("a kick's reason", reason.as_deref(), BAN_REASON_BYTES_MAX)?;
        let reason = reason.map(|why| format!(": {why}")).unwrap_or_default();
        let reason = format!("kicked by an operator{reason}").into();
        let spares_staff = !by.role.may(Permission::ManageTokens);
        let kicked = self.on_shards(Task::Kick { target, reason, spares_staff }, world.as_deref());
        Ok(json!({ "kicked": kicked.await?.count }))
    }
}
