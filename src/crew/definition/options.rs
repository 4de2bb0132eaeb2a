//! The keys that only one kind of task has.

use anyhow::{Context, Result, ensure};
use devcrew_sandbox::relative_path;

use super::mapping::MappingEntry;
use super::reader::ConfigReader;
use super::{Task, TaskKind};
use crate::prompt::PromptTemplate;
use crate::review::{Category, PatternRule, Severity};

const MAX_STEPS: usize = 30;

#[derive(Debug)]
pub struct TextOptions {
    /// In place of the agent's.
    pub tools: Option<Vec<String>>,
    pub must_call: bool,
    pub max_tokens: usize,
    /// A file's first lines, already written.
    pub start: PromptTemplate,
    /// Whether the file is held to the goal's examples, and whether it must start.
    pub meets_examples: bool,
    pub must_start: bool,
    /// Whether only the last step is told the goal.
    pub defers_goal: bool,
    /// Other files that a failure may go back to.
    pub may_repair: Vec<String>,
    /// Whether every number in the answer must be in its prompt.
    pub is_grounded: bool,
    /// Whether each line of the answer becomes a note.
    pub remembers: bool,
    /// The task whose steps it runs for, what it asks after each, and the file that keeps all that.
    pub for_each: Option<String>,
    pub explain: Option<PromptTemplate>,
    pub transcript: Option<String>,
}

#[derive(Debug)]
pub struct DecompositionOptions {
    pub least: usize,
    pub most: usize,
    /// The first words of each.
    pub start: String,
    /// A regular expression for the file that each step names, if they name files.
    pub file: Option<String>,
}

#[derive(Debug)]
pub struct PlanOptions {
    /// These two open the conversation that all agents share.
    pub system: String,
    pub briefing: PromptTemplate,
    /// Asks for another plan after the user's notes.
    pub notes: PromptTemplate,
    /// Source files, unless the requirement names more.
    pub max_files: usize,
    /// Of one file.
    pub max_signatures: usize,
    /// In characters.
    pub max_line: usize,
}

/// The task's `description` asks for a source file, and these prompts for the rest.
#[derive(Debug)]
pub struct WriterOptions {
    pub tests: PromptTemplate,
    pub repair_code: PromptTemplate,
    pub repair_tests: PromptTemplate,
    pub revise: PromptTemplate,
    /// Stands before the signatures of a file whose text does not fit in the context.
    pub outline: PromptTemplate,
    /// Of one source file, and of one test file.
    pub max_tokens: usize,
    pub max_test_tokens: usize,
}

#[derive(Debug)]
pub struct AuditOptions {
    pub title: Option<String>,
    pub categories: Vec<Category>,
    pub fail_on: Option<Severity>,
    /// Findings are sorted under these: by their rule, or else by the agent.
    pub headings: Vec<String>,
    pub secrets_heading: Option<String>,
    pub rules: Vec<PatternRule>,
}

fn count(
    entry: &mut MappingEntry,
    key: &'static str,
    default: usize,
    most: usize,
) -> Result<usize> {
    let count = entry.get(key)?.unwrap_or(default);
    ensure!((1..=most).contains(&count), "{}: give a {key} from 1 to {most}", entry.place(key));
    Ok(count)
}

fn tokens(entry: &mut MappingEntry, key: &'static str) -> Result<usize> {
    count(entry, key, 4_000, 1 << 20)
}

impl TextOptions {
    pub(super) fn read(
        entry: &mut MappingEntry,
        earlier: &[Task],
        own: &[&str],
        reader: &mut ConfigReader,
    ) -> Result<Self> {
        let for_each = entry.get::<String>("for_each")?;
        let is_steps = |name: &String| {
            earlier.iter().any(|it| it.name == *name && matches!(it.kind, TaskKind::Steps(_)))
        };
        ensure!(
            for_each.as_ref().is_none_or(is_steps),
            "{}: name an earlier task of the kind steps",
            entry.place("for_each")
        );
        let mut paths = |key| -> Result<Vec<_>> {
            let (listed, place) =
                (entry.list::<String>(key)?.unwrap_or_default(), entry.place(key));
            let bind = |path: String| {
                let path = reader.bind(path.into(), place.clone(), &[], str::to_owned)?.fill(&[])?;
                relative_path(&path).context(place.clone())
            };
            listed.into_iter().map(bind).collect()
        };
        let (may_repair, transcript) = (paths("may_repair")?, paths("transcript")?.pop());
        let start = PromptTemplate::parse(&entry.or_default::<String>("start")?, true);
        Ok(Self {
            tools: reader.tools(entry)?,
            must_call: entry.or_default("must_call")?,
            max_tokens: tokens(entry, "max_tokens")?,
            start: reader.bind(start, entry.place("start"), own, str::to_owned)?,
            meets_examples: entry.or_default("meets_examples")?,
            defers_goal: entry.or_default("defers_goal")?,
            must_start: entry.or_default("must_start")?,
            is_grounded: entry.or_default("grounded")?,
            remembers: entry.or_default("remember")?,
            explain: reader.prompt(entry, "explain", own)?,
            may_repair,
            for_each,
            transcript,
        })
    }
}

impl DecompositionOptions {
    pub(super) fn read(entry: &mut MappingEntry) -> Result<Self> {
        let most = count(entry, "max_steps", 6, MAX_STEPS)?;
        let file = entry.get::<String>("file")?;
        if let Some(pattern) = &file {
            regex_syntax::parse(pattern).with_context(|| {
                format!("{}: file is no regular expression", entry.place("file"))
            })?;
        }
        Ok(Self {
            least: count(entry, "min_steps", 1, most)?,
            start: entry.or_default("start")?,
            most,
            file,
        })
    }
}

impl PlanOptions {
    pub(super) fn read(entry: &mut MappingEntry, reader: &mut ConfigReader) -> Result<Self> {
        Ok(Self {
            system: reader.needed_prompt(entry, "system", &[])?.fill(&[])?,
            briefing: reader.needed_prompt(entry, "briefing", &["requirement"])?,
            notes: reader.needed_prompt(entry, "notes", &["notes"])?,
            max_files: count(entry, "max_files", 12, 100)?,
            max_signatures: count(entry, "max_signatures", 12, 100)?,
            max_line: count(entry, "max_line", 200, 2_000)?,
        })
    }
}

impl WriterOptions {
    pub(super) fn read(entry: &mut MappingEntry, reader: &mut ConfigReader) -> Result<Self> {
        Ok(Self {
            tests: reader
                .prompt(entry, "tests", &["path", "advice", "requirement"])?
                .unwrap_or_default(),
            repair_code: reader.needed_prompt(entry, "repair_code", &["path", "failure"])?,
            repair_tests: reader.needed_prompt(entry, "repair_tests", &["path", "failure"])?,
            revise: reader.needed_prompt(entry, "revise", &["path", "findings"])?,
            outline: reader.prompt(entry, "outline", &["path"])?.unwrap_or_default(),
            max_tokens: tokens(entry, "max_tokens")?,
            max_test_tokens: tokens(entry, "max_test_tokens")?,
        })
    }
}

impl AuditOptions {
    /// Whether it asks for no more than a build's review does.
    pub(super) fn is_plain(&self) -> bool {
        self.fail_on.is_none()
            && self.categories.is_empty()
            && self.headings.is_empty()
            && self.rules.is_empty()
    }

    pub(super) fn read(entry: &mut MappingEntry) -> Result<Self> {
        Ok(Self {
            title: entry.get("title")?,
            categories: entry.list("categories")?.unwrap_or_default(),
            fail_on: entry.get("fail_on")?,
            headings: entry.or_default("headings")?,
            secrets_heading: entry.get("secrets_heading")?,
            rules: entry.or_default("rules")?,
        })
    }
}
