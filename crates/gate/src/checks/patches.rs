//! The gold patch and the patch of the hidden tests give their trees, as a user would apply them.

use swemill_store::Applied;
use swemill_task::{Gated, Rejection};

use crate::check::Check;
use crate::context::Context;
use crate::draft::Draft;

pub struct PatchesApply;

impl Check for PatchesApply {
    fn serves_written_tests(&self) -> bool {
        true
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        if !draft.is_checked_in_full() {
            return Ok(());
        }
        let objects = &context.workspace.objects;
        let ids = draft.tree_ids(context)?;
        let patches = objects.patches(&ids)?;
        for (name, patch, goal) in [
            ("patch", &patches.fix, &draft.trees().solved),
            ("test_patch", &patches.tests, &draft.trees().tested),
        ] {
            let applied = objects.apply(&ids.start, patch)?;
            if !matches!(applied, Applied::Whole { tree, .. } if tree == *goal) {
                return Err(Rejection::GoldFails
                    .because(format!("`{name}` does not give its tree"))
                    .into());
            }
        }
        Ok(())
    }
}
