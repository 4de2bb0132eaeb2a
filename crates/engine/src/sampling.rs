//! Choosing a token from logits.

use anyhow::{Result, ensure};
use rand::distr::Open01;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::logits::Logits;

/// Only this many of the likeliest tokens can be drawn,
pub const TOP_K: usize = 40;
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

pub struct SampledToken {
    pub token: u32,
    /// Its probability, whatever the temperature.
    pub chance: f32,
    /// How close its rivals came, from zero to one: roughly the chance that a similar model, with
    /// the same draws, picks another.
    pub doubt: f32,
}

impl Sampler {
    /// Each token gets noise of its own, and the highest wins (the Gumbel-max trick). Two models
    /// that give similar probabilities then nearly always pick alike, however they order them.
    pub fn pick(&self, logits: &Logits, position: usize) -> Result<SampledToken> {
        let mut likeliest = logits.likeliest(TOP_K)?;
        ensure!(
            likeliest.first().is_some_and(|(_, logit)| logit.is_finite()),
            "the model's output is not a number, so its file is damaged; download it again"
        );
        let top = likeliest[0].1;
        let total: f32 = likeliest.iter().map(|(_, logit)| (logit - top).exp()).sum();
        let (drawable, without_noise) = (self.drawable(&likeliest), likeliest.clone());
        if drawable > 1 {
            for (token, logit) in &mut likeliest[..drawable] {
                let key = [self.seed, self.sequence, position as u64, u64::from(*token)];
                let draw: f32 = StdRng::from_seed(bytemuck::cast(key)).sample(Open01);
                *logit -= self.temperature * (-draw.ln()).ln();
            }
            likeliest[..drawable].sort_by(|(_, a), (_, b)| b.total_cmp(a));
        }
        let (token, highest) = likeliest[0];
        let weights: f32 = likeliest.iter().map(|(_, logit)| (logit - highest).exp()).sum();
        let own = without_noise.iter().find(|(other, _)| *other == token);
        let chance = own.map_or(0.0, |(_, logit)| (logit - top).exp() / total);
        Ok(SampledToken { token, chance, doubt: 1.0 - weights.recip() })
    }

    /// How many of `likeliest` it takes to reach [`TOP_P`].
    fn drawable(&self, likeliest: &[(u32, f32)]) -> usize {
        if self.temperature <= 0.0 {
            return 1;
        }
        let running = likeliest.iter().scan(0.0, |total, (_, logit)| {
            *total += ((logit - likeliest[0].1) / self.temperature).exp();
            Some(*total)
        });
        let running: Vec<f32> = running.collect();
        1 + running.partition_point(|&total| total < TOP_P * running[running.len() - 1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(temperature: f32, seed: u64, sequence: u64) -> Vec<u32> {
        let logits = Logits::Here([0.3, 0.0, 0.69, 0.01].map(f32::ln).into());
        let sampler = Sampler { temperature, seed, sequence };
        (0..2000).map(|position| sampler.pick(&logits, position).unwrap().token).collect()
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
    fn similar_logits_pick_alike_though_their_order_differs() {
        let sampler = Sampler { temperature: 0.7, seed: 5, sequence: 0 };
        let pick = |logits: [f32; 2], position| {
            sampler.pick(&Logits::Here(logits.into()), position).unwrap().token
        };
        let alike = (0..1000).filter(|&at| pick([0.0, 0.1], at) == pick([0.1, 0.0], at)).count();
        assert!((900..1000).contains(&alike), "{alike}");
    }

    #[test]
    fn logits_that_are_not_numbers_are_an_error() {
        let sampler = Sampler { temperature: 0.2, seed: 0, sequence: 0 };
        assert!(sampler.pick(&Logits::Here(vec![f32::NAN; 3]), 0).is_err());
        assert!(sampler.pick(&Logits::Here(vec![0.0, f32::INFINITY]), 0).is_err());
    }
}
