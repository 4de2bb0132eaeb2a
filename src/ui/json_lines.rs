//! Events for scripts: one JSON object a line on standard output.

use std::sync::Mutex;

use super::{Terminal, Verbosity, print_json};
use crate::event::{Event, Observer, Question, UserAnswer};

pub struct JsonLines {
    /// Notices and questions are for the person, whatever reads the events.
    terminal: Terminal,
    /// The label and whole percentage of the last progress event.
    progress: Mutex<Option<(String, u64)>>,
}

impl JsonLines {
    pub fn new(terminal: Terminal) -> Self {
        Self { terminal, progress: Mutex::default() }
    }

    fn is_news(&self, event: &Event) -> bool {
        match event {
            Event::Detail { .. } => self.terminal.verbosity() == Verbosity::Verbose,
            Event::Progress { label, done, total, .. } => {
                let percent = done.saturating_mul(100).checked_div(*total).unwrap_or(100);
                let now = Some((label.clone(), percent));
                let mut last = self.progress.lock().expect("no observer panics");
                std::mem::replace(&mut *last, now) != *last
            }
            _ => true,
        }
    }
}

impl Observer for JsonLines {
    fn observe(&self, event: &Event) {
        if let Event::Notice { .. } = event {
            self.terminal.observe(event);
        }
        if self.is_news(event) {
            print_json(event);
        }
    }

    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        match question {
            // These are about something that was shown only as JSON.
            Question::Plan | Question::GoOn | Question::Apply { .. } | Question::Act { .. } => {
                self.terminal.standing_answer(question)
            }
            _ => self.terminal.ask(question),
        }
    }
}

#[cfg(test)]
mod tests {
    use devcrew_common::ProgressUnit;

    use super::*;
    use crate::ui::ReplyDestination;

    #[test]
    fn progress_is_thinned_to_whole_percentages_and_keeps_its_end() {
        let lines =
            JsonLines::new(Terminal::new(Verbosity::Normal, ReplyDestination::Hidden, false));
        let at = |done| Event::Progress {
            label: "x".into(),
            unit: ProgressUnit::Bytes,
            done,
            total: 1000,
        };
        let shown: Vec<u64> = (0..=1000).filter(|&done| lines.is_news(&at(done))).collect();
        assert_eq!(shown, (0..=1000).step_by(10).collect::<Vec<_>>());
        assert!(!lines.is_news(&Event::Detail { text: "seed 1".into() }));
    }
}
