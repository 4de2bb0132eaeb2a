//! The user's proxy, for every HTTP client of ours.

use std::env;

use anyhow::{Context, Result};
use ureq::Proxy;

/// The first that is set counts, whatever the address that is wanted.
pub const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

/// With its exceptions from `NO_PROXY`. Left to themselves, the HTTP libraries pass over a value that
/// they cannot use, and connect directly.
pub fn proxy() -> Result<Option<Proxy>> {
    let value_of = |name| Some((name, env::var_os(name).filter(|value| !value.is_empty())?));
    let Some((name, value)) = PROXY_VARIABLES.into_iter().find_map(value_of) else {
        return Ok(None);
    };
    // The value may hold a password, so the message leaves it out.
    value.to_str().and_then(|value| Proxy::new(value).ok()).with_context(|| {
        format!(
            "{name} is no http://, https://, socks4:// or socks5:// address; correct or unset it"
        )
    })?;
    Ok(Proxy::try_from_env())
}
