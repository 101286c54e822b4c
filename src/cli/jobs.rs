//! The flag for how many sandboxes run at once.

use std::num::NonZeroUsize;

use clap::Args;
use swemill_pipeline::Resources;
use swemill_store::Workspace;

use crate::events;

#[derive(Args)]
pub struct Jobs {
    /// How many sandboxes run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn resources<'a>(&self, workspace: &'a Workspace) -> Resources<'a> {
        Resources { workspace, jobs: self.count(), events: &events::draw }
    }

    pub fn count(&self) -> usize {
        self.jobs.map_or_else(
            || std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            usize::from,
        )
    }
}
