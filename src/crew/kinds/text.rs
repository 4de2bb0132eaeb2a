//! The task that yields a text or one file, as CrewAI's tasks do: once, or once for each step.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Map;

use super::judge::{Draft, Judge};
use super::{SYSTEM, program};
use crate::agent::{Agent, FileTask, NoAnswer, TextTask};
use crate::chat::{Message, ToolCall, fence};
use crate::crew::definition::{Answering, Member, Task};
use crate::crew::guard;
use crate::crew::metered::Metered;
use crate::crew::output::{Output, Step, show_file};
use crate::crew::run::{Halt, Run};
use crate::crew::search::{describe, time_for_candidates};
use crate::crew::writer::Answer;
use crate::event::{Event, Host, Verdict};
use crate::tools::{Rights, Site, Toolbox, notes};
use crate::verify::{formats, is_test_file, stem};
use crate::workspace::{Files, relative_path};

/// More repairs of one file at once would be the same ones again.
const MAX_VERSIONS: usize = 4;
const MAX_EXPLANATION_TOKENS: usize = 400;

pub fn text(run: &Run, task: &Task, answering: &Answering, host: &Host) -> Result<Halt> {
    let Some(planner) = &answering.for_each else {
        return run.perform(task, 0, host, || Answerer::answer(run, task, answering, None, host));
    };
    let plan = run.outputs_of(planner).pop().unwrap_or_default();
    for (index, step) in plan.steps.iter().enumerate() {
        let place = Some((index + 1, plan.steps.len(), step));
        let halt =
            run.perform(task, index, host, || Answerer::answer(run, task, answering, place, host))?;
        let pages: Vec<_> = run.outputs_of(&task.name).iter().map(Output::page).collect();
        if let Some(path) = answering.transcript.as_ref().filter(|_| pages.len() == index + 1) {
            let text = format!(
                "# {}\n\n{}\n\n{}\n{}",
                stem(path),
                run.job.order.requirement,
                plan.page(),
                pages.join("\n")
            );
            run.save(task, &Files::from([(path.clone(), text)]), host)?;
        }
        if halt.is_some() {
            return Ok(halt);
        }
    }
    Ok(None)
}

/// A step's number, the number of steps, and the step.
type Place<'a> = (usize, usize, &'a Step);

struct Answerer<'a, 'm> {
    run: &'a Run<'m>,
    answering: &'a Answering,
    member: &'a Member,
    model: Metered<'m>,
    toolbox: Toolbox<'a>,
    /// The task's `output_file`, and what that holds already if it is code.
    path: Option<String>,
    old: Option<String>,
    is_step: bool,
    /// The prompt, before the tools and after them.
    preface: String,
    request: String,
    start: String,
    host: &'a Host,
}

impl<'a, 'm> Answerer<'a, 'm> {
    fn answer(
        run: &'a Run<'m>,
        task: &'a Task,
        answering: &'a Answering,
        place: Option<Place>,
        host: &'a Host,
    ) -> Result<Output> {
        let (number, count, step) =
            place.map_or((1, 1, Step::default()), |(a, b, it)| (a, b, it.clone()));
        let values = [
            ("number", &*number.to_string()),
            ("step", &step.title),
            ("why", &step.why),
            ("file", &step.file),
        ];
        let path = task
            .output_file
            .as_ref()
            .map(|it| relative_path(it.fill(&values)?.trim()))
            .transpose()?;
        let code = path.clone().filter(|path| !formats::is_prose(path));
        let old = code.as_ref().map(|path| run.replaced(path)).transpose()?.flatten();
        let member = run.crew.member_for(task).context("a text needs an agent")?;
        let of_step = place.map(|_| format!("step {number} of {count}, ")).unwrap_or_default();
        let activity =
            path.as_ref().map_or(task.name.replace('_', " "), |path| format!("writing {path}"));
        host.emit(Event::Agent { role: member.role.clone(), activity: of_step + &activity });

        let model = run.meter.model_of(member, host)?;
        let mut preface = run.preface(task, code.as_deref(), &model, host)?;
        preface.extend(
            code.as_ref().zip(old.as_ref()).map(|(path, old)| show_file(path, old) + "\n\n"),
        );
        let mut answerer = Self {
            toolbox: run.toolbox(
                member,
                answering.tools.as_ref().unwrap_or(&member.tools),
                Rights::Everything,
                host,
            )?,
            preface: format!("{preface}{}\n", member.persona()),
            request: task.ask(&task.description, &values)?,
            start: answering.start.fill(&values)?,
            is_step: place.is_some(),
            run,
            answering,
            member,
            model,
            path,
            old,
            host,
        };
        let prompt = format!("{}{}", answerer.preface, answerer.request);
        let judge = Judge::new(run, task, answering, code.as_deref(), number == count, &prompt)?;
        let best = match answerer.first_draft()? {
            Ok(text) => {
                answerer.improve(answerer.weigh(&judge, text, Duration::MAX, host)?, &judge)?
            }
            Err(why) => return Ok(Output::failure(why)),
        };

        let mut output = answerer.conclude(&best, &judge)?;
        if let Some(explain) = answering.explain.as_ref().map(|it| it.fill(&values)).transpose()? {
            let heading =
                place.map_or(task.name.clone(), |_| format!("Step {number}: {}", step.title));
            output.text =
                format!("## {heading}\n\n{}\n\n{}", step.why, answerer.lesson(&best, &explain)?);
        }
        if answering.remembers && output.verdict.is_good() {
            answerer.remember(&mut output)?;
        }
        Ok(output)
    }

    fn code(&self) -> Option<&str> {
        self.path.as_deref().filter(|path| !formats::is_prose(path))
    }

    fn first_draft(&mut self) -> Result<Answer> {
        let (mut request, path, old) =
            (self.request.clone(), self.code().map(String::from), self.old.clone());
        let mut answer = Err(String::new());
        for retries in 0..=self.member.max_retry_limit {
            answer = self
                .ask(None, &request, path.as_deref().map(|it| (it, old.as_deref())), 1, retries)?
                .remove(0);
            match &answer {
                Ok(text) if self.is_step && Some(text) == old.as_ref() => {
                    self.host.notice("the step added nothing")
                }
                Ok(_) => break,
                Err(why) => {
                    self.host.notice(format!("attempt {} is of no use: {why}", retries + 1))
                }
            }
            if answer == Err(NoAnswer::CutOff.to_string()) {
                request = format!("{}\nKeep it short.", self.request);
            }
        }
        Ok(answer)
    }

    /// `count` versions of a `file`, given with its present text, or one text. With an `earlier`
    /// answer in sight, `request` follows that.
    fn ask(
        &mut self,
        earlier: Option<&str>,
        request: &str,
        file: Option<(&str, Option<&str>)>,
        count: usize,
        retries: usize,
    ) -> Result<Vec<Answer>> {
        let (mut history, mut preface) = (vec![Message::system(SYSTEM)], self.preface.as_str());
        if let Some(earlier) = earlier {
            let earlier = self
                .code()
                .map_or(earlier.into(), |it| fence::wrap(&formats::fence_label(it), earlier));
            history.extend([
                Message::user(format!("{preface}{}", self.request)),
                Message::assistant(earlier),
            ]);
            preface = "";
        }
        let (temperature, sequence) =
            if count > 1 { self.model.varied() } else { self.model.sampling(retries) };
        let (max_tokens, max_calls) = (Some(self.answering.max_tokens), self.member.max_iter);
        let is_own = file.is_some_and(|(path, _)| Some(path) == self.code());
        let mut agent = Agent::new(&mut self.model, &self.toolbox, self.host);
        let Some((path, old)) = file else {
            let must_call = self.answering.must_call && earlier.is_none();
            let task = TextTask {
                preface,
                prompt: request,
                max_tokens,
                max_calls,
                must_call,
                temperature,
                sequence,
            };
            return Ok(vec![
                agent.write_text(&history, &task)?.map(unwrapped).map_err(|why| why.to_string()),
            ]);
        };
        let (language, start) =
            (&formats::fence_label(path), if is_own { &self.start } else { "" });
        let task = FileTask {
            preface,
            prompt: request,
            path,
            language,
            start,
            max_tokens,
            max_calls,
            temperature,
            sequence,
        };
        let answers = match count {
            1 => vec![agent.write_file(&history, &task)?],
            _ => agent.write_versions(&history, &task, count)?,
        };
        let accept = |text: String| guard::accept(path, old.unwrap_or_default(), &text);
        Ok(answers
            .into_iter()
            .map(|answer| answer.map_err(|why| why.to_string()).and_then(accept))
            .collect())
    }

    fn weigh(&self, judge: &Judge, text: String, time: Duration, host: &Host) -> Result<Draft> {
        let mut files = judge.manifests.clone();
        files.extend(self.path.clone().map(|path| (path, format!("{}\n", text.trim_end()))));
        judge.weigh(text, files, time, host)
    }

    /// Gives failures back for as long as that pays. A version is kept only if it does better.
    fn improve(&mut self, mut best: Draft, judge: &Judge) -> Result<Draft> {
        let budget = self.run.job.budget(self.run.stage.borrow().is_confined()?);
        let others =
            self.answering.may_repair.iter().filter(|_| self.code().is_some()).cloned().map(Some);
        let suspects: Vec<_> = [self.code().map(String::from)].into_iter().chain(others).collect();
        let mut idle = 0;
        for round in 0..budget.rounds {
            let Some(failure) =
                best.report.faults().next().map(describe).filter(|_| idle < budget.patience)
            else {
                break;
            };
            let suspect = suspects[round % suspects.len()].as_deref();
            let activity = format!(
                "repairing {} (round {} of at most {})",
                suspect.unwrap_or("the answer"),
                round + 1,
                budget.rounds
            );
            self.host.emit(Event::Agent { role: self.member.role.clone(), activity });

            let time = time_for_candidates(
                best.took,
                self.run.stage.borrow().limits.time,
                self.run.job.requirement.language,
            );
            let mut rivals = Vec::new();
            for version in
                self.repairs(&best, suspect, &failure, idle, budget.candidates.min(MAX_VERSIONS))?
            {
                rivals.push(match suspect.filter(|_| suspect != self.code()) {
                    Some(other) => judge.weigh(
                        best.text.clone(),
                        best.files.clone().into_iter().chain([(other.into(), version)]).collect(),
                        time,
                        &self.host.muted(),
                    )?,
                    None => {
                        let own = self
                            .path
                            .clone()
                            .map(|path| (path, format!("{}\n", version.trim_end())));
                        judge.weigh(
                            version,
                            best.files.clone().into_iter().chain(own).collect(),
                            time,
                            &self.host.muted(),
                        )?
                    }
                });
            }
            idle += 1;
            match rivals
                .into_iter()
                .rev()
                .max_by_key(|it| it.report.rank())
                .filter(|it| it.report.rank() > best.report.rank())
            {
                Some(Draft { text, files, .. }) => {
                    (best, idle) = (judge.weigh(text, files, Duration::MAX, self.host)?, 0)
                }
                None => self.host.notice("that did no better"),
            }
        }
        Ok(best)
    }

    /// A model that sees its own mistake tends to copy it, so every other try starts afresh. Not so
    /// for tests: drawn afresh until some pass, they would prove nothing.
    fn repairs(
        &mut self,
        best: &Draft,
        suspect: Option<&str>,
        failure: &str,
        idle: usize,
        count: usize,
    ) -> Result<Vec<String>> {
        let present = suspect
            .and_then(|path| best.files.get(path).cloned().or_else(|| self.run.read(path).ok()));
        let mut versions = if idle % 2 == 1
            && suspect == self.code()
            && !suspect.is_some_and(is_test_file)
        {
            let (request, old) = (self.request.clone(), self.old.clone());
            self.ask(None, &request, suspect.map(|it| (it, old.as_deref())), count, idle)?
        } else {
            let request = match suspect {
                None => format!("{failure}\n\nCorrect that, and give the whole answer again."),
                Some(path) if suspect == self.code() => format!(
                    "{failure}\n\nFind the cause, and fix {path}. Reply with the whole file."
                ),
                Some(path) => {
                    let file = show_file(path, present.as_deref().unwrap_or_default());
                    format!(
                        "{failure}\n\n{file}\n\nFind the cause, and fix {path}. Reply with the whole file."
                    )
                }
            };
            self.ask(
                Some(&best.text),
                &request,
                suspect.map(|it| (it, present.as_deref())),
                count,
                idle,
            )?
        };
        versions.sort();
        versions.dedup();
        Ok(versions.into_iter().flatten().filter(|it| Some(it) != present.as_ref()).collect())
    }

    /// Code that fails is kept from the user's own files, and from a version that does better.
    fn conclude(&self, best: &Draft, judge: &Judge) -> Result<Output> {
        let text = if self.code().is_some() { String::new() } else { best.text.clone() };
        let mut output = Output::of_text(text).judged(&best.report, best.report.lenient_verdict());
        (output.files, output.diff) = (best.files.clone(), self.run.diff(&best.files)?);
        output.is_pending = !output.files.is_empty();
        if output.verdict.is_good() {
            output.promises = judge.promises(best);
        } else if let Some(path) = self.code().filter(|_| best.report.has_fault()) {
            let before = self
                .old
                .clone()
                .map(|old| self.weigh(judge, old, Duration::MAX, &self.host.muted()));
            let is_worse =
                before.transpose()?.is_some_and(|it| it.report.rank() > best.report.rank());
            if is_worse || self.run.job.order.holds_users_files() {
                self.host.notice(format!(
                    "{path} fails its checks, so it is kept only in the run's record"
                ));
                (output.is_pending, output.halts, output.diff) =
                    (false, self.old.is_none(), String::new());
            }
        }
        Ok(output)
    }

    /// What was added, how it was checked, and the agent's word on what to look at.
    fn lesson(&mut self, best: &Draft, explain: &str) -> Result<String> {
        let added = match (self.code(), &self.old) {
            (Some(_), Some(old)) if *old == best.text => {
                return Ok("The code had this already.".into());
            }
            (Some(path), Some(old)) => {
                fence::wrap("diff", &crate::workspace::unified_diff(path, Some(old), &best.text))
            }
            (Some(path), None) => show_file(path, &best.text),
            (None, _) => best.text.clone(),
        };
        let checks = program::list(&best.report);
        let mut lesson = format!("{added}\n\nCheck:\n\n{}", checks.trim_end());
        let (toolbox, prompt) =
            (Toolbox::default(), &format!("{}\n\n{}\n{explain}", lesson, self.member.persona()));
        let task =
            TextTask { prompt, max_tokens: Some(MAX_EXPLANATION_TOKENS), ..TextTask::default() };
        match Agent::new(&mut self.model, &toolbox, self.host)
            .write_text(&[Message::system(SYSTEM)], &task)?
        {
            Ok(words) => lesson += &format!("\n\nWhat to look at: {words}"),
            Err(why) => self.host.notice(format!("this step has no explanation: {why}")),
        }
        Ok(lesson)
    }

    /// Each item of the answer's list, or else each line, as the agent's own call.
    fn remember(&self, output: &mut Output) -> Result<()> {
        if self.run.job.means.memory.is_none() {
            self.host.notice("memory is off, so the notes are kept only in the run's record");
            return Ok(());
        }
        let lines = output.text.lines().map(str::trim).filter(|line| !line.is_empty());
        let items: Vec<_> = lines.clone().filter_map(list_item).collect();
        let toolbox = self.run.whole_toolbox(Some(self.member), self.host)?;
        for note in if items.is_empty() { lines.collect() } else { items } {
            let call = ToolCall {
                name: notes::REMEMBER.into(),
                arguments: Map::from_iter([("note".into(), note.into())]),
            };
            let result = toolbox.call(&call, self.host)?;
            if !result.succeeded {
                (output.verdict, output.reason) = (
                    Verdict::Failed,
                    Some(format!(
                        "a note was not kept: {}",
                        result.text.trim_start_matches("error: ")
                    )),
                );
            }
        }
        Ok(())
    }
}

fn list_item(line: &str) -> Option<&str> {
    let (mark, text) = line.split_once(' ')?;
    let is_number = mark.strip_suffix(['.', ')']).is_some_and(|it| it.parse::<u32>().is_ok());
    (is_number || ["-", "*", "•"].contains(&mark)).then_some(text.trim())
}

/// Models like to put a whole document in a fence.
fn unwrapped(text: String) -> String {
    let inner = ["```markdown\n", "```md\n"]
        .iter()
        .find_map(|it| text.strip_prefix(it)?.strip_suffix("```"));
    inner.map_or(text.clone(), |inner| inner.trim().into())
}
