//! How a text file is stored, so that new text can be stored in the same way.

use anyhow::{Result, ensure};
use devcrew_common::text;
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

#[derive(Clone, Copy)]
pub struct TextEncoding {
    /// What its byte order mark says, if it has one.
    marked: Option<&'static Encoding>,
    line_end: &'static str,
}

impl Default for TextEncoding {
    fn default() -> Self {
        Self { marked: None, line_end: "\n" }
    }
}

impl TextEncoding {
    /// Fails unless the text of `bytes`, stored in this form, is those very bytes.
    pub fn of(bytes: &[u8]) -> Result<Self> {
        let (stored, _, is_malformed) = UTF_8.decode(bytes);
        ensure!(!is_malformed, "it is neither UTF-8 nor UTF-16");
        let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| stored.contains(end));
        let form = Self {
            marked: Encoding::for_bom(bytes).map(|(encoding, _)| encoding),
            line_end: line_end.unwrap_or("\n"),
        };
        ensure!(form.encode(&text::decode(bytes)?) == bytes, "its lines end in different ways");
        Ok(form)
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let mark = if self.marked.is_some() { "\u{feff}" } else { "" };
        let text = format!("{mark}{}", text.replace('\n', self.line_end));
        match self.marked.filter(|encoding| *encoding != UTF_8) {
            None => text.into_bytes(),
            Some(it) if it == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(_) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        }
    }
}
