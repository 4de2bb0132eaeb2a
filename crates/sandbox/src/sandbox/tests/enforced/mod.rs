//! The rules that only a system with a sandbox keeps.

mod grants;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod network;

use std::process::Command;

use super::*;

impl Fixture {
    /// One for this kernel, and on Linux one that relies on no more than the first Landlock offers.
    fn on_new_and_old_kernels() -> Vec<Self> {
        #[cfg(target_os = "linux")]
        let old = |sandbox: Sandbox| Sandbox {
            backend: sandbox.backend.and(Ok(Backend { abi: 1 })),
            ..sandbox
        };
        vec![
            Self::new(Limits::default()),
            #[cfg(target_os = "linux")]
            Self::new(Limits::default()).with(old),
        ]
    }

    fn with(self, change: impl FnOnce(Sandbox) -> Sandbox) -> Self {
        Self { sandbox: change(self.sandbox), ..self }
    }

    #[track_caller]
    fn refuses(&self, line: &str) {
        let output = self.run(line);
        let text = output.text();
        let denied = ["denied", "not permitted", "not supported", "cross-device"];
        let denied = denied.iter().any(|words| text.contains(words));
        assert!(!output.succeeded() && denied, "`{line}` {}: {text}", output.ending);
    }
}

#[test]
fn file_size_is_capped() {
    let fixture = Fixture::new(Limits { file_bytes: 4096, ..Limits::default() });
    assert!(!fixture.run("head -c 10000 /dev/zero > big").succeeded());
    assert_eq!(fs::metadata(fixture.sandbox.project.join("big")).unwrap().len(), 4096);
}

#[test]
fn a_daemon_ends_with_its_command() {
    let fixture = Fixture::new(Limits::default());
    fixture.allows(&format!("({} &); {UNTIL_IT_BEATS}", python(&format!("os.setsid()\n{BEAT}"))));
    assert!(fixture.has_stopped_beating());
}

#[test]
fn the_folder_cannot_be_swapped_for_a_link() {
    Fixture::new(Limits::default()).refuses("cd .. && rmdir project && ln -s . project");
}
