//! The model as one run uses it: every reply is counted, and every retry differs.

use anyhow::Result;

use crate::chat::{ChatModel, Reply, Request, total_usage};
use crate::event::{Host, Usage};

/// How much warmer each retry is, and where warming stops.
const WARMING: f32 = 0.35;
const WARMEST: f32 = 0.8;

pub struct Metered<'a> {
    model: &'a mut dyn ChatModel,
    /// The user's setting.
    temperature: f32,
    pub replies: u64,
    pub usage: Usage,
}

impl<'a> Metered<'a> {
    pub fn new(model: &'a mut dyn ChatModel, temperature: f32) -> Self {
        Self { model, temperature, replies: 0, usage: Usage::default() }
    }

    /// The temperature and the first sequence for candidates, which must differ to be of use.
    pub fn varied(&self) -> (Option<f32>, u64) {
        (Some(WARMEST.max(self.temperature)), self.replies)
    }

    /// The temperature and the sequence for a request that has come to nothing `retries` times.
    pub fn sampling(&self, retries: usize) -> (Option<f32>, u64) {
        let warmer = (self.temperature + WARMING * retries as f32).min(WARMEST);
        ((retries > 0).then_some(warmer.max(self.temperature)), self.replies)
    }
}

impl ChatModel for Metered<'_> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn context(&self) -> usize {
        self.model.context()
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        self.model.count_tokens(text)
    }

    fn reply(&mut self, request: &Request, host: &Host) -> Result<Reply> {
        Ok(self.reply_to_all(std::slice::from_ref(request), host)?.remove(0))
    }

    fn reply_to_all(&mut self, requests: &[Request], host: &Host) -> Result<Vec<Reply>> {
        let replies = self.model.reply_to_all(requests, host)?;
        self.replies += replies.len() as u64;
        self.usage += total_usage(&replies);
        Ok(replies)
    }
}
