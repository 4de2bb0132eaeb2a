//! `ui`: serves the local page, and does the runs that it asks for, one at a time.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use devcrew_common::paths::expand_home;

use super::launch::{CrewChain, LaunchArgs, Launcher};
use super::model_pool::ModelPool;
use super::settings::{ModelSetting, within};
use super::target_folder::TargetFolder;
use super::{Settings, chat, crews, runs};
use crate::crew::{CrewInputs, RunSpec};
use crate::event::Host;
use crate::ui::page::{CrewChoice, FormChoices, JobObserver, JobQueue, JobRequest, PageServer};
use crate::ui::{
    ReplyDestination, {self},
};

#[derive(clap::Args)]
pub struct UiArgs {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", value_parser = port)]
    port: Option<u16>,
}

fn port(text: &str) -> Result<u16> {
    within(text, "a port", 1024..=u16::MAX)
}

pub fn run(args: UiArgs, settings: &Settings) -> Result<ExitCode> {
    let (queue, host, offered) = (Arc::new(JobQueue::default()), settings.host(), settings.clone());
    let choices = Box::new(move || choices(&offered));
    let site = PageServer { queue: queue.clone(), runs: runs::folder()?, choices };
    let address = site.serve(args.port, host.clone())?;
    host.notice(
        "Open this address in a browser. Whoever has it can run code as you. Ctrl-C stops.",
    );
    ui::print(&format!("{address}\n"));

    let mut next = queue.next();
    while let Some(model) = next.as_ref().map(|(_, request, _)| request.model.clone()) {
        let mut settings = settings.clone();
        if !model.is_empty() {
            settings.model = Some(ModelSetting { name: model.clone(), by_project: false });
        }
        // It stays loaded until a run wants another.
        let mut model_pool = ModelPool::new(&settings);
        while let Some((job, request, switch)) =
            next.take_if(|(_, request, _)| request.model == model)
        {
            let watcher =
                JobObserver::new(queue.clone(), job, settings.terminal(ReplyDestination::Hidden));
            watcher.end(grant(
                request,
                &settings,
                &mut model_pool,
                switch.with_observer(watcher.clone()),
            ));
            next = queue.next();
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn grant(
    request: JobRequest,
    settings: &Settings,
    model_pool: &mut ModelPool,
    host: Host,
) -> Result<()> {
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let chain = CrewChain::read(RunSpec {
        crew: given(&request.crew),
        requirement: devcrew_common::text::decode(request.goal.trim().as_bytes())?,
        inputs: request.inputs,
        checks: given(&request.check).into_iter().collect(),
        ..RunSpec::default()
    })?;
    let launch = Launcher { launch_args: &LaunchArgs::default(), settings, is_build: false };
    let folder = given(&request.folder).map(expand_home);
    let folder = folder.as_deref();
    model_pool.start_over(&host);
    let place = match chain.works_on_project() {
        true => TargetFolder::Project(folder.unwrap_or(Path::new("."))),
        false => TargetFolder::New(folder),
    };
    launch.work_with(chain, place, model_pool, host)?;
    Ok(())
}

fn choices(settings: &Settings) -> Result<FormChoices> {
    let offer = |name: String| match crews::read(&name) {
        Ok(crew) => CrewChoice {
            name,
            inputs: crew.missing(&CrewInputs::new()).into_iter().map(Into::into).collect(),
            description: crew.description,
            works_on_project: crew.works_on_project,
        },
        Err(error) => CrewChoice { name, description: format!("{error:#}"), ..Default::default() },
    };
    let store = crate::open_store(settings.offline)?;
    let models = store.names().into_iter().filter(|(name, _)| !store.is_embedder(name));
    Ok(FormChoices {
        crews: crews::names()
            .into_iter()
            .filter(|name| name != chat::DEFAULT_CREW)
            .map(offer)
            .collect(),
        models: models.collect(),
        model: settings.model.as_ref().map(|model| model.name.clone()),
    })
}
