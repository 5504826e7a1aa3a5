//! A client that sends whatever messages a test chooses, as no driver would.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::extendedquery::{Bind, Execute, Parse, Sync};
use pgwire::messages::startup::{Password, Startup};

pub struct Raw(pub TcpStream);

impl Raw {
    pub fn open(at: SocketAddr) -> Self {
        let stream = TcpStream::connect(at).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    pub fn start_up(&mut self, world: &str) -> &mut Self {
        let mut startup = Startup::new();
        startup.parameters.insert("database".into(), world.into());
        self.send(startup)
    }

    #[track_caller]
    pub fn sign_in(at: SocketAddr, world: &str, token: &str) -> Self {
        Self::try_sign_in(at, world, token).unwrap()
    }

    pub fn try_sign_in(at: SocketAddr, world: &str, token: &str) -> Option<Self> {
        let mut raw = Self::open(at);
        raw.start_up(world).send(Password::new(token.into()));
        raw.answers().ends_with('Z').then_some(raw)
    }

    pub fn write(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.write_all(bytes).unwrap();
        self
    }

    pub fn send(&mut self, message: impl Message) -> &mut Self {
        let mut bytes = BytesMut::new();
        message.encode(&mut bytes).unwrap();
        self.write(&bytes)
    }

    pub fn parse(&mut self, name: &str, text: &str) -> &mut Self {
        self.send(Parse::new(Some(name.into()), text.into(), Vec::new()))
    }

    pub fn bind(&mut self, portal: &str, statement: &str) -> &mut Self {
        self.send(Bind::new(Some(portal.into()), Some(statement.into()), vec![], vec![], vec![]))
    }

    pub fn execute(&mut self, portal: &str, rows: i32) -> &mut Self {
        self.send(Execute::new(Some(portal.into()), rows))
    }

    pub fn sync(&mut self) -> String {
        self.send(Sync::new()).answers()
    }

    /// The type of each message until the server is ready or gone, and an error's text in brackets.
    pub fn answers(&mut self) -> String {
        let (mut seen, mut head) = (String::new(), [0; 5]);
        while head[0] != b'Z' && self.0.read_exact(&mut head).is_ok() {
            let mut body = vec![0; u32::from_be_bytes(*head.last_chunk().unwrap()) as usize - 4];
            if self.0.read_exact(&mut body).is_err() {
                break;
            }
            seen.push(head[0].into());
            if head[0] == b'E' {
                seen += &format!("[{}]", String::from_utf8_lossy(&body).replace('\0', " "));
            }
        }
        seen
    }
}
