//! Saving and backing up every world at once.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::aside;
use crate::server::background::in_background;
use crate::server::lifecycle::Shared;
use crate::server::{Refusal, World};

/// One world, or all that are running.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::server) struct Scope {
    world: Option<String>,
}

impl Shared {
    /// It answers once every snapshot is durable and has been read back.
    pub(in crate::server) async fn save(self: &Arc<Self>, scope: Scope) -> Result<Value, Refusal> {
        let shared = self.clone();
        aside(move || shared.for_each_world(scope, |world| Ok(json!(world.save()?)))).await
    }

    pub(in crate::server) async fn back_up(
        self: &Arc<Self>,
        scope: Scope,
    ) -> Result<Value, Refusal> {
        let shared = self.clone();
        aside(move || {
            shared.for_each_world(scope, |world| {
                let path = in_background(|| world.back_up(&shared.admin.backups))?;
                let bytes = path.metadata().ok().map(|file| file.len());
                Ok(json!({ "file": path.to_string_lossy(), "bytes": bytes }))
            })
        })
        .await
    }

    /// A world that fails does not keep the others from their turn.
    fn for_each_world(
        &self,
        scope: Scope,
        act: impl Fn(&World) -> Result<Value, Refusal>,
    ) -> Result<Value, Refusal> {
        let worlds = match scope.world {
            Some(name) => vec![self.worlds.get(&name)?],
            None => self.worlds.all(),
        };
        let (mut done, mut failures) = (Map::new(), Vec::new());
        for world in worlds {
            match act(&world) {
                Ok(answer) => _ = done.insert(world.name().into(), answer),
                Err(why) => failures.push(format!("`{}`: {why}", world.name())),
            }
        }
        match failures.is_empty() {
            true => Ok(json!({ "worlds": done, "stopped": self.worlds.stopped() })),
            false => Err(Refusal::Unavailable(failures.join("; "))),
        }
    }
}
