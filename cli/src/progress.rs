//! A sign of life during long work.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// Runs `work`. After a second, a terminal shows what it is and how long it has taken.
pub fn during<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
    let status = move |state: &ProgressState, line: &mut dyn Write| {
        if state.elapsed() >= Duration::from_secs(1) {
            let _ = write!(line, "{what}... {} s", state.elapsed().as_secs());
        }
    };
    let style = ProgressStyle::with_template("{status}").expect("the template is valid");
    let bar = ProgressBar::new_spinner().with_style(style.with_key("status", status));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    let outcome = work();
    bar.finish_and_clear();
    outcome
}

/// A terminal shows how many of `count` things are done.
pub fn counting(what: &'static str, count: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {pos}/{len} {bar:30} {eta} left").expect("the template is valid");
    ProgressBar::new(count as u64).with_style(style).with_message(what).with_finish(ProgressFinish::AndClear)
}
