//! The task that yields files: asking for one whole file at a time, and saving it.

use anyhow::Result;

use super::Job;
use super::conversation::Conversation;
use super::definition::{Member, Task, Writing};
use super::guard;
use super::metered::Metered;
use super::plan::Plan;
use super::trial::{Copy, Files};
use crate::agent::{Agent, FileTask, NoFile};
use crate::chat::{ChatModel, ContextOverflow, Message, fence};
use crate::event::{Event, Host};
use crate::text;
use crate::tools::Toolbox;
use crate::workspace::Workspace;

/// A file may count on one part in this many of the context.
const FILE_SHARE: usize = 4;

/// A file's text, or why the reply is of no use.
pub type Answer = Result<String, String>;

pub struct Writer<'a, 'model> {
    pub model: &'a mut Metered<'model>,
    pub conversation: &'a mut Conversation,
    pub member: &'a Member,
    pub task: &'a Task,
    pub writing: &'a Writing,
    pub plan: &'a Plan,
    pub job: &'a Job,
    pub project: &'a Workspace,
    pub host: &'a Host,
}

/// One request for a file.
pub struct Order<'a> {
    pub path: &'a str,
    pub prompt: &'a str,
    /// The file's first lines, already written.
    pub start: &'a str,
    pub max_calls: usize,
    /// How often it has been asked for in vain.
    pub retries: usize,
}

impl Writer<'_, '_> {
    /// Writes and saves the planned files, up to the first for which no usable reply comes.
    pub fn draft(&mut self) -> Result<Files> {
        let mut files = Files::new();
        for path in self.plan.paths() {
            let Some(text) = self.draft_file(path, &files)? else { break };
            self.save(path, &text)?;
            files.insert(path.into(), text);
        }
        Ok(files)
    }

    fn draft_file(&mut self, path: &str, files: &Files) -> Result<Option<String>> {
        let (prompt, start) = self.instructions(path, files)?;
        for retries in 0..=self.member.max_retry_limit {
            self.announce(format!("writing {path}"));
            let order = Order { path, prompt: &prompt, start: &start, max_calls: 0, retries };
            match self.ask(&order, files)? {
                Ok(text) => return Ok(Some(text)),
                Err(why) => self.host.notice(format!("{path} was not saved: {why}")),
            }
        }
        Ok(None)
    }

    /// Asks for a file as if for the first time. A model that sees its own mistake tends to copy it.
    pub fn redraft(&mut self, path: &str, files: &Files, retries: usize) -> Result<Answer> {
        let earlier: Vec<_> = self.plan.paths().into_iter().take_while(|it| *it != path).collect();
        self.recap(&earlier, files, 0)?;
        let (prompt, start) = self.instructions(path, files)?;
        self.ask(&Order { path, prompt: &prompt, start: &start, max_calls: 0, retries }, files)
    }

    /// Shows the writer `files` in place of all that it has written.
    pub fn start_from(&mut self, files: &Files) -> Result<()> {
        self.recap(&self.plan.paths(), files, 0).map(drop)
    }

    /// The prompt for a file's first draft, and its first lines.
    fn instructions(&self, path: &str, files: &Files) -> Result<(String, String)> {
        let (language, conventions) =
            (self.job.requirement.language, self.job.requirement.conventions);
        let ask = |prompt, advice| self.task.ask(prompt, &[("path", path), ("advice", advice)]);
        if !self.plan.is_test(path) {
            let mut advice = conventions.code_advice.clone();
            if path == self.plan.entry {
                advice +=
                    &format!(" {}", conventions.entry_advice.fill(&[("run", &self.plan.run)])?);
            }
            return Ok((ask(&self.task.description, &advice)?, String::new()));
        }
        // Another extension means another dialect, such as ES modules.
        let start = if path.ends_with(&format!(".{}", language.extensions[0])) {
            let sources = self.plan.sources.iter().map(|it| (&*it.path, &*files[&it.path]));
            conventions.test_opening(sources)?
        } else {
            String::new()
        };
        Ok((ask(&self.writing.tests, &language.test_hint)?, start))
    }

    /// Asks once. The conversation keeps the turn only if it gave a file.
    pub fn ask(&mut self, order: &Order, files: &Files) -> Result<Answer> {
        let Order { path, start, max_calls, .. } = *order;
        let max_tokens = match self.plan.is_test(path) {
            true => self.writing.max_test_tokens,
            false => self.writing.max_tokens,
        };
        self.make_room(order, files, max_tokens)?;
        let prompt = self.conversation.addressed(&self.member.persona(), order.prompt);
        let (temperature, sequence) = self.model.sampling(order.retries);
        let language = &self.job.requirement.language.fence;
        let task = FileTask {
            prompt: &prompt,
            path,
            language,
            start,
            max_tokens: Some(max_tokens),
            max_calls,
            temperature,
            sequence,
        };

        let copy = Copy::new(files, self.job, self.job.limits)?;
        let toolbox = Toolbox::new(&copy.workspace, &copy.sandbox).only(&self.member.tools)?;
        let mut messages = self.conversation.messages().to_vec();
        let answer =
            match Agent::new(self.model, &toolbox, self.host).write_file(&mut messages, &task) {
                Ok(Ok(text)) => self.accept(path, &text, files),
                Ok(Err(NoFile::CutOff)) => Err(format!(
                    "the reply was cut off, at {max_tokens} tokens or the end of the context"
                )),
                Ok(Err(why)) => Err(why.to_string()),
                Err(error) if error.is::<ContextOverflow>() => Err(error.to_string()),
                Err(error) => return Err(error),
            };
        if answer.is_ok() {
            self.conversation.grow_to(messages);
        }
        Ok(answer)
    }

    /// The text as it is to be saved.
    fn accept(&self, path: &str, text: &str, files: &Files) -> Answer {
        let text = text::decode(text.replace('\r', "").as_bytes()).map_err(|_| "it is not text")?;
        let text = format!("{}\n", text.trim_start_matches('\n').trim_end());
        let old = files.get(path).map_or("", String::as_str);
        let refuse = if self.plan.is_test(path) { guard::refuse_tests } else { guard::refuse_code };
        refuse(self.job.requirement.conventions, old, &text).map_or(Ok(text), |why| Err(why.into()))
    }

    /// Rebuilds the conversation from `files` if the order and its reply would not fit.
    fn make_room(&mut self, order: &Order, files: &Files, max_tokens: usize) -> Result<()> {
        let old = self.model.count_tokens(files.get(order.path).map_or("", String::as_str))?;
        let reply = (self.model.context() / FILE_SHARE).max(old + old / 4).min(max_tokens);
        let prompt = format!("{}\n{}", self.member.persona(), order.prompt);
        let tokens = self.model.count_tokens(&prompt)? + reply;
        if self.conversation.has_room(self.model, tokens)? {
            return Ok(());
        }

        let mut paths = self.plan.paths();
        paths.retain(|path| files.contains_key(*path));
        paths.sort_by_key(|path| *path == order.path);
        let added = self.recap(&paths, files, tokens)?;
        let left_out = paths.iter().zip(added).filter(|(_, added)| !added);
        let left_out: Vec<_> = left_out.map(|(path, _)| *path).collect();
        let mut notice =
            "the context is full, so the writer starts afresh from the plan and the files"
                .to_owned();
        if !left_out.is_empty() {
            notice += &format!(
                ", without the text of {}; a larger --context would help",
                left_out.join(", ")
            );
        }
        self.host.notice(notice);
        Ok(())
    }

    /// Makes the conversation the plan and then those of `paths` that leave room for `tokens`
    /// more. Says of each whether it is there.
    fn recap(&mut self, paths: &[&str], files: &Files, tokens: usize) -> Result<Vec<bool>> {
        let exchanges = paths.iter().map(|&path| {
            let request = self.writing.recap.fill(&[("path", path)])?;
            let file = fence::wrap(&self.job.requirement.language.fence, &files[path]);
            Ok([Message::user(request), Message::assistant(file)])
        });
        self.conversation.rebuild(self.model, exchanges.collect::<Result<_>>()?, tokens)
    }

    pub fn save(&mut self, path: &str, text: &str) -> Result<()> {
        let sandbox = (self.job.sandbox)(self.project, self.job.limits);
        let toolbox = Toolbox::new(self.project, &sandbox).only(&self.member.tools)?;
        Agent::new(self.model, &toolbox, self.host).save(path, text)
    }

    pub fn announce(&self, activity: String) {
        self.host.emit(Event::Agent { role: self.member.role.clone(), activity });
    }
}
