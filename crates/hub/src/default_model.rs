//! Which model runs when the user names none.

use anyhow::{Context, Result, bail};
use devcrew_common::Host;
use indicatif::DecimalBytes;

use super::catalogue::CatalogueEntry;
use super::client::HubRefused;
use super::model_name::ModelName;
use super::{ModelStore, PULL, ReadyModel};

impl ModelStore {
    /// The best default on disk; or else the first that fits in `memory` and that the hub serves.
    pub(super) fn choose(&self, memory: u64, host: &Host) -> Result<ReadyModel> {
        let defaults = self.catalogue.defaults();
        let best = &defaults.first().context("the catalogue has no default")?.name;
        let explain = |entry: &CatalogueEntry, reason: &str, step: &str| {
            if entry.name != *best {
                host.notice(format!(
                    "using {}, a weaker model than {best}, because {reason}. To get {best}, {step}",
                    entry.name
                ));
            }
        };
        let pull = format!("run `{PULL} {best}`");

        for entry in &defaults {
            let wanted = ModelName::Catalogued(entry);
            if let Some(local) = self.locate(&wanted)? {
                explain(entry, "it is the best one on this machine", &pull);
                return self.prepare(&wanted, &local, host);
            }
        }

        let hub = self.hub.open().context("no model is on this machine")?;
        let (mut obstacles, mut step) = (Vec::new(), None::<String>);
        for entry in defaults {
            let name = &entry.name;
            let (obstacle, remedy) = if entry.memory > memory {
                let (needed, free) = (DecimalBytes(entry.memory), DecimalBytes(memory));
                let obstacle = format!("{name} needs {needed} of memory and {free} is free");
                (obstacle, format!("free some memory and {pull}"))
            } else {
                match self.download(&hub, name, &entry.release(), host) {
                    Ok(local) => {
                        let why = obstacles.first().map_or("", String::as_str);
                        explain(entry, why, step.as_ref().unwrap_or(&pull));
                        return self.prepare_download(&ModelName::Catalogued(entry), &local, host);
                    }
                    Err(error) => match error.downcast_ref::<HubRefused>() {
                        Some(refused) if refused.wants_login() => {
                            bail!(
                                "cannot download {name}: {refused}; {}",
                                refused.advice_for_catalogue()
                            )
                        }
                        Some(HubRefused(status)) => (
                            format!("{} refuses {name} (HTTP {status})", hub.name()),
                            format!(
                                "{pull} with HF_ENDPOINT set to a hub that has it, or name a copy \
                                 with --model"
                            ),
                        ),
                        None => return Err(error.context(format!("cannot download {name}"))),
                    },
                }
            };
            // Said at once, so that whoever is asked about the next model knows why.
            host.notice(obstacle.as_str());
            obstacles.push(obstacle);
            step.get_or_insert(remedy);
        }
        bail!("no default model can be had: {}; {}", obstacles.join(", and "), step.unwrap_or(pull))
    }
}
