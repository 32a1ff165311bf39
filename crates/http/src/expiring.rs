//! A credential that is fetched when first needed, and again shortly before it expires.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

const MARGIN: Duration = Duration::from_secs(300);

pub struct Expiring<T>(Mutex<Option<Issued<T>>>);

struct Issued<T> {
    credential: T,
    life: Duration,
    at: (Instant, SystemTime),
}

impl<T> Issued<T> {
    /// One clock stands still while the machine sleeps, and the other can be set back.
    fn age(&self) -> Duration {
        self.at.0.elapsed().max(self.at.1.elapsed().unwrap_or_default())
    }
}

impl<T> Default for Expiring<T> {
    fn default() -> Self {
        Expiring(Mutex::new(None))
    }
}

impl<T: Clone> Expiring<T> {
    /// `fetch` gives the credential and how long it lasts. If renewing fails, the old one serves to its end.
    pub fn get<E>(&self, fetch: impl FnOnce() -> Result<(T, Duration), E>) -> Result<T, E> {
        let mut issued = self.0.lock();
        if let Some(fresh) = issued.as_ref().filter(|it| it.age() < it.life - MARGIN.min(it.life / 2)) {
            return Ok(fresh.credential.clone());
        }
        let at = (Instant::now(), SystemTime::now());
        match fetch() {
            Ok((credential, life)) => Ok(issued.insert(Issued { credential, life, at }).credential.clone()),
            Err(error) => {
                issued.as_ref().filter(|it| it.age() < it.life).map(|it| it.credential.clone()).ok_or(error)
            }
        }
    }

    /// For a credential that a server has called expired.
    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_renewal_matters_only_once_the_credential_has_expired() {
        let aged = |seconds| {
            let at = (Instant::now(), SystemTime::now() - Duration::from_secs(seconds));
            Expiring(Mutex::new(Some(Issued { credential: "old", life: Duration::from_secs(3600), at })))
        };
        let (renews, fails) = (|| Ok::<_, ()>(("new", Duration::MAX)), || Err(()));
        assert_eq!([aged(60).get(renews), aged(3500).get(renews)], [Ok("old"), Ok("new")]);
        assert_eq!([aged(3500).get(fails), aged(3700).get(fails)], [Ok("old"), Err(())]);
    }
}
