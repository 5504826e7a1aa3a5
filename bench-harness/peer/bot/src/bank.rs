//! Transfers on the peer. Each client sends all the calls that it has room for in one frame.

use std::ops::Range;
use std::time::{Duration, Instant};

use load_bot::Error;
use load_bot::transfer::Config;
use load_bot::transfer::bank::{Bank, Clients, News, Transfer};
use worldkeep_client::CallId;

use crate::protocol::{self, Said};
use crate::sockets::{Endpoint, Sockets};

impl Bank for Endpoint {
    fn clients(config: &Config<Self>, _: Range<usize>) -> Result<impl Clients, Error> {
        Ok(Tellers { endpoint: &config.target, sockets: Sockets::new()?, calls_made: Vec::new() })
    }
}

struct Tellers<'a> {
    endpoint: &'a Endpoint,
    sockets: Sockets,
    calls_made: Vec<u32>,
}

impl Clients for Tellers<'_> {
    fn dial(&mut self) -> Result<(), Error> {
        self.calls_made.push(0);
        self.sockets.dial(self.endpoint).map(drop)
    }

    fn transfer(&mut self, at: usize, (from, to, amount): Transfer) -> Result<(), Error> {
        let args = [&from.to_le_bytes()[..], &to.to_le_bytes(), &amount.to_le_bytes()];
        protocol::put_call(self.sockets.queue(at), self.calls_made[at], "transfer", &args);
        self.calls_made[at] += 1;
        Ok(())
    }

    fn send(&mut self, at: usize, _: Instant) -> Result<(), Error> {
        self.sockets.send(at)
    }

    fn poll(
        &mut self,
        _: Instant,
        wait: Duration,
        mut heard: impl FnMut(usize, Instant, News) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let hear = |at, payload: &[u8], _: &mut _| {
            let now = Instant::now();
            protocol::read(payload, |said| match said {
                Said::Welcome { .. } => heard(at, now, News::Welcomed),
                Said::Answer { request, outcome } => {
                    heard(at, now, News::Answered(CallId(request.into()), outcome))
                }
                _ => Ok(()),
            })
        };
        self.sockets.poll(wait, hear).map(drop)
    }
}
