//! Answers that were worked out before, by a digest of all that they depend on.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use devcrew_common::TokenUsage;
use devcrew_common::digest::digest;
use devcrew_engine::chat::{ChatModel, Reply, Request, StopReason};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Raise this when the same question would get another answer, or an answer another form.
const VERSION: u32 = 1;
const LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Code has more than this, so that counts err on the high side.
const BYTES_PER_TOKEN: usize = 3;

/// It only saves time, so an entry that cannot be read or written is merely absent.
#[derive(Clone, Default)]
pub struct ResponseCache {
    /// `None` to keep nothing.
    pub folder: Option<PathBuf>,
}

impl ResponseCache {
    pub fn get<T: DeserializeOwned>(&self, key: &impl Serialize) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path(key)?).ok()?).ok()
    }

    pub fn put(&self, key: &impl Serialize, value: &impl Serialize) -> Option<()> {
        let folder = self.folder.as_ref()?;
        fs::create_dir_all(folder).ok()?;
        // Replies quote the user's code, and only its owner may read a temporary file.
        let file = tempfile::NamedTempFile::new_in(folder).ok()?;
        fs::write(&file, serde_json::to_vec(value).ok()?).ok()?;
        file.persist(self.path(key)?).ok().map(drop)
    }

    fn path(&self, key: &impl Serialize) -> Option<PathBuf> {
        let key = serde_json::to_vec(&(VERSION, env!("CARGO_PKG_VERSION"), key)).ok()?;
        Some(self.folder.as_ref()?.join(digest(key)))
    }

    fn forget_the_old(&self) {
        for entry in self.folder.iter().flat_map(fs::read_dir).flatten().flatten() {
            let age =
                entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            if age.is_some_and(|age| age > LIFE) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }
}

pub type ModelLoader<'a> = Box<dyn Fn() -> Result<Box<dyn ChatModel>> + 'a>;

/// A model that gives again the replies that it gave before, and is loaded only for a new one.
pub struct CachedModel<'a> {
    response_cache: &'a ResponseCache,
    /// The model's file and every setting that affects its replies.
    identity: String,
    context: usize,
    load: ModelLoader<'a>,
    model: Option<Box<dyn ChatModel>>,
}

impl<'a> CachedModel<'a> {
    pub fn new(
        response_cache: &'a ResponseCache,
        identity: String,
        load: ModelLoader<'a>,
    ) -> Result<Self> {
        let known = response_cache.get(&identity);
        let mut this =
            Self { response_cache, identity, context: known.unwrap_or(0), load, model: None };
        if known.is_none() {
            this.context = this.model()?.context();
            response_cache.put(&this.identity, &this.context);
        }
        Ok(this)
    }

    fn model(&mut self) -> Result<&mut dyn ChatModel> {
        let model = match self.model.take() {
            Some(model) => model,
            None => {
                self.response_cache.forget_the_old();
                (self.load)()?
            }
        };
        Ok(self.model.insert(model).as_mut())
    }

    fn key<'r>(&self, request: &'r Request) -> impl Serialize + use<'r> {
        let Request {
            messages, assistant_prefill, grammar, max_tokens, temperature, sequence, ..
        } = request;
        let spans = request.surprisal_query.as_ref().map(|it| &it.spans);
        (
            self.identity.clone(),
            messages,
            assistant_prefill,
            grammar,
            max_tokens,
            temperature,
            sequence,
            spans,
        )
    }
}

impl ChatModel for CachedModel<'_> {
    fn name(&self) -> &str {
        &self.identity
    }

    fn context(&self) -> usize {
        self.context
    }

    /// An estimate, since the tokenizer comes with the model.
    fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(text.len().div_ceil(BYTES_PER_TOKEN))
    }

    fn reply(&mut self, request: &Request, host: &devcrew_common::Host) -> Result<Reply> {
        Ok(self.reply_to_all(std::slice::from_ref(request), host)?.remove(0))
    }

    fn reply_to_all(
        &mut self,
        requests: &[Request],
        host: &devcrew_common::Host,
    ) -> Result<Vec<Reply>> {
        let recall = |request| {
            Some(Reply {
                usage: TokenUsage::default(),
                ..self.response_cache.get::<Reply>(&self.key(request))?
            })
        };
        let known: Vec<_> = requests.iter().map(recall).collect();
        let new = requests.iter().zip(&known).filter(|(_, known)| known.is_none());
        let new: Vec<_> = new.map(|(request, _)| request.clone()).collect();
        let written =
            if new.is_empty() { Vec::new() } else { self.model()?.reply_to_all(&new, host)? };
        // One that went wrong deserves another try.
        for (request, reply) in
            new.iter().zip(&written).filter(|(_, it)| it.stop == StopReason::Complete)
        {
            self.response_cache.put(&self.key(request), reply);
        }
        let mut written = written.into_iter();
        Ok(known.into_iter().filter_map(|known| known.or_else(|| written.next())).collect())
    }
}
