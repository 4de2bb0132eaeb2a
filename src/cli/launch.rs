//! Sets a crew to work, and after it those that are chained to it. All that can be wrong with
//! their files, or needs consent, comes up before a model loads.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;
use url::Url;

use super::place::Place;
use super::shelf::Shelf;
use super::{Settings, crews, runs, sources};
use crate::crew::{
    Crew, Directory, Folder, Job, Means, Models, Order, Requirement, SERVERS, Verb, last_result,
};
use crate::event::{Host, Outcome};
use crate::tools::mcp::Server;
use crate::tools::web::{Allowed, Web};
use crate::workspace::{Sandbox, Workspace};

/// What holds for this time only, and not for a later `resume`.
#[derive(Default, clap::Args)]
pub struct Sitting {
    /// Stop with the best attempt after this long, such as 90, 90s, 10m or 1h
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub max_time: Option<Duration>,
    /// Apply a change without asking, even if it has not passed its checks
    #[arg(long)]
    pub apply_anyway: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub json: bool,
    /// An MCP server that somebody else's crew or project may start; may be repeated
    #[arg(long = "allow-server", value_name = "NAME")]
    pub servers: Vec<String>,
}

fn time(text: &str) -> Result<Duration> {
    let seconds = text
        .parse()
        .or_else(|_| text.to_lowercase().parse().map(|it: SignedDuration| it.as_secs_f64()));
    let seconds = seconds.ok().filter(|seconds| (0.001..=604_800.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .context("give a time of up to a week, such as 90s, 10m or 1h")
}

/// An order and the crews that it names: its own, and then those that are chained to it.
pub struct Lineup {
    pub order: Order,
    crews: Vec<Crew>,
}

impl Lineup {
    /// The order then names each crew by what finds it again from any folder.
    pub fn read(mut order: Order) -> Result<Self> {
        order.crew = Some(order.crew_address().into());
        let mut crews = Vec::new();
        for wanted in order.crew.iter_mut().chain(&mut order.chain) {
            let sheets = crews::find(wanted)?;
            let crew = Crew::prepare(&sheets, &order.requirement, &order.inputs)?;
            ensure!(
                crews.is_empty() || crew.works_on_project || crew.build().is_none(),
                "the crew {wanted} needs an empty folder, so it cannot follow another"
            );
            *wanted = sheets.address();
            crews.push(crew);
        }
        ensure!(
            order.checks.is_empty() || crews[0].last_checked().is_some(),
            "the crew {} writes no file for your check to try; give a task an output_file",
            crews[0].name
        );
        Ok(Self { order, crews })
    }

    pub fn works_on_project(&self) -> bool {
        self.crews[0].works_on_project
    }
}

pub struct Launch<'a> {
    pub sitting: &'a Sitting,
    pub settings: &'a Settings,
    /// Whether the user typed `build` or `change`.
    pub is_build: bool,
}

struct Ready {
    crew: Crew,
    servers: Vec<(Server, bool)>,
}

impl Launch<'_> {
    pub fn work(&self, lineup: Lineup, place: Place) -> Result<ExitCode> {
        let settings = self.settings;
        let host = if self.sitting.json { settings.json_host() } else { settings.host() };
        let outcome = self.work_with(lineup, place, &mut Shelf::new(settings), host)?;
        Ok(if outcome.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// With models that may be loaded already. Returns how the last crew that ran ended.
    pub fn work_with(
        &self,
        Lineup { order, crews }: Lineup,
        place: Place,
        shelf: &mut Shelf,
        host: Host,
    ) -> Result<Outcome> {
        let (settings, mut order) = (self.settings, place.admit(order, &crews[0])?);
        let mut requirement = order.read(&crews[0], &host)?;
        let prepare = |(index, crew)| self.prepare(crew, index == 0, &order, &host);
        let all: Vec<_> = crews.into_iter().enumerate().map(prepare).collect::<Result<_>>()?;
        // Tried now to fail early, and let go, so that a kill during a download leaves no folder.
        drop(place.claim()?);
        all.iter().try_for_each(|ready| shelf.stock(&ready.crew, &host))?;
        if let Some(member) = all[0].crew.tasks.iter().find_map(|task| all[0].crew.member_for(task))
        {
            shelf.get(member.model.as_deref(), &host)?;
        }

        let (mut folder, mut resumed) = place.claim()?;
        let named = settings
            .model
            .as_ref()
            .map(|model| &*model.name)
            .or(shelf.default_name())
            .unwrap_or_default();
        order.model =
            dunce::canonicalize(named).map_or(named.into(), |path| path.to_string_lossy().into());
        order.folder = Workspace::open(folder.path())?.root().into();
        order.made_folder = folder.is_new();
        let mut all = all.into_iter().peekable();
        loop {
            let Ready { crew, servers } = all.next().expect("a crew was seen to follow");
            let job = self.job(order, requirement, folder, servers)?;
            let outcome = crew.run(shelf, &job, resumed.take(), &host)?;
            if !outcome.is_success() {
                all.peek().inspect(|next| {
                    host.notice(format!("the chain stops here, before {}", next.crew.name))
                });
                return Ok(outcome);
            }
            let Some(next) = all.peek() else { return Ok(outcome) };
            (order, folder) = (follow(job.order, &outcome), job.folder);
            requirement = order.read(&next.crew, &host)?;
        }
    }

    pub fn job(
        &self,
        mut order: Order,
        requirement: Requirement,
        folder: Folder,
        servers: Vec<(Server, bool)>,
    ) -> Result<Job> {
        let settings = self.settings;
        order.language = requirement.language_name().into();
        Ok(Job {
            means: Means { web: self.web(&order), servers, memory: settings.memory(&order.home)? },
            test_command: settings.test_command(folder.path())?,
            applies_anyway: self.sitting.apply_anyway,
            order,
            requirement,
            folder,
            temperature: settings.temperature,
            max_time: self.sitting.max_time,
            limits: settings.limits(),
            confine: Sandbox::new,
            runs: runs::folder()?,
        })
    }

    fn prepare(&self, crew: Crew, is_first: bool, order: &Order, host: &Host) -> Result<Ready> {
        if let Some(folder) = crew.folder.as_ref().filter(|_| crew.is_trusted) {
            host.notice(format!("using your crew in {}", folder.display()));
        }
        crew.notes.iter().for_each(|note| host.notice(note));
        if order.chain.is_empty() {
            let unused = order.inputs.keys().filter(|name| !crew.inputs.contains_key(*name));
            unused.for_each(|name| {
                host.notice(format!(
                    "the crew has no placeholder {{{name}}}, so that input does nothing"
                ))
            });
        }
        crew.consent_to_checks(self.is_build && is_first, host)?;
        Ok(Ready { servers: self.servers(&crew, &order.home, host)?, crew })
    }

    pub fn servers(&self, crew: &Crew, project: &Path, host: &Host) -> Result<Vec<(Server, bool)>> {
        let own_file = sources::own_folder().map(|folder| folder.join(SERVERS));
        let directory = Directory {
            own_file: own_file.as_deref(),
            project,
            allowed: &self.sitting.servers,
            is_offline: self.settings.offline,
        };
        crew.servers(&directory, host)
    }

    /// An address that the user gives as an input is one that they allow.
    fn web(&self, order: &Order) -> Web {
        let typed =
            order.inputs.values().filter(|value| Url::parse(value).is_ok_and(|it| it.has_host()));
        let mut allowed = self.settings.hosts.clone();
        allowed.extend(typed.filter_map(|url| url.parse::<Allowed>().ok()));
        allowed.retain(|it| !self.settings.offline || it.is_this_machine());
        Web { allowed }
    }
}

/// The order for the next crew in the chain.
fn follow(mut order: Order, outcome: &Outcome) -> Order {
    Order {
        crew: Some(order.chain.remove(0)),
        verb: Verb::Change,
        is_crews_folder: !order.holds_users_files(),
        made_folder: false,
        home: order.folder.clone(),
        checks: Vec::new(),
        handed: last_result(outcome).unwrap_or_default(),
        ..order
    }
}
