//! Holding a reply to a grammar, with llguidance.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};

use super::tokenizer::Tokenizer;

/// llguidance's trie panics on a longer one.
const LONGEST_TOKEN: usize = 1023;

/// Compiles grammars for one vocabulary.
pub struct GrammarCompiler(ParserFactory);

impl GrammarCompiler {
    /// `logits` may be more than the tokenizer has tokens.
    pub fn new(tokenizer: &Arc<Tokenizer>, logits: usize) -> Result<Self> {
        ensure!(
            tokenizer.longest() <= LONGEST_TOKEN,
            "the model has a token of over {LONGEST_TOKEN} bytes, which no grammar can take; use another"
        );
        let mut words: Vec<_> = (0..logits as u32).map(|id| tokenizer.bytes(id).to_vec()).collect();
        for &id in tokenizer.controls().values() {
            words[id as usize].insert(0, TokTrie::SPECIAL_TOKEN_MARKER);
        }
        let info = TokRxInfo::new(logits as u32, tokenizer.stops()[0]);
        let trie = TokTrie::from(&info, &words).with_eos_tokens(tokenizer.stops());
        let vocabulary: TokEnv = Arc::new(Vocabulary { trie, tokenizer: Arc::clone(tokenizer) });
        let mut factory = ParserFactory::new_simple(&vocabulary)?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn compile(&self, lark: &str) -> Result<GrammarConstraint> {
        let parser = self.0.create_parser(TopLevelGrammar::from_lark(lark.to_owned()));
        Ok(GrammarConstraint(Matcher::new(Ok(
            parser.context("cannot compile the reply's grammar")?
        ))))
    }
}

/// How far one reply has come in its grammar.
#[derive(Clone)]
pub struct GrammarConstraint(Matcher);

impl GrammarConstraint {
    /// Rules out the tokens that cannot come next.
    pub fn mask(&mut self, logits: &mut [f32]) -> Result<()> {
        self.0.compute_mask_or_eos()?.iter_unset_entries(|token| {
            if let Some(logit) = logits.get_mut(token) {
                *logit = f32::NEG_INFINITY;
            }
        });
        Ok(())
    }

    /// The next token, if the grammar leaves no choice.
    pub fn forced(&mut self) -> Option<u32> {
        self.0.compute_ff_tokens().first().copied()
    }

    pub fn allows(&mut self, token: u32) -> bool {
        self.0.validate_tokens(&[token]).is_ok_and(|valid| valid == 1)
    }

    /// Takes the next token, and says whether nothing can follow it.
    pub fn advance(&mut self, token: u32) -> Result<bool> {
        self.0.consume_token(token)?;
        Ok(self.0.is_stopped())
    }
}

struct Vocabulary {
    trie: TokTrie,
    tokenizer: Arc<Tokenizer>,
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode = |text: &str| self.tokenizer.encode(text).unwrap_or_default();
        self.trie.tokenize_with_greedy_fallback(bytes, encode)
    }
}
