//! A model's Jinja chat template, rendered as transformers renders it.

mod tojson;

use std::io::Cursor;
use std::sync::LazyLock;
use std::thread;

use anyhow::{Context, Result, ensure};
use devcrew_common::panics;
use jiff::civil::{DateTime, datetime};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{Message, ToolSpec};

/// The template for a model file that has none.
pub const CHATML: &str = "{% for message in messages %}\
    {{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}\
    {% endfor %}{{ '<|im_start|>assistant\\n' }}";

const NAME: &str = "chat template";

/// Several times what real ones take.
const MAX_SOURCE_BYTES: usize = 32 << 10;

/// minijinja recurses at each link of a chain such as `a+a+a`, and sets no bound on that.
const STACK_FOR_A_BYTE: usize = 4096;

/// How many bytes a template may add to twice the size of its input.
const OUTPUT_ALLOWANCE: usize = 1 << 20;

/// How many instructions a template may run. Real ones take about a hundred for each message.
const FUEL: u64 = 2_000_000;

/// A real date would give a seed another text each day, and spoil every saved prefix.
const TODAY: DateTime = datetime(2027, 1, 1, 12, 0, 0, 0);

/// transformers' own tags, which mark the assistant's text for training and render their content.
static GENERATION_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})").expect("the pattern is valid")
});

/// A part of a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PromptPiece {
    /// One control token that the template wrote.
    Control(String),
    /// Ordinary text, even where it spells a control token.
    Text(String),
}

pub struct ChatTemplate {
    environment: Environment<'static>,
    /// Matches any control token, if the model has some.
    controls: Option<Regex>,
}

impl ChatTemplate {
    /// `controls` are the spellings of the tokens that only the template may write.
    pub fn new(source: &str, bos: &str, eos: &str, mut controls: Vec<String>) -> Result<Self> {
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.set_fuel(Some(FUEL));
        environment.add_filter("tojson", tojson::filter);
        environment.add_function("raise_exception", |message: String| -> Result<(), Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", |format: &str| {
            jiff::fmt::strtime::format(format, TODAY)
                .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
        });
        environment.add_global("bos_token", bos.to_owned());
        environment.add_global("eos_token", eos.to_owned());
        compile(source, &mut environment)
            .context("the model's chat template is not valid; use another copy of the model")?;

        controls.retain(|control| !control.is_empty());
        controls.sort_by_key(|control| std::cmp::Reverse(control.len()));
        let patterns: Vec<_> = controls.iter().map(|control| regex::escape(control)).collect();
        let controls = (!patterns.is_empty())
            .then(|| Regex::new(&patterns.join("|")))
            .transpose()
            .context("the model has too many control tokens; use another model")?;
        Ok(Self { environment, controls })
    }

    /// The prompt for the assistant's next message. No two `Text` pieces are adjacent.
    pub fn render(&self, messages: &[Message], tools: &[ToolSpec]) -> Result<Vec<PromptPiece>> {
        let mut input = json!({
            "messages": messages.iter().map(message_json).collect::<Value>(),
            "tools": (!tools.is_empty()).then(|| tools.iter().map(function_json).collect::<Value>()),
        });
        let Some(controls) = &self.controls else {
            return Ok(vec![PromptPiece::Text(self.run(&input)?)]);
        };
        let mut mask = ControlTokenMask::new(controls);
        mask.hide(&mut input);
        let prompt = self.run(&input)?;

        let mut pieces = Vec::new();
        let mut done = 0;
        for control in controls.find_iter(&prompt) {
            pieces.extend(mask.reveal(&prompt[done..control.start()]));
            pieces.push(PromptPiece::Control(control.as_str().into()));
            done = control.end();
        }
        pieces.extend(mask.reveal(&prompt[done..]));
        Ok(pieces)
    }

    fn run(&self, input: &Value) -> Result<String> {
        let variables = context! {
            messages => Serde(&input["messages"]),
            tools => Serde(&input["tools"]),
            documents => (),
            add_generation_prompt => true,
            // Replies start inside a fence or a grammar, where a model has no room to think aloud.
            enable_thinking => false,
        };
        // A cursor over a slice refuses to grow, which stops a template that writes without end.
        let mut buffer = vec![0; 2 * input.to_string().len() + OUTPUT_ALLOWANCE];
        let mut output = Cursor::new(&mut buffer[..]);
        let template = self.environment.get_template(NAME)?;
        panics::contain(|| template.render_captured_to(variables, &mut output))
            .context("the model's chat template failed on this conversation; use another model")?;
        let written = output.position() as usize;
        Ok(str::from_utf8(&buffer[..written])?.to_owned())
    }
}

fn compile(source: &str, environment: &mut Environment<'static>) -> Result<()> {
    ensure!(source.len() <= MAX_SOURCE_BYTES, "it is over {} KiB", MAX_SOURCE_BYTES >> 10);
    // Jinja reads every kind of line ending in a template as "\n".
    let source = GENERATION_TAG.replace_all(source, "${1}with$2").replace("\r\n", "\n");
    let compiler = thread::Builder::new().stack_size((source.len() + 1024) * STACK_FOR_A_BYTE);
    let add = || environment.add_template_owned(NAME, source);
    thread::scope(|scope| {
        let compiled = compiler.spawn_scoped(scope, || panics::contain(add))?.join();
        compiled.expect("its panics are contained")
    })
}

fn message_json(message: &Message) -> Value {
    let mut value = json!({ "role": message.role, "content": message.content });
    if !message.tool_calls.is_empty() {
        value["tool_calls"] = message.tool_calls.iter().map(function_json).collect();
    }
    value
}

/// OpenAI's wrapper around a tool or a call, which templates expect.
fn function_json(function: impl serde::Serialize) -> Value {
    json!({ "type": "function", "function": function })
}

/// Keeps the control tokens that the input spells out of the template's sight, so that any in its
/// output are its own.
struct ControlTokenMask<'a> {
    controls: &'a Regex,
    /// Stands on both sides of an index into `hidden`. It is random so that no input holds it, and
    /// all digits so that no filter escapes it or changes its case.
    mark: String,
    hidden: Vec<String>,
}

impl<'a> ControlTokenMask<'a> {
    fn new(controls: &'a Regex) -> Self {
        Self { controls, mark: rand::random::<u128>().to_string(), hidden: Vec::new() }
    }

    fn hide(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.hide(&mut field);
                    fields.insert(self.hide_text(&key), field);
                }
            }
            _ => {}
        }
    }

    fn hide_text(&mut self, text: &str) -> String {
        let stand_in = |control: &Captures| {
            self.hidden.push(control[0].to_owned());
            format!("{0}{1}{0}", self.mark, self.hidden.len() - 1)
        };
        self.controls.replace_all(text, stand_in).into_owned()
    }

    fn reveal(&self, masked: &str) -> Option<PromptPiece> {
        let hidden = |index: &str| self.hidden.get(index.parse::<usize>().ok()?);
        let parts = masked.split(&self.mark).enumerate().map(|(place, part)| {
            if place % 2 == 1 { hidden(part).map_or(part, String::as_str) } else { part }
        });
        (!masked.is_empty()).then(|| PromptPiece::Text(parts.collect()))
    }
}

#[cfg(test)]
mod tests;
