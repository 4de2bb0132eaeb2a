//! Reads a command's output without bound on its length, keeping the start and the end.

use std::collections::VecDeque;
use std::io::{
    Read, Write, {self},
};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

/// How long to wait for the end of a pipe that an escaped, unsandboxed process may hold open.
const DRAIN: Duration = Duration::from_millis(400);

pub struct Capture {
    kept: Shared,
    ended: mpsc::Receiver<()>,
}

impl Capture {
    pub fn start(pipe: Option<impl Read + Send + 'static>, limit: usize) -> Self {
        let kept =
            Shared(Arc::new(Mutex::new(HeadAndTail { half: limit / 2, ..HeadAndTail::default() })));
        let (end, ended) = mpsc::channel();
        if let Some(mut pipe) = pipe {
            let mut kept = kept.clone();
            thread::spawn(move || {
                let _ = io::copy(&mut pipe, &mut kept);
                let _ = end.send(());
            });
        }
        Self { kept, ended }
    }

    pub fn finish(self) -> Vec<u8> {
        let _ = self.ended.recv_timeout(DRAIN);
        let HeadAndTail { mut head, tail, dropped, .. } = std::mem::take(&mut *self.kept.lock());
        if dropped > 0 {
            head.extend(format!("\n[{dropped} bytes of output left out]\n").bytes());
        }
        head.extend(tail);
        head
    }
}

#[derive(Default)]
struct HeadAndTail {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<HeadAndTail>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, HeadAndTail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = self.lock();
        let (head, tail) = bytes.split_at(bytes.len().min(kept.half - kept.head.len()));
        kept.head.extend(head);
        kept.tail.extend(tail);
        let excess = kept.tail.len().saturating_sub(kept.half);
        kept.tail.drain(..excess);
        kept.dropped += excess as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
