//! A client of the Model Context Protocol, which offers a server's tools to agents.

mod servers;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rmcp::model::{CallToolRequestParams, CallToolResult, ClientConfig, Implementation};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::child_process::process_wrap::tokio::CommandWrap;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::runtime::Runtime;

pub use self::servers::{Server, Way};
use super::waiting::POLL;
use super::{Broken, Tool, ToolResult};
use crate::chat::ToolSpec;
use crate::event::{Effect, Host};
use crate::workspace::{abridge, find_program, system_variables};

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_DESCRIPTION_CHARS: usize = 800;
const LAST_WORDS_BYTES: usize = 600;
const GOODBYE: Duration = Duration::from_millis(300);
/// A server gets these of the user's variables, those that the system needs, and those that its entry gives it.
const INHERITED: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];

/// A server that runs. Dropping it ends the server and whatever that started.
pub struct Connection {
    client: RunningService<RoleClient, ClientConfig>,
    tools: Vec<rmcp::model::Tool>,
    line: Line,
}

/// The means of waiting for a server.
struct Line {
    server: Server,
    /// The end of what it wrote to standard error, which may say why it died.
    last_words: Arc<Mutex<Vec<u8>>>,
    /// Of the process group, which a launcher shares with the server proper.
    process: Option<u32>,
    runtime: Runtime,
}

impl Connection {
    pub fn open(server: &Server, host: &Host) -> Result<Self> {
        host.notice(format!("starting the MCP server {}", server.name));
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut line =
            Line { server: server.clone(), last_words: Arc::default(), process: None, runtime };
        let us = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let us = ClientConfig::new(Default::default(), us);
        let context = line.runtime.handle().clone();
        let _context = context.enter();
        let client = match &server.way {
            Way::Program { command, args, env } => {
                let folder = server.file.parent().context("its file has no folder")?;
                let program = launcher(command, args, env, folder);
                let child = TokioChildProcess::builder(program).stderr(Stdio::piped());
                let child = child.max_line_length(MAX_MESSAGE_BYTES).spawn();
                let (child, stderr) =
                    child.map_err(|error| line.broken(format!("cannot run {command}: {error}")))?;
                line.process = child.id();
                line.runtime.spawn(keep_the_end(stderr, line.last_words.clone()));
                line.wait(us.serve(child), host)?
            }
            Way::Http { url, headers } => {
                let headers =
                    headers.iter().map(|(name, value)| Ok((name.parse()?, value.parse()?)));
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(
                        headers
                            .collect::<Result<_>>()
                            .map_err(|it| line.broken(format!("has a bad header: {it}")))?,
                    )
                    .max_sse_event_size(MAX_MESSAGE_BYTES)
                    .max_json_response_size(MAX_MESSAGE_BYTES);
                line.wait(us.serve(StreamableHttpClientTransport::from_config(config)), host)?
            }
        };
        let client = client.map_err(|error| {
            line.broken(format!("did not start: {}", anyhow!(error).root_cause()))
        })?;
        let tools =
            line.wait(client.list_all_tools(), host)?.map_err(|error| line.failed(error))?;
        Ok(Self { client, tools, line })
    }

    /// All, or `only` one. They keep their names, unless `is_taken` says that one must have the server's before it.
    pub fn tools(
        self: &Rc<Self>,
        only: Option<&str>,
        is_taken: impl Fn(&str) -> bool,
    ) -> Vec<Tool<'static>> {
        let offer = |tool: &rmcp::model::Tool| {
            let (connection, own_name) = (self.clone(), tool.name.to_string());
            let name = if is_taken(&own_name) {
                format!("{}-{own_name}", self.line.server.name)
            } else {
                own_name.clone()
            };
            let only_reads =
                tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true));
            let parameters = Value::from((*tool.input_schema).clone());
            let description =
                describe(tool.description.as_deref().unwrap_or_default(), &parameters);
            Tool {
                spec: ToolSpec { name, description, parameters },
                effect: if only_reads { Effect::Read } else { Effect::Outside },
                subject: None,
                preview: None,
                run: Box::new(move |arguments, host| {
                    let call = CallToolRequestParams::new(own_name.clone());
                    connection.call(call.with_arguments(arguments.0.arguments.clone()), host)
                }),
            }
        };
        self.tools.iter().filter(|tool| only.is_none_or(|it| it == tool.name)).map(offer).collect()
    }

    fn call(&self, call: CallToolRequestParams, host: &Host) -> Result<ToolResult> {
        match self.line.wait(self.client.call_tool(call), host)? {
            Ok(result) => Ok(read(result)),
            // The server is well, and objects to this call.
            Err(ServiceError::McpError(error)) => Err(anyhow!("{}", error.message)),
            Err(error) => Err(self.line.failed(error).into()),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.line.runtime.block_on(self.client.close_with_timeout(GOODBYE));
    }
}

impl Line {
    fn wait<T>(&self, work: impl Future<Output = T>, host: &Host) -> Result<T> {
        let (mut work, began, limit) = (std::pin::pin!(work), Instant::now(), self.server.timeout);
        while began.elapsed() < limit {
            host.proceed()?;
            if let Ok(done) =
                self.runtime.block_on(async { tokio::time::timeout(POLL, &mut work).await })
            {
                return Ok(done);
            }
        }
        Err(self.broken(format!("gave no answer within its `timeout` of {limit:?}")).into())
    }

    fn failed(&self, error: ServiceError) -> Broken {
        self.broken(match error {
            ServiceError::TransportClosed => "stopped".into(),
            ServiceError::ResponseTooLarge { .. } => {
                format!("sent more than {} MiB at once", MAX_MESSAGE_BYTES >> 20)
            }
            other => format!("failed: {}", anyhow!(other).root_cause()),
        })
    }

    fn broken(&self, what: String) -> Broken {
        // What a dying server wrote last may still be in the pipe.
        std::thread::sleep(POLL);
        let Server { name, file, .. } = &self.server;
        let words = self.last_words.lock().expect("no holder panics");
        let words = if words.is_empty() {
            String::new()
        } else {
            format!(". It last wrote:\n{}", String::from_utf8_lossy(&words).trim())
        };
        Broken(format!(
            "the MCP server {name} {what}; check it, and its entry in {}{words}",
            file.display()
        ))
    }
}

/// The library's own clean-up waits for seconds, and needs a runtime that goes on.
impl Drop for Line {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self.process.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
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
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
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

/// A prompt shows a tool's description and the names of its arguments, and no more of its schema.
fn describe(description: &str, schema: &Value) -> String {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let line = |(name, property): (&String, &Value)| {
        let about =
            property["description"].as_str().or(property["type"].as_str()).unwrap_or("any value");
        format!("\n- {name}: {}", abridge(about, MAX_DESCRIPTION_CHARS / 2))
    };
    abridge(description.trim(), MAX_DESCRIPTION_CHARS) + &properties.map(line).collect::<String>()
}

fn read(result: CallToolResult) -> ToolResult {
    let part = |block| {
        let block = serde_json::to_value(block).unwrap_or_default();
        let text = [&block["text"], &block["resource"]["text"], &block["uri"]]
            .into_iter()
            .find_map(Value::as_str);
        text.map_or_else(
            || format!("[{} content, which cannot be shown]", block["type"]),
            String::from,
        )
    };
    let mut parts: Vec<_> = result.content.iter().map(part).collect();
    if parts.is_empty() {
        parts.extend(result.structured_content.map(|it| it.to_string()));
    }
    ToolResult { text: parts.join("\n"), succeeded: result.is_error != Some(true) }
}
