//! What a check is, and the order in which checks run.

use swemill_task::Gated;

use crate::context::Context;
use crate::draft::Draft;

/// It can add to the draft, or reject it. A rejection's detail is what `verify` tells the user.
pub trait Check: Sync {
    /// That of its type.
    fn name(&self) -> &'static str {
        std::any::type_name::<Self>().rsplit("::").next().unwrap_or_default()
    }

    fn phase(&self) -> Phase {
        Phase::Soundness
    }

    /// Whether it has a say in a task that asks for tests. Most are about a fix and its hidden tests.
    fn serves_written_tests(&self) -> bool {
        false
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()>;
}

/// Checks run by phase, and within a phase in the order of their list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// The failures are known, and the start tree may still have the failing tests. A rejection
    /// here saves all further runs.
    Symptoms,
    /// The failures are repeated, and the failing tests are hidden.
    Hiding,
    /// The trees are final.
    Requirements,
    /// The statement is final too.
    Soundness,
    /// The task is sound, and gets its labels and figures.
    Measurement,
}

impl Phase {
    /// A check of this phase, made of a function.
    pub fn check<F>(self, function: F) -> impl Check
    where
        F: Fn(&mut Draft<'_>, &Context<'_>) -> Gated<()> + Sync,
    {
        Function(self, function)
    }
}

struct Function<F>(Phase, F);

impl<F> Check for Function<F>
where
    F: Fn(&mut Draft<'_>, &Context<'_>) -> Gated<()> + Sync,
{
    fn phase(&self) -> Phase {
        self.0
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        self.1(draft, context)
    }
}

pub(crate) fn run_all(
    mut checks: Vec<&dyn Check>,
    draft: &mut Draft<'_>,
    context: &Context<'_>,
) -> Gated<()> {
    checks.sort_by_key(|check| check.phase());
    for check in checks {
        if check.serves_written_tests() || !draft.tests.are_to_be_written() {
            check.check(draft, context)?;
        }
    }
    Ok(())
}
