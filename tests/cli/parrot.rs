//! A real model file, a few kilobytes large, that gives one reply whatever it is asked.
//!
//! Its one layer is all zeroes, so the next token depends on the last alone: any byte leads to the
//! first word, and each word to the next. A word is one token, whatever its length.

use std::path::Path;

use crate::model_file::{END, ModelFile};

const WIDTH: usize = 32;

/// The model says `words` and stops.
pub fn write(path: &Path, words: &[&str]) {
    model(words, chain(words, END)).write(path);
}

/// The model says `words`, and then the last of them for ever.
pub fn write_endless(path: &Path, words: &[&str]) {
    model(words, chain(words, END + words.len())).write(path);
}

pub fn write_choice(path: &Path, words: &[&str]) {
    choice(words).write(path);
}

/// The model says the first of `words` that the grammar allows, and stops.
pub fn choice(words: &[&str]) -> ModelFile {
    let choices = (1..=words.len()).map(|word| (0, END + word, 10.0 / word as f32));
    let endings = (1..=words.len()).map(|word| (word, END, 10.0));
    model(words, choices.chain(endings))
}

/// The last word said, counted from 1; a token that may follow it; and that token's weight.
type Step = (usize, usize, f32);

fn chain(words: &[&str], last: usize) -> impl Iterator<Item = Step> {
    let tokens = (END + 1..=END + words.len()).chain([last]);
    tokens.enumerate().map(|(state, next)| (state, next, 10.0))
}

fn model(words: &[&str], steps: impl Iterator<Item = Step>) -> ModelFile {
    let tokens = END + 1 + words.len();
    // A token's state is how many words have been said, as a unit vector.
    let mut embedding = vec![0f32; tokens * WIDTH];
    let mut output = embedding.clone();
    for id in 0..tokens {
        embedding[id * WIDTH + id.saturating_sub(END)] = 1.0;
    }
    for (state, next, weight) in steps {
        output[next * WIDTH + state] = weight;
    }

    let mut file = ModelFile::blank(WIDTH, 1, words);
    file.set("token_embd", &[tokens, WIDTH], embedding);
    file.set("output", &[tokens, WIDTH], output);
    file
}
