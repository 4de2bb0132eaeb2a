//! `crews`: lists crews, or shows, checks or copies one.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use devcrew_common::text::{counted, printable, printable_line, shell_word};
use rayon::prelude::*;

use super::{Settings, setting_sources};
use crate::crew::{Crew, CrewFiles, CrewInputs};
use crate::ui;

#[derive(clap::Args)]
pub struct CrewsArgs {
    #[command(subcommand)]
    action: Option<CrewsAction>,
}

#[derive(clap::Subcommand)]
enum CrewsAction {
    /// List the built-in crews and your own
    List,
    /// Print a crew's files
    Show {
        #[arg(value_name = "NAME|DIR")]
        crew: String,
    },
    /// Look for mistakes in a crew's files, and say what it would do
    Check {
        #[arg(value_name = "NAME|DIR")]
        crew: String,
    },
    /// Copy a crew for editing
    Copy {
        #[arg(value_name = "NAME|DIR")]
        crew: String,
        /// A new folder [default: among your own crews, where it takes the place of one of its name]
        #[arg(value_name = "DIR")]
        to: Option<PathBuf>,
    },
}

fn own_folder() -> Option<PathBuf> {
    Some(setting_sources::own_folder()?.join("crews"))
}

pub fn find(wanted: &str) -> Result<CrewFiles> {
    CrewFiles::find(wanted, own_folder().as_deref())
}

/// A crew as it is before its inputs are known.
pub fn read(wanted: &str) -> Result<Crew> {
    Crew::read(&find(wanted)?, &CrewInputs::new())
}

pub fn names() -> Vec<String> {
    CrewFiles::names(own_folder().as_deref())
}

pub fn run(args: CrewsArgs, _: &Settings) -> Result<ExitCode> {
    let text = match args.action.unwrap_or(CrewsAction::List) {
        CrewsAction::List => list(),
        CrewsAction::Show { crew } => {
            let show = |(name, text): &(String, String)| {
                format!("# --- {name} ---\n{}\n", text.trim_end())
            };
            find(&crew)?.files.iter().map(show).collect::<Vec<_>>().join("\n")
        }
        CrewsAction::Check { crew } => describe(&read(&crew)?),
        CrewsAction::Copy { crew, to } => {
            let crew_files = find(&crew)?;
            ensure!(
                crew_files.is_trusted || to.is_some(),
                "your own crews start servers and run checks unasked; read {crew}, and if you trust it, name a folder in {} as DIR",
                own_folder().unwrap_or_default().display()
            );
            let folder = to
                .or_else(|| Some(own_folder()?.join(&crew_files.name)))
                .context("there is no home folder; name a folder")?;
            crew_files.copy_to(&folder)?;
            let address = find(&std::path::absolute(&folder)?.to_string_lossy())?.address();
            format!(
                "Copied to {}. Edit it there, and run it with --crew {}\n",
                folder.display(),
                shell_word(&address)
            )
        }
    };
    ui::print(&printable(&text));
    Ok(ExitCode::SUCCESS)
}

fn list() -> String {
    let names = names();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let row = |name: &String| {
        let about = match read(name) {
            Ok(Crew { folder: None, description, .. }) => description,
            Ok(crew) => format!("(yours) {}", crew.description),
            Err(error) => format!("(yours, and broken) {error:#}"),
        };
        printable_line(format!("{name:width$}  {about}").trim_end()) + "\n"
    };
    names.par_iter().map(row).collect()
}

fn describe(crew: &Crew) -> String {
    let (agents, tasks) = (counted(crew.agents.len(), "agent"), counted(crew.tasks.len(), "task"));
    let mut lines = vec![format!("{} has no mistakes: {agents} and {tasks}.", crew.name)];
    for (number, task) in (1..).zip(&crew.tasks) {
        let file = task
            .output_file
            .as_ref()
            .map(|it| it.fill(&[]).unwrap_or("a file for each step".into()));
        let file = file.map(|path| format!(", into {}", path.trim())).unwrap_or_default();
        let gate = if task.is_gate { ", a gate" } else { "" };
        lines.push(format!(
            "  {number}. {}, by {}{file}{gate}",
            task.name,
            task.agent.as_deref().unwrap_or("the program")
        ));
    }
    let needs: Vec<_> =
        crew.missing(&CrewInputs::new()).iter().map(|name| format!("--input {name}=...")).collect();
    lines.extend((!needs.is_empty()).then(|| format!("It needs {}", needs.join(" "))));
    let servers = crew.agents.iter().filter(|(_, member)| !member.mcps.is_empty());
    lines.extend(
        servers.map(|(name, member)| {
            format!("{name} uses the MCP servers {}", member.mcps.join(", "))
        }),
    );
    lines.extend(crew.notes.iter().cloned());
    lines.iter().map(|line| printable_line(line) + "\n").collect()
}
