//! The environment that families edit, with a fast path that all of them share.

use std::sync::{Mutex, OnceLock};

use anyhow::Result;
use swemill_families::Base;
use swemill_gate::{Context, Fast, Gate};
use swemill_task::{Event, Events, locked};

pub struct SharedBase<'a> {
    gate: &'a Gate<'a>,
    jobs: usize,
    events: Events<'a>,
    fast: OnceLock<Option<Fast<'a>>>,
    opening: Mutex<()>,
}

impl<'a> SharedBase<'a> {
    pub fn new(gate: &'a Gate<'a>, jobs: usize, events: Events<'a>) -> Self {
        Self { gate, jobs, events, fast: OnceLock::new(), opening: Mutex::default() }
    }

    /// Whether a family has asked for the fast path, and so may have run tests by itself.
    pub fn was_used(&self) -> bool {
        self.fast.get().is_some()
    }

    /// Ends the sandboxes that the fast path has kept started.
    pub fn release_idle(&self) {
        self.fast.get().into_iter().flatten().for_each(Fast::release_idle);
    }
}

impl Base for SharedBase<'_> {
    fn context(&self) -> &Context<'_> {
        &self.gate.context
    }

    fn fast(&self) -> Result<Option<&Fast<'_>>> {
        let _opening = locked(&self.opening);
        if let Some(fast) = self.fast.get() {
            return Ok(fast.as_ref());
        }
        let note = |text: &str| (self.events)(Event::Note(text));
        let fast = Fast::open(&self.gate.context, &self.gate.testbed, self.jobs, self.events)?;
        if fast.is_none() {
            note("No selection of tests is safe here, so each candidate runs the whole suite");
        }
        Ok(self.fast.get_or_init(|| fast).as_ref())
    }
}
