//! Loads a model and streams a reply: `cargo run --release --example stream -- MODEL.gguf PROMPT`

use std::io::Write;

use anyhow::{Result, bail};
use devcrew_engine::chat::{ChatModel, Message, Request};
use devcrew_engine::{Engine, EngineOptions, Event, Host};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, prompt] = &arguments[..] else { bail!("give a GGUF file and a prompt") };
    let host = Host::new(|event: &Event| {
        if let Event::Text { text } = event {
            print!("{text}");
            let _ = std::io::stdout().flush();
        }
    });
    let options = EngineOptions { speculate: true, ..EngineOptions::default() };
    let mut engine = Engine::load(path, path.as_ref(), None, &options, &host)?;
    let request = Request { messages: vec![Message::user(prompt)], ..Request::default() };
    let usage = engine.reply(&request, &host)?.usage;
    println!("\n{} tokens in {:.1} s", usage.generated_tokens, usage.seconds);
    Ok(())
}
