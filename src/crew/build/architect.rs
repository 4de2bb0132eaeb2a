//! The task that yields a plan, and the user's say in it.

use anyhow::{Result, ensure};
use devcrew_engine::chat::{ChatModel, Message, Request, StopReason};

use crate::crew::definition::{AgentConfig, PlanOptions, Task};
use crate::crew::metered::MeteredModel;
use crate::crew::plan::Plan;
use crate::crew::requirement::Requirement;
use crate::event::{Event, Host, Question, UserAnswer};

pub struct Architect<'a, 'model> {
    pub model: &'a mut MeteredModel<'model>,
    pub member: &'a AgentConfig,
    pub task: &'a Task,
    pub planning: &'a PlanOptions,
    pub requirement: &'a Requirement,
    /// Notes, and the results of earlier tasks.
    pub context_blocks: &'a str,
    pub host: &'a Host,
}

impl Architect<'_, '_> {
    /// The plan and the messages that led to it, or why there is none.
    pub fn plan(&mut self) -> Result<Result<(Plan, Vec<Message>), &'static str>> {
        let mut messages = self.briefing()?;
        loop {
            let Some(plan) = self.ask(&messages)? else {
                return Ok(Err("no plan came of it; try again, or another model"));
            };
            let answer = self.host.consult(&Question::Plan);
            self.host.check_cancelled()?;
            match answer {
                None | Some(UserAnswer::Yes | UserAnswer::Always) => {
                    return Ok(Ok((plan, messages)));
                }
                Some(UserAnswer::No) => return Ok(Err("the plan was declined")),
                Some(UserAnswer::Notes(notes)) => messages.extend([
                    Message::assistant(plan.to_string()),
                    Message::user(self.planning.notes.fill(&[("notes", &notes)])?),
                ]),
            }
        }
    }

    fn briefing(&self) -> Result<Vec<Message>> {
        let Self { task, planning, requirement, .. } = *self;
        let briefing = planning.briefing.fill(&[("requirement", &requirement.text)])?;
        let values = [
            ("language", &*requirement.language.name),
            ("ending", &Plan::ending(requirement)),
            ("project", ""),
        ];
        let request = task.ask(&task.description, &values)?;
        let messages = vec![
            Message::system(&planning.system),
            Message::user(format!(
                "{}{briefing}\n\n{}\n{request}",
                self.context_blocks,
                self.member.persona()
            )),
        ];
        let (tokens, context) = (self.model.count_messages(&messages)?, self.model.context());
        ensure!(
            tokens <= context / 2,
            "the requirement and its instructions take {tokens} tokens, and must leave half of the \
             context of {context} for the plan and the code; shorten it, or raise --context if the \
             model allows it"
        );
        Ok(messages)
    }

    fn ask(&mut self, messages: &[Message]) -> Result<Option<Plan>> {
        let Self { member, planning, requirement, host, .. } = *self;
        let grammar = Plan::grammar(requirement, planning);
        for retries in 0..=member.max_retry_limit {
            host.emit(Event::Agent { role: member.role.clone(), activity: "planning".into() });
            let (temperature, sequence) = self.model.sampling(retries);
            let request = Request {
                messages: messages.to_vec(),
                grammar: Some(grammar.clone()),
                temperature,
                sequence,
                ..Request::default()
            };
            let reply = self.model.reply(&request, host)?;
            let plan =
                Plan::read(&reply.text, requirement).filter(|_| reply.stop == StopReason::Complete);
            if plan.is_some() {
                return Ok(plan);
            }
            host.notice(format!("attempt {} did not give a whole plan", retries + 1));
        }
        Ok(None)
    }
}
