//! The local page: a server on loopback that shows a [`JobQueue`] and the runs that have been kept.

mod history;
mod job;
mod observer;
mod queue;
mod request_guard;
mod responses;
mod routes;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

pub use self::job::JobRequest;
pub use self::observer::JobObserver;
pub use self::queue::JobQueue;
use self::request_guard::RequestGuard;
use crate::event::Host;

/// How soon Ctrl-C reaches the run that is going on.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);

/// What the form for a new run offers.
#[derive(Serialize)]
pub struct FormChoices {
    pub crews: Vec<CrewChoice>,
    /// Each name, and whether it is on this machine.
    pub models: Vec<(String, bool)>,
    /// The one that the settings name.
    pub model: Option<String>,
}

#[derive(Default, Serialize)]
pub struct CrewChoice {
    pub name: String,
    pub description: String,
    pub works_on_project: bool,
    /// The placeholders that only the user can fill.
    pub inputs: Vec<String>,
}

pub struct PageServer {
    pub queue: Arc<JobQueue>,
    /// The folder that keeps the records of all runs.
    pub runs: PathBuf,
    pub choices: Box<dyn Fn() -> Result<FormChoices> + Send + Sync>,
}

impl PageServer {
    /// Serves on a thread of its own, and closes the queue when `host` is interrupted. Returns the
    /// address, which holds the token.
    pub fn serve(self, port: Option<u16>, host: Host) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0)))
            .context("cannot listen on 127.0.0.1; give --port one that is free, or leave it out")?;
        listener.set_nonblocking(true)?;
        let guard = RequestGuard::new(listener.local_addr()?.port());
        let (address, queue) = (guard.address(), self.queue.clone());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(axum::serve(listener, guard.around(routes::all(self))).into_future());
        thread::spawn(move || {
            runtime.block_on(async {
                while host.check_cancelled().is_ok() {
                    tokio::time::sleep(SIGNAL_DELAY).await;
                }
                queue.close();
            });
        });
        Ok(address)
    }
}
