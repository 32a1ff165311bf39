//! The progress of installing.

use std::collections::HashMap;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use terrane_install::Reporter;

use super::Ui;

/// Says each step, and in a terminal keeps a bar for each running download below.
pub struct Downloads<'a> {
    ui: &'a Ui,
    display: MultiProgress,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl<'a> Downloads<'a> {
    pub fn new(ui: &'a Ui) -> Self {
        let is_live = ui.is_terminal && ui.shows_text();
        let target = if is_live { ProgressDrawTarget::stdout() } else { ProgressDrawTarget::hidden() };
        Downloads { ui, display: MultiProgress::with_draw_target(target), bars: Mutex::default() }
    }

    fn new_bar(&self, name: &str, total: Option<u64>) -> ProgressBar {
        let layout = if total.is_some() {
            "  [{bar:24}] {bytes}/{total_bytes} {wide_msg}"
        } else {
            "  {bytes} {wide_msg}"
        };
        let style = ProgressStyle::with_template(layout).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        self.display.add(bar.with_style(style.progress_chars("=> ")).with_message(name.to_owned()))
    }
}

impl Reporter for Downloads<'_> {
    fn say(&self, line: &str) {
        self.display.suspend(|| self.ui.say(line));
    }

    fn received(&self, name: &str, bytes: u64, total: Option<u64>) {
        self.bars
            .lock()
            .entry(name.to_owned())
            .or_insert_with(|| self.new_bar(name, total))
            .set_position(bytes);
    }

    fn finished(&self, name: &str) {
        if let Some(bar) = self.bars.lock().remove(name) {
            bar.finish_and_clear();
        }
    }
}
