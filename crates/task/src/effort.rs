//! How long and how hard a task is: as attempts have shown, or else by a fixed formula.

use crate::{Detail, Difficulty, Failure, Origin, Score, Task};

crate::named_enum! {
    Horizon {
        Short = "short",
        Medium = "medium",
        Long = "long",
    }
}

/// The ingredients of the estimate.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Of the fix.
    pub files: usize,
    pub hunks: usize,
    pub lines: usize,
    pub distance: usize,
    /// The branches of the changed function, plus one.
    pub complexity: usize,
    /// Whether a stack trace, or the statement, leads to the changed code.
    pub is_located: bool,
    /// Of all models together.
    pub measured: Score,
}

impl Effort {
    /// `patch` is the task's fix.
    pub fn of(task: &Task, patch: &str) -> Self {
        let failures = task.proof.evidence.values();
        let own = Self::new(&task.origin, &task.detail, &task.problem.statement, failures, patch);
        Self { measured: task.review.scores.values().copied().sum(), ..own }
    }

    /// Of a task that nobody has attempted.
    pub fn new<'f>(
        origin: &Origin,
        detail: &Detail,
        statement: &str,
        failures: impl Iterator<Item = &'f Failure>,
        patch: &str,
    ) -> Self {
        let count =
            |is_counted: &dyn Fn(&str) -> bool| patch.lines().filter(|it| is_counted(it)).count();
        let own = (
            count(&|it| it.starts_with("diff --git ")),
            count(&|it| {
                it.starts_with(['+', '-']) && !it.starts_with("+++ ") && !it.starts_with("--- ")
            }),
        );
        // A real fix comes with its documentation.
        let (files, lines) =
            detail.change().map_or(own, |it| (it.files.min(own.0), it.lines.min(own.1)));
        let mut frames = failures.flat_map(|it| &it.frames);
        let is_named = statement
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|it| !it.is_empty() && it == origin.telling_words()[0]);
        Self {
            files,
            hunks: count(&|it| it.starts_with("@@ ")),
            lines,
            distance: detail.distance().unwrap_or(0),
            complexity: origin.complexity,
            measured: Score::default(),
            is_located: is_named || frames.any(|it| origin.path.ends_with(&it.0)),
        }
    }

    pub fn horizon(&self) -> Horizon {
        match self {
            _ if self.lines > 100 || self.files > 3 => Horizon::Long,
            _ if self.lines > 15 || self.hunks > 1 || self.distance > 0 => Horizon::Medium,
            _ => Horizon::Short,
        }
    }

    /// The share of attempts that fail, or else the estimate.
    pub fn score(&self) -> f64 {
        self.measured.rate().map_or(self.estimate(), |rate| (100.0 * (1.0 - rate)).round() / 100.0)
    }

    /// From 0 towards 1, to two places.
    pub fn estimate(&self) -> f64 {
        let doublings = |count: usize| (count.max(1) as f64).log2();
        let points = 0.5 * doublings(self.lines)
            + 0.5 * doublings(self.hunks)
            + 0.5 * doublings(self.files)
            + 0.25 * doublings(self.complexity)
            + self.distance as f64
            + f64::from(u8::from(!self.is_located));
        (100.0 * points / (points + 4.0)).round() / 100.0
    }

    pub fn level(&self) -> Difficulty {
        let (easy, hard) = if self.measured.attempts > 0 { (0.34, 0.67) } else { (0.4, 0.55) };
        match self.score() {
            score if score < easy => Difficulty::Easy,
            score if score < hard => Difficulty::Medium,
            _ => Difficulty::Hard,
        }
    }
}
