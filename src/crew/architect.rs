//! The task that yields a plan.

use anyhow::{Result, ensure};

use super::conversation::Conversation;
use super::definition::{Member, Planning, Task};
use super::metered::Metered;
use super::plan::Plan;
use super::requirement::Requirement;
use crate::chat::{ChatModel, Message, Request, Stop};
use crate::event::{Event, Host};

/// Returns the plan and the conversation that it opens, or `None` if no reply held a whole plan.
pub fn plan(
    model: &mut Metered,
    (member, task, planning): (&Member, &Task, &Planning),
    requirement: &Requirement,
    host: &Host,
) -> Result<Option<(Plan, Conversation)>> {
    let briefing = planning.briefing.fill(&[("requirement", &requirement.text)])?;
    let request = task.ask(&task.description, &[("language", &requirement.language.name)])?;
    let mut messages = vec![
        Message::system(&planning.system),
        Message::user(format!("{briefing}\n\n{}\n{request}", member.persona())),
    ];
    let (tokens, context) = (model.count_messages(&messages)?, model.context());
    ensure!(
        tokens <= context / 2,
        "the requirement and its instructions take {tokens} tokens, and must leave half of the \
         context of {context} for the plan and the code; shorten it, or raise --context if the \
         model allows it"
    );

    let grammar = Plan::grammar(requirement, planning);
    for retries in 0..=member.max_retry_limit {
        host.emit(Event::Agent { role: member.role.clone(), activity: "planning".into() });
        let (temperature, sequence) = model.sampling(retries);
        let request = Request {
            messages: messages.clone(),
            grammar: Some(grammar.clone()),
            temperature,
            sequence,
            ..Request::default()
        };
        let reply = model.reply(&request, host)?;
        match Plan::read(&reply.text, requirement).filter(|_| reply.stop == Stop::Complete) {
            Some(plan) => {
                messages.push(Message::assistant(plan.to_string()));
                return Ok(Some((plan, Conversation::new(messages))));
            }
            None => host.notice(format!("attempt {} did not give a whole plan", retries + 1)),
        }
    }
    Ok(None)
}
