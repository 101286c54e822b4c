//! What the server has counted.

use std::collections::BTreeMap;
use std::sync::Mutex;

use swemill_task::locked;

/// By name and labels. No client's text is ever a label.
#[derive(Default)]
pub struct Metrics(pub Mutex<BTreeMap<(&'static str, String), f64>>);

impl Metrics {
    pub fn count(&self, name: &'static str, labels: String, amount: f64) {
        *locked(&self.0).entry((name, labels)).or_default() += amount;
    }

    pub fn total(&self, name: &str) -> f64 {
        locked(&self.0).iter().filter(|it| it.0.0 == name).map(|it| it.1).sum()
    }
}
