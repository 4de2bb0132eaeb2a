//! `check`: what the crew would run on a project, with no model.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::target_folder::project_folder;
use super::{Settings, crew_verbs};
use crate::crew::ProjectCheck;
use crate::outcome::{CheckSummary, Verdict};
use crate::review::learn_secrets;
use crate::secrets::SecretMasker;
use crate::ui::{
    ReplyDestination, summary, {self},
};
use crate::verify::{Check, CheckKind, CheckStatus};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// A requirement whose examples must hold too; `-` reads it from standard input
    requirement: Option<String>,
    /// Read the requirement from a file
    #[arg(long, conflicts_with = "requirement")]
    file: Option<PathBuf>,
    /// The project's folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// A command of yours that must succeed among the project's files; may be repeated
    #[arg(long = "check", value_name = "CMD", value_parser = crew_verbs::check)]
    checks: Vec<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct CheckResult {
    verdict: Verdict,
    reason: Option<String>,
    checks: Vec<CheckWithOutput>,
    /// Why each check that could not run did not.
    not_run: Vec<String>,
    unchecked: Vec<String>,
}

#[derive(Serialize)]
struct CheckWithOutput {
    #[serde(flatten)]
    check: CheckSummary,
    output: String,
}

pub fn run(args: CheckArgs, settings: &Settings) -> Result<ExitCode> {
    let folder = project_folder(&args.dir)?;
    let requirement = match (args.requirement.as_deref(), args.file.as_deref()) {
        (None, None) => String::new(),
        (text, file) => crew_verbs::read_requirement(text, file)?,
    };
    let test_command = settings.test_command(&folder)?;
    let check = ProjectCheck {
        requirement: &requirement,
        checks: &args.checks,
        test_command: test_command.as_deref(),
        limits: settings.limits(),
    };
    let masker = SecretMasker::default();
    let host = masker.in_front_of(&settings.host_with(settings.terminal(ReplyDestination::Hidden)));
    learn_secrets(&folder, &masker, &host)?;
    let report = check.run(&folder, &host)?;

    if report.faults().any(|check| check.kind == CheckKind::Suite) {
        host.notice(
            "the tests ran in a sandbox, without the network or files outside the project; if they \
             pass for you, their output shows what they were refused",
        );
    }

    let (verdict, reason) = report.verdict();
    let checked =
        |it: &Check| Some(CheckWithOutput { check: it.summary()?, output: it.output.clone() });
    let not_run = |it: &Check| {
        if let CheckStatus::NotRun(why) = &it.status { Some(why.clone()) } else { None }
    };
    let summary = CheckResult {
        verdict,
        reason,
        checks: report.checks.iter().filter_map(checked).collect(),
        not_run: report.checks.iter().filter_map(not_run).collect(),
        unchecked: report.unchecked.clone(),
    };
    if args.json {
        ui::print_json(&masker.mask_json(&summary));
    } else {
        let mut text = summary::heading("Check", verdict, summary.reason.as_deref());
        text += &summary::checks(&report.summaries(), &summary.unchecked);
        summary
            .not_run
            .iter()
            .for_each(|why| text += &summary::row("Check", &format!("not run: {why}")));
        text += &summary::failing_output(report.failing_output().as_deref());
        ui::print(&masker.mask(&text));
    }
    Ok(if verdict == Verdict::Passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
