//! The files of one model on the hub, and how each is known to be whole.

use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::digest::DynDigest;
use sha2::{Digest, Sha256};

/// One model's files at one revision of a repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteModel {
    pub repository: String,
    pub revision: String,
    pub files: Vec<RemoteFile>,
}

impl RemoteModel {
    pub fn paths(&self) -> Vec<String> {
        self.files.iter().map(|file| file.path.clone()).collect()
    }

    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).fold(0, u64::saturating_add)
    }
}

/// It has one of the two hashes, or both.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteFile {
    pub path: String,
    pub size: u64,
    pub sha256: Option<String>,
    /// Only for a file that is kept in git itself.
    pub git_id: Option<String>,
}

impl RemoteFile {
    /// What the cache names its blob by.
    pub fn etag(&self) -> &str {
        self.git_id.as_deref().or(self.sha256.as_deref()).unwrap_or(&self.path)
    }

    /// A hasher for its bytes, and what that must come to.
    pub fn check(&self) -> (Box<dyn DynDigest>, &str) {
        match &self.sha256 {
            Some(sha256) => (Box::new(Sha256::new()), sha256),
            None => (Box::new(Sha1::new_with_prefix(format!("blob {}\0", self.size))), self.etag()),
        }
    }
}
