//! Brings a release from the hub into the cache.

use std::fs::{
    File, {self},
};
use std::io::{Read, Write};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use devcrew_common::{Host, ProgressUnit, Question};
use indicatif::DecimalBytes;

use super::client::{
    HubClient, HubRefused, TransientError, {self},
};
use super::convert::ConversionPlan;
use super::hub_cache::{CachePaths, is_whole};
use super::local_model::{LocalModel, ModelId, ModelLocation};
use super::model_name::{
    ModelName, {self},
};
use super::remote_model::{RemoteFile, RemoteModel};
use super::{LIST, ModelStore, disk, model_files};

/// Failures in a row that bring no new byte.
const ATTEMPTS: u32 = 6;

impl ModelStore {
    /// Downloads the model that the user named, which is not on this machine.
    pub(super) fn pull(&self, name: &str, wanted: &ModelName, host: &Host) -> Result<LocalModel> {
        let hub = || self.hub.open().context("it is not on this machine");
        let pulled = match *wanted {
            ModelName::Catalogued(entry) => {
                hub().and_then(|hub| self.download(&hub, &entry.name, &entry.release(), host))
            }
            ModelName::Named { source, tag } if model_name::is_hub_id(source) => {
                hub().and_then(|hub| {
                    let release = hub.release(source, tag, host)?;
                    let local = self.download(&hub, name, &release, host)?;
                    self.cache.mark_main(&release)?;
                    Ok(local)
                })
            }
            _ => bail!(
                "there is no model {name:?}: it is not in the catalogue or Ollama's store, nor a \
                 file, a folder or a hub id (owner/repository); `{LIST}` lists the names"
            ),
        };
        let advise = |error: anyhow::Error| match error.downcast_ref::<HubRefused>() {
            Some(refused) if matches!(wanted, ModelName::Catalogued(_)) => {
                anyhow!("{refused}; {}", refused.advice_for_catalogue())
            }
            // The hub refuses a repository that does not exist in the same ways.
            Some(refused) => anyhow!(
                "{refused}; check the name and HF_ENDPOINT, and set HF_TOKEN to a valid token if \
                 the model is private or gated"
            ),
            None => error,
        };
        pulled.map_err(advise).with_context(|| format!("cannot get {name}"))
    }

    /// Downloads what the cache lacks of `release`, which the user knows as `name`.
    pub(super) fn download(
        &self,
        hub: &HubClient,
        name: &str,
        release: &RemoteModel,
        host: &Host,
    ) -> Result<LocalModel> {
        let id = ModelId::of(release);
        let is_checkpoint = id.variant.is_none();
        let is_weights = |file: &&RemoteFile| !is_checkpoint || file.path.ends_with(".safetensors");
        let (tensors, description): (Vec<_>, Vec<_>) = release.files.iter().partition(is_weights);
        let lacking = |file: &RemoteFile| self.cache.slot(release, file).lacks(file.size);
        let bytes = release.files.iter().map(lacking).fold(0, u64::saturating_add);

        hub.probe(release, tensors.first().context("it has no weights")?, host)?;
        disk::require_space(&self.cache.root, bytes, "HF_HOME")?;
        let question = Question::Download { model: name.into(), bytes };
        let consent = host.ask(&question);
        host.check_cancelled()?;
        ensure!(consent != Some(false), "the download was declined; --model names another model");
        let left = if bytes < release.size() { " still to come" } else { "" };
        host.notice(format!(
            "downloading {name} ({}{left}) from {} into {}",
            DecimalBytes(bytes),
            hub.name(),
            self.cache.root.display()
        ));

        let snapshot = self.cache.snapshot(release);
        for file in description {
            self.fetch(hub, release, file, host)?;
        }
        if is_checkpoint && !self.is_embedder(name) {
            // The description is small, and tells whether the weights are worth waiting for.
            let converted = ConversionPlan::read(&snapshot)?.size();
            let shared = disk::on_one_disk(&self.home, &self.cache.root);
            let needed = converted.saturating_add(if shared { bytes } else { 0 });
            disk::require_space(&self.home, needed, "DEVCREW_HOME")?;
        }
        for file in tensors {
            self.fetch(hub, release, file, host)?;
        }
        let model = model_files::choose(&release.paths(), id.variant.as_deref())?;
        Ok(LocalModel::new(&snapshot, &release.repository, model, ModelLocation::HubCache))
    }

    fn fetch(
        &self,
        hub: &HubClient,
        release: &RemoteModel,
        file: &RemoteFile,
        host: &Host,
    ) -> Result<()> {
        let slot = self.cache.slot(release, file);
        let _lock = disk::lock(&slot.lock, host)?;
        if is_whole(&slot.link, file.size) {
            return Ok(());
        }
        if !is_whole(&slot.blob, file.size) {
            self.write_receipt(release, file, None)?;
            Transfer { hub, release, file, slot: &slot, host }.run()?;
            // Before the file gets its name, so that none is ever there without a receipt.
            let modified = fs::metadata(&slot.partial)?.modified()?;
            self.write_receipt(release, file, Some(modified))?;
            slot.finish()?;
        }
        slot.publish()
    }
}

/// One file on its way from the hub.
struct Transfer<'a> {
    hub: &'a HubClient,
    release: &'a RemoteModel,
    file: &'a RemoteFile,
    slot: &'a CachePaths,
    host: &'a Host,
}

impl Transfer<'_> {
    /// Leaves the partial file whole and checked.
    fn run(&self) -> Result<()> {
        let partial = &self.slot.partial;
        disk::make_parent(partial)?;
        loop {
            let inherited = disk::size(partial) > 0;
            client::retry(ATTEMPTS, self.host, || disk::size(partial), || self.extend())?;
            if self.is_intact()? {
                return Ok(());
            }
            disk::remove(partial)?;
            let path = &self.file.path;
            if !inherited {
                bail!(
                    "{path} arrived with the wrong hash or size and was discarded; try again, \
                     and check HF_ENDPOINT and any proxy if it recurs"
                );
            }
            self.host.notice(format!("the earlier part of {path} was damaged; starting it again"));
        }
    }

    /// Adds to the partial file until it is long enough.
    fn extend(&self) -> Result<()> {
        let Self { hub, release, file, slot, host } = *self;
        let unwritable = || disk::unwritable(&slot.partial);
        let mut partial = File::options()
            .create(true)
            .append(true)
            .open(&slot.partial)
            .with_context(unwritable)?;
        let have = partial.metadata()?.len();
        if have >= file.size {
            return Ok(());
        }
        let response = hub.open(release, file, have, host)?;
        // A server that knows no ranges starts again from nothing.
        let mut done = response.start()?;
        ensure!(done <= have, "the hub sent another part of {} than was asked for", file.path);
        // Windows shortens no file that is open only for appending.
        let shortened = File::options().write(true).open(&slot.partial);
        shortened.and_then(|file| file.set_len(done)).with_context(unwritable)?;
        let mut meter = ProgressMeter::new(format!("downloading {}", file.path), file.size, host);
        while done < file.size {
            meter.show(done);
            let chunk = response.chunk(host)?;
            let chunk = chunk
                .ok_or_else(|| TransientError::Failure(format!("{} ended early", file.path)))?;
            partial.write_all(&chunk).with_context(unwritable)?;
            done += chunk.len() as u64;
        }
        meter.show(file.size);
        partial.sync_all().with_context(unwritable)
    }

    /// Reads the file back, so that the check covers earlier runs' bytes and the disk itself.
    fn is_intact(&self) -> Result<bool> {
        if disk::size(&self.slot.partial) != self.file.size {
            return Ok(false);
        }
        let (mut hasher, expected) = self.file.check();
        let mut meter =
            ProgressMeter::new(format!("checking {}", self.file.path), self.file.size, self.host);
        let mut partial = File::open(&self.slot.partial)?;
        let (mut buffer, mut done) = (vec![0; 1 << 20], 0);
        loop {
            self.host.check_cancelled()?;
            let count = partial.read(&mut buffer)?;
            if count == 0 {
                return Ok(devcrew_common::digest::hex(&hasher.finalize()) == expected);
            }
            hasher.update(&buffer[..count]);
            done += count as u64;
            meter.show(done);
        }
    }
}

/// Reports progress, but not for each of a file's hundred thousand chunks.
struct ProgressMeter<'a> {
    label: String,
    total: u64,
    host: &'a Host,
    shown: Option<Instant>,
}

impl<'a> ProgressMeter<'a> {
    fn new(label: String, total: u64, host: &'a Host) -> Self {
        Self { label, total, host, shown: None }
    }

    fn show(&mut self, done: u64) {
        if done == self.total || self.shown.is_none_or(|at| at.elapsed().as_millis() >= 200) {
            self.host.progress(&self.label, ProgressUnit::Bytes, done, self.total);
            self.shown = Some(Instant::now());
        }
    }
}
