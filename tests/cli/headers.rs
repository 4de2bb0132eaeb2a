//! Model files whose headers are damaged.

use candle_core::quantized::gguf_file::Value;

use crate::model_file::ModelFile;
use crate::{Run, Scratch};

fn ask(scratch: &Scratch) -> Run {
    scratch.run(&["ask", "Hi", "--model", "./model.gguf"]).exits(2)
}

#[test]
fn a_value_that_would_panic_or_spoil_the_logits_gives_one_error() {
    let merge = Value::String("<|im_start|> <|im_end|>".into());
    for (key, value, cause) in [
        ("general.alignment", Value::U32(0), "its header is truncated or damaged"),
        ("tokenizer.ggml.merges", Value::Array(vec![merge]), "its tokenizer is damaged"),
        ("llama.rope.freq_base", Value::F32(0.0), "freq_base is invalid"),
        ("llama.rope.freq_base", Value::U32(500_000), "freq_base is invalid"),
        ("llama.attention.layer_norm_rms_epsilon", Value::F32(f32::NAN), "epsilon is invalid"),
    ] {
        let (scratch, mut model) = (Scratch::new(), ModelFile::blank(32, 1, &[]));
        model.metadata.insert(key.into(), value);
        model.write(&scratch.path("model.gguf"));
        let run = ask(&scratch).says(cause);
        assert!(!run.stderr.contains("panicked"), "{run:?}");
    }
}

#[test]
fn a_damaged_count_does_not_make_a_list_of_the_weights() {
    const BYTES: u64 = 40 << 20;
    let (version, tensors, keys) = (3_u32.to_le_bytes(), [0; 8], 1_u64.to_le_bytes());
    let (empty_key, list_of_bytes) = ([0; 8], [9, 0, 0, 0, 0, 0, 0, 0]);
    let header: [&[u8]; _] =
        [b"GGUF", &version, &tensors, &keys, &empty_key, &list_of_bytes, &BYTES.to_le_bytes()];
    let scratch = Scratch::new();
    let path = scratch.write("model.gguf", header.concat());
    std::fs::File::options().write(true).open(path).unwrap().set_len(BYTES + 4096).unwrap();
    ask(&scratch).says("over 32 MiB");
}

#[test]
fn a_token_too_long_for_a_grammar_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("a.py", "x = 1\n");
    for (bytes, status) in [(1023, 0), (1024, 2)] {
        let words = ["No problems found.", &"z".repeat(bytes)];
        crate::parrot::write_choice(&scratch.path("model.gguf"), &words);
        let run = scratch.run(&["review", "a.py", "--model", "./model.gguf", "--no-cache"]);
        assert_eq!(run.exits(status).stderr.contains("token of over 1023 bytes"), status == 2);
    }
}
