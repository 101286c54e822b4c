//! The state that all requests share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};

use anyhow::Result;
use swemill_gate::Gates;
use tokio::sync::{Semaphore, oneshot};

use crate::catalogue::Catalogue;
use crate::counters::Metrics;
use crate::fault::Fault;
use crate::orders::Handle;
use crate::queue::Queue;
use crate::settings::Settings;

pub type Job = Box<dyn FnOnce(&Gates<'_>) + Send>;

pub struct Server {
    pub settings: Settings,
    /// Each gets a thread. What sends one holds a permit of some kind.
    pub jobs: mpsc::Sender<Option<Job>>,
    pub requests: Semaphore,
    pub readers: Arc<Semaphore>,
    /// For those that read all tasks, and so can take long. It keeps them from holding up the rest.
    pub browsers: Semaphore,
    pub transfers: Semaphore,
    pub queue: Queue,
    pub seats: Arc<Semaphore>,
    pub episodes: Mutex<HashMap<String, Handle>>,
    pub catalogue: Catalogue,
    pub rewriting: crate::marks::Rewriting,
    pub metrics: Metrics,
}

pub type App = axum::extract::State<Arc<Server>>;

impl Server {
    /// `work` goes on to its end if the client goes away.
    pub async fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Gates<'_>) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (reply, answer) = oneshot::channel();
        let _ = self.jobs.send(Some(Box::new(|gates| drop(reply.send(work(gates))))));
        answer.await.map_err(|_| Fault::stopping())?
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Gates<'_>) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let turn = self.readers.clone().acquire_owned().await.map_err(|_| Fault::stopping())?;
        self.spawn(move |gates| (work(gates), turn).0).await
    }

    pub async fn browse<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Gates<'_>) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let _turn = self.browsers.acquire().await.map_err(|_| Fault::stopping())?;
        self.read(work).await
    }
}
