use std::os::unix::fs::MetadataExt;

use super::*;

impl Fixture {
    /// The processes that wrote their ids to the file `pids` and still exist.
    fn survivors(&self) -> Vec<String> {
        let pids = fs::read_to_string(self.sandbox.project.join("pids")).unwrap();
        assert!(!pids.is_empty());
        pids.lines().filter(|pid| Path::new("/proc").join(pid).exists()).map(Into::into).collect()
    }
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
        assert_eq!(fixture.run("timeout 0.05 sleep 60").ending, Termination::Exited(124));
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
fn a_copy_may_keep_its_owner_and_gets_no_other() {
    let fixture = Fixture::new(Limits::default());
    fixture.allows("mkdir -p a/b && touch a/c && ln -s gone a/d && cp -pr a e");
    fixture.allows("chown -hR $(id -u):$(id -g) e");
    fixture.refuses("chown $(($(id -u) + 1)) a/c");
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
        fixture.refuses(&python(&format!(
            "import resource; resource.prlimit({pid}, resource.RLIMIT_CPU, (0, 0))"
        )));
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
    assert_eq!((output.text().as_str(), output.ending), ("so far", Termination::TimedOut(time)));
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
fn memory_is_capped_for_one_process_and_for_all() {
    let memory_bytes = 100 << 20;
    let fixture = Fixture::new(Limits { memory_bytes, ..Limits::default() });
    assert!(fixture.run(&python("b'x' * (200 << 20)")).text().contains("MemoryError"));
    let four = python("os.fork(); os.fork(); held = b'x' * (40 << 20); time.sleep(20)");
    assert_eq!(fixture.run(&four).ending, Termination::TooMuchMemory(memory_bytes));
}

#[test]
fn processes_are_capped() {
    let fixture = Fixture::new(Limits { processes: 8, ..Limits::default() });
    let output = fixture.run("for i in $(seq 16); do sleep 20 & echo $! >> pids; done; wait");
    assert_eq!(output.ending, Termination::TooManyProcesses(8));
    assert_eq!(fixture.survivors(), [""; 0]);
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
