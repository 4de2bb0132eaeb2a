//! Sets a crew to work, and after it those that are chained to it. All that can be wrong with
//! their files, or needs consent, comes up before a model loads.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use devcrew_sandbox::{ProjectDir, Sandbox};
use jiff::SignedDuration;
use url::Url;

use super::model_pool::ModelPool;
use super::target_folder::TargetFolder;
use super::{Settings, crews, runs, setting_sources};
use crate::crew::{
    Capabilities, Crew, Job, LockedFolder, ModelProvider, RunMode, RunSpec, SERVERS,
    ServerRegistry, last_result,
};
use crate::event::Host;
use crate::outcome::Outcome;
use crate::tools::mcp::McpServer;
use crate::tools::web::{AllowedHost, WebClient};
use crate::verify::Language;

/// What holds for this time only, and not for a later `resume`.
#[derive(Default, clap::Args)]
pub struct LaunchArgs {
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
    #[arg(skip)]
    pub allows_more_packages: bool,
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

/// A spec and the crews that it names: its own, and then those that are chained to it.
pub struct CrewChain {
    pub spec: RunSpec,
    crews: Vec<Crew>,
}

impl CrewChain {
    /// The spec then names each crew by what finds it again from any folder.
    pub fn read(mut spec: RunSpec) -> Result<Self> {
        spec.crew = Some(spec.crew_address().into());
        let mut crews = Vec::new();
        for wanted in spec.crew.iter_mut().chain(&mut spec.chain) {
            let crew_files = crews::find(wanted)?;
            let crew = Crew::prepare(&crew_files, &spec.requirement, &spec.inputs)?;
            ensure!(
                crews.is_empty() || crew.works_on_project || crew.plan_tasks().is_none(),
                "the crew {wanted} needs an empty folder, so it cannot follow another"
            );
            *wanted = crew_files.address();
            crews.push(crew);
        }
        ensure!(
            spec.checks.is_empty() || crews[0].last_checked().is_some(),
            "the crew {} writes no file for your check to try; give a task an output_file",
            crews[0].name
        );
        Ok(Self { spec, crews })
    }

    pub fn works_on_project(&self) -> bool {
        self.crews[0].works_on_project
    }
}

pub struct Launcher<'a> {
    pub launch_args: &'a LaunchArgs,
    pub settings: &'a Settings,
    /// Whether the user typed `build` or `change`.
    pub is_build: bool,
}

struct PreparedCrew {
    crew: Crew,
    servers: Vec<(McpServer, bool)>,
}

impl Launcher<'_> {
    pub fn work(&self, chain: CrewChain, place: TargetFolder) -> Result<ExitCode> {
        let settings = self.settings;
        let host = if self.launch_args.json { settings.json_host() } else { settings.host() };
        let outcome = self.work_with(chain, place, &mut ModelPool::new(settings), host)?;
        Ok(if outcome.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// With models that may be loaded already. Returns how the last crew that ran ended.
    pub fn work_with(
        &self,
        CrewChain { spec, crews }: CrewChain,
        place: TargetFolder,
        model_pool: &mut ModelPool,
        host: Host,
    ) -> Result<Outcome> {
        let (settings, mut spec) = (self.settings, place.admit(spec, &crews[0])?);
        let mut language = spec.read(&crews[0], &host)?;
        let prepare = |(index, crew)| self.prepare(crew, index == 0, &spec, &host);
        let all: Vec<_> = crews.into_iter().enumerate().map(prepare).collect::<Result<_>>()?;
        // Tried now to fail early, and let go, so that a kill during a download leaves no folder.
        drop(place.claim()?);
        all.iter().try_for_each(|ready| model_pool.resolve(&ready.crew, &host))?;
        if let Some(member) = all[0].crew.tasks.iter().find_map(|task| all[0].crew.member_for(task))
        {
            model_pool.get(member.model.as_deref(), &host)?;
        }

        let (mut folder, mut resumed) = place.claim()?;
        let named = settings
            .model
            .as_ref()
            .map(|model| &*model.name)
            .or(model_pool.default_name())
            .unwrap_or_default();
        spec.model =
            dunce::canonicalize(named).map_or(named.into(), |path| path.to_string_lossy().into());
        spec.folder = ProjectDir::open(folder.path())?.root().into();
        spec.made_folder = folder.is_new();
        let mut all = all.into_iter().peekable();
        loop {
            let PreparedCrew { crew, servers } = all.next().expect("a crew was seen to follow");
            let job = self.job(spec, language, folder, servers)?;
            let outcome = crew.run(model_pool, &job, resumed.take(), &host)?;
            if !outcome.is_success() {
                all.peek().inspect(|next| {
                    host.notice(format!("the chain stops here, before {}", next.crew.name))
                });
                return Ok(outcome);
            }
            let Some(next) = all.peek() else { return Ok(outcome) };
            (spec, folder) = (follow(job.spec, &outcome), job.folder);
            language = spec.read(&next.crew, &host)?;
        }
    }

    pub fn job(
        &self,
        mut spec: RunSpec,
        language: &'static Language,
        folder: LockedFolder,
        servers: Vec<(McpServer, bool)>,
    ) -> Result<Job> {
        let settings = self.settings;
        spec.language = language.name.clone();
        Ok(Job {
            capabilities: Capabilities {
                web: self.web(&spec),
                servers,
                memory: settings.memory(&spec.home)?,
            },
            test_command: settings.test_command(folder.path())?,
            applies_anyway: self.launch_args.apply_anyway,
            allows_more_packages: self.launch_args.allows_more_packages,
            spec,
            language,
            folder,
            temperature: settings.temperature,
            max_time: self.launch_args.max_time,
            limits: settings.limits(),
            new_sandbox: Sandbox::new,
            runs: runs::folder()?,
        })
    }

    fn prepare(
        &self,
        crew: Crew,
        is_first: bool,
        spec: &RunSpec,
        host: &Host,
    ) -> Result<PreparedCrew> {
        if let Some(folder) = crew.folder.as_ref().filter(|_| crew.is_trusted) {
            host.notice(format!("using your crew in {}", folder.display()));
        }
        crew.notes.iter().for_each(|note| host.notice(note));
        if spec.chain.is_empty() {
            let unused = spec.inputs.keys().filter(|name| !crew.inputs.contains_key(*name));
            unused.for_each(|name| {
                host.notice(format!(
                    "the crew has no placeholder {{{name}}}, so that input does nothing"
                ))
            });
        }
        crew.consent_to_checks(self.is_build && is_first, host)?;
        Ok(PreparedCrew { servers: self.servers(&crew, &spec.home, host)?, crew })
    }

    pub fn servers(
        &self,
        crew: &Crew,
        project: &Path,
        host: &Host,
    ) -> Result<Vec<(McpServer, bool)>> {
        let own_file = setting_sources::own_folder().map(|folder| folder.join(SERVERS));
        let directory = ServerRegistry {
            own_file: own_file.as_deref(),
            project,
            allowed: &self.launch_args.servers,
            is_offline: self.settings.offline,
        };
        crew.servers(&directory, host)
    }

    /// An address that the user gives as an input is one that they allow.
    fn web(&self, spec: &RunSpec) -> WebClient {
        let typed =
            spec.inputs.values().filter(|value| Url::parse(value).is_ok_and(|it| it.has_host()));
        let mut allowed = self.settings.hosts.clone();
        allowed.extend(typed.filter_map(|url| url.parse::<AllowedHost>().ok()));
        allowed.retain(|it| !self.settings.offline || it.is_this_machine());
        WebClient { allowed }
    }
}

/// The spec for the next crew in the chain.
fn follow(mut spec: RunSpec, outcome: &Outcome) -> RunSpec {
    RunSpec {
        crew: Some(spec.chain.remove(0)),
        verb: RunMode::Change,
        is_crews_folder: !spec.holds_users_files(),
        made_folder: false,
        home: spec.folder.clone(),
        checks: Vec::new(),
        packages: Vec::new(),
        paths: Vec::new(),
        handed: last_result(outcome).unwrap_or_default(),
        ..spec
    }
}
