//! `runs` and `undo`: the runs that have been kept.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use console::truncate_str;

use super::Settings;
use crate::crew::Kept;
use crate::store::Store;
use crate::text::{counted, local_time, printable_line};
use crate::ui::{self, report};
use crate::workspace::Workspace;

const REQUIREMENT_COLUMNS: usize = 48;

#[derive(clap::Args)]
pub struct List {
    /// Print each run as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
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
pub struct Undo {
    /// As `runs` lists it [default: the latest that wrote in this folder]
    pub id: Option<String>,
    /// Also restore files that were edited since, keeping a copy of each in the run's record
    #[arg(long)]
    pub force: bool,
}

pub fn folder() -> Result<PathBuf> {
    Ok(Store::home()?.join("runs"))
}

pub fn find(
    id: Option<&str>,
    verb: &str,
    wanted: fn(&Kept) -> bool,
    settings: &Settings,
) -> Result<Kept> {
    if let Some(id) = id {
        return Kept::with_id(&folder()?, id);
    }
    Kept::latest_in(
        &folder()?,
        Workspace::open(Path::new("."))?.root(),
        verb,
        wanted,
        &settings.host(),
    )
}

pub fn list(args: List, settings: &Settings) -> Result<ExitCode> {
    if let Some(Action::Show { id, html }) = args.action {
        ensure!(!args.json, "--json is for the list; a run's own JSON is run.json in its record");
        return show(&find(id.as_deref(), "show", |_| true, settings)?, html.as_deref());
    }
    let runs = Kept::all(&folder()?, &settings.host());
    if args.json {
        runs.iter().for_each(|run| ui::print_json(&run.masker.mask_json(run)));
    } else if runs.is_empty() {
        ui::eprint("there are no runs yet; `devcrew-local build` starts one\n");
    } else {
        let longest = runs.iter().map(|run| run.order.crew_name().chars().count()).max();
        let width = longest.unwrap_or(0).clamp(6, 24) + 2;
        let heading = row(["ID", "STARTED", "CREW", "STATUS", "REQUIREMENT", "FOLDER"], width);
        ui::print(
            &(heading
                + &runs.iter().map(|run| describe(run, width)).collect::<Result<String>>()?),
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn show(run: &Kept, html: Option<&Path>) -> Result<ExitCode> {
    let account = run.account()?;
    match html {
        None => ui::print(&report::terminal::report(&account)),
        Some(file) if file == "-" => ui::print(&report::html::document(&account)?),
        Some(file) => {
            let name = file.display();
            // Else a slip could replace a source file, or take a run's id for the file.
            ensure!(
                file.extension().is_some_and(|it| ["html", "htm"]
                    .iter()
                    .any(|end| it.eq_ignore_ascii_case(end))),
                "{name} does not end in .html; name such a file, and put a run's id before --html"
            );
            std::fs::write(file, report::html::document(&account)?)
                .with_context(|| format!("cannot write {name}; give --html another file"))?;
            ui::eprint(&(printable_line(&format!("wrote run {} to {name}", run.id)) + "\n"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(run: &Kept, width: usize) -> Result<String> {
    let wish =
        printable_line(run.masker.mask(&run.order.requirement).lines().next().unwrap_or_default());
    let wish = truncate_str(&wish, REQUIREMENT_COLUMNS, "…");
    let folder = printable_line(&run.order.folder.to_string_lossy());
    Ok(row(
        [
            &printable_line(&run.id),
            &local_time(run.started),
            &truncate_str(&printable_line(run.order.crew_name()), width - 2, "…"),
            &run.status.to_string(),
            &wish,
            &folder,
        ],
        width,
    ))
}

fn row([id, started, crew, status, wish, folder]: [&str; 6], width: usize) -> String {
    format!(
        "{id:<10}{started:<18}{crew:<width$}{status:<13}{wish:<REQUIREMENT_COLUMNS$}  {folder}\n"
    )
}

pub fn undo(args: Undo, settings: &Settings) -> Result<ExitCode> {
    let run = find(args.id.as_deref(), "undo", Kept::can_be_undone, settings)?;
    take_back(&run, args.force, settings)?;
    Ok(ExitCode::SUCCESS)
}

/// Returns what it has told the user.
pub fn take_back(run: &Kept, force: bool, settings: &Settings) -> Result<String> {
    let paths = run.undo(force, &settings.host())?;
    let (count, folder) = (counted(paths.len(), "file"), run.order.folder.display());
    let mut text = format!("Undid {count} in {folder}: {}", paths.join(", "));
    if paths.is_empty() {
        text = format!("Run {} has left nothing to undo", run.id);
    } else if run.can_be_resumed() {
        text += &format!("; to redo it: devcrew-local resume {}", run.id);
    }
    ui::print(&format!("{}\n", printable_line(&text)));
    Ok(text)
}
