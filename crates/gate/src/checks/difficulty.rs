//! Rejects a task of another difficulty than the user wants, before its costly checks.

use swemill_task::{Difficulty, Effort, Gated, Rejection};

use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::Draft;

pub struct HasDifficulty(pub Difficulty);

impl Check for HasDifficulty {
    fn phase(&self) -> Phase {
        Phase::Soundness
    }

    fn serves_written_tests(&self) -> bool {
        true
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        let fix = context.workspace.objects.patches(&draft.tree_ids(context)?)?.fix;
        let failures = draft.kept_cases();
        let failures = failures.iter().map(|it| &it.2);
        match Effort::new(&draft.origin, &draft.detail, &draft.problem.statement, failures, &fix)
            .level()
        {
            level if level == self.0 => Ok(()),
            level => Err(Rejection::OtherDifficulty.because(level.name()).into()),
        }
    }
}
