//! The report of a run: one [`RunReport`](crate::crew::RunReport), for a terminal or for a browser.

pub mod html;
pub mod terminal;

/// As in "0.4 s", "12 s" or "3 min 05 s".
fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1} s"),
        whole @ 10..60 => format!("{whole} s"),
        whole => format!("{} min {:02} s", whole / 60, whole % 60),
    }
}
