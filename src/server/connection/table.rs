//! The connections of one shard, by their ids.

use worldkeep_net::transport::ConnId;

use super::Connection;

/// The open connections, and which of them have something to settle.
#[derive(Default)]
pub(in crate::server) struct Connections {
    pub slots: Vec<Option<Connection>>,
    pub dirty: Vec<ConnId>,
}

impl Connections {
    #[inline]
    pub fn get(&mut self, id: ConnId) -> Option<&mut Connection> {
        self.slots.get_mut(id.index())?.as_mut().filter(|connection| connection.id == id)
    }

    /// Removes the connection, if it meets the condition.
    pub fn take_if(
        &mut self,
        id: ConnId,
        holds: impl FnOnce(&Connection) -> bool,
    ) -> Option<Connection> {
        self.slots
            .get_mut(id.index())?
            .take_if(|connection| connection.id == id && holds(connection))
    }

    /// The connection, which will be settled at the end of this round.
    #[inline]
    pub fn touch(&mut self, id: ConnId) -> Option<&mut Connection> {
        let connection = self.slots.get_mut(id.index())?.as_mut().filter(|c| c.id == id)?;
        if !std::mem::replace(&mut connection.is_dirty, true) {
            self.dirty.push(id);
        }
        Some(connection)
    }
}
