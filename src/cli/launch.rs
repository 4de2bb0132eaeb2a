//! Sets a crew to work, and after it those that are chained to it. All that can be wrong with
//! their files, or needs consent, comes up before a model loads.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use url::Url;

use super::shelf::Shelf;
use super::work::Sitting;
use super::{Settings, crews, runs, sources};
use crate::crew::{
    Crew, Directory, Folder, Job, Means, Models, Order, Record, Requirement, SERVERS, Verb,
};
use crate::event::{Host, Outcome};
use crate::text;
use crate::tools::mcp::Server;
use crate::tools::web::{Allowed, Web};
use crate::workspace::{Sandbox, Workspace};

/// The folder to work in, and the record to go on with.
pub type Claim<'a> = &'a dyn Fn() -> Result<(Folder, Option<Record>)>;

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
    pub fn work(&self, order: Order, claim: Claim) -> Result<ExitCode> {
        let settings = self.settings;
        let host = if self.sitting.json { settings.json_host() } else { settings.host() };
        let outcome = self.work_with(order, claim, &mut Shelf::new(settings), host)?;
        Ok(if outcome.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// With models that may be loaded already. Returns how the last crew that ran ended.
    pub fn work_with(
        &self,
        mut order: Order,
        claim: Claim,
        shelf: &mut Shelf,
        host: Host,
    ) -> Result<Outcome> {
        let settings = self.settings;
        if order.verb == Verb::Change {
            order.home = order.folder.clone();
        } else if !order.home.is_dir() {
            order.home = Workspace::open(Path::new("."))?.root().into();
        }
        let first = self.prepare(order.crew_address(), &order, &host)?;
        let mut requirement = order.read(&first.crew, &host)?;
        ensure!(
            order.checks.is_empty() || first.crew.last_checked().is_some(),
            "the crew {} writes no file for --check to try; give a task an output_file",
            first.crew.name
        );
        let mut all = vec![first];
        for address in &order.chain {
            let next = self.prepare(address, &order, &host)?;
            ensure!(
                next.crew.works_on_project || next.crew.build().is_none(),
                "the crew {address} needs an empty folder, so it cannot follow another"
            );
            all.push(next);
        }
        // Tried now to fail early, and let go, so that a kill during a download leaves no folder.
        drop(claim()?);
        all.iter().try_for_each(|ready| shelf.stock(&ready.crew, &host))?;
        if let Some(member) = all[0].crew.tasks.iter().find_map(|task| all[0].crew.member_for(task))
        {
            shelf.get(member.model.as_deref(), &host)?;
        }

        let (mut folder, mut resumed) = claim()?;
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

    fn prepare(&self, address: &str, order: &Order, host: &Host) -> Result<Ready> {
        let sheets = crews::find(address)?;
        let crew = Crew::prepare(&sheets, &order.requirement, &order.inputs)?;
        if let Some(folder) = sheets.folder.as_ref().filter(|_| sheets.is_trusted) {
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
        crew.consent_to_checks(self.is_build && address == order.crew_address(), host)?;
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
    let last_page = outcome.crew.as_ref().and_then(|crew| crew.tasks.last()?.page.as_ref());
    Order {
        crew: Some(order.chain.remove(0)),
        verb: Verb::Change,
        is_crews_folder: !order.holds_users_files(),
        made_folder: false,
        home: order.folder.clone(),
        checks: Vec::new(),
        handed: last_page.and_then(|page| text::read(Path::new(page)).ok()).unwrap_or_default(),
        ..order
    }
}
