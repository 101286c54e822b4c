//! Sums up grades: how many of each verdict, and pass@k.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;
use swemill_task::{Grade, TaskId, Verdict};

use crate::output::counted;

/// For each task, the attempts that have a reward, and how many of those were resolved.
type Attempts = BTreeMap<TaskId, (usize, usize)>;

#[derive(Default)]
pub struct Tally {
    verdicts: BTreeMap<Verdict, usize>,
    flagged: usize,
    all: Attempts,
    by_model: BTreeMap<String, Attempts>,
    /// Tasks that nothing was submitted for count as failed at every k.
    absent: usize,
}

#[derive(Serialize)]
pub struct Summary {
    tasks: usize,
    verdicts: BTreeMap<Verdict, usize>,
    flagged: usize,
    pass_at: BTreeMap<usize, f64>,
    pass_at_by_model: BTreeMap<String, BTreeMap<usize, f64>>,
}

impl Tally {
    pub fn add(&mut self, grade: &Grade, model: Option<&str>, is_attempt: bool) {
        *self.verdicts.entry(grade.verdict).or_default() += 1;
        self.flagged += usize::from(!grade.flags.is_empty());
        self.absent += usize::from(!is_attempt);
        let by_model = model.map(|model| self.by_model.entry(model.to_owned()).or_default());
        for attempts in [&mut self.all].into_iter().chain(by_model).filter(|_| is_attempt) {
            let (count, resolved) = attempts.entry(grade.instance_id.clone()).or_default();
            *count += usize::from(grade.reward.is_some());
            *resolved += usize::from(grade.verdict == Verdict::Resolved);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.verdicts.contains_key(&Verdict::Error)
    }

    pub fn summary(&self) -> Summary {
        let tasks = self.all.len() + self.absent;
        let rates = |attempts: &Attempts| pass_rates(attempts, tasks - attempts.len());
        Summary {
            tasks,
            verdicts: self.verdicts.clone(),
            flagged: self.flagged,
            pass_at: rates(&self.all),
            pass_at_by_model: self
                .by_model
                .iter()
                .map(|(model, attempts)| (model.clone(), rates(attempts)))
                .collect(),
        }
    }
}

/// A task whose attempts all ended in `error` is left out. One with fewer than k counts with all it has.
fn pass_rates(attempts: &Attempts, absent: usize) -> BTreeMap<usize, f64> {
    let graded: Vec<_> = attempts.values().filter(|(count, _)| *count > 0).collect();
    let most = graded.iter().map(|(count, _)| *count).max().unwrap_or(usize::from(absent > 0));
    let rate = |k: usize| {
        graded.iter().fold(0.0, |sum, (n, c)| sum + pass_at(k.min(*n), *n, *c))
            / (graded.len() + absent) as f64
    };
    [1, 2, 3, 4, 5, 8, 10, 16, 32, 64, 100, most]
        .into_iter()
        .filter(|k| (1..=most).contains(k))
        .map(|k| (k, rate(k)))
        .collect()
}

/// The chance that `k` attempts, drawn from `n` of which `c` are right, hold a right one.
fn pass_at(k: usize, n: usize, c: usize) -> f64 {
    1.0 - (0..k)
        .map(|drawn| (n - c).saturating_sub(drawn) as f64 / (n - drawn) as f64)
        .product::<f64>()
}

impl Summary {
    pub fn text(&self) -> String {
        let verdicts: Vec<_> =
            self.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        let rates = |rates: &BTreeMap<usize, f64>| {
            rates
                .iter()
                .map(|(k, rate)| format!("pass@{k} {:.1}%", 100.0 * rate))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut text = format!("\n{}: {}", counted(self.tasks, "task"), verdicts.join(", "));
        text.extend((self.flagged > 0).then(|| format!("; {} flagged", self.flagged)));
        text.extend((!self.pass_at.is_empty()).then(|| format!("\n{}", rates(&self.pass_at))));
        for (model, own) in self.pass_at_by_model.iter().filter(|_| self.pass_at_by_model.len() > 1)
        {
            let _ = write!(text, "\n  {model}: {}", rates(own));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_no_attempt_and_an_absent_task_is_a_miss() {
        let mut tally = Tally::default();
        for (id, verdict) in [
            ("a", Verdict::Resolved),
            ("a", Verdict::Unresolved),
            ("a", Verdict::Error),
            ("b", Verdict::Error),
        ] {
            tally.add(&Grade::new(&TaskId(id.into()), verdict, None), None, true);
        }
        tally.add(&Grade::new(&TaskId("c".into()), Verdict::NoPrediction, None), None, false);
        assert_eq!(tally.summary().pass_at, [(1, 0.25), (2, 0.5)].into());
        assert!((pass_at(2, 5, 2) - 0.7).abs() < 1e-9);
    }
}
