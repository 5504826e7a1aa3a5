//! Clients that do not keep to the protocol.

use std::time::Instant;

use worldkeep_client::Target;
use worldkeep_client::transport::{Event, Limits, Node};
use worldkeep_net::wire::{Reply, Request, VERSION, ViewId};

use crate::players::*;
use crate::site::{Site, TRANSPORTS};

fn encoded(requests: &[Request<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    requests.iter().for_each(|request| request.encode(&mut bytes));
    bytes
}

/// Sends a message, and a datagram whenever the server speaks. Returns why the server closed.
fn reason_for_closing(target: &Target, message: &[u8], datagram: Option<&[u8]>) -> String {
    let mut node = Node::dialer(Limits::client()).unwrap();
    let (conn, mut closed, mut is_welcomed) = (node.connect(target).unwrap(), None, false);
    node.send_reliable(conn, message);
    eventually(|| {
        let on_event = |event: Event<'_>| match event {
            Event::Closed { reason, .. } => closed = Some(reason),
            Event::Reliable { .. } => is_welcomed = true,
            _ => {}
        };
        node.poll(Some(Instant::now() + ROUND), on_event).unwrap();
        if let Some(datagram) = datagram.filter(|_| is_welcomed) {
            node.send_unreliable(conn, datagram);
        }
        closed.take()
    })
}

#[test]
fn a_breach_costs_its_sender_the_connection_and_nobody_else_anything() {
    let hello =
        |version, world| encoded(&[Request::Hello { version, world, token: "", resume: None }]);
    let after_hello = |bytes: &[u8]| [&hello(VERSION, "bank"), bytes].concat();
    let call = encoded(&[Request::Call {
        reducer: 0,
        args: &[],
        reply: Reply::AtOnce,
        has_receipt: false,
    }]);
    let flood = encoded(&vec![Request::Unsubscribe(ViewId(0)); 5000]);
    for transport in TRANSPORTS {
        let site = Site::new("bank");
        site.seed("bank", 2);
        let mut bystander = site.guest(transport, "bank");
        for (message, datagram, cause) in [
            (hello(2, "bank"), None, "speaks protocol version 2, and this server speaks 1"),
            (hello(VERSION, "nowhere"), None, "no world `nowhere`"),
            (call.clone(), None, "must be a hello"),
            (after_hello(&hello(VERSION, "bank")), None, "a second hello"),
            (after_hello(&call), None, "no declared reducer"),
            (after_hello(&[0xff]), None, "malformed request"),
            (after_hello(&[2, 9, b'x']), None, "malformed request"),
            (after_hello(&[]), Some(&[0x80][..]), "malformed datagram"),
            (after_hello(&flood), None, "more than 4096"),
            (after_hello(&vec![0; 1 << 20]), None, "1048576"),
        ] {
            assert_mentions(reason_for_closing(&site.target(transport), &message, datagram), cause);
            commit(&mut bystander, "transfer", (0u32, 1u32, 1i64));
        }
    }
}
