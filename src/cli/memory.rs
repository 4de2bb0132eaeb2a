//! `memory`: a project's notes.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use devcrew_common::text::{counted, printable_line};
use devcrew_hub::ModelStore;
use devcrew_sandbox::ProjectDir;

use super::Settings;
use crate::memory::{Memory, Note};
use crate::ui;

const FOUND: usize = 10;

#[derive(clap::Args)]
pub struct MemoryArgs {
    #[command(subcommand)]
    action: Option<MemoryAction>,
    /// The project's folder
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// Print each note as a line of JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum MemoryAction {
    /// List the notes, the oldest first
    List,
    /// Keep a note for the crews that work on this project
    Add { note: String },
    /// Find notes by meaning and by words
    Search { query: String },
    /// Remove notes for good
    Forget {
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<i64>,
        /// Every note on this project
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

impl Settings {
    /// `None` if it is turned off.
    pub(super) fn memory(&self, project: &Path) -> Result<Option<Memory>> {
        self.has_memory.then(|| open(project)).transpose()
    }
}

fn open(project: &Path) -> Result<Memory> {
    Ok(Memory::new(
        &ModelStore::home()?,
        ProjectDir::open(project)?.root(),
        crate::open_store(true)?.embedder(),
    ))
}

pub fn run(args: MemoryArgs, settings: &Settings) -> Result<ExitCode> {
    let (memory, host) = (open(&args.dir)?, settings.host());
    let show = |notes: Vec<Note>, otherwise: &str| match &notes[..] {
        _ if args.json => notes.iter().for_each(ui::print_json),
        [] => ui::eprint(otherwise),
        _ => ui::print(
            &notes
                .iter()
                .map(|it| {
                    printable_line(&format!("{:>4}  {} ({})", it.id, it.text, it.author)) + "\n"
                })
                .collect::<String>(),
        ),
    };
    match args.action.unwrap_or(MemoryAction::List) {
        MemoryAction::List => {
            show(memory.all()?, "this project has no notes; `devcrew-local memory add` keeps one\n")
        }
        MemoryAction::Add { note } => {
            ui::print(&format!("Kept as note {}\n", memory.remember(&note, "you", &host)?))
        }
        MemoryAction::Search { query } => {
            memory.get_ready(&host)?;
            let began = Instant::now();
            let notes = memory.recall(&query, FOUND, &host)?;
            host.detail(format!("the search took {} ms", began.elapsed().as_millis()));
            show(notes, "no note bears on that\n");
        }
        MemoryAction::Forget { mut ids, all } => {
            ids.sort();
            ids.dedup();
            let count =
                if all { memory.forget_all()? } else { memory.forget(&ids).map(|()| ids.len())? };
            ui::print(&format!("Forgot {}\n", counted(count, "note")));
        }
    }
    Ok(ExitCode::SUCCESS)
}
