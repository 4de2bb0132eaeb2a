//! The user's settings that a package installer needs to reach its index.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

const ADDRESSES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "PIP_PROXY",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_NO_INDEX",
    "PIP_TRUSTED_HOST",
    "PIP_TIMEOUT",
    "PIP_DEFAULT_TIMEOUT",
    "PIP_RETRIES",
    "NPM_CONFIG_REGISTRY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "NPM_CONFIG_NOPROXY",
    "NPM_CONFIG_STRICT_SSL",
];

/// These hold paths, split as in `PATH`.
const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
];

/// This holds addresses and folders of wheels, split by spaces.
const WHEELS: &str = "PIP_FIND_LINKS";

pub fn variables() -> Vec<(OsString, OsString)> {
    [ADDRESSES, CERTIFICATES, &[WHEELS]].into_iter().flat_map(set_among).collect()
}

/// The files and folders that [`variables`] name.
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), expect(dead_code))]
pub fn named_paths() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (_, list) in set_among(CERTIFICATES) {
        paths.extend(env::split_paths(&list));
    }
    for (_, list) in set_among(&[WHEELS]) {
        let list = list.to_string_lossy();
        paths.extend(list.split_whitespace().map(|link| link.trim_start_matches("file://").into()));
    }
    paths.retain(|path| path.is_absolute());
    paths
}

/// In either case, as both `https_proxy` and `npm_config_registry` are usual.
fn set_among(names: &[&str]) -> impl Iterator<Item = (OsString, OsString)> {
    env::vars_os().filter(|(set, _)| names.iter().any(|name| set.eq_ignore_ascii_case(name)))
}
