//! One position's scores for every token, left on a GPU until they are needed.

use std::borrow::Cow;

use anyhow::Result;
use candle_core::{D, Tensor};

/// The most tokens in a group, of which a GPU sends only the highest logit at first.
const GROUP: usize = 64;

#[derive(Clone)]
pub enum Logits {
    Here(Vec<f32>),
    Away {
        /// `[groups, tokens in each]`
        groups: Tensor,
        highs: Vec<f32>,
    },
}

impl Logits {
    /// One for each row of `[rows, vocabulary]`.
    pub fn fetched(rows: &Tensor) -> Result<Vec<Self>> {
        Ok(rows.to_vec2()?.into_iter().map(Self::Here).collect())
    }

    /// The same, fetching as little as will do.
    pub fn left_on_gpu(rows: &Tensor) -> Result<Vec<Self>> {
        // There a copy is cheap, and each wait for a few logits is not.
        if rows.device().is_metal() {
            return Self::fetched(rows);
        }
        let (count, vocabulary) = rows.dims2()?;
        let size = GROUP.min(1 << vocabulary.trailing_zeros());
        let rows = rows.reshape((count, vocabulary / size, size))?;
        let highs = rows.max(D::Minus1)?.to_vec2()?.into_iter().enumerate();
        highs.map(|(row, highs)| Ok(Self::Away { groups: rows.get(row)?, highs })).collect()
    }

    pub fn all(&self) -> Result<Cow<'_, [f32]>> {
        Ok(match self {
            Self::Here(logits) => logits.into(),
            // From a view, candle would fetch every other row too.
            Self::Away { groups, .. } => {
                groups.force_contiguous()?.flatten_all()?.to_vec1()?.into()
            }
        })
    }

    /// As [`Self::all`], but to change. From then on they are here.
    pub fn all_mut(&mut self) -> Result<&mut [f32]> {
        match self {
            Self::Here(logits) => Ok(logits),
            Self::Away { .. } => {
                *self = Self::Here(self.all()?.into_owned());
                self.all_mut()
            }
        }
    }

    /// As [`likeliest`]. They can lie only in the `count` groups with the highest logits.
    pub fn likeliest(&self, count: usize) -> Result<Vec<(u32, f32)>> {
        let (groups, highs) = match self {
            Self::Here(logits) => return Ok(likeliest(logits, count)),
            Self::Away { groups, highs } => (groups, highs),
        };
        let mut best: Vec<_> =
            likeliest(highs, count).into_iter().map(|(group, _)| group).collect();
        if best.is_empty() {
            return Ok(Vec::new());
        }
        best.sort_unstable();
        let fetched = groups.index_select(&Tensor::new(best.as_slice(), groups.device())?, 0)?;
        let size = groups.dim(1)? as u32;
        let found = likeliest(&fetched.flatten_all()?.to_vec1()?, count).into_iter();
        Ok(found
            .map(|(at, logit)| (best[(at / size) as usize] * size + at % size, logit))
            .collect())
    }
}

/// The `count` highest logits with their tokens, highest first. Ties go to the lower token.
pub fn likeliest(logits: &[f32], count: usize) -> Vec<(u32, f32)> {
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
    use candle_core::Device;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_likeliest_are_the_same_from_a_few_groups_as_from_whole_rows() {
        let mut rng = StdRng::seed_from_u64(1);
        // Few distinct values make ties, and an odd vocabulary makes groups of one.
        for (vocabulary, distinct) in [(6400, 1_000_000), (6400, 300), (6402, 9), (257, 50), (8, 9)]
        {
            let values =
                (0..3 * vocabulary).map(|_| rng.random_range(0..distinct) as f32).collect();
            let rows = Tensor::from_vec(values, (3, vocabulary), &Device::Cpu).unwrap();
            let whole = rows.to_vec2::<f32>().unwrap();
            for (away, whole) in Logits::left_on_gpu(&rows).unwrap().iter().zip(whole) {
                assert_eq!(away.likeliest(40).unwrap(), likeliest(&whole, 40));
                assert_eq!(away.all().unwrap(), whole);
            }
        }
    }
}
