//! The catalogue and the downloader against the real hub.

use std::fs::File;

use candle_core::quantized::gguf_file::Content;

use crate::{Run, Scratch, python};

#[test]
#[ignore = "needs the Hugging Face hub, and Python with its client"]
fn the_smallest_model_downloads_and_converts() {
    let scratch = Scratch::new();
    let pull = |name| {
        let network = std::env::vars().filter(|(name, _)| {
            let name = name.to_uppercase();
            name.ends_with("_PROXY")
                || name.starts_with("SSL_CERT_")
                || ["HF_ENDPOINT", "HF_HUB_DOWNLOAD_TIMEOUT"].contains(&name.as_str())
        });
        Run::of(scratch.command(&["pull", name]).env_remove("HF_HUB_OFFLINE").envs(network))
            .exits(0)
    };
    let run = pull("smollm2:135m").says("downloading smollm2:135m (271.17 MB)");
    let path = run.stdout.trim_end().strip_prefix("smollm2:135m is at ").unwrap();
    let gguf = Content::read(&mut File::open(path).unwrap()).unwrap();
    assert_eq!(gguf.tensor_infos.len(), 2 + 30 * 9);
    assert_eq!(gguf.metadata["tokenizer.ggml.pre"].to_string().unwrap(), "smollm");
    scratch.run(&["pull", "smollm2:135m"]).exits(0).prints(path);

    // By its id, the same model comes through the hub's listing instead of the catalogue.
    scratch.run(&["models", "rm", "smollm2:135m"]).exits(0);
    pull("HuggingFaceTB/SmolLM2-135M-Instruct").says("downloading");
    scratch.run(&["pull", "smollm2:135m"]).exits(0);

    let cache = scratch.home().join("huggingface/hub");
    let found = String::from_utf8(python("read_cache.py", &[cache.to_str().unwrap()], "")).unwrap();
    assert_eq!(found, "config.json\nmodel.safetensors\ntokenizer.json\ntokenizer_config.json\n");
}
