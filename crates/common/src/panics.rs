//! Libraries that panic on damaged input.

use std::cell::Cell;
use std::panic::{
    AssertUnwindSafe, {self},
};
use std::sync::Once;

use anyhow::{Result, anyhow};

thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });

/// Turns a panic in `read` into an error, with nothing printed. Drop whatever it was changing.
pub fn contain<T, E: Into<anyhow::Error>>(read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_EXPECTED.get() {
                report(panic);
            }
        }));
    });
    let was_expected = IS_EXPECTED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_EXPECTED.set(was_expected);
    result.map_err(|_| anyhow!("a value is invalid"))?.map_err(Into::into)
}
