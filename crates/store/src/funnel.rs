//! Counts of how candidates ended.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use swemill_task::{EnvironmentId, FamilyName, Rejection, Stage};

use crate::Database;

/// `candidates` is `tasks` plus all of `rejected`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Funnel {
    pub candidates: usize,
    pub rejected: BTreeMap<Rejection, usize>,
    /// How many got past each stage.
    pub stages: BTreeMap<Stage, usize>,
    pub tasks: usize,
}

impl Funnel {
    pub fn count(&mut self, rejection: Option<Rejection>) {
        self.count_many(rejection, 1);
    }

    fn count_many(&mut self, rejection: Option<Rejection>, count: usize) {
        self.candidates += count;
        for stage in Stage::ALL {
            let is_past = rejection.is_none_or(|it| it.stage() > *stage);
            *self.stages.entry(*stage).or_default() += if is_past { count } else { 0 };
        }
        match rejection {
            Some(reason) => *self.rejected.entry(reason).or_default() += count,
            None => self.tasks += count,
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.rejected.iter().for_each(|(reason, count)| self.count_many(Some(*reason), *count));
        self.count_many(None, other.tasks);
    }
}

impl Database {
    pub fn funnels_by_family(
        &self,
        environment: &EnvironmentId,
    ) -> Result<BTreeMap<String, Funnel>> {
        let sql = "SELECT origin ->> 'family' AS family, json_array(rejection, count(*)) FROM decisions \
                   WHERE environment = ?1 GROUP BY family, rejection";
        let mut funnels = BTreeMap::<_, Funnel>::new();
        for (family, (rejection, count)) in self.records(sql, [&environment.0])? {
            funnels.entry(family).or_default().count_many(rejection, count);
        }
        Ok(funnels)
    }

    /// Of every decision, by repository, family and strategy. A real change has no strategy.
    pub fn funnels(&self) -> Result<BTreeMap<(String, FamilyName, String), Funnel>> {
        let sql = "SELECT repo, json_array(family, strategy, rejection, count(*)) FROM (
            SELECT named.repo, origin ->> 'family' AS family, origin ->> 'strategy' AS strategy, rejection
            FROM decisions JOIN named ON named.id = environment
            UNION ALL SELECT repository, family, '', record ->> '$.outcome.Err.reason' FROM changes
        ) GROUP BY repo, family, strategy, rejection";
        let named = "WITH named AS MATERIALIZED (SELECT id, record ->> '$.repository.name' AS repo FROM environments)";
        let mut funnels = BTreeMap::<_, Funnel>::new();
        for (repo, (family, strategy, rejection, count)) in
            self.records(&format!("{named} {sql}"), [])?
        {
            funnels.entry((repo, family, strategy)).or_default().count_many(rejection, count);
        }
        Ok(funnels)
    }
}

impl FromIterator<Option<Rejection>> for Funnel {
    fn from_iter<T: IntoIterator<Item = Option<Rejection>>>(ends: T) -> Self {
        let mut funnel = Self::default();
        ends.into_iter().for_each(|it| funnel.count(it));
        funnel
    }
}
