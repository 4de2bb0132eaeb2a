//! Every target here is a file, socket or process that the test itself made.

mod grants;
mod network;

use std::fs;
use std::os::unix::fs::MetadataExt;

use tempfile::TempDir;

use super::*;
use crate::event::{Answer, Event, Interrupted, Observer};

/// A project, with the file `secret` beside it.
struct Fixture {
    outside: TempDir,
    sandbox: Sandbox,
}

impl Fixture {
    fn new(limits: Limits) -> Self {
        let outside = TempDir::new().unwrap();
        fs::write(outside.path().join("secret"), "kept").unwrap();
        let workspace = Workspace::create(&outside.path().join("project")).unwrap();
        Self { sandbox: Sandbox::new(&workspace, limits), outside }
    }

    /// One for this kernel, and one that relies on no more than the first Landlock offers.
    fn on_new_and_old_kernels() -> [Self; 2] {
        let mut old = Self::new(Limits::default());
        old.sandbox.confinement = old.sandbox.confinement.and(Ok(1));
        [Self::new(Limits::default()), old]
    }

    fn with(self, change: impl FnOnce(Sandbox) -> Sandbox) -> Self {
        Self { sandbox: change(self.sandbox), ..self }
    }

    fn run(&self, line: &str) -> Output {
        self.sandbox.run(line, &Host::silent()).unwrap()
    }

    #[track_caller]
    fn allows(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.succeeded(), "`{line}` {}: {}", output.ending, output.text());
        output.text()
    }

    #[track_caller]
    fn refuses(&self, line: &str) {
        let output = self.run(line);
        let text = output.text();
        let denied = ["denied", "not permitted", "not supported", "cross-device"];
        let denied = denied.iter().any(|words| text.contains(words));
        assert!(!output.succeeded() && denied, "`{line}` {}: {text}", output.ending);
    }

    /// The processes that wrote their ids to the file `pids` and still exist.
    fn survivors(&self) -> Vec<String> {
        let pids = fs::read_to_string(self.sandbox.project.join("pids")).unwrap();
        assert!(!pids.is_empty());
        pids.lines().filter(|pid| Path::new("/proc").join(pid).exists()).map(Into::into).collect()
    }
}

fn python(code: &str) -> String {
    let code = format!("import ctypes, os, resource, time; from socket import *\n{code}");
    shlex::try_join(["python3", "-c", &code]).unwrap()
}

/// Leaves a background job, and a double fork in a session of its own, both holding the output.
const STRAYS: &str = "sleep 60 & echo $! >> pids
    (setsid sh -c 'echo $$ >> pids; touch ready; exec sleep 60' &)
    until [ -e ready ]; do sleep 0.01; done";

#[test]
fn ordinary_work_succeeds() {
    for fixture in Fixture::on_new_and_old_kernels() {
        let script = "mkdir a; echo 'echo é > /dev/stdout' > a/x; cd a; chmod 4755 x; touch -d @7 x
            cp -p x ~/y && ~/y 2> /dev/null && ln -s x link && touch -h link && nice true";
        assert_eq!(fixture.allows(script), "é");
        let made = fs::metadata(fixture.sandbox.project.join("a/x")).unwrap();
        assert_eq!((made.mode() & 0o7777, made.mtime()), (0o755, 7));
        fixture.allows("sleep 60 & kill $! && wait $!; [ $? = 143 ]");
        assert_eq!(fixture.run("timeout 0.05 sleep 60").ending, Ending::Exited(124));
        fixture.allows(&python("import asyncio; asyncio.run(asyncio.sleep(0))"));
    }
}

#[test]
fn files_outside_can_be_neither_read_nor_changed() {
    for fixture in Fixture::on_new_and_old_kernels() {
        let secret = fixture.outside.path().join("secret");
        let state = || fs::metadata(&secret).map(|it| (it.mode(), it.ctime(), it.ctime_nsec()));
        let before = state().unwrap();
        fixture.allows("ln -s ../secret link");
        for line in [
            "cat ../secret",
            "cat link",
            "ls ..",
            "echo x > ../new",
            "echo x >> link",
            "rm -f ../secret",
            "mv ../secret .",
            "ln ../secret hard",
            "chmod 777 ../secret",
            "chmod 777 link",
            "chmod 777 ..",
            "chown $(id -u) ../secret",
            &python("os.utime('link', (0, 0))"),
            &python("os.truncate('link', 0)"),
            &python("os.open('link', os.O_RDONLY | os.O_TRUNC)"),
            &python("os.setxattr('link', 'user.x', b'x')"),
            &python("os.chmod('/proc/self/fd/%d' % os.open('link', os.O_PATH), 0o777)"),
        ] {
            fixture.refuses(line);
        }
        assert_eq!(state().unwrap(), before);
        assert_eq!(fs::read_to_string(secret).unwrap(), "kept");
    }
}

#[test]
fn etc_is_readable_only_piece_by_piece() {
    let fixture = Fixture::new(Limits::default());
    fixture.allows("cat /etc/passwd");
    fixture.refuses("ls /etc");
}

#[test]
fn other_processes_are_out_of_reach() {
    for fixture in Fixture::on_new_and_old_kernels() {
        let mut bystander = Command::new("sleep").arg("60").spawn().unwrap();
        let pid = bystander.id();
        fixture.refuses(&format!("kill {pid}"));
        fixture.refuses("kill -KILL $PPID");
        fixture.refuses(&format!("cat /proc/{pid}/environ"));
        fixture.refuses(&format!("cat /proc/{pid}/cmdline"));
        fixture.refuses(&python(&format!("resource.prlimit({pid}, resource.RLIMIT_CPU, (0, 0))")));
        fixture.refuses(&python(&format!("os.setpriority(os.PRIO_PROCESS, {pid}, 19)")));
        let seize = format!("print(ctypes.CDLL(None).ptrace(0x4206, {pid}, 0, 0))");
        assert_eq!(fixture.allows(&python(&seize)), "-1");
        assert_eq!(bystander.try_wait().unwrap(), None);
        bystander.kill().and(bystander.wait()).unwrap();
    }
}

#[test]
fn nothing_outlives_a_command_that_succeeds() {
    for fixture in Fixture::on_new_and_old_kernels() {
        assert_eq!(fixture.allows(&format!("{STRAYS}; echo done")), "done");
        assert_eq!(fixture.survivors(), [""; 0]);
    }
}

#[test]
fn nothing_outlives_the_time_limit() {
    let time = Duration::from_secs(2);
    let fixture = Fixture::new(Limits { time, ..Limits::default() });
    let output = fixture.run(&format!("trap '' TERM; {STRAYS}; echo so far; sleep 60"));
    assert_eq!((output.text().as_str(), output.ending), ("so far", Ending::TimedOut(time)));
    assert_eq!(fixture.survivors(), [""; 0]);
}

#[test]
fn the_private_folder_is_private_and_goes_away() {
    let fixture = Fixture::new(Limits::default());
    let output = fixture.run("cd; stat -c %a .; mkdir -p a/b; touch a/b/c; chmod 0 a/b a; pwd");
    assert_eq!(output.text(), "700\n$TMPDIR");
    assert!(!output.scratch.exists());
}

#[test]
fn long_output_keeps_both_ends() {
    let fixture = Fixture::new(Limits { output_bytes: 12, ..Limits::default() });
    assert_eq!(fixture.allows("printf 123456789abc"), "123456789abc");
    assert_eq!(
        fixture.allows("printf starts; head -c 3000000 /dev/zero; printf finish"),
        "starts\n[3000000 bytes of output left out]\nfinish"
    );
}

#[test]
fn memory_is_capped_for_one_process_and_for_all() {
    let memory_bytes = 100 << 20;
    let fixture = Fixture::new(Limits { memory_bytes, ..Limits::default() });
    assert!(fixture.run(&python("b'x' * (200 << 20)")).text().contains("MemoryError"));
    let four = python("os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(20)");
    assert_eq!(fixture.run(&four).ending, Ending::TooMuchMemory(memory_bytes));
}

#[test]
fn processes_are_capped() {
    let fixture = Fixture::new(Limits { processes: 8, ..Limits::default() });
    let output = fixture.run("for i in $(seq 16); do sleep 20 & echo $! >> pids; done; wait");
    assert_eq!(output.ending, Ending::TooManyProcesses(8));
    assert_eq!(fixture.survivors(), [""; 0]);
}

#[test]
fn file_size_is_capped() {
    let fixture = Fixture::new(Limits { file_bytes: 4096, ..Limits::default() });
    assert!(!fixture.run("head -c 10000 /dev/zero > big").succeeded());
    assert_eq!(fs::metadata(fixture.sandbox.project.join("big")).unwrap().len(), 4096);
}

#[test]
fn many_files_cannot_fill_the_disk() {
    let disk_bytes = 1 << 20;
    let fixture = Fixture::new(Limits { disk_bytes, ..Limits::default() });
    let line = "for i in $(seq 100); do head -c 2000000 /dev/urandom > $i; sleep 0.1; done";
    assert_eq!(fixture.run(line).ending, Ending::TooMuchDisk(disk_bytes));
}

#[test]
fn multiprocessing_has_shared_memory_of_its_own() {
    for fixture in Fixture::on_new_and_old_kernels() {
        let pools = "import multiprocessing as m
for way in 'fork', 'spawn':
    with m.get_context(way).Pool(2) as pool: print(pool.map(abs, [-1, -2]))";
        assert_eq!(fixture.allows(&python(pools)), "[1, 2]\n[1, 2]");

        let theirs = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
        let open = |path: &str, flags| python(&format!("os.open({path:?}, os.O_RDWR | {flags})"));
        let path = theirs.path().to_str().unwrap();
        assert!(fixture.run(&open(path, "os.O_NOFOLLOW")).text().contains("FileNotFoundError"));
        fixture.allows(&open(path, "os.O_CREAT | os.O_EXCL"));
        fixture.refuses(&open(path, "0"));
        assert!(!fixture.run(&python(&format!("os.unlink({path:?})"))).succeeded());
        assert!(theirs.path().exists());

        let secret = format!("/dev/shm/../..{}/secret", fixture.outside.path().display());
        fixture.refuses(&open(&secret, "os.O_NOFOLLOW"));
        fixture.refuses(&python(&format!("os.unlink({secret:?})")));
        fixture.allows(&python("open('a', 'x+'); os.link('a', 'b'); os.unlink('a'); open('b')"));
    }
}

#[test]
fn output_names_project_files_by_relative_path() {
    let fixture = Fixture::new(Limits::default());
    assert_eq!(fixture.allows("echo $PWD/a.py file://$PWD/b.js"), "a.py b.js");
}

struct Answers(Option<bool>);

impl Observer for Answers {
    fn observe(&self, _: &Event) {}

    fn ask(&self, question: &Question) -> Option<Answer> {
        assert_eq!(*question, Question::RunUnconfined { command: "touch ran".into() });
        self.0.map(Answer::from)
    }
}

#[test]
fn without_confinement_a_command_runs_only_with_consent() {
    let mut fixture = Fixture::new(Limits::default());
    fixture.sandbox.confinement = Err("too old".into());
    for answer in [None, Some(false), Some(true)] {
        let output = fixture.sandbox.run("touch ran", &Host::new(Answers(answer))).unwrap();
        let ran = fixture.sandbox.project.join("ran").exists();
        assert_eq!(ran, answer == Some(true));
        assert_eq!(matches!(output.ending, Ending::NotRun(why) if why.contains("too old")), !ran);
    }
}

#[test]
fn nothing_starts_after_an_interruption() {
    let (fixture, host) = (Fixture::new(Limits::default()), Host::silent());
    host.interrupt();
    assert!(fixture.sandbox.run("touch ran", &host).unwrap_err().is::<Interrupted>());
    assert!(!fixture.sandbox.project.join("ran").exists());
}
