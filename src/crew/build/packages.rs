//! Packages that a plan wants. They are installed only with the user's consent, and only into the
//! project's own environment.

use std::time::Duration;

use anyhow::Result;
use devcrew_sandbox::{Limits, ProjectDir, UndoJournal, abridge, native_line};

use crate::crew::Job;
use crate::crew::plan::Plan;
use crate::crew::run::store::RunStore;
use crate::event::{Event, Host, Question};

const INSTALL_TIME: Duration = Duration::from_secs(600);
const MAX_OUTPUT_CHARS: usize = 600;

/// Installs what it may. Otherwise the plan keeps only the packages that the requirement names, and
/// the result says what to do if the machine turns out to lack them.
pub fn provide(
    plan: &mut Plan,
    job: &Job,
    journal: &mut UndoJournal,
    host: &Host,
) -> Result<Option<String>> {
    let (Some(packages), Some(installer)) =
        (&mut plan.packages, &job.requirement.conventions.installer)
    else {
        return Ok(None);
    };
    let named = job.requirement.packages();
    let is_allowed =
        |name: &String| job.spec.packages.iter().any(|it| it.eq_ignore_ascii_case(name));
    let has_consent = packages.iter().all(is_allowed)
        || host.ask(&Question::Install { packages: packages.clone() }) == Some(true);
    let (wanted, withheld): (Vec<_>, Vec<_>) =
        packages.iter().cloned().partition(|name| has_consent || is_allowed(name));

    let mut advice = None;
    if !withheld.is_empty() {
        let flags: Vec<_> = withheld.iter().map(|name| format!("--allow-package {name}")).collect();
        let text = format!(
            "{} may not be installed; to allow it, build with {}",
            withheld.join(", "),
            flags.join(" ")
        );
        host.notice(&text);
        packages.retain(|name| named.contains(name) || wanted.contains(name));
        advice = Some(text);
    }
    if wanted.is_empty() {
        return Ok(advice);
    }

    let names = wanted.join(" ");
    host.notice(format!("installing {names} into {}", installer.folder));
    journal.install_into(&installer.folder)?;
    let limits = Limits { time: INSTALL_TIME.max(job.limits.time), ..job.limits };
    let sandbox = (job.new_sandbox)(&ProjectDir::open(job.folder.path())?, limits).with_network();
    let ran = sandbox.run(&format!("{} {names}", native_line(&installer.command)), host)?;
    host.emit(Event::Tool {
        name: "install".into(),
        subject: names.clone(),
        succeeded: ran.succeeded(),
    });
    if !ran.succeeded() {
        host.notice(abridge(&ran.text(), MAX_OUTPUT_CHARS));
        advice = Some(format!(
            "the installer of {names} {}; check the names and the network",
            ran.ending
        ));
    }
    Ok(advice)
}

/// Installs again what an undo has removed.
pub fn restore(job: &Job, run_store: &mut RunStore, host: &Host) -> Result<()> {
    let installer = job.requirement.conventions.installer.as_ref();
    let is_gone = installer.is_some_and(|it| !run_store.project.root().join(&it.folder).exists());
    if let Some(plan) = run_store
        .state
        .plan
        .as_mut()
        .filter(|_| is_gone && run_store.state.package_advice.is_none())
    {
        run_store.state.package_advice = provide(plan, job, &mut run_store.journal, host)?;
    }
    Ok(())
}
