//! The binary on a terminal of its own, with a test at the keys.

use std::fs::File;
use std::io::{
    Read, Write, {self},
};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::sync::mpsc::{
    Receiver, {self},
};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{LocalModes, tcgetattr};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Pty {
    pub child: Child,
    keys: File,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Pty {
    pub fn start(mut command: Command) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        let mut size = libc::winsize { ws_row: 50, ws_col: 400, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and nothing else owns the new descriptors. The
        // child makes only system calls before it starts.
        let (keys, terminal) = unsafe {
            assert_eq!(
                libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size),
                0
            );
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(io::stdin())?)
            });
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        for file in [&keys, &terminal] {
            fcntl_setfd(file, FdFlags::CLOEXEC).unwrap();
        }
        let end = || terminal.try_clone().unwrap();
        let child =
            command.stdin(end()).stdout(end()).stderr(end()).env("NO_COLOR", "1").spawn().unwrap();
        // With no queue, a long reply waits for the test and cannot end before its keys come.
        let ((sender, output), mut screen) = (mpsc::sync_channel(0), keys.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { child, keys, output, unread: Vec::new() }
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, and gives what has been shown since the last one, up to its end.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = self.unread.windows(text.len()).position(|it| it == text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            match self.output.recv_timeout(PATIENCE) {
                Ok(more) => self.unread.extend(more),
                Err(_) => panic!("no {text:?} in {}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        while self.output.recv_timeout(PATIENCE).is_ok() {}
        self.child.wait().unwrap().code()
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.keys).unwrap().local_modes.contains(LocalModes::ECHO)
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
