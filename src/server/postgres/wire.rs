//! A connection's bytes as whole messages, each refused by its length before it is buffered.
//!
//! Only whole messages enter the output, so an error can follow whatever was interrupted.

use std::io;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use pgwire::messages::Message;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::failure::{Failure, Result, code};
use crate::limits::POSTGRES_PIECE_BYTES;

const READ_BYTES: usize = 8 << 10;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for S {}

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    input: BytesMut,
    output: BytesMut,
    patience: Duration,
    closing: watch::Receiver<()>,
}

/// The size of the message that `bytes` start with, whose length is at `offset`.
pub(super) fn message_bytes(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(offset + u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

impl Wire {
    pub fn new(stream: TcpStream, patience: Duration, closing: watch::Receiver<()>) -> Self {
        _ = stream.set_nodelay(true);
        let (input, output) = Default::default();
        Self { stream: Box::new(stream), input, output, patience, closing }
    }

    pub async fn start_tls(&mut self, acceptor: &TlsAcceptor) -> Result<()> {
        // Those bytes could be anyone's, and would pass as having come through TLS.
        if !self.input.is_empty() {
            return Err(Failure::new(code::PROTOCOL, "unencrypted data follows the TLS request"));
        }
        self.send_bytes(b"S").await?;
        self.flush().await?;
        let plain = std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()));
        self.stream = Box::new(acceptor.accept(plain).await?);
        Ok(())
    }

    /// The next message, whole. `offset` is 1 if it starts with a type, which `bytes_max` is given.
    pub async fn receive(
        &mut self,
        offset: usize,
        bytes_max: impl Fn(u8) -> usize,
    ) -> Result<BytesMut> {
        // Messages that are already here must not keep the thread from other connections.
        tokio::task::yield_now().await;
        loop {
            if let Some(size) = message_bytes(&self.input, offset) {
                let most = bytes_max(self.input[0]);
                if size > most {
                    let why = format!("the message has {size} bytes; the limit is {most}");
                    return Err(Failure::new(code::LIMIT, why).fatal());
                }
                if size < offset + 4 {
                    return Err(Failure::new(code::PROTOCOL, "the message is too short").fatal());
                }
                if size <= self.input.len() {
                    let message = self.input.split_to(size);
                    if size > POSTGRES_PIECE_BYTES {
                        self.input = self.input[..].into();
                    }
                    return Ok(message);
                }
            }
            self.input.reserve(READ_BYTES);
            tokio::select! {
                biased;
                _ = self.closing.changed() => {
                    return Err(Failure::new("57P01", "the server is stopping").fatal());
                }
                read = self.stream.read_buf(&mut self.input) => if read? == 0 {
                    return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
                },
            }
        }
    }

    /// Waits for the client to go away. One that has sent much more meanwhile is not noticed.
    pub async fn hang_up(&mut self) -> Failure {
        while self.input.len() < POSTGRES_PIECE_BYTES {
            self.input.reserve(READ_BYTES);
            if !matches!(self.stream.read_buf(&mut self.input).await, Ok(1..)) {
                return io::Error::from(io::ErrorKind::UnexpectedEof).into();
            }
        }
        std::future::pending().await
    }

    pub async fn send(&mut self, message: impl Message) -> Result<()> {
        let mut bytes = BytesMut::new();
        message.encode(&mut bytes)?;
        self.send_bytes(&bytes).await
    }

    /// Sends a message that is already encoded.
    pub async fn send_bytes(&mut self, message: &[u8]) -> Result<()> {
        self.output.extend_from_slice(message);
        if self.output.len() >= POSTGRES_PIECE_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub async fn warn(&mut self, warning: Failure) -> Result<()> {
        self.send(NoticeResponse::new(warning.fields("WARNING"))).await
    }

    pub async fn flush(&mut self) -> Result<()> {
        let Self { stream, output, patience, .. } = self;
        let was_large = output.len() > 2 * POSTGRES_PIECE_BYTES;
        while !output.is_empty() {
            let piece = async {
                let rest = output.len().saturating_sub(POSTGRES_PIECE_BYTES);
                while output.len() > rest {
                    match stream.write(output).await? {
                        0 => return Err(io::ErrorKind::WriteZero.into()),
                        written => output.advance(written),
                    }
                }
                stream.flush().await
            };
            timeout(*patience, piece).await.map_err(io::Error::from)??;
        }
        if was_large {
            *output = BytesMut::new();
        }
        Ok(())
    }

    /// Tells the client why, if there is a reason. The caller bounds the time.
    pub async fn close(&mut self, reason: Option<Failure>) -> Result<()> {
        let Some(reason) = reason else { return Ok(self.stream.shutdown().await?) };
        self.send(ErrorResponse::new(reason.fields("FATAL"))).await?;
        self.flush().await?;
        self.stream.shutdown().await?;
        // Closing with input unread resets the connection, and the client may lose the reason.
        tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await?;
        Ok(())
    }
}
