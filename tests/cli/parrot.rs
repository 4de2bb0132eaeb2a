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
    model(words, choices(words.len()))
}

/// Like [`write_choice`]. Where the grammar allows none of `words`, it says `usual`, or `special` if the
/// prompt has the byte `cue`. Its attention is even, so it sees whether that is anywhere.
pub fn write_cued(path: &Path, words: &[&str], [usual, special]: [&str; 2], cue: u8) {
    let (all, spare) = ([words, &[usual, special]].concat(), WIDTH - 1);
    let unit = |row: usize, column: usize| {
        (0..WIDTH * WIDTH).map(|at| f32::from(at == row * WIDTH + column)).collect()
    };
    let mut steps: Vec<_> = choices(words.len()).collect();
    steps.extend([(0, END + words.len() + 1, 1e-3), (spare - 1, END + words.len() + 2, 10.0)]);
    let mut file = model_with(&all, steps.into_iter(), Some((cue.into(), spare)));
    file.set("blk.0.attn_v", &[WIDTH, WIDTH], unit(0, spare));
    file.set("blk.0.attn_output", &[WIDTH, WIDTH], unit(spare - 1, 0));
    file.write(path);
}

fn choices(words: usize) -> impl Iterator<Item = Step> {
    let choices = (1..=words).map(|word| (0, END + word, 10.0 / word as f32));
    choices.chain((1..=words).map(|word| (word, END, 10.0)))
}

/// The last word said, counted from 1; a token that may follow it; and that token's weight.
type Step = (usize, usize, f32);

fn chain(words: &[&str], last: usize) -> impl Iterator<Item = Step> {
    let tokens = (END + 1..=END + words.len()).chain([last]);
    tokens.enumerate().map(|(state, next)| (state, next, 10.0))
}

fn model(words: &[&str], steps: impl Iterator<Item = Step>) -> ModelFile {
    model_with(words, steps, None)
}

/// `mark` is a token, and a further dimension that is set for it.
fn model_with(
    words: &[&str],
    steps: impl Iterator<Item = Step>,
    mark: Option<(usize, usize)>,
) -> ModelFile {
    let tokens = END + 1 + words.len();
    // A token's state is how many words have been said, as a unit vector.
    let mut embedding = vec![0f32; tokens * WIDTH];
    let mut output = embedding.clone();
    for id in 0..tokens {
        embedding[id * WIDTH + id.saturating_sub(END)] = 1.0;
    }
    mark.inspect(|(token, dimension)| embedding[token * WIDTH + dimension] = 1.0);
    for (state, next, weight) in steps {
        output[next * WIDTH + state] = weight;
    }

    let mut file = ModelFile::blank(WIDTH, 1, words);
    file.set("token_embd", &[tokens, WIDTH], embedding);
    file.set("output", &[tokens, WIDTH], output);
    file
}
