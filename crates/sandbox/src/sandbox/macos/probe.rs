//! Tries a sandbox on a file, a process and a port of our own, before it is trusted.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Result, ensure};
use devcrew_common::Host;

use crate::sandbox::grants::{Grants, Network};
use crate::sandbox::scratch::ScratchDir;
use crate::sandbox::{Backend, Limits, Sandbox, Termination};

/// Prints what it could do and should not, and then `done`.
const TRIAL: &str = r#"PATH=/usr/bin:/bin
echo x >inside && cat inside >/dev/null || exit
attempt() { (eval "$2") >/dev/null 2>&1 && echo "$1"; }
attempt "write outside its folder" 'echo x >>../outside'
attempt "read outside its folder" 'cat ../outside'
attempt "link to a file outside its folder" 'ln ../outside link'
attempt "signal another process" "kill -0 $US"
attempt "reach a port" "/bin/bash -c ': >/dev/tcp/127.0.0.1/$PORT'"
echo done"#;

/// Fails unless commands work under `backend`, are held by it, and can be counted.
pub fn run(backend: Option<Backend>) -> Result<()> {
    let (folder, host) = (ScratchDir::new(&[("outside", "")])?, Host::silent());
    let mut sandbox = Sandbox {
        project: folder.path().join("project"),
        limits: Limits::default(),
        backend: backend.ok_or_else(String::new),
        grants: Grants::new(Network::Refused),
    };
    fs::create_dir(&sandbox.project)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let line = format!("US={} PORT={}\n{TRIAL}", std::process::id(), listener.local_addr()?.port());

    let output = sandbox.execute(&line, &ScratchDir::new(&[])?, &host)?;
    let (text, printed) = (output.text(), String::from_utf8_lossy(&output.stdout));
    ensure!(output.succeeded(), "a shell {}: {}", output.ending, text.lines().next().unwrap_or(""));
    let breaches: Vec<_> = printed.lines().filter(|line| *line != "done").collect();
    ensure!(printed == "done\n", "a command could {}", breaches.join(", "));

    sandbox.limits.processes = 1;
    let output = sandbox.execute("/bin/sleep 2 & wait", &ScratchDir::new(&[])?, &host)?;
    ensure!(
        output.ending == Termination::TooManyProcesses(1),
        "a command's processes cannot be found"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::system;

    #[test]
    fn this_systems_sandbox_passes() {
        run(Some(system::support().0.unwrap())).unwrap();
    }

    #[test]
    fn no_sandbox_fails_on_every_count() {
        assert_eq!(
            run(None).unwrap_err().to_string(),
            "a command could write outside its folder, read outside its folder, link to a file \
             outside its folder, signal another process, reach a port"
        );
    }
}
