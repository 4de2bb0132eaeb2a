//! Gives failures back to the writer. A rewrite is tried on a copy and saved only if it does
//! better, so the project holds the best attempt at every moment.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::failure::Failure;
use super::record::Record;
use super::trial::Trial;
use super::writer::{Order, Writer};

/// How often a file is repaired in vain before it is written afresh instead.
const MAX_FRUITLESS: usize = 2;
/// How often a file may come back unchanged before it is no longer asked for.
const MAX_UNCHANGED: usize = 2;

/// One repair, for the record.
#[derive(Serialize)]
struct Repair<'a> {
    path: &'a str,
    failure: String,
    result: String,
}

/// The attempts on one file since the project last got better.
#[derive(Clone, Copy, Default)]
struct Attempts {
    all: usize,
    unchanged: usize,
}

/// Returns the trial of the files that the project then holds, which are at first those of `best`.
pub fn repair(writer: &mut Writer, mut best: Trial, record: &mut Record) -> Result<Trial> {
    let Writer { plan, job, host, task, writing, member, .. } = *writer;
    let limit = job.repairs.unwrap_or(writing.repairs);
    // As good as `best`, but it may hold the first half of a fix.
    let mut current = best.clone();
    let mut attempts = HashMap::<&str, Attempts>::new();
    let mut log = Vec::new();

    for number in 1..=limit {
        let Some(failure) = Failure::of(&current, plan, job.requirement.conventions) else { break };
        let tried = |path: &str| attempts.get(path).copied().unwrap_or_default();
        let open =
            failure.suspects.into_iter().filter(|path| tried(path).unchanged < MAX_UNCHANGED);
        let Some(path) = open.min_by_key(|path| tried(path).all) else {
            host.notice("the writer has nothing more to change");
            break;
        };
        let tried = attempts.entry(path).or_default();
        let prompt = if plan.is_test(path) { &writing.repair_tests } else { &writing.repair_code };
        let prompt = task.ask(prompt, &[("path", path), ("failure", &failure.text)])?;
        let order = Order {
            path,
            prompt: &prompt,
            start: job
                .requirement
                .conventions
                .kept_opening(plan.is_test(path), &current.files[path]),
            max_calls: member.max_iter,
            retries: tried.all,
        };
        let afresh = tried.unchanged > 0 || tried.all >= MAX_FRUITLESS;
        tried.all += 1;

        let doing = if afresh { "rewriting" } else { "repairing" };
        writer.announce(format!("{doing} {path} ({number} of at most {limit})"));
        let answer = match afresh {
            true => writer.redraft(path, &current.files, order.retries)?,
            false => writer.ask(&order, &current.files)?,
        };
        let dropped = match answer {
            Err(why) => Some(why),
            Ok(text) if text == current.files[path] => {
                tried.unchanged += 1;
                writer.conversation.take_back();
                Some("it changes nothing".into())
            }
            Ok(text) => {
                let mut files = current.files.clone();
                files.insert(path.into(), text);
                let trial = Trial::run(files, plan, job, host)?;
                if current.is_better_than(&trial) {
                    writer.conversation.take_back();
                    Some("it makes things worse".into())
                } else if afresh && !trial.is_better_than(&current) {
                    Some("it does no better".into())
                } else {
                    current = trial;
                    None
                }
            }
        };

        if afresh {
            writer.start_from(&current.files)?;
        }

        let result = if let Some(why) = dropped {
            host.notice(format!("the repair of {path} was dropped: {why}"));
            format!("dropped: {why}")
        } else if current.is_better_than(&best) {
            for (path, text) in
                current.files.iter().filter(|(path, text)| best.files[*path] != **text)
            {
                writer.save(path, text)?;
            }
            best = current.clone();
            attempts.clear();
            "better".into()
        } else {
            host.notice(format!("the repair of {path} does no better, so it is not saved yet"));
            "no better".into()
        };
        log.push(Repair { path, failure: failure.text, result });
        record.set("repairs", &log)?;
    }
    Ok(best)
}
