//! Models as one run uses them: every reply is counted, and every retry differs.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use devcrew_common::TokenUsage;
use devcrew_engine::chat::{ChatModel, Reply, Request, total_usage};
use indexmap::IndexSet;

use crate::crew::definition::AgentConfig;
use crate::event::Host;

/// How much warmer each retry is, and where warming stops.
const WARMING: f32 = 0.35;
const WARMEST: f32 = 0.8;

/// The models of a crew, of which not all need be in memory at once.
pub trait ModelProvider {
    /// The one that an agent's `llm` names, or the default.
    fn get(&mut self, name: Option<&str>, host: &Host) -> Result<&mut dyn ChatModel>;
}

/// Clones count together.
#[derive(Clone)]
pub struct UsageMeter<'a>(Rc<RefCell<UsageTotals<'a>>>);

struct UsageTotals<'a> {
    models: &'a mut dyn ModelProvider,
    /// The user's setting.
    temperature: f32,
    names: IndexSet<String>,
    replies: u64,
    usage: TokenUsage,
}

impl<'a> UsageMeter<'a> {
    /// It goes on from so many `replies`, which have cost `usage`.
    pub fn new(
        models: &'a mut dyn ModelProvider,
        temperature: f32,
        replies: u64,
        usage: TokenUsage,
    ) -> Self {
        Self(Rc::new(RefCell::new(UsageTotals {
            models,
            temperature,
            names: IndexSet::new(),
            replies,
            usage,
        })))
    }

    pub fn replies(&self) -> u64 {
        self.0.borrow().replies
    }

    pub fn usage(&self) -> TokenUsage {
        self.0.borrow().usage
    }

    /// Of the models that agents have had.
    pub fn names(&self) -> Vec<String> {
        self.0.borrow().names.iter().cloned().collect()
    }

    pub fn model_of(&self, member: &AgentConfig, host: &Host) -> Result<MeteredModel<'a>> {
        let mut tally = self.0.borrow_mut();
        let model = tally.models.get(member.model.as_deref(), host)?;
        let (name, context) = (model.name().to_owned(), model.context());
        tally.names.insert(name.clone());
        Ok(MeteredModel {
            meter: self.clone(),
            wanted: member.model.clone(),
            own_temperature: member.temperature,
            host: host.clone(),
            name,
            context,
        })
    }
}

/// One agent's model. It is brought back if another agent's has taken its place.
pub struct MeteredModel<'a> {
    pub meter: UsageMeter<'a>,
    wanted: Option<String>,
    own_temperature: Option<f32>,
    host: Host,
    name: String,
    context: usize,
}

impl MeteredModel<'_> {
    /// The temperature and the first sequence for candidates, which must differ to be of use.
    pub fn varied(&self) -> (Option<f32>, u64) {
        (Some(WARMEST.max(self.temperature())), self.meter.replies())
    }

    /// The temperature and the sequence for a request that has come to nothing `retries` times.
    pub fn sampling(&self, retries: usize) -> (Option<f32>, u64) {
        let warmer = (self.temperature() + WARMING * retries as f32).min(WARMEST);
        ((retries > 0).then_some(warmer.max(self.temperature())), self.meter.replies())
    }

    fn temperature(&self) -> f32 {
        self.own_temperature.unwrap_or(self.meter.0.borrow().temperature)
    }

    fn with<T>(&self, work: impl FnOnce(&mut dyn ChatModel) -> Result<T>) -> Result<T> {
        work(self.meter.0.borrow_mut().models.get(self.wanted.as_deref(), &self.host)?)
    }
}

impl ChatModel for MeteredModel<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn context(&self) -> usize {
        self.context
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        self.with(|model| model.count_tokens(text))
    }

    fn reply(&mut self, request: &Request, host: &devcrew_common::Host) -> Result<Reply> {
        Ok(self.reply_to_all(std::slice::from_ref(request), host)?.remove(0))
    }

    fn reply_to_all(
        &mut self,
        requests: &[Request],
        host: &devcrew_common::Host,
    ) -> Result<Vec<Reply>> {
        let mut requests = requests.to_vec();
        requests.iter_mut().for_each(|it| it.temperature = it.temperature.or(self.own_temperature));
        let replies = self.with(|model| model.reply_to_all(&requests, host))?;
        let mut tally = self.meter.0.borrow_mut();
        tally.replies += replies.len() as u64;
        tally.usage += total_usage(&replies);
        Ok(replies)
    }
}
