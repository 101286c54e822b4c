//! Sums up grades: how many of each verdict, and pass@k.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;
use swemill_task::{Grade, Score, TaskId, Verdict, counted, pass_rates};

type Attempts = BTreeMap<TaskId, Score>;

#[derive(Default)]
pub struct GradeTotals {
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

impl GradeTotals {
    pub fn add(&mut self, grade: &Grade, model: Option<&str>, is_attempt: bool) {
        *self.verdicts.entry(grade.verdict).or_default() += 1;
        self.flagged += usize::from(!grade.flags.is_empty());
        self.absent += usize::from(!is_attempt);
        let by_model = model.map(|model| self.by_model.entry(model.to_owned()).or_default());
        for attempts in [&mut self.all].into_iter().chain(by_model).filter(|_| is_attempt) {
            let Score { attempts: count, resolved } =
                attempts.entry(grade.instance_id.clone()).or_default();
            *count += usize::from(grade.reward.is_some());
            *resolved += usize::from(grade.verdict == Verdict::Resolved);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.verdicts.contains_key(&Verdict::Error)
    }

    pub fn summary(&self) -> Summary {
        let tasks = self.all.len() + self.absent;
        let rates =
            |attempts: &Attempts| pass_rates(attempts.values().copied(), tasks - attempts.len());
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

/// `pass@1 25.0%, pass@2 50.0%`.
pub fn rates_text(rates: &BTreeMap<usize, f64>) -> String {
    Vec::from_iter(rates.iter().map(|(k, rate)| format!("pass@{k} {:.1}%", 100.0 * rate)))
        .join(", ")
}

impl Summary {
    pub fn text(&self) -> String {
        let verdicts: Vec<_> =
            self.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
        let mut text = format!("\n{}: {}", counted(self.tasks, "task"), verdicts.join(", "));
        text.extend((self.flagged > 0).then(|| format!("; {} flagged", self.flagged)));
        text.extend((!self.pass_at.is_empty()).then(|| format!("\n{}", rates_text(&self.pass_at))));
        for (model, own) in self.pass_at_by_model.iter().filter(|_| self.pass_at_by_model.len() > 1)
        {
            let _ = write!(text, "\n  {model}: {}", rates_text(own));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_no_attempt_and_an_absent_task_is_a_miss() {
        let mut totals = GradeTotals::default();
        for (id, verdict) in [
            ("a", Verdict::Resolved),
            ("a", Verdict::Unresolved),
            ("a", Verdict::Error),
            ("b", Verdict::Error),
        ] {
            totals.add(&Grade::new(&TaskId(id.into()), verdict, None), None, true);
        }
        totals.add(&Grade::new(&TaskId("c".into()), Verdict::NoPrediction, None), None, false);
        assert_eq!(totals.summary().pass_at, [(1, 0.25), (2, 0.5)].into());
        assert!((pass_rates([Score { attempts: 5, resolved: 2 }], 0)[&2] - 0.7).abs() < 1e-9);
    }
}
