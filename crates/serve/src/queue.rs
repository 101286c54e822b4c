//! The patches that are graded or wait for their turn.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::fault::Fault;
use crate::settings::Settings;

pub struct Queue {
    /// For those that are graded and those that wait.
    pub places: Arc<Semaphore>,
    pub turns: Arc<Semaphore>,
}

impl Queue {
    pub fn new(settings: &Settings) -> Self {
        Self {
            places: Semaphore::new(settings.jobs + settings.queue).into(),
            turns: Semaphore::new(settings.jobs).into(),
        }
    }

    /// First come, first served.
    pub async fn turn(&self) -> Result<OwnedSemaphorePermit, Fault> {
        self.turns.clone().acquire_owned().await.map_err(|_| Fault::stopping())
    }

    /// How many are graded, and how many wait.
    pub fn load(&self, settings: &Settings) -> (usize, usize) {
        let running = settings.jobs - self.turns.available_permits();
        (
            running,
            (settings.jobs + settings.queue - self.places.available_permits())
                .saturating_sub(running),
        )
    }

    pub fn close(&self) {
        self.turns.close();
    }
}
