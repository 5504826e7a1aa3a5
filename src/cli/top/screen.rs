//! The terminal, taken over until this is dropped.

use std::io::{self, Write};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcgetwinsize, tcsetattr,
};

use super::view::{Line, Style};
use crate::cli::remote::one_line;

/// The other screen, with no cursor and no wrapping; and the way back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
/// `q`, Ctrl-C and Ctrl-D.
const QUIT_KEYS: &[u8] = b"qQ\x03\x04";
/// How soon a new sample or a new size of window is noticed.
const KEY_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub struct Screen {
    before: Termios,
    /// The last frame, and the size that it was drawn for.
    shown: (String, (usize, usize)),
}

impl Screen {
    pub fn take_over() -> io::Result<Self> {
        let screen = Self { before: tcgetattr(io::stdin())?, shown: Default::default() };
        let mut modes = screen.before.clone();
        // With no signals from keys, none can end or suspend the program with the screen unrestored.
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        send(ENTER).map(|()| screen)
    }

    /// Columns and rows.
    pub fn size(&self) -> (usize, usize) {
        let size = tcgetwinsize(io::stdout()).ok().filter(|it| it.ws_col > 0 && it.ws_row > 0);
        size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
    }

    pub fn draw(&mut self, lines: &[Line]) -> io::Result<()> {
        let (mut frame, size @ (width, height)) = (String::new(), self.size());
        for row in 0..height {
            let (style, text) = lines.get(row).map_or((Style::Plain, ""), |it| (it.0, &it.1));
            let look = match style {
                Style::Plain => "0",
                Style::Heading => "7",
                Style::Alarm => "1;31",
            };
            let text = one_line(text);
            frame += &format!("\x1b[{};1H\x1b[{look}m{text:<width$.width$}\x1b[0m", row + 1);
        }
        let frame = (frame, size);
        if frame != self.shown {
            send(&frame.0)?;
            self.shown = frame;
        }
        Ok(())
    }

    /// Waits a moment for keys. True if one asks to quit, or the terminal has gone.
    pub fn is_asked_to_quit(&self) -> io::Result<bool> {
        let (stdin, mut keys) = (io::stdin(), [0; 64]);
        match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&KEY_WAIT)) {
            Ok(0) | Err(Errno::INTR) => return Ok(false),
            ready => ready?,
        };
        let count = rustix::io::read(&stdin, &mut keys).unwrap_or(0);
        Ok(count == 0 || keys[..count].iter().any(|key| QUIT_KEYS.contains(key)))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = send(LEAVE);
        _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.before);
    }
}

fn send(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}
