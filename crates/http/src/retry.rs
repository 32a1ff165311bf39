//! How often, and after how long, a call is tried again.

use std::time::Duration;

/// The wait doubles after each failure.
#[derive(Clone, Copy)]
pub struct Retry {
    pub retries: u32,
    pub first_wait: Duration,
    pub longest_wait: Duration,
}

impl Default for Retry {
    fn default() -> Retry {
        Retry { retries: 5, first_wait: Duration::from_millis(125), longest_wait: Duration::from_secs(10) }
    }
}

impl Retry {
    /// Waits before the attempt after `failures` failed ones, unless there are to be no more.
    pub fn pause(&self, failures: u32, asked_for: Option<Duration>) -> bool {
        let wait = self.first_wait.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        let goes_on = failures <= self.retries;
        if goes_on {
            std::thread::sleep(wait.max(asked_for.unwrap_or_default()).min(self.longest_wait));
        }
        goes_on
    }
}
