//! Finds a crew's files: the user's own, those built in, or a folder such as a CrewAI project.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use devcrew_common::text;
use devcrew_sandbox::ProjectDir;

use super::SERVERS;
use super::crewai_python;
use super::mapping::MappingEntry;

const YAML: [&str; 3] = ["crew", "agents", "tasks"];
const MAX_BYTES: usize = 1 << 20;
/// Of agents, and of tasks.
const MAX_ENTRIES: usize = 200;

macro_rules! built_in {
    ($name:literal, agents of $agents:literal) => {
        ($name, [
            include_str!(concat!("../builtin/", $name, "/crew.yaml")),
            include_str!(concat!("../builtin/", $agents, "/agents.yaml")),
            include_str!(concat!("../builtin/", $name, "/tasks.yaml")),
        ])
    };
    ($name:literal) => {
        built_in!($name, agents of $name)
    };
}

const BUILT_IN: [(&str, [&str; 3]); 11] = [
    built_in!("build"),
    built_in!("change", agents of "build"),
    built_in!("chat"),
    built_in!("guide"),
    built_in!("engineering"),
    built_in!("research"),
    built_in!("safety"),
    built_in!("ops"),
    built_in!("react"),
    built_in!("plc"),
    built_in!("vision"),
];

/// A crew's files, parsed but not yet understood.
#[derive(Clone, Debug, Default)]
pub struct CrewFiles {
    pub name: String,
    /// Absolute. `None` if it is built in.
    pub folder: Option<PathBuf>,
    /// Whether it is built in or among the user's own, and so cannot have come with a clone.
    pub is_trusted: bool,
    /// Whether its name alone finds it.
    is_named: bool,
    /// The folder that was named, which no link of a stranger's may lead out of.
    root: PathBuf,
    /// Each file's path within the folder, and its text.
    pub files: Vec<(String, String)>,
    pub(super) notes: Vec<String>,
    pub(super) crew: MappingEntry,
    pub(super) agents: Vec<MappingEntry>,
    pub(super) tasks: Vec<MappingEntry>,
}

impl CrewFiles {
    /// Those that are built in, and then the folders in `own`.
    pub fn names(own: Option<&Path>) -> Vec<String> {
        let mut names: Vec<_> = BUILT_IN.iter().map(|(name, _)| name.to_string()).collect();
        let own = own
            .into_iter()
            .flat_map(subfolders)
            .filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()));
        let own: Vec<_> = own.filter(|name| !names.contains(name)).collect();
        names.extend(own);
        names
    }

    /// A name is looked for in `own` and then among those built in. Only then is it taken for a
    /// folder, so that none in a project can stand in for a crew that the user knows.
    pub fn find(wanted: &str, own: Option<&Path>) -> Result<Self> {
        let is_wanted = |name: &str| name.eq_ignore_ascii_case(wanted);
        let mut folders = own.into_iter().flat_map(subfolders);
        if let Some(folder) =
            folders.find(|it| it.file_name().and_then(|it| it.to_str()).is_some_and(is_wanted))
        {
            return Ok(Self { is_named: true, ..Self::read(&folder, true)? });
        }
        if let Some((name, texts)) = BUILT_IN.iter().find(|(name, _)| is_wanted(name)) {
            let files = YAML
                .iter()
                .zip(texts)
                .map(|(file, text)| (format!("{file}.yaml"), text.to_string()));
            let crew_files = Self {
                name: name.to_string(),
                is_trusted: true,
                files: files.collect(),
                ..Self::default()
            };
            return crew_files.parse_yaml(Path::new(name));
        }
        let path = Path::new(wanted);
        ensure!(
            path.exists(),
            "there is no crew or folder {wanted:?}; `devcrew-local crews` lists the crews"
        );
        let folder = path.parent().filter(|_| path.is_file()).unwrap_or(path);
        let root = if folder.is_empty() { Path::new(".") } else { folder };
        let own = own.and_then(|own| dunce::canonicalize(own).ok());
        let real = dunce::canonicalize(root)?;
        let mut crew_files =
            Self::read(root, own.as_ref().is_some_and(|own| real.starts_with(own)))?;
        crew_files.is_named = own.map(|own| own.join(&crew_files.name)) == crew_files.folder;
        Ok(crew_files)
    }

    pub fn is_built_in(&self) -> bool {
        self.folder.is_none()
    }

    /// What finds it again from any folder.
    pub fn address(&self) -> String {
        if self.is_named || self.is_built_in() {
            self.name.clone()
        } else {
            self.root.to_string_lossy().into()
        }
    }

    /// Writes its files into a folder that is new or empty.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        let is_free = !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
        ensure!(
            is_free,
            "{} already holds files; edit those, or name another folder",
            folder.display()
        );
        let copy = ProjectDir::create(folder)?;
        if let Some(servers) =
            self.folder.as_ref().map(|it| it.join(SERVERS)).filter(|it| it.is_file())
        {
            copy.write(SERVERS, &text::read(&servers)?)?;
        }
        self.files.iter().try_for_each(|(name, text)| copy.write(name, text))
    }

    fn read(root: &Path, is_trusted: bool) -> Result<Self> {
        let whole = std::path::absolute(root)?;
        let name =
            whole.iter().rfind(|name| *name != "config").map(|it| it.to_string_lossy().into());
        let folder = locate(root)?;
        let mut crew_files = Self {
            name: name.unwrap_or_default(),
            folder: Some(dunce::canonicalize(&folder)?),
            root: dunce::canonicalize(root)?,
            is_trusted,
            ..Self::default()
        };
        crew_files.refuse_way_out(&folder.join(SERVERS))?;
        if let Some(file) = find_file(&folder, "crew", ["jsonc", "json"]) {
            return crew_files.read_json(&folder, &file);
        }
        for stem in YAML {
            match find_file(&folder, stem, ["yaml", "yml"]) {
                Some(file) => drop(crew_files.load(&folder, file)?),
                None => ensure!(stem != "tasks", "{} has no tasks.yaml", folder.display()),
            }
        }
        Ok(crew_files.parse_yaml(&folder)?.with_python(&folder.join("../crew.py")))
    }

    /// Takes from a CrewAI project's code who does which task, and notes what else is only there.
    fn with_python(mut self, file: &Path) -> Self {
        let is_readable = file.is_file() && (self.is_trusted || !file.is_symlink());
        let code = is_readable.then(|| text::read(file).ok()).flatten().unwrap_or_default();
        let agents = crewai_python::agents_by_task(&code);
        for task in &mut self.tasks {
            let agent = agents
                .get(&*task.name)
                .filter(|name| self.agents.iter().any(|it| it.name == **name));
            agent.into_iter().for_each(|name| task.set_default("agent", name));
        }
        self.notes.extend(crewai_python::settings(&code).map(|(line, key)| {
            format!(
                "{}:{line}: no Python is run, so `{key}` is not set; set it in the YAML",
                file.display()
            )
        }));
        self
    }

    fn parse_yaml(mut self, folder: &Path) -> Result<Self> {
        for (name, text) in &self.files {
            let file = folder.join(name).display().to_string();
            match name.to_lowercase().split('.').next() {
                Some("agents") => self.agents = MappingEntry::all_from_yaml(&file, text)?,
                Some("tasks") => self.tasks = MappingEntry::all_from_yaml(&file, text)?,
                _ => self.crew = MappingEntry::from_yaml(&file, text)?,
            }
        }
        self.check_size(self.agents.len())?;
        Ok(self)
    }

    fn check_size(&self, agents: usize) -> Result<()> {
        let (name, tasks) = (&self.name, self.tasks.len());
        ensure!(
            (1..=MAX_ENTRIES).contains(&tasks),
            "the crew {name} has {tasks} tasks; give it 1 to {MAX_ENTRIES}"
        );
        ensure!(
            agents <= MAX_ENTRIES,
            "the crew {name} has {agents} agents; give it {MAX_ENTRIES} at most"
        );
        Ok(())
    }

    /// As `crewai create crew` writes it: the tasks in one file, and each agent in its own.
    fn read_json(mut self, folder: &Path, file: &str) -> Result<Self> {
        let (shown, text) = self.load(folder, file.into())?;
        (self.crew, self.tasks) = MappingEntry::from_json(&shown, "", &text)?;
        let names = self.crew.or_default::<Vec<String>>("agents")?;
        self.check_size(names.len())?;
        for name in names {
            let file = find_file(&folder.join("agents"), &name, ["jsonc", "json"]);
            let file = file.with_context(|| {
                format!("{}: there is no agents/{name}.jsonc", self.crew.place("agents"))
            })?;
            let (shown, text) = self.load(folder, format!("agents/{file}"))?;
            self.agents.push(MappingEntry::from_json(&shown, &name, &text)?.0);
        }
        Ok(self)
    }

    /// Keeps a file, and gives its path as messages show it, and its text.
    fn load(&mut self, folder: &Path, name: String) -> Result<(String, String)> {
        let path = folder.join(&name);
        self.refuse_way_out(&path)?;
        let text = text::read(&path)?;
        ensure!(
            text.len() <= MAX_BYTES,
            "{} is over {} MiB; split the crew",
            path.display(),
            MAX_BYTES >> 20
        );
        self.files.push((name, text.clone()));
        Ok((path.display().to_string(), text))
    }

    fn refuse_way_out(&self, file: &Path) -> Result<()> {
        let leads_out = dunce::canonicalize(file).is_ok_and(|real| !real.starts_with(&self.root));
        ensure!(
            self.is_trusted || !leads_out,
            "a link leads from {} out of {}; put a copy of the file in its place",
            file.display(),
            self.root.display()
        );
        Ok(())
    }
}

/// The folder itself, or where a CrewAI project keeps its crew.
fn locate(root: &Path) -> Result<PathBuf> {
    let is_crew = |folder: &PathBuf| {
        let yaml = ["agents", "tasks"]
            .into_iter()
            .find_map(|stem| find_file(folder, stem, ["yaml", "yml"]));
        yaml.or_else(|| find_file(folder, "crew", ["jsonc", "json"])).is_some()
    };
    if let Some(folder) = [root.into(), root.join("config")].into_iter().find(is_crew) {
        return Ok(folder);
    }
    let packages = subfolders(&root.join("src"));
    let crews = packages.iter().flat_map(|package| subfolders(&package.join("crews")));
    let found: Vec<_> =
        packages.iter().cloned().chain(crews).map(|it| it.join("config")).filter(is_crew).collect();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => bail!(
            "{} holds no tasks.yaml or crew.jsonc; `devcrew-local crews copy` gives a crew to start from",
            root.display()
        ),
        several => {
            let list: String = several.iter().map(|it| format!("\n  {}", it.display())).collect();
            bail!("{} holds several crews; name one of them:{list}", root.display())
        }
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

/// The name of a regular file, in whatever letter case it has.
fn find_file(folder: &Path, stem: &str, extensions: [&str; 2]) -> Option<String> {
    let entries = fs::read_dir(folder).ok()?.flatten().filter(|entry| entry.path().is_file());
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let with = |extension| {
        names.iter().filter(|it| it.eq_ignore_ascii_case(&format!("{stem}.{extension}"))).max()
    };
    extensions.into_iter().find_map(with).cloned()
}
