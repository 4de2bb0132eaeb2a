//! `review`: the reviewer alone.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use devcrew_engine::chat::ChatModel;
use devcrew_hub::ModelStore;
use devcrew_sandbox::Sandbox;

use super::settings::within;
use super::{Settings, crew_verbs};
use crate::event::Host;
use crate::review::{
    CONFIDENT, CachedModel, Category, DiffSpec, FindingFilter, FixRequest, ResponseCache, Review,
    ReviewInputs, ReviewReport, Severity, SourceText,
};
use crate::ui;

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// Files, folders to walk as git would, or `-` for standard input. With --staged or --diff,
    /// only the changes in these
    #[arg(required_unless_present_any = ["staged", "diff"], value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Review the changes that are staged for the next commit
    #[arg(long, conflicts_with = "diff")]
    staged: bool,
    /// Review the changes since a revision, or within a range such as main...HEAD
    #[arg(long, value_name = "REV")]
    diff: Option<String>,
    /// The file that standard input stands for, which tells its language
    #[arg(long, value_name = "PATH", default_value = "stdin")]
    stdin_name: PathBuf,
    /// Run the code's examples and tests, and a reproducer for each suspected bug, sandboxed and on a copy
    #[arg(long)]
    prove: bool,
    /// Have the crew fix the findings, and show the diff for approval
    #[arg(long, conflicts_with_all = ["format", "fail_on"])]
    fix: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: OutputFormat,
    /// Exit with 1 if a finding is this bad or worse
    #[arg(long, value_enum, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Severity>,
    /// Leave out findings that are less severe
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "low", ignore_case = true)]
    min_severity: Severity,
    /// Leave out findings that the model is less sure of, from 0 to 1
    #[arg(long, value_name = "P", default_value_t = CONFIDENT, value_parser = confidence)]
    min_confidence: f32,
    /// Keep only findings of these kinds
    #[arg(
        long = "category",
        value_enum,
        value_name = "KIND",
        value_delimiter = ',',
        ignore_case = true
    )]
    categories: Vec<Category>,
    /// Neither use earlier answers nor keep these
    #[arg(long)]
    no_cache: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum OutputFormat {
    #[default]
    Text,
    Markdown,
    Json,
    Sarif,
}

fn confidence(text: &str) -> Result<f32> {
    within(text, "a number", 0.0..=1.0)
}

pub fn run(args: ReviewArgs, settings: &Settings) -> Result<ExitCode> {
    let report = review(&args, settings, None, &settings.host())?;
    conclude(&args, &report, settings, |request| {
        Ok(crew_verbs::change_here(request, settings)? == ExitCode::SUCCESS)
    })
}

/// Prints the report. `change` has the findings fixed, and says whether that succeeded.
pub fn conclude(
    args: &ReviewArgs,
    report: &ReviewReport,
    settings: &Settings,
    change: impl FnOnce(FixRequest) -> Result<bool>,
) -> Result<ExitCode> {
    match args.format {
        OutputFormat::Text => ui::print(&report.text()),
        OutputFormat::Markdown => ui::print(&report.markdown()),
        OutputFormat::Json => ui::print_json(report),
        OutputFormat::Sarif => ui::print_json(&report.sarif()),
    }
    let mut passes = report.is_complete()
        && !report.findings.iter().any(|it| args.fail_on.is_some_and(|bar| it.severity >= bar));
    if args.fix {
        let (request, left) = report.request_to_fix(Path::new("."));
        left.iter().for_each(|why| settings.host().notice(why));
        passes &= left.is_empty();
        if let Some(request) = request {
            passes &= change(request)?;
        }
    }
    Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// With no `loaded` model, one is loaded if it is needed.
pub fn review(
    args: &ReviewArgs,
    settings: &Settings,
    loaded: Option<&mut dyn ChatModel>,
    host: &Host,
) -> Result<ReviewReport> {
    let changes =
        args.diff.clone().map(DiffSpec::Since).or(args.staged.then_some(DiffSpec::Staged));
    ensure!(
        !(args.fix || changes.is_some()) || !args.paths.iter().any(|path| path == "-"),
        "standard input is no file to fix or to compare; name the file"
    );
    let inputs = &match changes {
        Some(changes) => ReviewInputs::changed(&changes, &args.paths, host)?,
        None => ReviewInputs::read(&args.paths, &args.stdin_name, host)?,
    };
    if args.staged && inputs.sources.is_empty() && inputs.skipped.is_empty() {
        host.notice("no new lines are staged; `git add` some, or review the rest with --diff HEAD");
    }
    let folder = ModelStore::home().ok().filter(|_| !args.no_cache);
    let response_cache = &ResponseCache { folder: folder.map(|home| home.join("reviews")) };
    let mut model = None;
    if loaded.is_none() && inputs.sources.iter().any(SourceText::needs_review) {
        let found = settings.find_models(true, host)?;
        let identity = settings.identify(&found)?;
        let load = move || Ok(Box::new(settings.load_found(&found, host)?) as Box<dyn ChatModel>);
        model = Some(CachedModel::new(response_cache, identity, Box::new(load))?);
    }
    let filter = FindingFilter {
        confidence: args.min_confidence,
        // What fails the gate is never hidden.
        severity: args.min_severity.min(args.fail_on.unwrap_or(Severity::Critical)),
        categories: args.categories.clone(),
    };
    Review {
        inputs,
        reviewer: Default::default(),
        rules: &[],
        filter,
        proves: args.prove,
        limits: settings.limits(),
        test_command: &|project| settings.test_command(project),
        new_sandbox: Sandbox::new,
        response_cache,
    }
    .run(
        match loaded {
            Some(loaded) => Some(loaded),
            None => model.as_mut().map(|model| model as &mut dyn ChatModel),
        },
        host,
    )
}
