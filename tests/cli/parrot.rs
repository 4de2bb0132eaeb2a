//! A real model file, a few kilobytes large, that gives one reply whatever it is asked.
//!
//! Its one layer is all zeroes, so the next token depends on the last alone: any byte leads to the
//! first word, and each word to the next. A word is one token, whatever its length.

use std::path::Path;

use crate::model_file::{END, ModelFile};

const WIDTH: usize = 32;

/// The model says `words` and stops.
pub fn write(path: &Path, words: &[&str]) {
    write_model(path, words, false);
}

/// The model says `words`, and then the last of them for ever.
pub fn write_endless(path: &Path, words: &[&str]) {
    write_model(path, words, true);
}

fn write_model(path: &Path, words: &[&str], endless: bool) {
    let tokens = END + 1 + words.len();
    // A token's state is how many words have been said, as a unit vector.
    let mut embedding = vec![0f32; tokens * WIDTH];
    let mut output = embedding.clone();
    for id in 0..tokens {
        embedding[id * WIDTH + id.saturating_sub(END)] = 1.0;
    }
    let last = if endless { tokens - 1 } else { END };
    for (state, next) in (END + 1..tokens).chain([last]).enumerate() {
        output[next * WIDTH + state] = 10.0;
    }

    let mut file = ModelFile::blank(WIDTH, 1, words);
    file.set("token_embd", &[tokens, WIDTH], embedding);
    file.set("output", &[tokens, WIDTH], output);
    file.write(path);
}
