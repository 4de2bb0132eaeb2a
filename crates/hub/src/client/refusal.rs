//! The hub's refusal to serve a repository.

/// The hub will not serve this repository, and asking again will not help.
#[derive(Debug, thiserror::Error)]
#[error("the hub refuses it (HTTP {0})")]
pub struct HubRefused(pub u16);

impl HubRefused {
    pub fn wants_login(&self) -> bool {
        self.0 == 401
    }

    /// What to do when the name is known to be right and the model to be public.
    pub fn advice_for_catalogue(&self) -> &'static str {
        if self.wants_login() {
            "unset HF_TOKEN if it has expired, or set it if HF_ENDPOINT needs one"
        } else {
            "set HF_ENDPOINT to a hub that has it, or name a copy with --model"
        }
    }
}
