//! Reaching an MCP server, waiting for it, and ending it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use devcrew_hub::PROXY_VARIABLES;
use devcrew_sandbox::{find_program, system_variables};
use reqwest::redirect::{Attempt, Policy};
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError,
};
use rmcp::transport::child_process::process_wrap::tokio::CommandWrap;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::runtime::Runtime;
use url::Url;

use super::{McpServer, TransportConfig};
use crate::event::Host;
use crate::tools::FatalToolError;
use crate::tools::web::{is_this_machine, proxy_for};

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const LAST_WORDS_BYTES: usize = 600;
/// A server gets these of the user's variables, those of the proxy, those that the system needs, and
/// those that its entry gives it.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];

pub type Client = RunningService<RoleClient, ClientConfig>;

/// The means of waiting for a server.
pub struct Transport {
    pub server: McpServer,
    /// The end of what it wrote to standard error, which may say why it died.
    last_words: Arc<Mutex<Vec<u8>>>,
    /// Of the process group, which a launcher shares with the server proper.
    process: Option<u32>,
    pub runtime: Runtime,
}

impl Transport {
    /// Most servers begin with a handshake, and some of those die at any other first message. So
    /// only one that refuses it is tried anew in the protocol's later way, which has none.
    pub fn open(server: &McpServer, host: &Host) -> Result<(Self, Client)> {
        let mut line = Self::new(server)?;
        let mut client = line.connect(ClientLifecycleMode::Initialize, host)?;
        if let Err(ClientInitializeError::JsonRpcError(_)) = client {
            line = Self::new(server)?;
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let later = line.connect(ClientLifecycleMode::Discover { preferred_versions }, host)?;
            client = later.or(client);
        }
        let client = client.map_err(|error| {
            line.broken(format!("did not start: {}", anyhow!(error).root_cause()))
        })?;
        Ok((line, client))
    }

    fn new(server: &McpServer) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Self { server: server.clone(), last_words: Arc::default(), process: None, runtime })
    }

    fn connect(
        &mut self,
        lifecycle: ClientLifecycleMode,
        host: &Host,
    ) -> Result<Result<Client, ClientInitializeError>> {
        let us = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let us = ClientConfig::new(Default::default(), us)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let context = self.runtime.handle().clone();
        let _context = context.enter();
        match &self.server.way {
            TransportConfig::Program { command, args, env } => {
                let folder = self.server.file.parent().context("its file has no folder")?;
                let program = launcher(command, args, env, folder);
                let child = TokioChildProcess::builder(program).stderr(Stdio::piped());
                let child = child.max_line_length(MAX_MESSAGE_BYTES).spawn();
                let (child, stderr) =
                    child.map_err(|error| self.broken(format!("cannot run {command}: {error}")))?;
                self.process = child.id();
                self.runtime.spawn(keep_the_end(stderr, self.last_words.clone()));
                self.wait(us.serve_with_lifecycle(child, lifecycle), host)
            }
            TransportConfig::Http { url, headers } => {
                let transport = over_http(url, headers)
                    .map_err(|error| self.broken(format!("cannot be reached: {error:#}")))?;
                self.wait(us.serve_with_lifecycle(transport, lifecycle), host)
            }
        }
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>, host: &Host) -> Result<T> {
        let (mut work, began, limit) = (std::pin::pin!(work), Instant::now(), self.server.timeout);
        while began.elapsed() < limit {
            host.check_cancelled()?;
            if let Ok(done) = self.runtime.block_on(async {
                tokio::time::timeout(devcrew_common::Host::POLL, &mut work).await
            }) {
                return Ok(done);
            }
        }
        Err(self.broken(format!("gave no answer within its `timeout` of {limit:?}")).into())
    }

    pub fn failed(&self, error: ServiceError) -> FatalToolError {
        self.broken(match error {
            ServiceError::TransportClosed => "stopped".into(),
            ServiceError::ResponseTooLarge { .. } => {
                format!("sent more than {} MiB at once", MAX_MESSAGE_BYTES >> 20)
            }
            other => format!("failed: {}", anyhow!(other).root_cause()),
        })
    }

    fn broken(&self, what: String) -> FatalToolError {
        // What a dying server wrote last may still be in the pipe.
        std::thread::sleep(devcrew_common::Host::POLL);
        let McpServer { name, file, .. } = &self.server;
        let words = self.last_words.lock().expect("no holder panics");
        let words = if words.is_empty() {
            String::new()
        } else {
            format!(". It last wrote:\n{}", String::from_utf8_lossy(&words).trim())
        };
        FatalToolError(format!(
            "the MCP server {name} {what}; check it, and its entry in {}{words}",
            file.display()
        ))
    }
}

/// The library's own clean-up waits for seconds, and needs a runtime that goes on.
impl Drop for Transport {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.process.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

/// The library's own client chooses a proxy by other rules than ours, and panics on a system that
/// has no certificates.
fn over_http(
    url: &Url,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let headers = headers.iter().map(|(name, value)| Ok((name.parse()?, value.parse()?)));
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.collect::<Result<_>>().context("it has a bad header")?)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    // Another server must not get the headers, and other redirects would drop the message.
    let origin = url.origin();
    let redirect = move |it: Attempt| match it.status().as_u16() {
        307 | 308 if it.url().origin() == origin => Policy::default().redirect(it),
        _ => it.stop(),
    };
    // A connection whose last answer was not read to its end would stall the next request.
    let mut client =
        reqwest::Client::builder().redirect(Policy::custom(redirect)).pool_max_idle_per_host(0);
    client = match proxy_for(url)? {
        Some(proxy) => client.proxy(reqwest::Proxy::all(address_of(&proxy))?),
        None => client.no_proxy(),
    };
    if is_this_machine(url) && url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    Ok(StreamableHttpClientTransport::with_client(client.build()?, config))
}

/// With the scheme and the port spelled out, as reqwest knows no plain `socks://`.
fn address_of(proxy: &ureq::Proxy) -> String {
    let authority = proxy.uri().authority().map_or("", |it| it.as_str());
    let user = authority.rfind('@').map_or("", |at| &authority[..=at]);
    let scheme = proxy.protocol().to_string().to_lowercase();
    format!("{scheme}://{user}{}:{}", proxy.host(), proxy.port())
}

fn launcher(
    command: &str,
    args: &[String],
    env: &BTreeMap<String, String>,
    folder: &Path,
) -> CommandWrap {
    // Left to itself, Windows finds no `npx.cmd` for `npx`, and takes a path from our own folder.
    let has_own_path = env.keys().any(|name| name.eq_ignore_ascii_case("PATH"));
    let found = match cfg!(windows) {
        true if command.contains(['/', '\\']) => {
            find_program(&folder.join(command).to_string_lossy())
        }
        true if !has_own_path => find_program(command),
        _ => None,
    };
    let names = INHERITED.into_iter().chain(PROXY_VARIABLES).chain(["NO_PROXY", "no_proxy"]);
    let inherited = names.filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut program = Command::new(found.unwrap_or_else(|| command.into()));
    program.args(args).current_dir(folder).env_clear();
    program.envs(inherited).envs(system_variables()).envs(env);
    #[cfg_attr(unix, expect(unused_mut))]
    let mut program = CommandWrap::from(program);
    // The library puts it in a job object, and this kills all that is in there when we let go.
    #[cfg(windows)]
    program.wrap(process_wrap::tokio::KillOnDrop);
    program
}

async fn keep_the_end(stderr: Option<ChildStderr>, end: Arc<Mutex<Vec<u8>>>) -> Option<()> {
    let (mut stderr, mut buffer) = (stderr?, [0; 4096]);
    loop {
        let count = stderr.read(&mut buffer).await.ok().filter(|count| *count > 0)?;
        let mut end = end.lock().ok()?;
        end.extend(&buffer[..count]);
        let surplus = end.len().saturating_sub(LAST_WORDS_BYTES);
        end.drain(..surplus);
    }
}
