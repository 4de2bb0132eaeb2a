//! Examples for `--help`, and the verbs `completions` and `manual`. All come from clap's table.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use devcrew_common::text::printable;

use crate::ui;

const PROGRAM: &str = env!("CARGO_PKG_NAME");
/// Each is shown under its verb.
const EXAMPLES: &str = include_str!("examples.txt");
/// The first example of each of these is shown for the whole program.
const FIRST_STEPS: [&str; 4] = ["build", "change", "review", "doctor"];

const EXIT_STATUSES: &str = "\
  0    Done. For a build: its checks really ran, and passed
  1    The work ran to its end, but checks fail or could not be run, or findings reach --fail-on
  2    Bad usage, input or environment
  130  Interrupted";

#[derive(clap::Args)]
pub struct CompletionsArgs {
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManualArgs {
    /// Where to write them, such as ~/.cargo/share/man/man1
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

pub fn with_examples(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let section = |title: &str, lines: &str| format!("{heading}{title}:{heading:#}\n  {lines}");
    let examples = |lines: Vec<&str>| section("Examples", &lines.join("\n  "));
    let first_steps = FIRST_STEPS.iter().filter_map(|verb| examples_of(verb).next());
    let ending = [examples(first_steps.collect()), section("Exit statuses", EXIT_STATUSES)];
    command.after_help(ending.join("\n\n")).mut_subcommands(|verb| {
        let own = examples(examples_of(verb.get_name()).collect());
        verb.after_help(own)
    })
}

fn examples_of(verb: &str) -> impl Iterator<Item = &'static str> {
    EXAMPLES.lines().filter(move |line| {
        line.split(' ').skip_while(|word| *word != PROGRAM).nth(1) == Some(verb)
    })
}

pub fn completions(args: CompletionsArgs, mut command: Command) -> Result<ExitCode> {
    // For a name with a hyphen, clap_complete's bash script offers nothing past the verb.
    let name = if args.shell == Shell::Bash { PROGRAM.replace('-', "_") } else { PROGRAM.into() };
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, &name, &mut script);
    ui::print(&String::from_utf8(script)?.replace(&format!(" {name}\n"), &format!(" {PROGRAM}\n")));
    Ok(ExitCode::SUCCESS)
}

pub fn manual(ManualArgs { dir }: ManualArgs, command: Command) -> Result<ExitCode> {
    let shown = dir.display();
    fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(command, &dir))
        .with_context(|| format!("cannot write the manual to {shown}; name another folder"))?;
    ui::print(&printable(&format!("wrote {PROGRAM}.1 and a page for each verb to {shown}\n")));
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::CommandLine;

    #[test]
    fn every_verb_has_examples_and_each_is_a_valid_command_line() {
        let mut count = 0;
        for verb in CommandLine::command().get_subcommands().map(Command::get_name) {
            assert!(examples_of(verb).next().is_some(), "{verb} has no example");
            for example in examples_of(verb) {
                let words = shlex::split(example).unwrap().into_iter();
                let words = words.skip_while(|it| it != PROGRAM).take_while(|it| it != ">");
                let parsed = CommandLine::command().try_get_matches_from(words);
                parsed.unwrap_or_else(|error| panic!("{example}: {error}"));
                count += 1;
            }
        }
        assert_eq!(count, EXAMPLES.lines().count(), "an example names no verb");
    }
}
