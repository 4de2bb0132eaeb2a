//! Packages that a plan wants. They are installed only with the user's consent, and only into the
//! project's own environment.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use devcrew_sandbox::{Limits, ProjectDir, UndoJournal, abridge, native_line};
use indexmap::IndexSet;

use crate::conventions::{Conventions, Installer};
use crate::crew::plan::Plan;
use crate::crew::requirement::Requirement;
use crate::crew::run_spec::Job;
use crate::crew::state::store::RunStore;
use crate::event::{Event, Host, Question};

const INSTALL_TIME: Duration = Duration::from_secs(600);
const MAX_OUTPUT_CHARS: usize = 600;

/// Installs what it may. Otherwise the plan keeps only the packages that the requirement names, and
/// the result says what to do if the machine turns out to lack them.
pub fn provide(
    plan: &mut Plan,
    job: &Job,
    requirement: &Requirement,
    journal: &mut UndoJournal,
    host: &Host,
) -> Result<Option<String>> {
    let (Some(packages), Some(installer)) =
        (&mut plan.packages, &requirement.conventions.installer)
    else {
        return Ok(None);
    };
    let named = requirement.packages();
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
            "{} may not be installed; to allow it, resume with {}",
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

    Ok(install(installer, &wanted, job, journal, host)?.or(advice))
}

/// Installs those that the user allows a change, which is to say that it may use them.
pub fn install_allowed(job: &Job, journal: &mut UndoJournal, host: &Host) -> Result<()> {
    if job.spec.packages.is_empty() {
        return Ok(());
    }
    let language = &job.language.name;
    let installer = Conventions::of(job.language).installer.as_ref();
    let installer = installer.with_context(|| {
        format!("no package can be installed for {language}; add it to the project yourself")
    })?;
    let root = job.folder.path();
    let has_another = root.join(&installer.folder).symlink_metadata().is_err()
        && installer.activate.is_some()
        && root.read_dir()?.flatten().any(|it| it.path().join("pyvenv.cfg").exists());
    ensure!(
        !has_another,
        "the project's environment is not {}; install the package into it yourself",
        installer.folder
    );
    install(installer, &job.spec.packages, job, journal, host)?
        .map_or(Ok(()), |why| Err(anyhow!(why)))
}

/// Returns what to do, if the installer fails.
fn install(
    installer: &Installer,
    packages: &[String],
    job: &Job,
    journal: &mut UndoJournal,
    host: &Host,
) -> Result<Option<String>> {
    let names = shlex::try_join(packages.iter().map(String::as_str))?;
    host.notice(format!("installing {names} into {}", installer.folder));
    // An undo removes the folder, so it must not be the user's own.
    if !job.folder.path().join(&installer.folder).exists() {
        journal.install_into(&installer.folder)?;
    }
    let limits = Limits { time: INSTALL_TIME.max(job.limits.time), ..job.limits };
    let sandbox = (job.new_sandbox)(&ProjectDir::open(job.folder.path())?, limits).with_network();
    let ran = sandbox.run(&format!("{} {names}", native_line(&installer.command)), host)?;
    host.emit(Event::Tool {
        name: "install".into(),
        subject: names.clone(),
        succeeded: ran.succeeded(),
    });
    if ran.succeeded() {
        return Ok(None);
    }
    host.notice(abridge(&ran.text(), MAX_OUTPUT_CHARS));
    Ok(Some(format!("the installer of {names} {}; check the names and the network", ran.ending)))
}

/// Installs again what an undo has removed, and what the user has allowed since it was withheld.
pub fn restore(
    job: &Job,
    requirement: &Requirement,
    run_store: &mut RunStore,
    host: &Host,
) -> Result<()> {
    let installer = requirement.conventions.installer.as_ref();
    let is_gone = installer.is_some_and(|it| !run_store.project.root().join(&it.folder).exists());
    let is_due =
        if run_store.state.package_advice.is_some() { job.allows_more_packages } else { is_gone };
    if let Some(plan) = run_store.state.plan.as_mut().filter(|_| is_due) {
        let allowed = job.spec.packages.iter().filter(|_| job.allows_more_packages).cloned();
        let wanted =
            plan.packages.take().map(|it| IndexSet::<_>::from_iter(it.into_iter().chain(allowed)));
        plan.packages = wanted.map(Vec::from_iter);
        run_store.state.package_advice =
            provide(plan, job, requirement, &mut run_store.journal, host)?;
    }
    Ok(())
}
