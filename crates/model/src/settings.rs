//! Which models a command uses, and within what limits.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use swemill_task::{ModelStage, refuse};

use crate::budget::Budget;
use crate::prompts::Prompts;
use crate::provider::Model;

/// What the user has asked for.
pub struct Settings {
    /// Only `judge` uses more than the first.
    pub models: BTreeMap<ModelStage, Vec<Model>>,
    pub prompts: Prompts,
    pub jobs: usize,
    pub timeout: Duration,
    /// Of one answer, with its reasoning.
    pub most_tokens: u32,
    /// Of the set-up agent, and of an attempt.
    pub steps: usize,
    pub budget: Budget,
    /// If so, nothing is sent, and a request that the cache cannot answer waits.
    pub is_batch: bool,
    /// Whether what an agent was told before is found out anew, since the machine may have been at fault.
    pub retries: bool,
}

impl Settings {
    /// For work in which no model is asked.
    pub fn without_models() -> Result<Self> {
        Ok(Self {
            models: BTreeMap::new(),
            prompts: Prompts::new(|_| Ok(None))?,
            jobs: 1,
            timeout: Duration::ZERO,
            most_tokens: 0,
            steps: 0,
            budget: Budget::new(None, None, Vec::new()),
            is_batch: false,
            retries: false,
        })
    }

    pub fn check(&self) -> Result<()> {
        for model in self.models.values().flatten().filter(|_| !self.is_batch) {
            model.server()?;
            if self.budget.cost.is_some() && self.budget.price(&model.name).is_none() {
                refuse!(
                    "--budget needs the price of {0}. Pass --price {0}=INPUT,OUTPUT, for a million tokens each, or use --token-budget.",
                    model.name
                );
            }
        }
        Ok(())
    }
}
