//! When a request to another machine is made again, and how long it waits first.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use backon::{BlockingRetryable, ExponentialBuilder};
use swemill_task::check_interrupt;

/// How often a wait looks for an interruption.
const GLANCE: Duration = Duration::from_millis(50);

/// The wait doubles from `first_wait`, unless the server asks for another.
#[derive(Clone, Copy)]
pub struct Retries {
    tries: usize,
    first_wait: Duration,
    /// If a server asks for more than this, the request is given up.
    pub longest_wait: Duration,
}

/// A failure that may pass.
pub struct Again<E> {
    pub cause: E,
    /// The wait that the server asks for.
    pub wait: Option<Duration>,
    /// How many of the tries it uses up.
    pub cost: usize,
}

impl<E> Again<E> {
    pub fn new(cause: E) -> Self {
        Self { cause, wait: None, cost: 1 }
    }

    pub fn after(cause: E, wait: Duration) -> Self {
        Self { cause, wait: Some(wait), cost: 1 }
    }
}

impl Retries {
    pub const ONCE: Self = Self::new(1, 0, 0);
    pub const GITHUB: Self = Self::new(5, 1000, 3700);
    pub const KUBERNETES: Self = Self::new(6, 2000, 60);
    pub const MODEL: Self = Self::new(12, 500, 900);
    pub const OBJECT_STORE: Self = Self::new(7, 500, 60);
    pub const REGISTRY: Self = Self::new(5, 1000, 60);

    const fn new(tries: usize, first_milliseconds: u64, longest_seconds: u64) -> Self {
        Self {
            tries,
            first_wait: Duration::from_millis(first_milliseconds),
            longest_wait: Duration::from_secs(longest_seconds),
        }
    }

    pub fn with_longest_wait(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// Repeats `attempt` while it gives [`Again`], and returns the last one if all tries do. An `Err`
    /// ends it at once. `notify` hears of each wait before it starts.
    pub fn run<T, E>(
        self,
        mut attempt: impl FnMut() -> Result<Result<T, Again<E>>>,
        mut notify: impl FnMut(&E, Duration),
    ) -> Result<Result<T, Again<E>>> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(self.first_wait)
            .with_max_delay(Duration::from_secs(32))
            .with_max_times(self.tries);
        let (spent, wait) = (Cell::new(0), Cell::new(Duration::ZERO));
        // The wait is made here and not by backon, whose own can be neither advised nor interrupted.
        let once = || match sleep(wait.take()).and_then(|()| attempt()) {
            Ok(Err(again)) => Err(again),
            ended => Ok(ended),
        };
        let outcome = once
            .retry(backoff)
            .sleep(drop::<Duration>)
            .when(|again| {
                spent.set(spent.get() + again.cost);
                spent.get() < self.tries && again.wait.is_none_or(|it| it <= self.longest_wait)
            })
            .notify(|again, usual| {
                wait.set(again.wait.unwrap_or(usual));
                notify(&again.cause, wait.get());
            })
            .call();
        outcome.unwrap_or_else(|again| Ok(Err(again)))
    }
}

/// It ends early with an error if the command is interrupted.
pub fn sleep(time: Duration) -> Result<()> {
    let started = Instant::now();
    loop {
        check_interrupt()?;
        match time.saturating_sub(started.elapsed()) {
            Duration::ZERO => return Ok(()),
            left => std::thread::sleep(left.min(GLANCE)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many tries are made of a request that always fails in this way, and the waits between them.
    fn tries(wait: Option<Duration>, cost: usize) -> (usize, Vec<u128>) {
        let (mut count, mut waits) = (0, Vec::new());
        let attempt = || {
            count += 1;
            Ok(Err::<(), _>(Again { cause: (), wait, cost }))
        };
        let outcome = Retries::new(4, 1, 1).run(attempt, |(), wait| waits.push(wait.as_millis()));
        assert!(matches!(outcome, Ok(Err(_))));
        (count, waits)
    }

    #[test]
    fn waits_double_unless_advised_and_a_long_or_costly_failure_ends_it_sooner() {
        assert_eq!(tries(None, 1), (4, vec![1, 2, 4]));
        assert_eq!(tries(Some(Duration::from_millis(3)), 2), (2, vec![3]));
        assert_eq!(tries(Some(Duration::from_secs(2)), 1), (1, vec![]));
    }
}
