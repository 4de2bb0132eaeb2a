//! The tools that an agent can call. A tool's failure is an answer for the model, not an error.

mod access;
mod files;
pub mod git;
pub mod mcp;
pub mod notes;
#[cfg(test)]
mod tests;
pub mod web;

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::{Context, Result, anyhow};
use devcrew_common::Interrupted;
use devcrew_engine::chat::{ToolCall, ToolSpec};
use serde_json::{Map, Value, json};

pub use self::access::{
    AutoApproveLevel, GrantedPermissions, PermissionDenied, PermissionGate, PermissionMode,
};
pub use self::files::{
    COMMAND_EXECUTOR, CONTENT, FILE_PATH, FILE_READ, FILE_WRITER, MAX_FILE_CHARS, ProjectFs,
    ProjectReader, RUN_TESTS, SeenFiles, on_site,
};
use crate::event::{Event, Host, ToolEffect};

/// What a call gives the model.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub text: String,
    pub succeeded: bool,
}

impl From<String> for ToolResult {
    fn from(text: String) -> Self {
        Self { text, succeeded: true }
    }
}

/// A failure that ends the run, since an agent would only make up what it could not get.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FatalToolError(pub String);

#[derive(Clone, Copy)]
pub struct ToolArguments<'a>(&'a ToolCall);

impl<'a> ToolArguments<'a> {
    pub fn text(self, name: &str) -> Result<&'a str> {
        let text = self.0.arguments.get(name).and_then(Value::as_str);
        text.with_context(|| format!("{} needs `{name}`, a string", self.0.name))
    }

    /// Empty if it was not given.
    pub fn optional(self, name: &str) -> &'a str {
        self.text(name).unwrap_or_default()
    }
}

type ToolHandler<'a, T> = Box<dyn Fn(ToolArguments, &Host) -> Result<T> + 'a>;

pub struct Tool<'a> {
    spec: ToolSpec,
    effect: ToolEffect,
    /// The argument that names a call, or `None` if it takes them all to.
    subject: Option<String>,
    /// The diff that a call would make.
    preview: Option<ToolHandler<'a, String>>,
    /// The text of the file that a call would replace.
    replaces: Option<ToolHandler<'a, Option<String>>>,
    run: ToolHandler<'a, ToolResult>,
}

impl<'a> Tool<'a> {
    /// `parameters` name strings, of which the first is the call's subject. A `?` after a name
    /// makes it optional.
    pub fn new<T: Into<ToolResult>>(
        name: &str,
        description: &str,
        parameters: &[&str],
        effect: ToolEffect,
        run: impl Fn(ToolArguments, &Host) -> Result<T> + 'a,
    ) -> Self {
        let names = parameters.iter().map(|name| name.trim_end_matches('?').to_owned());
        let properties: Map<_, _> =
            names.clone().map(|it| (it, json!({"type": "string"}))).collect();
        let required: Vec<_> = parameters.iter().filter(|name| !name.ends_with('?')).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Self {
            spec: ToolSpec {
                name: name.into(),
                description: description.into(),
                parameters: schema,
            },
            effect,
            subject: Some(names.into_iter().next().unwrap_or_default()),
            preview: None,
            replaces: None,
            run: Box::new(move |arguments, host| run(arguments, host).map(Into::into)),
        }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Lets the parameter `name` be only one of `values`.
    pub fn choosing(mut self, name: &str, values: &[&str]) -> Self {
        self.spec.parameters["properties"][name]["enum"] = values.into();
        self
    }

    fn previewed(self, preview: impl Fn(ToolArguments, &Host) -> Result<String> + 'a) -> Self {
        Self { preview: Some(Box::new(preview)), ..self }
    }

    fn replacing(self, old: impl Fn(ToolArguments, &Host) -> Result<Option<String>> + 'a) -> Self {
        Self { replaces: Some(Box::new(old)), ..self }
    }

    fn subject_of(&self, call: &ToolCall) -> String {
        match &self.subject {
            Some(name) => ToolArguments(call).optional(name).into(),
            None => Value::from(call.arguments.clone()).to_string(),
        }
    }
}

/// The tools of one agent.
#[derive(Default)]
pub struct Toolbox<'a> {
    tools: Vec<Tool<'a>>,
    /// `None` where nothing needs consent.
    gate: Option<PermissionGate<'a>>,
    /// The calls that were refused and may yet be made, by tool and subject.
    refused: RefCell<HashSet<(String, String)>>,
}

impl<'a> Toolbox<'a> {
    pub fn new(tools: Vec<Tool<'a>>) -> Self {
        Self { tools, ..Self::default() }
    }

    /// Keeps the named tools.
    pub fn only(mut self, names: &[impl AsRef<str>]) -> Self {
        self.tools.retain(|tool| names.iter().any(|name| name.as_ref() == tool.name()));
        self
    }

    pub fn guarded(self, gate: Option<PermissionGate<'a>>) -> Self {
        Self { gate, ..self }
    }

    /// Less those that the agent could never use.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let is_of_use = |tool: &&Tool| self.gate.as_ref().is_none_or(|it| !it.forbids(tool.effect));
        self.tools.iter().filter(is_of_use).map(|tool| tool.spec.clone()).collect()
    }

    /// Makes the call if it is allowed, and emits [`Event::Tool`]. Fails only if it was
    /// [`Interrupted`] or the tool is [`FatalToolError`].
    pub fn call(&self, call: &ToolCall, host: &Host) -> Result<ToolResult> {
        match self.try_call(call, host) {
            Err(error) if error.is::<Interrupted>() || error.is::<FatalToolError>() => Err(error),
            Err(error) => Ok(ToolResult { text: format!("error: {error:#}"), succeeded: false }),
            result => result,
        }
    }

    /// Like [`Self::call`], for the program, to which every error is one.
    pub fn try_call(&self, call: &ToolCall, host: &Host) -> Result<ToolResult> {
        host.check_cancelled()?;
        let tool = self.find(&call.name);
        let subject = tool.as_ref().map(|tool| tool.subject_of(call)).unwrap_or_default();
        let result = tool.and_then(|tool| {
            if let Some(gate) = &self.gate {
                let preview =
                    || tool.preview.as_ref().map(|it| it(ToolArguments(call), host)).transpose();
                gate.permit(&call.name, &subject, tool.effect, &preview, host)?;
            }
            (tool.run)(ToolArguments(call), host)
        });
        host.check_cancelled()?;
        let succeeded = result.as_ref().is_ok_and(|result| result.succeeded);
        if succeeded {
            self.refused.borrow_mut().remove(&(call.name.clone(), subject.clone()));
        }
        host.emit(Event::Tool { name: call.name.clone(), subject, succeeded });
        result
    }

    /// The text of the file that `call` would replace. A call that is at fault says so when it is made.
    pub fn replaced_by(&self, call: &ToolCall, host: &Host) -> Option<String> {
        self.find(&call.name).ok()?.replaces.as_ref()?(ToolArguments(call), host).ok()?
    }

    /// Tells the user that `call` is not made, and returns what the model is told.
    pub fn refuse(&self, call: &ToolCall, why: &str, host: &Host) -> String {
        let subject = self.find(&call.name).map(|tool| tool.subject_of(call)).unwrap_or_default();
        self.refused.borrow_mut().insert((call.name.clone(), subject.clone()));
        host.notice(format!("{subject} is left alone: {why}"));
        host.emit(Event::Tool { name: call.name.clone(), subject, succeeded: false });
        format!("error: nothing was written: {why}")
    }

    /// Counts each [refused](Self::refuse) call that has not succeeded since as a denied change.
    pub fn deny_refused(&self) {
        for _ in self.refused.take() {
            self.gate.inspect(|gate| gate.grants.count_refused_change());
        }
    }

    fn find(&self, name: &str) -> Result<&Tool<'a>> {
        self.tools.iter().find(|tool| tool.name() == name).ok_or_else(|| {
            let names: Vec<_> = self.tools.iter().map(Tool::name).collect();
            anyhow!("there is no tool {name:?}; the tools are: {}", names.join(", "))
        })
    }
}
