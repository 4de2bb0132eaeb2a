//! How the user has set the hub up.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::HubClient;
use crate::PULL;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_PATIENCE_S: u32 = 30;

/// The hub as the user has set it up. It is judged only when a download needs it.
#[derive(Default)]
pub struct HubSettings {
    /// The setting that forbids the network, if one does.
    pub offline: Option<&'static str>,
    pub endpoint: Option<String>,
    pub token: Option<String>,
    pub patience: Option<String>,
}

impl HubSettings {
    pub fn open(&self) -> Result<HubClient> {
        if let Some(setting) = self.offline {
            bail!(
                "{setting} forbids a download; run `{PULL}` without it, or name a file with --model"
            );
        }
        let seconds = match &self.patience {
            Some(text) => text.parse().ok().filter(|&seconds| seconds > 0),
            None => Some(DEFAULT_PATIENCE_S),
        };
        let seconds = seconds.context("HF_HUB_DOWNLOAD_TIMEOUT is not a number of seconds")?;
        let endpoint = self.endpoint.as_deref().unwrap_or(DEFAULT_ENDPOINT);
        HubClient::new(endpoint, self.token.as_deref(), Duration::from_secs(seconds.into()))
    }
}
