//! How WebSocket connections enter an endpoint and get their input, neither of which is a datagram.

use std::time::Instant;

use super::Endpoint;
use crate::transport::{
    ConnId, Error, Event, Transport,
    slot::{Phase, Slot},
    websocket::{Upgraded, WebSockets},
};

impl Endpoint {
    pub(in crate::transport) fn websockets(&self) -> &WebSockets {
        &self.protocols.websocket
    }

    pub(in crate::transport) fn websockets_mut(&mut self) -> &mut WebSockets {
        &mut self.protocols.websocket
    }

    pub(in crate::transport) fn adopt(
        &mut self,
        now: Instant,
        upgraded: Upgraded,
    ) -> Result<(), Error> {
        let vacancy = self.vacancy();
        self.protocols.websocket.accept(now, vacancy.map(ConnId::index), upgraded)?;
        let id = vacancy.expect("it was accepted");
        let until = now + self.limits.handshake_timeout;
        self.occupy(Slot::new(id, Transport::WebSocket, Phase::Handshake { until }));
        self.mark_ready(id.index());
        Ok(())
    }

    /// Reads once from each of a bounded number of ready sockets.
    pub(in crate::transport) fn handle_streams(
        &mut self,
        now: Instant,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        let mut ready = Vec::new();
        self.protocols.websocket.poll_ready(&mut ready)?;
        for index in ready {
            self.protocols.websocket.receive(now, index as usize);
            self.deliver(now, index as usize, on_event);
        }
        Ok(())
    }
}
