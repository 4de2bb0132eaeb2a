//! A user with an empty home folder and nothing inherited but `PATH` and what Windows needs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub struct Scratch {
    root: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    #[expect(clippy::new_without_default, reason = "it makes folders")]
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        // As the program will spell it: macOS and Windows name temporary folders by aliases.
        let scratch = Self { root: dunce::canonicalize(&folder).unwrap(), _folder: folder };
        fs::create_dir(scratch.home()).unwrap();
        fs::create_dir(scratch.path("")).unwrap();
        scratch
    }

    /// `HOME`. `HF_HOME` is its `huggingface`, and `DEVCREW_HOME` its `devcrew`.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Where the user's own settings, crews and servers are.
    pub fn settings(&self) -> PathBuf {
        let folder =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
        self.home().join(folder).join("devcrew-local")
    }

    /// A path in the folder where commands run. An absolute one stays as it is.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join("work").join(path)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path: PathBuf = self.path(path).components().collect();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Has `command` run as this user.
    pub fn isolate<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let inherited = ["PATH", "PATHEXT", "SYSTEMROOT"];
        let inherited = inherited.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
        command.current_dir(self.path("")).env_clear().envs(inherited).env("HOME", self.home());
        if cfg!(windows) {
            command.envs([("USERPROFILE", self.home()), ("TMP", self.root.clone())]);
            command.env("APPDATA", self.home().join(".config"));
            command.env("LOCALAPPDATA", self.home().join(".local"));
        }
        command
    }

    /// The binary, offline. A test with a hub of its own sets `HF_ENDPOINT` and removes
    /// `HF_HUB_OFFLINE`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_devcrew-local"));
        self.isolate(&mut command)
            .args(args)
            .env("HF_HOME", self.home().join("huggingface"))
            .env("DEVCREW_HOME", self.home().join("devcrew"))
            .env("OLLAMA_MODELS", self.home().join(".ollama/models"))
            .env("HF_HUB_OFFLINE", "1")
            // On a GPU, logits depend on the batch.
            .envs(
                cfg!(any(feature = "cuda", feature = "metal")).then_some(("DEVCREW_DEVICE", "cpu")),
            )
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }
}

/// Gives the user the real one's Rust.
#[cfg_attr(windows, allow(dead_code))]
pub fn with_toolchains(command: &mut Command) -> &mut Command {
    let usual = env::home_dir().unwrap().join(".rustup");
    command.env("RUSTUP_HOME", env::var_os("RUSTUP_HOME").unwrap_or(usual.into()))
}

/// One whose reader has gone.
#[cfg(unix)]
pub fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

pub fn output_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // The command is free to exit without reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    child.wait_with_output().unwrap()
}

/// A finished command. Its assertions chain, and show all of its output when they fail.
#[derive(Debug)]
pub struct Run {
    /// `None` after death by a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Nobody reads standard output or standard error.
    #[cfg(unix)]
    pub fn unheard(command: &mut Command) -> Self {
        Self::of(command.stdout(closed_pipe()).stderr(closed_pipe()))
    }

    /// Started at once. The one with the lowest status first.
    pub fn together<const N: usize>(commands: [Command; N]) -> [Self; N] {
        let children = commands.map(|mut command| command.spawn().unwrap());
        let mut runs = children.map(|child| Self::from(child.wait_with_output().unwrap()));
        runs.sort_by_key(|run| run.status);
        runs
    }

    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        output_with_input(command, input).into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Standard output holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on standard output: {self:#?}");
        self
    }

    /// Standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on standard error: {self:#?}");
        self
    }

    /// All of standard output, as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
