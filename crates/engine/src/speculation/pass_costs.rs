//! What recent passes say about the price of checking a draft token.

/// A running average that favours recent values.
#[derive(Clone, Copy, Default)]
pub struct MovingAverage(Option<f64>);

impl MovingAverage {
    pub fn get(self) -> Option<f64> {
        self.0
    }

    pub fn fade(&mut self) {
        self.0 = self.0.map(|value| 0.99 * value);
    }

    pub fn add(&mut self, value: f64) {
        // Bounded, so that one stall of the machine does not linger.
        self.0 = Some(self.0.map_or(value, |old| 0.9 * old + 0.1 * value.min(3.0 * old)));
    }
}

/// Seconds for a pass, by its number of tokens.
///
/// A pass waits for the weights or for its arithmetic, which overlap. Fitting those two times to
/// every pass prices sizes that have not been tried, and follows the context as it grows.
#[derive(Default)]
pub struct PassCosts {
    weights: Option<f64>,
    arithmetic_per_token: Option<f64>,
}

impl PassCosts {
    /// How sharply the longer of the two times takes over.
    const SHARPNESS: i32 = 3;

    /// Zero until a pass has been timed.
    pub fn of(&self, tokens: usize) -> f64 {
        let [weights, arithmetic] = self.parts(tokens);
        (weights + arithmetic).powf(f64::from(Self::SHARPNESS).recip())
    }

    pub fn record(&mut self, tokens: usize, seconds: f64) {
        if self.weights.is_none() {
            let per_token = self.arithmetic_per_token.unwrap_or(seconds / 4.0);
            self.arithmetic_per_token = Some(per_token.min(seconds / tokens as f64));
            self.weights = Some(seconds.min(seconds / tokens as f64 * 4.0));
        }
        // Bounded, so that one stall of the machine does not linger.
        let error = (seconds / self.of(tokens)).clamp(0.5, 1.5);
        let [weights, arithmetic] = self.parts(tokens);
        let times = [(&mut self.weights, weights), (&mut self.arithmetic_per_token, arithmetic)];
        for (time, part) in times {
            *time = time.map(|time| time * error.powf(0.3 * part / (weights + arithmetic)));
        }
    }

    /// A prompt gives a first price for arithmetic.
    pub fn record_prompt(&mut self, tokens: usize, seconds: f64) {
        if tokens >= 16 {
            self.arithmetic_per_token.get_or_insert(seconds / tokens as f64);
        }
    }

    fn parts(&self, tokens: usize) -> [f64; 2] {
        let arithmetic = self.arithmetic_per_token.map(|each| each * tokens as f64);
        [self.weights, arithmetic].map(|time| time.unwrap_or_default().powi(Self::SHARPNESS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_follow_the_machine_whatever_they_start_from_and_outlive_a_stall() {
        for (weights, each) in [(0.14_f64, 0.04), (0.09, 0.01), (0.002, 0.002)] {
            let truth = |tokens: usize| weights.max(each * tokens as f64);
            let mut costs = PassCosts::default();
            costs.record_prompt(20, 30.0 * each);
            costs.record(1, 10.0 * weights);
            for tokens in [1, 3, 16, 2].into_iter().cycle().take(120) {
                costs.record(tokens, truth(tokens));
            }
            costs.record(2, 60.0);
            for tokens in [1, 5, 12, 24] {
                let ratio = costs.of(tokens) / truth(tokens);
                assert!((0.8..1.35).contains(&ratio), "{ratio} for {tokens} at {weights}");
            }
        }
    }
}
