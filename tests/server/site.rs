//! A server in this process, on loopback, with a directory of its own.

use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;
use worldkeep::log::{Disk, FileDisk, IoMode};
use worldkeep::server::{Config, Server, World};
use worldkeep_client::transport::Transport;
use worldkeep_client::{Client, Data, Target};

use crate::players::commit;
use crate::tally;

pub const TRANSPORTS: [Transport; 3] = [Transport::Quic, Transport::Laminar, Transport::WebSocket];

pub struct Site {
    pub server: Server,
    pub dir: TempDir,
}

pub fn config(dir: &Path) -> Config {
    let mut config = Config::new(dir);
    config.listen = "127.0.0.1:0".parse().unwrap();
    config.laminar = Some(config.listen);
    config.policy.tick_ms = 10;
    config.modules = config.modules.with("tally", tally::module());
    config
}

pub fn rows<T: Data>(world: &World, table: &str) -> Vec<T> {
    world.version().table_named(table).unwrap().rows().map(|row| row.decode().unwrap()).collect()
}

impl Site {
    /// Serves one world, named after its module.
    pub fn new(module: &str) -> Self {
        Self::with(module, Arc::new(FileDisk::new(IoMode::Auto).unwrap()), |_| ())
    }

    pub fn with(module: &str, disk: Arc<dyn Disk>, adjust: impl FnOnce(&mut Config)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut config = config(dir.path());
        adjust(&mut config);
        let server = Server::start_on(config, disk).unwrap();
        server.publish(module, module).unwrap();
        Self { server, dir }
    }

    pub fn restart(self) -> Self {
        self.server.stop().unwrap();
        Self { server: Server::start(config(self.dir.path())).unwrap(), dir: self.dir }
    }

    pub fn target(&self, transport: Transport) -> Target {
        self.server.addresses().target(transport).unwrap()
    }

    pub fn guest(&self, transport: Transport, world: &str) -> Client {
        Client::connect(&self.target(transport), world, None).unwrap()
    }

    /// Opens accounts that hold 100 each.
    pub fn seed(&self, world: &str, accounts: u32) {
        let (target, token) = (self.target(Transport::Quic), self.server.owner_token());
        let mut owner = Client::connect(&target, world, Some(&token)).unwrap();
        commit(&mut owner, "seed", (accounts, 100i64));
    }

    pub fn rows<T: Data>(&self, world: &str, table: &str) -> Vec<T> {
        rows(&self.server.world(world).unwrap(), table)
    }
}
