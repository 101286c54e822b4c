//! What the candidates that are decided side by side share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use swemill_gate::{Check, Context, Draft, Phase};
use swemill_task::{Gated, Permits};

pub(crate) struct Round {
    pub sandboxes: Permits,
    /// How many more tasks would be enough, if the log takes all that have been accepted.
    lacking: AtomicUsize,
    has_ended: Arc<AtomicBool>,
}

impl Round {
    pub fn new(jobs: usize, lacking: usize) -> Self {
        Self { sandboxes: Permits::new(jobs), lacking: lacking.into(), has_ended: Arc::default() }
    }

    pub fn count_task(&self) {
        let _ =
            self.lacking.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1));
    }

    /// Enough tasks can be waiting behind one slow candidate. Any later one would be in vain then.
    pub fn wants_more(&self) -> bool {
        self.lacking.load(Ordering::Relaxed) > 0
    }

    /// No more decisions are taken, so the candidates under way are given up at their next check.
    pub fn end(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
    }

    pub fn until_its_end<'a>(&'a self, check: &'a dyn Check) -> impl Check {
        UntilTheEnd { round: self, check }
    }
}

struct UntilTheEnd<'a> {
    round: &'a Round,
    check: &'a dyn Check,
}

impl Check for UntilTheEnd<'_> {
    fn name(&self) -> &'static str {
        self.check.name()
    }

    fn phase(&self) -> Phase {
        self.check.phase()
    }

    fn serves_written_tests(&self) -> bool {
        self.check.serves_written_tests()
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        draft.is_unwanted = self.round.has_ended.clone();
        draft.check_wanted()?;
        self.check.check(draft, context)
    }
}
