//! `ui`: serves the local page, and does the runs that it asks for, one at a time.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;

use super::launch::{Launch, Lineup, Sitting};
use super::place::Place;
use super::settings::{Wanted, within};
use super::shelf::Shelf;
use super::{Settings, chat, crews, runs};
use crate::crew::{Inputs, Order};
use crate::event::Host;
use crate::paths::expand_home;
use crate::store::Store;
use crate::ui::page::{Choices, CrewChoice, Desk, Site, Watcher, Wish};
use crate::ui::{self, Replies};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", value_parser = port)]
    port: Option<u16>,
}

fn port(text: &str) -> Result<u16> {
    within(text, "a port", 1024..=u16::MAX)
}

pub fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let (desk, host, offered) = (Arc::new(Desk::default()), settings.host(), settings.clone());
    let choices = Box::new(move || choices(&offered));
    let site = Site { desk: desk.clone(), runs: runs::folder()?, choices };
    let address = site.serve(args.port, host.clone())?;
    host.notice(
        "Open this address in a browser. Whoever has it can run code as you. Ctrl-C stops.",
    );
    ui::print(&format!("{address}\n"));

    let mut next = desk.next();
    while let Some(model) = next.as_ref().map(|(_, wish, _)| wish.model.clone()) {
        let mut settings = settings.clone();
        if !model.is_empty() {
            settings.model = Some(Wanted { name: model.clone(), by_project: false });
        }
        // It stays loaded until a run wants another.
        let mut shelf = Shelf::new(&settings);
        while let Some((job, wish, switch)) = next.take_if(|(_, wish, _)| wish.model == model) {
            let watcher = Watcher::new(desk.clone(), job, settings.terminal(Replies::Hidden));
            watcher.end(grant(wish, &settings, &mut shelf, switch.with_observer(watcher.clone())));
            next = desk.next();
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn grant(wish: Wish, settings: &Settings, shelf: &mut Shelf, host: Host) -> Result<()> {
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let lineup = Lineup::read(Order {
        crew: given(&wish.crew),
        requirement: crate::text::decode(wish.goal.trim().as_bytes())?,
        inputs: wish.inputs,
        checks: given(&wish.check).into_iter().collect(),
        ..Order::default()
    })?;
    let launch = Launch { sitting: &Sitting::default(), settings, is_build: false };
    let folder = given(&wish.folder).map(expand_home);
    let folder = folder.as_deref();
    shelf.start_over(&host);
    let place = match lineup.works_on_project() {
        true => Place::Project(folder.unwrap_or(Path::new("."))),
        false => Place::New(folder),
    };
    launch.work_with(lineup, place, shelf, host)?;
    Ok(())
}

fn choices(settings: &Settings) -> Result<Choices> {
    let offer = |name: String| match crews::read(&name) {
        Ok(crew) => CrewChoice {
            name,
            inputs: crew.missing(&Inputs::new()).into_iter().map(Into::into).collect(),
            description: crew.description,
            works_on_project: crew.works_on_project,
        },
        Err(error) => CrewChoice { name, description: format!("{error:#}"), ..Default::default() },
    };
    let store = Store::from_env(settings.offline)?;
    let models = store.names().into_iter().filter(|(name, _)| !store.is_embedder(name));
    Ok(Choices {
        crews: crews::names()
            .into_iter()
            .filter(|name| name != chat::DEFAULT_CREW)
            .map(offer)
            .collect(),
        models: models.collect(),
        model: settings.model.as_ref().map(|model| model.name.clone()),
    })
}
