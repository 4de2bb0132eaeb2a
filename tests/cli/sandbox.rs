use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::{Run, Scratch};

fn shell(scratch: &Scratch, line: &str) -> Command {
    scratch.command(&["sandbox", "--in-place", "--dir", ".", "--", "sh", "-c", line])
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(20), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn passes_on_output_and_status() {
    let scratch = Scratch::new();
    let output = shell(&scratch, r"printf 'a\377'; printf b >&2; exit 7").output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"a\xff"[..], &b"b"[..]));
    scratch.run(&["sandbox", "--dir", ".", "--", "no-such-program"]).exits(127).says("not found");
    Run::of(&mut shell(&scratch, "kill -KILL $$")).exits(137);
}

#[test]
fn arguments_stay_text() {
    let args = ["sandbox", "--dir", ".", "--", "printf", "%s|", "$HOME; `x`", "", "*", "--help"];
    Scratch::new().run(&args).exits(0).prints("$HOME; `x`||*|--help|");
}

#[test]
fn bad_usage_exits_2() {
    let scratch = Scratch::new();
    scratch.run(&["sandbox", "--dir", "absent", "--", "true"]).exits(2).says("cannot open");
    scratch.run(&["sandbox", "--dir", ".", "--command-timeout", "0", "--", "true"]).exits(2);
    scratch.run(&["sandbox", "--dir", "."]).exits(2);
}

#[test]
fn the_time_limit_is_settable() {
    let args = ["sandbox", "--dir", ".", "--command-timeout", "0.2", "--", "sleep", "60"];
    Scratch::new().run(&args).exits(124).says("time limit of 200ms");
}

#[test]
fn nothing_of_the_users_is_inherited() {
    let scratch = Scratch::new();
    let mut command = shell(&scratch, "env; cat");
    let run = Run::with_input(command.env("HF_TOKEN", "hush"), "hush").exits(0).prints("UTF-8");
    assert!(!run.stdout.contains("hush"), "{run:?}");

    let secret = scratch.write(scratch.home().join("secret"), "hush");
    let line = r#"exec 7< "$1"; exec "$0" sandbox --dir . -- sh -c 'cat <&7'"#;
    let mut command = Command::new("sh");
    command.args(["-c", line, env!("CARGO_BIN_EXE_devcrew-local")]).arg(secret);
    Run::of(command.current_dir(scratch.path(""))).says("Bad file descriptor");
}

#[test]
fn toolchains_on_the_path_are_readable_and_what_is_near_them_is_not() {
    let scratch = Scratch::new();
    let home = scratch.home();
    let programs =
        ["bin/node", ".local/bin/go", ".cargo/bin/cargo", ".nvm/v1/bin/npm", "py/bin/python3"];
    let needed = [
        "../.python-version",
        "py/ssl/openssl.cnf",
        ".nvm/v1/lib/a",
        "py/lib/a",
        ".pyenv/shims/a",
        ".pyenv/versions/a",
        ".rustup/toolchains/a",
    ];
    let private =
        ["a", "lib/a", ".ssh/a", ".local/share/a", ".cargo/credentials.toml", ".nvm/v1/etc/npmrc"];
    for file in programs.iter().chain(&needed).chain(&private) {
        let file = scratch.write(home.join(file), "");
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::create_dir_all(home.join("venv/bin")).unwrap();
    symlink(home.join("py/bin/python3"), home.join("venv/bin/python3")).unwrap();
    // As an earlier command could have planted it.
    symlink(home.join(".ssh"), scratch.path("bin")).unwrap();

    let folders =
        ["", "bin", ".local/bin", ".cargo/bin", ".nvm/v1/bin", "venv/bin", ".pyenv/shims"];
    let others = [scratch.path("bin"), "/usr/bin".into(), "/bin".into()];
    let path = env::join_paths(folders.map(|it| home.join(it)).iter().chain(&others)).unwrap();
    let read = |file: &str| {
        let mut command = scratch.command(&["sandbox", "--in-place", "--dir", ".", "--", "cat"]);
        Run::of(command.arg(home.join(file)).env("PATH", &path))
    };
    for file in programs.iter().chain(&needed) {
        read(file).exits(0);
    }
    for file in private {
        read(file).exits(1).says("Permission denied");
    }
}

#[test]
fn nothing_outlives_us() {
    for (signal, status) in [(libc::SIGINT, Some(130)), (libc::SIGKILL, None)] {
        let scratch = Scratch::new();
        let line = "(setsid sh -c 'echo $$ > new; mv new pid; exec sleep 60' &); sleep 60";
        let child = shell(&scratch, line).env("TMPDIR", scratch.home()).spawn().unwrap();
        eventually(|| scratch.path("pid").exists());
        let stray =
            Path::new("/proc").join(fs::read_to_string(scratch.path("pid")).unwrap().trim());
        assert!(stray.exists());
        // SAFETY: takes no pointers, and the child has not been waited for.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_eq!(child.wait_with_output().unwrap().status.code(), status);
        eventually(|| !stray.exists());
    }
}

#[test]
fn shared_memory_is_no_way_out_when_temporary_folders_are_in_the_project() {
    let (scratch, outside) = (Scratch::new(), Scratch::new());
    let secret = outside.write("secret", "kept");
    let line = format!(
        r#"for folder in devcrew-*; do ln -s {} $folder/x; done
        python3 -c 'import os; os.open("/dev/shm/x", os.O_RDWR | os.O_EXCL | os.O_TRUNC)'"#,
        secret.display()
    );
    Run::of(shell(&scratch, &line).env("TMPDIR", scratch.path(".")))
        .exits(1)
        .says("PermissionError");
    assert_eq!(fs::read_to_string(secret).unwrap(), "kept");
}

#[test]
fn a_change_to_what_git_would_run_is_announced() {
    let scratch = Scratch::new();
    scratch.write("project/.git/config", "");
    let run = |line| {
        scratch.run(&["sandbox", "--in-place", "--dir", "project", "--", "sh", "-c", line]).exits(0)
    };
    assert_eq!(run("mkdir .git/hooks; touch .git/index a.py").stderr, "");
    run("echo x > .git/hooks/pre-commit").says("read them before you use git");
    run("echo x >> .git/config").says("read them before you use git");
}

/// Only root can set up these two, and only an ordinary user's commands need a user namespace.
#[test]
fn root_works_in_another_users_folder_and_that_user_has_loopback() {
    const NOBODY: u32 = 65534;
    let as_nobody = |program: &str| {
        let mut command = Command::new(program);
        command.uid(NOBODY).gid(NOBODY);
        command
    };
    let trial = as_nobody("unshare").args(["-rn", "python3", "-c", ""]).output();
    if !(rustix::process::geteuid().is_root() && trial.is_ok_and(|it| it.status.success())) {
        return;
    }
    let project = tempfile::tempdir().unwrap();
    chown(project.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    // By descriptor, as the build folder may be closed to that user.
    let binary = fs::File::open(env!("CARGO_BIN_EXE_devcrew-local")).unwrap();
    let binary = format!("/proc/self/fd/{}", binary.as_raw_fd());
    let code = "import os, socket
server = socket.create_server(('', 8000))
socket.create_connection(('localhost', 8000))
os.chmod(open(str(os.getuid()), 'x').name, 0o600)
print('user', os.getuid())";
    for (mut command, user) in [(as_nobody(&binary), NOBODY), (Command::new(&binary), 0)] {
        command.args(["sandbox", "--dir", ".", "--", "python3", "-c", code]);
        Run::of(command.current_dir(&project)).exits(0).prints(&format!("user {user}"));
    }
}
