//! The tools that an agent can call. A tool's failure is an answer for the model, not an error.

#[cfg(all(test, target_os = "linux"))]
mod tests;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};

use crate::chat::{ToolCall, ToolSpec};
use crate::event::{Event, Host, Interrupted};
use crate::workspace::{Sandbox, Workspace, abridge};

const MAX_FILE_CHARS: usize = 16_000;
const MAX_OUTPUT_CHARS: usize = 3_000;

/// What a call gives the model.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub text: String,
    pub succeeded: bool,
}

struct Tool {
    name: &'static str,
    description: &'static str,
    /// Names and descriptions. All are required strings, and the first is the call's subject.
    parameters: &'static [(&'static str, &'static str)],
    /// Takes the arguments in the order of `parameters`.
    run: fn(&Toolbox, &[&str], &Host) -> Result<ToolResult>,
}

const FILE_PATH: (&str, &str) = ("file_path", "Path relative to the project folder");

const TOOLS: &[Tool] = &[
    Tool {
        name: "file_writer",
        description: "Create or replace a file in the project.",
        parameters: &[FILE_PATH, ("content", "The whole content of the file")],
        run: |toolbox, arguments, _| {
            let (path, content) = (arguments[0], arguments[1]);
            toolbox.workspace.write(path, content)?;
            let text = format!("wrote {} bytes to {path}", content.len());
            Ok(ToolResult { text, succeeded: true })
        },
    },
    Tool {
        name: "file_read",
        description: "Read a text file in the project.",
        parameters: &[FILE_PATH],
        run: |toolbox, arguments, _| {
            let text = abridge(&toolbox.workspace.read(arguments[0])?, MAX_FILE_CHARS);
            Ok(ToolResult { text, succeeded: true })
        },
    },
    Tool {
        name: "command_executor",
        description: "Run a shell command in the project folder, with no internet and no input.",
        parameters: &[("command", "The command line")],
        run: |toolbox, arguments, host| {
            let output = toolbox.sandbox.run(arguments[0], host)?;
            let printed = abridge(&output.text(), MAX_OUTPUT_CHARS);
            let text = format!("the command {}\n{printed}", output.ending).trim_end().into();
            Ok(ToolResult { text, succeeded: output.succeeded() })
        },
    },
];

impl Tool {
    fn spec(&self) -> ToolSpec {
        let describe = |&(name, description): &(&str, &str)| {
            (name.to_string(), json!({"type": "string", "description": description}))
        };
        let properties: Map<_, _> = self.parameters.iter().map(describe).collect();
        let required: Vec<_> = properties.keys().collect();
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: json!({"type": "object", "properties": properties, "required": required}),
        }
    }
}

/// The tools of one agent, working on one project.
pub struct Toolbox<'a> {
    workspace: &'a Workspace,
    sandbox: &'a Sandbox,
    tools: Vec<&'static Tool>,
}

impl<'a> Toolbox<'a> {
    /// Holds every tool.
    pub fn new(workspace: &'a Workspace, sandbox: &'a Sandbox) -> Self {
        Self { workspace, sandbox, tools: TOOLS.iter().collect() }
    }

    /// Keeps the named tools. Fails on a name that is not one.
    pub fn only(self, names: &[impl AsRef<str>]) -> Result<Self> {
        let tools = names.iter().map(|name| self.find(name.as_ref())).collect::<Result<_>>()?;
        Ok(Self { tools, ..self })
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec()).collect()
    }

    /// Makes the call and emits [`Event::Tool`].
    pub fn call(&self, call: &ToolCall, host: &Host) -> Result<ToolResult, Interrupted> {
        host.proceed()?;
        let argument = |name: &str| call.arguments.get(name).and_then(Value::as_str);
        let tool = self.find(&call.name);
        let subject = tool.as_ref().ok().and_then(|tool| argument(tool.parameters[0].0));
        let result = tool.and_then(|tool| {
            let arguments = tool.parameters.iter().map(|(name, _)| {
                argument(name).with_context(|| format!("{} needs `{name}`, a string", tool.name))
            });
            (tool.run)(self, &arguments.collect::<Result<Vec<_>>>()?, host)
        });
        let result = match result {
            Ok(result) => result,
            Err(error) if error.is::<Interrupted>() => return Err(Interrupted),
            Err(error) => ToolResult { text: format!("error: {error:#}"), succeeded: false },
        };
        host.emit(Event::Tool {
            name: call.name.clone(),
            subject: subject.unwrap_or_default().into(),
            succeeded: result.succeeded,
        });
        Ok(result)
    }

    fn find(&self, name: &str) -> Result<&'static Tool> {
        self.tools.iter().copied().find(|tool| tool.name == name).ok_or_else(|| {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
            anyhow!("there is no tool {name:?}; the tools are: {}", names.join(", "))
        })
    }
}
