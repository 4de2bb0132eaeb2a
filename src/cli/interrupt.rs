//! Ctrl-C and SIGTERM: ask the work to stop, and leave within a second whether it does or not.

use std::io::{
    IsTerminal, {self},
};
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

static SURVIVES_CTRL_C: AtomicBool = AtomicBool::new(false);
static TERMINATED: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C only interrupts the work. SIGTERM still ends the program.
pub fn survive_ctrl_c() {
    SURVIVES_CTRL_C.store(true, Ordering::SeqCst);
}

pub fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::SeqCst)
}

pub fn on_signal(host: Host) -> Result<()> {
    ctrlc::set_handler(move || {
        if SURVIVES_CTRL_C.load(Ordering::SeqCst) && !TERMINATED.load(Ordering::SeqCst) {
            return host.interrupt();
        }
        SIGNALLED.store(true, Ordering::SeqCst);
        host.interrupt();
        thread::sleep(GRACE);
        ui::restore_terminal();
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
    type Handler = extern "C" fn(libc::c_int);
    static ON_SIGINT: std::sync::OnceLock<Handler> = std::sync::OnceLock::new();

    extern "C" fn on_sigterm(signal: libc::c_int) {
        TERMINATED.store(true, Ordering::SeqCst);
        ON_SIGINT.get().inspect(|handler| handler(signal));
    }

    // SAFETY: zeroes are a valid `sigaction`. SIGINT has ctrlc's, which is a plain handler, and
    // ours adds to that only atomic operations.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
        ON_SIGINT.get_or_init(|| {
            std::mem::transmute::<libc::sighandler_t, Handler>(action.sa_sigaction)
        });
        action.sa_sigaction = on_sigterm as Handler as libc::sighandler_t;
        libc::sigaction(libc::SIGTERM, &action, std::ptr::null_mut());
    }
}
