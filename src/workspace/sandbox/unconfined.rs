//! A command that the user approved on a system that cannot confine it.

use std::process::{Child, Command};

use anyhow::Result;

use super::{Ending, Guard, TICK};

pub fn spawn(mut command: Command) -> Result<(Child, Box<dyn Guard>)> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok((command.spawn()?, Box::new(ProcessGroup)))
}

struct ProcessGroup;

impl Guard for ProcessGroup {
    fn watch(&mut self) -> Option<Ending> {
        std::thread::sleep(TICK);
        None
    }

    fn stop(&mut self, child: &mut Child) {
        #[cfg(unix)]
        // SAFETY: takes no pointers. The group's id is not reused while it has a member.
        unsafe {
            libc::killpg(child.id() as libc::pid_t, libc::SIGKILL);
        }
        let _ = child.kill();
        let _ = child.wait();
    }
}
