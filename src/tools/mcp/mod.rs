//! A client of the Model Context Protocol, which offers a server's tools to agents.

mod servers;
#[cfg(test)]
pub mod tests;
mod transport;

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use devcrew_engine::chat::ToolSpec;
use devcrew_sandbox::abridge;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::ServiceError;
use serde_json::Value;

pub use self::servers::{McpServer, TransportConfig};
use self::transport::{Client, Transport};
use super::{Tool, ToolResult};
use crate::event::{Host, ToolEffect};

const MAX_DESCRIPTION_CHARS: usize = 800;
const GOODBYE: Duration = Duration::from_millis(300);

/// A server that runs. Dropping it ends the server and whatever that started.
pub struct McpConnection {
    client: Client,
    tools: Vec<rmcp::model::Tool>,
    line: Transport,
}

impl McpConnection {
    pub fn open(server: &McpServer, host: &Host) -> Result<Self> {
        host.notice(format!("starting the MCP server {}", server.name));
        let (line, client) = Transport::open(server, host)?;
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
                effect: if only_reads { ToolEffect::Read } else { ToolEffect::Outside },
                subject: None,
                preview: None,
                replaces: None,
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

impl Drop for McpConnection {
    fn drop(&mut self) {
        let _ = self.line.runtime.block_on(self.client.close_with_timeout(GOODBYE));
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
