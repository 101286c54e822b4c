//! How often a task was resolved, and pass@k over many.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Serialize;

use crate::{BadInput, refuse};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    /// Those that have a reward.
    pub attempts: usize,
    pub resolved: usize,
}

impl Score {
    pub fn rate(self) -> Option<f64> {
        (self.attempts > 0).then(|| self.resolved as f64 / self.attempts as f64)
    }

    /// The chance that `k` of the attempts, or all if there are fewer, hold a right one.
    fn pass_at(self, k: usize) -> f64 {
        let (all, wrong) = (self.attempts, self.attempts - self.resolved);
        let miss = |drawn| wrong.saturating_sub(drawn) as f64 / (all - drawn) as f64;
        1.0 - (0..k.min(all)).map(miss).product::<f64>()
    }
}

impl std::iter::Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |a, b| Self {
            attempts: a.attempts + b.attempts,
            resolved: a.resolved + b.resolved,
        })
    }
}

/// pass@k by k. A task with no attempt is left out, and `absent` more count as failed.
pub fn pass_rates(scores: impl IntoIterator<Item = Score>, absent: usize) -> BTreeMap<usize, f64> {
    let graded = Vec::from_iter(scores.into_iter().filter(|it| it.attempts > 0));
    let most = graded.iter().map(|it| it.attempts).max().unwrap_or(usize::from(absent > 0));
    let rate =
        |k| graded.iter().fold(0.0, |sum, it| sum + it.pass_at(k)) / (graded.len() + absent) as f64;
    [1, 2, 3, 4, 5, 8, 10, 16, 32, 64, 100, most]
        .into_iter()
        .filter(|k| (1..=most).contains(k))
        .map(|k| (k, rate(k)))
        .collect()
}

/// Pass rates from one to another, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Band(f64, f64);

impl Band {
    pub fn contains(self, score: Score) -> bool {
        score.rate().is_some_and(|it| (self.0..=self.1).contains(&it))
    }
}

impl FromStr for Band {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let (low, high) = text.split_once("..").or(text.split_once('-')).unwrap_or((text, text));
        let scale = if text.contains('%') { 100.0 } else { 1.0 };
        let bound = |text: &str, open: f64| match text.trim().trim_end_matches('%') {
            "" => Some(open),
            number => number.parse::<f64>().ok().map(|it| it / scale),
        };
        match (bound(low, 0.0), bound(high, 1.0)) {
            (Some(low), Some(high))
                if 0.0 <= low && low <= high && high <= 1.0 && text.contains(char::is_numeric) =>
            {
                Ok(Self(low, high))
            }
            _ => refuse!("give a band of pass rates from 0 to 1, as in 0.2..0.8"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn band_is_read_as_shares_or_per_cent_and_holds_no_task_without_attempts() {
        for text in ["0.25..0.75", "0.25-0.75", "25%..75%", " 25 - 75% "] {
            assert_eq!(text.parse::<Band>().ok(), Some(Band(0.25, 0.75)), "{text}");
        }
        for text in ["", "..", "0.8..0.2", "25..75", "NaN..1", "half"] {
            assert!(text.parse::<Band>().is_err(), "{text}");
        }
        assert!(Band(0.0, 0.5).contains(Score { attempts: 2, resolved: 1 }));
        assert!(!Band(0.0, 1.0).contains(Score::default()));
    }

    #[test]
    fn pass_at_k_is_the_share_of_draws_that_hold_a_right_attempt() {
        let rates = pass_rates([Score { attempts: 4, resolved: 1 }, Score::default()], 0);
        assert_eq!(Vec::from_iter(rates), [(1, 0.25), (2, 0.5), (3, 0.75), (4, 1.0)]);
    }
}
