//! Ctrl-C and SIGTERM: ask the work to stop, and leave within a second whether it does or not.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};

use crate::event::Host;
use crate::ui;

pub const EXIT_STATUS: u8 = 130;

/// How long the work has to kill its children and finish a write.
const GRACE: Duration = Duration::from_millis(700);

static SIGNALLED: AtomicBool = AtomicBool::new(false);

pub fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::SeqCst)
}

pub fn on_signal(host: Host) -> Result<()> {
    ctrlc::set_handler(move || {
        SIGNALLED.store(true, Ordering::SeqCst);
        host.interrupt();
        thread::sleep(GRACE);
        // A write to a pipe could be the very thing that is stuck.
        if io::stderr().is_terminal() {
            ui::eprint("\ninterrupted\n");
        }
        process::exit(EXIT_STATUS.into());
    })
    .context("cannot watch for Ctrl-C")?;
    #[cfg(unix)]
    treat_sigterm_as_sigint();
    Ok(())
}

/// ctrlc's own `termination` feature would also take SIGHUP, and so defeat `nohup`.
#[cfg(unix)]
fn treat_sigterm_as_sigint() {
    // SAFETY: zeroes are a valid `sigaction`, and the one installed is the one that SIGINT has.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
        libc::sigaction(libc::SIGTERM, &action, std::ptr::null_mut());
    }
}
