//! One slow step: a bar on a terminal, and a plain line now and then anywhere else.

use std::time::{Duration, Instant};

use console::{Term, truncate_str};
use devcrew_common::ProgressUnit;
use devcrew_common::text::printable_line;
use indicatif::{DecimalBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A step that ends sooner than this never shows, so that nothing flickers.
const BAR_DELAY: Duration = Duration::from_millis(300);
const LINE_INTERVAL: Duration = Duration::from_secs(10);
/// What the bar and its figures need, however long the label is.
const BAR_COLUMNS: usize = 56;

pub struct ProgressIndicator {
    label: String,
    unit: ProgressUnit,
    /// When the step began, or last had its line.
    since: Instant,
    bar: Option<ProgressBar>,
}

impl ProgressIndicator {
    pub fn new(label: &str, unit: ProgressUnit) -> Self {
        Self { label: label.into(), unit, since: Instant::now(), bar: None }
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    /// Draws the bar, once the step has proved slow.
    pub fn draw(&mut self, done: u64, total: u64) {
        match &self.bar {
            Some(bar) => bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            }),
            None if self.since.elapsed() >= BAR_DELAY => {
                let amounts = match self.unit {
                    ProgressUnit::Bytes => {
                        "{decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left"
                    }
                    ProgressUnit::Tokens => "{human_pos}/{human_len} tokens, {eta} left",
                    ProgressUnit::Notes => "{human_pos}/{human_len}, {eta} left",
                    // They are written together, so the first to end says little of the rest.
                    ProgressUnit::Replies => "{pos}/{len} replies, {elapsed} so far",
                };
                let template = format!("{{prefix}} [{{wide_bar}}] {amounts}");
                let style = ProgressStyle::with_template(&template).expect("a valid template");
                let room = usize::from(Term::stderr().size().1).saturating_sub(BAR_COLUMNS);
                let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
                    .with_style(style.progress_chars("=> "))
                    .with_prefix(truncate_str(&printable_line(&self.label), room, "…").into_owned())
                    .with_position(done);
                // What was done before the bar existed must not count towards its speed.
                bar.tick();
                bar.reset_eta();
                bar.set_draw_target(ProgressDrawTarget::stderr());
                self.bar = Some(bar);
            }
            None => {}
        }
    }

    /// The line for a log, when one is due.
    pub fn line(&mut self, done: u64, total: u64) -> Option<String> {
        (self.since.elapsed() >= LINE_INTERVAL).then(|| {
            self.since = Instant::now();
            let label = printable_line(&self.label);
            match self.unit {
                ProgressUnit::Bytes => {
                    format!("{label}: {} of {}", DecimalBytes(done), DecimalBytes(total))
                }
                ProgressUnit::Tokens => format!("{label}: {done} of {total} tokens"),
                ProgressUnit::Notes => format!("{label}: {done} of {total}"),
                ProgressUnit::Replies => format!("{label}: {done} of {total} replies"),
            }
        })
    }
}

impl Drop for ProgressIndicator {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slow_step_shows() {
        for (unit, line) in [
            (ProgressUnit::Bytes, "x: 5 B of 2.00 kB"),
            (ProgressUnit::Tokens, "x: 5 of 2000 tokens"),
        ] {
            let mut step = ProgressIndicator::new("x", unit);
            step.since += LINE_INTERVAL;
            step.draw(1, 2000);
            assert!(step.bar.is_none() && step.line(1, 2000).is_none());

            step.since -= 2 * LINE_INTERVAL;
            step.draw(5, 2000);
            assert_eq!(step.bar.as_ref().map(ProgressBar::position), Some(5));
            assert_eq!(step.line(5, 2000).as_deref(), Some(line));
        }
    }
}
