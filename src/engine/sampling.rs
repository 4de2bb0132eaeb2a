//! Choosing a token from logits.

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// Only this many of the likeliest tokens can be drawn,
const TOP_K: usize = 40;
/// and of those only the first that make up this share of their probability.
const TOP_P: f32 = 0.95;

/// Has no state: a draw depends only on the seed, the sequence and the position, so it cannot
/// matter how many positions one pass covered.
#[derive(Clone, Copy)]
pub struct Sampler {
    pub temperature: f32,
    pub seed: u64,
    pub sequence: u64,
}

impl Sampler {
    pub fn pick(&self, logits: &[f32], position: usize) -> Result<u32> {
        let mut likeliest = likeliest(logits, if self.temperature > 0.0 { TOP_K } else { 1 });
        ensure!(
            likeliest.first().is_some_and(|(_, logit)| logit.is_finite()),
            "the model's output is not a number, so its file is damaged; download it again"
        );
        let (best, highest) = likeliest[0];
        if likeliest.len() == 1 {
            return Ok(best);
        }

        // From here on, each logit is the running total of the weights.
        let mut total = 0.0;
        for (_, logit) in &mut likeliest {
            total += ((*logit - highest) / self.temperature).exp();
            *logit = total;
        }
        let reaching = |share: f32| likeliest[likeliest.partition_point(|&(_, sum)| sum < share)];
        let key = [self.seed, self.sequence, position as u64, 0];
        let draw: f32 = StdRng::from_seed(bytemuck::cast(key)).random();
        Ok(reaching(draw * reaching(TOP_P * total).1).0)
    }
}

/// The probability of `token` at a temperature of one, leaving out the far tail.
pub fn probability(logits: &[f32], token: u32) -> f32 {
    let own = logits[token as usize];
    let rivals = logits.iter().filter(|&&logit| logit > own - 8.0);
    rivals.map(|logit| (logit - own).exp()).sum::<f32>().recip()
}

/// The `count` highest logits with their tokens, highest first. Ties go to the lower token.
fn likeliest(logits: &[f32], count: usize) -> Vec<(u32, f32)> {
    let mut kept: Vec<(u32, f32)> = Vec::with_capacity(count + 1);
    let mut floor = f32::NEG_INFINITY;
    for (token, &logit) in (0..).zip(logits) {
        if logit > floor {
            kept.insert(kept.partition_point(|&(_, other)| other >= logit), (token, logit));
            kept.truncate(count);
            floor = kept.get(count - 1).map_or(floor, |&(_, lowest)| lowest);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(temperature: f32, seed: u64, sequence: u64) -> Vec<u32> {
        let logits = [0.3_f32.ln(), f32::NEG_INFINITY, 0.69_f32.ln(), 0.01_f32.ln()];
        let sampler = Sampler { temperature, seed, sequence };
        (0..2000).map(|position| sampler.pick(&logits, position).unwrap()).collect()
    }

    #[test]
    fn draws_follow_the_probabilities_without_the_tail() {
        let count =
            |temperature, token| draws(temperature, 1, 0).iter().filter(|&&t| t == token).count();
        assert!((540..670).contains(&count(1.0, 0)), "{}", count(1.0, 0));
        assert_eq!(count(1.0, 0) + count(1.0, 2), 2000);
        assert!((260..380).contains(&count(0.5, 0)), "{}", count(0.5, 0));
        assert_eq!(count(0.0, 2), 2000);
    }

    #[test]
    fn seed_and_sequence_decide_the_draws() {
        assert_eq!(draws(1.0, 1, 0), draws(1.0, 1, 0));
        assert_ne!(draws(1.0, 1, 0), draws(1.0, 2, 0));
        assert_ne!(draws(1.0, 1, 0), draws(1.0, 1, 1));
    }

    #[test]
    fn logits_that_are_not_numbers_are_an_error() {
        let sampler = Sampler { temperature: 0.2, seed: 0, sequence: 0 };
        assert!(sampler.pick(&[f32::NAN; 3], 0).is_err());
        assert!(sampler.pick(&[0.0, f32::INFINITY], 0).is_err());
    }
}
