//! `cargo bench`: passes, whole replies and candidates, each against its target.

mod replay;
mod replies;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use devcrew_engine::bench::SpeedReport;
use serde::de::DeserializeOwned;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// What to time; by default all three
    parts: Vec<Part>,
    /// By default the best on disk, and for passes random weights of the 7B's shape
    #[arg(long)]
    model: Option<String>,
    /// By default the model's own
    #[arg(long)]
    draft: Option<String>,
    /// The length of the prompt that passes follow
    #[arg(long, value_name = "N", default_value = "512")]
    prompt_tokens: String,
    /// Instead, replay these recorded replies on the GGUF file that --model names
    #[arg(long, value_name = "FILE", requires = "model", conflicts_with_all = ["parts", "draft"])]
    replay: Option<PathBuf>,
    /// Cargo passes this when it is benchmarking, and not from `cargo test`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Passes,
    Replies,
    Candidates,
}

fn main() -> Result<()> {
    if !std::env::args_os().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let args = Args::parse();
    if let Some((recorded, model)) = args.replay.as_ref().zip(args.model.as_ref()) {
        return replay::run(model, recorded);
    }
    let wanted = |part| args.parts.is_empty() || args.parts.contains(&part);
    if wanted(Part::Passes) {
        passes(&args)?;
    }
    if args.parts.is_empty() && !replies::has_model(&args) {
        println!("\nWhole replies are not timed: they need a model. Run `devcrew-local pull`.");
        return Ok(());
    }
    if wanted(Part::Replies) {
        replies::by_kind(&args)?;
    }
    if wanted(Part::Candidates) {
        replies::candidates(&args)?;
    }
    Ok(())
}

fn passes(args: &Args) -> Result<()> {
    let report: SpeedReport =
        args.run(&["bench", "--prompt-tokens", &args.prompt_tokens])?.remove(0);
    println!("{report}");
    if let Some(limit) = report.decode_limit {
        at_least("decode, as a share of the memory limit", report.decode / limit, 0.9);
    }
    at_most("a pass over 8, in passes over 1", report.pass_ms[&8] / report.pass_ms[&1], 1.25);
    Ok(())
}

impl Args {
    /// The real binary, which must download nothing.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_devcrew-local"));
        command.args(arguments).args(["--json", "--offline", "--quiet"]).stdin(Stdio::null());
        command.args(self.model.iter().flat_map(|model| ["--model", model]));
        command.args(self.draft.iter().flat_map(|draft| ["--draft", draft]));
        command
    }

    /// Each line that the binary prints.
    fn run<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<Vec<T>> {
        let output = self.command(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        Ok(lines.collect::<Result<_, _>>()?)
    }
}

fn at_least(what: &str, figure: f64, target: f64) {
    println!("{what}: {figure:.2}; target at least {target}: {}", verdict(figure >= target));
}

fn at_most(what: &str, figure: f64, target: f64) {
    println!("{what}: {figure:.2}; target at most {target}: {}", verdict(figure <= target));
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "missed" }
}
