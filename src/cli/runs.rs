//! `runs` and `undo`: the runs that have been kept.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use console::truncate_str;
use devcrew_common::text::{counted, local_time, printable_line};
use devcrew_hub::ModelStore;
use devcrew_sandbox::ProjectDir;

use super::Settings;
use crate::crew::StoredRun;
use crate::ui::{
    report, {self},
};

const REQUIREMENT_COLUMNS: usize = 48;

#[derive(clap::Args)]
pub struct RunsArgs {
    /// Print each run as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    action: Option<RunsAction>,
}

#[derive(clap::Subcommand)]
enum RunsAction {
    /// Show a run's plan, timeline, files, checks, findings and speed
    Show {
        /// As `runs` lists it [default: the latest in this folder]
        id: Option<String>,
        /// Write it as one HTML file that needs no other [default FILE: standard output]
        #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
        html: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// As `runs` lists it [default: the latest that wrote in this folder]
    pub id: Option<String>,
    /// Also restore files that were edited since, keeping a copy of each in the run's record
    #[arg(long)]
    pub force: bool,
}

pub fn folder() -> Result<PathBuf> {
    Ok(ModelStore::home()?.join("runs"))
}

pub fn find(
    id: Option<&str>,
    verb: &str,
    wanted: fn(&StoredRun) -> bool,
    settings: &Settings,
) -> Result<StoredRun> {
    if let Some(id) = id {
        return StoredRun::with_id(&folder()?, id);
    }
    StoredRun::latest_in(
        &folder()?,
        ProjectDir::open(Path::new("."))?.root(),
        verb,
        wanted,
        &settings.host(),
    )
}

pub fn list(args: RunsArgs, settings: &Settings) -> Result<ExitCode> {
    if let Some(RunsAction::Show { id, html }) = args.action {
        ensure!(!args.json, "--json is for the list; a run's own JSON is run.json in its record");
        return show(&find(id.as_deref(), "show", |_| true, settings)?, html.as_deref());
    }
    let runs = StoredRun::all(&folder()?, &settings.host());
    if args.json {
        runs.iter().for_each(|run| ui::print_json(&run.masker.mask_json(run)));
    } else if runs.is_empty() {
        ui::eprint("there are no runs yet; `devcrew-local build` starts one\n");
    } else {
        let longest = runs.iter().map(|run| run.spec.crew_name().chars().count()).max();
        let width = longest.unwrap_or(0).clamp(6, 24) + 2;
        let heading = row(["ID", "STARTED", "CREW", "STATUS", "REQUIREMENT", "FOLDER"], width);
        ui::print(
            &(heading
                + &runs.iter().map(|run| describe(run, width)).collect::<Result<String>>()?),
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn show(run: &StoredRun, html: Option<&Path>) -> Result<ExitCode> {
    let report = run.report()?;
    match html {
        None => ui::print(&report::terminal::report(&report)),
        Some(file) if file == "-" => ui::print(&report::html::document(&report)?),
        Some(file) => {
            let name = file.display();
            // Else a slip could replace a source file, or take a run's id for the file.
            ensure!(
                file.extension().is_some_and(|it| ["html", "htm"]
                    .iter()
                    .any(|end| it.eq_ignore_ascii_case(end))),
                "{name} does not end in .html; name such a file, and put a run's id before --html"
            );
            std::fs::write(file, report::html::document(&report)?)
                .with_context(|| format!("cannot write {name}; give --html another file"))?;
            ui::eprint(&(printable_line(&format!("wrote run {} to {name}", run.id)) + "\n"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(run: &StoredRun, width: usize) -> Result<String> {
    let goal =
        printable_line(run.masker.mask(&run.spec.requirement).lines().next().unwrap_or_default());
    let goal = truncate_str(&goal, REQUIREMENT_COLUMNS, "…");
    let folder = printable_line(&run.spec.folder.to_string_lossy());
    Ok(row(
        [
            &printable_line(&run.id),
            &local_time(run.started),
            &truncate_str(&printable_line(run.spec.crew_name()), width - 2, "…"),
            &run.status.to_string(),
            &goal,
            &folder,
        ],
        width,
    ))
}

fn row([id, started, crew, status, goal, folder]: [&str; 6], width: usize) -> String {
    format!(
        "{id:<10}{started:<18}{crew:<width$}{status:<13}{goal:<REQUIREMENT_COLUMNS$}  {folder}\n"
    )
}

pub fn undo(args: UndoArgs, settings: &Settings) -> Result<ExitCode> {
    let run = find(args.id.as_deref(), "undo", StoredRun::can_be_undone, settings)?;
    take_back(&run, args.force, settings)?;
    Ok(ExitCode::SUCCESS)
}

/// Returns what it has told the user.
pub fn take_back(run: &StoredRun, force: bool, settings: &Settings) -> Result<String> {
    let paths = run.undo(force, &settings.host())?;
    let (count, folder) = (counted(paths.len(), "file"), run.spec.folder.display());
    let mut text = format!("Undid {count} in {folder}: {}", paths.join(", "));
    if paths.is_empty() {
        text = format!("Run {} has left nothing to undo", run.id);
    } else if run.can_be_resumed() {
        text += &format!("; to redo it: devcrew-local resume {}", run.id);
    }
    ui::print(&format!("{}\n", printable_line(&text)));
    Ok(text)
}
