//! Where the results and the logs of graded runs are kept.

use anyhow::Result;
use swemill_task::Shortfall;

pub trait RunCache {
    fn get(&self, key: &str) -> Result<Option<Shortfall>>;

    fn put(&self, key: &str, shortfall: &Shortfall) -> Result<()>;

    /// Returns the name by which the log can be found, if it is kept.
    fn keep_log(&self, key: &str, log: &[u8]) -> Result<Option<String>>;
}

pub struct NoCache;

impl RunCache for NoCache {
    fn get(&self, _: &str) -> Result<Option<Shortfall>> {
        Ok(None)
    }

    fn put(&self, _: &str, _: &Shortfall) -> Result<()> {
        Ok(())
    }

    fn keep_log(&self, _: &str, _: &[u8]) -> Result<Option<String>> {
        Ok(None)
    }
}
