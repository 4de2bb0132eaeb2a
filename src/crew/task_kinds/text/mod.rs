//! The task that yields a text or one file, as CrewAI's tasks do: once, or once for each step.

mod postprocess;
mod repair;
mod validation;

use std::time::Duration;

use anyhow::{Context, Result};
use devcrew_engine::chat::{ChatModel, Message, fence};
use devcrew_sandbox::{Files, Removals, relative_path};

use self::validation::{Answer, AnswerChecker, CheckedAnswer};
use crate::agent::{Agent, CHANGE_ADVICE, FileTask, NoReply, OUTPUT_SHARE, TextTask, holds_whole};
use crate::conventions::rewrite_guard;
use crate::crew::definition::SYSTEM;
use crate::crew::definition::{AgentConfig, Task, TextOptions};
use crate::crew::metered::MeteredModel;
use crate::crew::run::delivery::{self, SaveResult};
use crate::crew::run::{HaltReason, Run, context, toolset};
use crate::crew::state::output::{PlannedStep, TaskOutput, show_file};
use crate::event::{Event, Host};
use crate::tools::{AutoApproveLevel, ProjectFs, Toolbox};
use crate::verify::{formats, stem};

pub fn text(run: &Run, task: &Task, text_options: &TextOptions, host: &Host) -> Result<HaltReason> {
    let Some(planner) = &text_options.for_each else {
        return run.perform(task, 0, host, || {
            TextTaskRunner::answer(run, task, text_options, None, host)
        });
    };
    let plan = run.outputs_of(planner).pop().unwrap_or_default();
    for (index, step) in plan.steps.iter().enumerate() {
        let place = Some((index + 1, plan.steps.len(), step));
        let halt = run.perform(task, index, host, || {
            TextTaskRunner::answer(run, task, text_options, place, host)
        })?;
        let pages: Vec<_> = run.outputs_of(&task.name).iter().map(TaskOutput::page).collect();
        if let Some(path) = text_options.transcript.as_ref().filter(|_| pages.len() == index + 1) {
            let text = format!(
                "# {}\n\n{}\n\n{}\n{}",
                stem(path),
                run.job.spec.requirement,
                plan.page(),
                pages.join("\n")
            );
            // A step that an earlier run did has not looked at the folder.
            run.folder.survey(host)?;
            let output =
                TaskOutput { files: Files::from([(path.clone(), text)]), ..TaskOutput::default() };
            if delivery::save(run, task, &output, host)? != SaveResult::Yes {
                return Ok(halt.or(Some(format!(
                    "{path} was not saved: it was denied, or holds your edits"
                ))));
            }
        }
        if halt.is_some() {
            return Ok(halt);
        }
    }
    Ok(None)
}

/// A text, or why the reply is of no use.
type UsableReply = Result<String, String>;

/// A step's number, the number of steps, and the step.
type StepPosition<'a> = (usize, usize, &'a PlannedStep);

struct TextTaskRunner<'a, 'm> {
    run: &'a Run<'m>,
    text_options: &'a TextOptions,
    member: &'a AgentConfig,
    model: MeteredModel<'m>,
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

impl<'a, 'm> TextTaskRunner<'a, 'm> {
    fn answer(
        run: &'a Run<'m>,
        task: &'a Task,
        text_options: &'a TextOptions,
        place: Option<StepPosition>,
        host: &'a Host,
    ) -> Result<TaskOutput> {
        let (number, count, step) =
            place.map_or((1, 1, PlannedStep::default()), |(a, b, it)| (a, b, it.clone()));
        let values = [
            ("number", &*number.to_string()),
            ("step", &step.title),
            ("why", &step.why),
            ("file", &step.file),
            ("stem", stem(&step.file)),
        ];
        let path = task
            .output_file
            .as_ref()
            .map(|it| relative_path(it.fill(&values)?.trim()))
            .transpose()?;
        let code = path.clone().filter(|path| !formats::is_prose(path));
        let old = code.as_ref().map(|path| run.folder.replaced(path)).transpose()?.flatten();
        let based_on = run.folder.digests(path.iter().chain(&text_options.may_repair));
        let member = run.crew.member_for(task).context("a text needs an agent")?;
        let of_step = place.map(|_| format!("step {number} of {count}, ")).unwrap_or_default();
        let activity =
            path.as_ref().map_or(task.name.replace('_', " "), |path| format!("writing {path}"));
        host.emit(Event::Agent { role: member.role.clone(), activity: of_step + &activity });

        let model = run.meter.model_of(member, host)?;
        // A model that knows the goal writes all of it in the first step.
        let mut preface = match text_options.defers_goal && number < count {
            true => context::blocks(run, task, code.as_deref(), &model, host)?,
            false => context::preface(run, task, code.as_deref(), &model, host)?,
        };
        preface.extend(
            code.as_ref().zip(old.as_ref()).map(|(path, old)| show_file(path, old) + "\n\n"),
        );
        // The figures of an earlier version are no source for this one.
        let request = task.ask(&task.description, &values)?;
        let sources = format!("{preface}{}\n{request}", member.persona());
        if let Some(path) = path.as_ref().filter(|_| code.is_none())
            && let Some(old) = run.folder.replaced(path)?.filter(|old| !holds_whole(&preface, old))
        {
            if model.count_tokens(&old)? > model.context() / OUTPUT_SHARE {
                return Ok(TaskOutput::failure(format!(
                    "{path} is left alone: it is too long for the agent to see whole; move it away \
                     or raise --context, or else {CHANGE_ADVICE}"
                )));
            }
            preface += &format!("Your answer will replace {}\n\n", show_file(path, &old));
        }
        let mut answerer = Self {
            toolbox: toolset::toolbox(
                run,
                member,
                text_options.tools.as_ref().unwrap_or(&member.tools),
                AutoApproveLevel::Everything,
                host,
            )?,
            preface: format!("{preface}{}\n", member.persona()),
            request,
            start: text_options.start.fill(&values)?,
            is_step: place.is_some(),
            run,
            text_options,
            member,
            model,
            path,
            old,
            host,
        };
        let judge = AnswerChecker::new(
            run,
            task,
            text_options,
            answerer.path.as_deref(),
            number == count,
            &sources,
        )?;
        let best = match answerer.first_draft()? {
            Ok(text) => answerer.improve(
                judge.weigh(
                    Answer { text, files: judge.manifests.clone() },
                    Duration::MAX,
                    host,
                )?,
                &judge,
            )?,
            Err(why) => return Ok(TaskOutput::failure(why)),
        };

        let mut output = TaskOutput { based_on, ..answerer.conclude(&best, &judge)? };
        if let Some(explain) =
            text_options.explain.as_ref().map(|it| it.fill(&values)).transpose()?
        {
            let heading =
                place.map_or(task.name.clone(), |_| format!("Step {number}: {}", step.title));
            output.text =
                format!("## {heading}\n\n{}\n\n{}", step.why, answerer.lesson(&best, &explain)?);
        }
        if text_options.remembers && output.verdict.is_good() {
            answerer.remember(&mut output)?;
        }
        Ok(output)
    }

    fn code(&self) -> Option<&str> {
        self.path.as_deref().filter(|path| !formats::is_prose(path))
    }

    fn first_draft(&mut self) -> Result<UsableReply> {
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
            if answer == Err(NoReply::CutOff.to_string()) {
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
    ) -> Result<Vec<UsableReply>> {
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
        let (max_tokens, max_calls) = (Some(self.text_options.max_tokens), self.member.max_iter);
        let is_own = file.is_some_and(|(path, _)| Some(path) == self.code());
        let mut agent = Agent::new(&mut self.model, &self.toolbox, self.host);
        let Some((path, old)) = file else {
            let must_call = self.text_options.must_call && earlier.is_none();
            let task = TextTask {
                preface,
                prompt: request,
                max_tokens,
                max_calls,
                must_call,
                first_tool: None,
                may_go_on: None,
                is_one_paragraph: false,
                temperature,
                sequence,
            };
            return Ok(vec![
                agent
                    .write_text(&history, &task)?
                    .map(|text| unwrapped(text, self.path.as_deref()))
                    .map_err(|why| why.to_string()),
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
        let accept = |text: String| rewrite_guard::accept(path, old.unwrap_or_default(), &text);
        Ok(answers
            .into_iter()
            .map(|answer| answer.map_err(|why| why.to_string()).and_then(accept))
            .collect())
    }

    /// Code that fails is kept from the user's own files, and from a version that does better.
    fn conclude(&self, best: &CheckedAnswer, judge: &AnswerChecker) -> Result<TaskOutput> {
        let text = if self.code().is_some() { String::new() } else { best.text.clone() };
        let mut output =
            TaskOutput::of_text(text).judged(&best.report, best.report.lenient_verdict());
        (output.files, output.diff) =
            (best.files.clone(), self.run.folder.diff(&best.files, &Removals::new())?);
        output.is_pending = !output.files.is_empty();
        if output.verdict.is_good() {
            output.regression_checks = judge.regression_checks(best);
        } else if let Some(path) = self.code().filter(|_| best.report.has_fault()) {
            let before = self.old.clone().map(|old| {
                judge.weigh(
                    Answer { text: old, files: judge.manifests.clone() },
                    Duration::MAX,
                    &self.host.muted(),
                )
            });
            let is_worse =
                before.transpose()?.is_some_and(|it| it.report.rank() > best.report.rank());
            if is_worse || self.run.job.spec.holds_users_files() {
                self.host.notice(format!(
                    "{path} fails its checks, so it is kept only in the run's record"
                ));
                (output.is_pending, output.halts, output.diff) =
                    (false, self.old.is_none(), String::new());
            }
        }
        Ok(output)
    }
}

/// Models like to put a whole document in a fence. In Markdown, a block of code may be meant.
fn unwrapped(text: String, path: Option<&str>) -> String {
    let is_markdown = path.is_none_or(|path| formats::fence_label(path) == "markdown");
    let fenced =
        text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    match fenced {
        Some(("markdown" | "md", inner)) => inner.trim().into(),
        Some((_, inner)) if !is_markdown && !inner.contains("```") => inner.trim_end().into(),
        _ => text,
    }
}
