//! A command in a process group, which ends with it even if we are killed outright.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process_group};

use super::shell::SHELL;
use super::{Invocation, Supervisor, TICK, Termination};

/// A command that the user approved on a system that cannot sandbox it.
pub fn spawn(invocation: &Invocation) -> Result<Box<dyn Supervisor>> {
    Ok(Box::new(ProcessGroup::start(invocation.command()?)?))
}

pub struct ProcessGroup {
    /// Leads the group, and kills it at the end of its input, which only we hold open.
    leader: Child,
    child: Child,
}

impl ProcessGroup {
    pub fn start(mut command: Command) -> Result<Self> {
        let mut leader = Command::new(SHELL)
            .args(["-c", "read -r _; kill -s KILL 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let child = command.process_group(leader.id() as i32).spawn();
        let child = child.inspect_err(|_| drop(leader.wait()))?;
        Ok(Self { leader, child })
    }
}

impl Supervisor for ProcessGroup {
    fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    fn watch(&mut self) -> Option<Termination> {
        std::thread::sleep(TICK);
        None
    }

    fn stop(&mut self) {
        // The group's id is not reused until we wait for its leader.
        let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.leader.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_group_dies_when_our_end_of_the_pipe_closes() {
        let mut sleep = Command::new("sleep");
        sleep.arg("60");
        let mut group = ProcessGroup::start(sleep).unwrap();
        drop(group.leader.stdin.take());
        assert_eq!(group.child.wait().unwrap().signal(), Some(libc::SIGKILL));
        group.stop();
    }
}
