//! Waiting for the outside world without missing Ctrl-C.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use crate::event::Host;

pub const POLL: Duration = Duration::from_millis(50);

/// Does `work` on another thread, which an interruption leaves behind.
pub fn interruptibly<T: Send + 'static>(
    host: &Host,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, result) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()).ok());
    loop {
        host.proceed()?;
        match result.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => {}
            result => return result?,
        }
    }
}
