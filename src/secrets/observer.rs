//! Masks events on their way to whatever shows or logs them.

use std::sync::Mutex;

use super::SecretMasker;
use super::patterns::KEY_START;
use crate::event::{Event, Host, Observer, Question, UserAnswer};

impl SecretMasker {
    /// A host that passes every event on to `host` with its secrets masked.
    pub fn in_front_of(&self, host: &Host) -> Host {
        let reply = Mutex::default();
        host.with_observer(MaskingObserver { masker: self.clone(), host: host.clone(), reply })
    }
}

struct MaskingObserver {
    masker: SecretMasker,
    host: Host,
    reply: Mutex<StreamedReply>,
}

/// The reply that is being streamed.
#[derive(Default)]
struct StreamedReply {
    text: String,
    /// How many of its bytes have been passed on.
    sent: usize,
}

impl MaskingObserver {
    /// No secret holds whitespace, so only the last word has to wait for its end.
    fn stream(&self, piece: &str) {
        let StreamedReply { text, sent } = &mut *self.reply.lock().expect("no holder panics");
        // A piece that needs no waiting stays whole, as a terminal knows a file by its opening.
        let is_whole = *sent == text.len() && piece.ends_with(char::is_whitespace);
        let start = text.len();
        text.push_str(piece);
        let end = match piece.rfind(char::is_whitespace) {
            _ if is_whole => text.len(),
            Some(at) if start + at > *sent => start + at,
            _ => return,
        };
        self.masker.learn(None, context(text, *sent, end));
        self.host.emit(Event::Text { text: self.masker.mask_known(&text[*sent..end]) });
        *sent = end;
    }

    fn flush(&self) {
        let StreamedReply { text, sent } =
            std::mem::take(&mut *self.reply.lock().expect("no holder panics"));
        if sent < text.len() {
            self.masker.learn(None, context(&text, sent, text.len()));
            self.host.emit(Event::Text { text: self.masker.mask_unfinished(&text[sent..]) });
        }
    }
}

/// What tells whether `text[start..end]` is secret: its line, or the private key that it is in.
fn context(text: &str, start: usize, end: usize) -> &str {
    let before = &text[..start];
    &text[before.rfind(KEY_START).or(before.rfind('\n')).unwrap_or(0)..end]
}

impl Observer for MaskingObserver {
    fn observe(&self, event: &Event) {
        match event {
            Event::Text { text } => return self.stream(text),
            Event::Progress { .. } => return self.host.relay(event),
            Event::Detail { .. } => {}
            _ => self.flush(),
        }
        match self.masker.mask_fields(event.clone()) {
            Ok(event) => self.host.emit(event),
            Err(_) => self.host.notice("an event is left out, as its secrets cannot be masked"),
        }
    }

    fn ask(&self, question: &Question) -> Option<UserAnswer> {
        self.flush();
        let mut question = question.clone();
        if let Question::Act { subject: text, .. } | Question::RunUnsandboxed { command: text } =
            &mut question
        {
            *text = self.masker.mask(text);
        }
        self.host.consult(&question)
    }
}

impl Drop for MaskingObserver {
    fn drop(&mut self) {
        self.flush();
    }
}
