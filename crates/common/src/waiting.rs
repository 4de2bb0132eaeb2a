//! Waiting for the outside world without missing Ctrl-C.

use std::sync::mpsc::{
    Receiver, RecvTimeoutError, {self},
};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{Host, Interrupted};

impl Host {
    /// How often a wait looks for an interruption.
    pub const POLL: Duration = Duration::from_millis(50);

    pub fn pause(&self, duration: Duration) -> Result<(), Interrupted> {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.check_cancelled()?;
            thread::sleep(Self::POLL);
        }
        Ok(())
    }

    /// The next message, or `None` when there will be no more.
    pub fn receive<T>(&self, channel: &Receiver<T>) -> Result<Option<T>, Interrupted> {
        loop {
            self.check_cancelled()?;
            match channel.recv_timeout(Self::POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                message => return Ok(message.ok()),
            }
        }
    }

    /// Does `work` on another thread, which an interruption leaves behind.
    pub fn wait_for<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, result) = mpsc::channel();
        thread::spawn(move || sender.send(work()).ok());
        self.receive(&result)?.context("a thread ended without an answer")?
    }
}
