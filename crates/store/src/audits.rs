//! The records of the fast path: coverage, and what the audit has drawn and found.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;
use swemill_task::{Audit, CandidateId, Coverage, EnvironmentId, Mismatch, Route, Screening};

use crate::Database;

/// After this many candidates with no result, the audit stops waiting for the first of their kind.
const TRIES: usize = 3;

/// One environment's fast results.
#[derive(Debug, Default, Serialize)]
pub struct Audits {
    pub fast: usize,
    /// How many of those were run again, cold and whole.
    pub audited: usize,
    /// Candidates for which the fast path gave no result.
    pub fell_back: usize,
    pub mismatches: Vec<Mismatch>,
    /// The kinds of which at least one was audited, or that keep giving no result.
    #[serde(skip)]
    pub kinds: BTreeSet<Route>,
}

impl Database {
    pub fn coverage(&self, environment: &EnvironmentId, key: &str) -> Result<Option<Coverage>> {
        let sql = "SELECT environment, record FROM coverage WHERE environment = ?1 AND key = ?2";
        Ok(self.records(sql, [environment.as_str(), key])?.pop().map(|(_, coverage)| coverage))
    }

    pub fn add_coverage(
        &self,
        environment: &EnvironmentId,
        key: &str,
        coverage: &Coverage,
    ) -> Result<()> {
        let values = [environment.as_str(), key, &serde_json::to_string(coverage)?];
        self.connection().execute("INSERT OR REPLACE INTO coverage VALUES (?1, ?2, ?3)", values)?;
        Ok(())
    }

    pub fn screening(
        &self,
        environment: &EnvironmentId,
        candidate: &CandidateId,
    ) -> Result<Option<Screening>> {
        let sql =
            "SELECT candidate, record FROM screenings WHERE environment = ?1 AND candidate = ?2";
        Ok(self.records(sql, [environment.as_str(), candidate.as_str()])?.pop().map(|(_, it)| it))
    }

    pub fn add_screening(
        &self,
        environment: &EnvironmentId,
        candidate: &CandidateId,
        screening: &Screening,
    ) -> Result<()> {
        let values = [environment.as_str(), candidate.as_str(), &serde_json::to_string(screening)?];
        self.connection()
            .execute("INSERT OR REPLACE INTO screenings VALUES (?1, ?2, ?3)", values)?;
        Ok(())
    }

    /// Records what an audit elsewhere has found, and says whether that is news.
    pub fn doubt(&self, environment: &EnvironmentId, mismatch: &Mismatch) -> Result<bool> {
        let mut connection = self.connection();
        let change =
            connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let is_new = doubt(&change, environment, mismatch)?;
        change.commit()?;
        Ok(is_new)
    }

    pub fn audits(&self, environment: &EnvironmentId) -> Result<Audits> {
        let (mut audits, mut fallbacks) = (Audits::default(), HashMap::new());
        let sql = "SELECT route, audit FROM decisions WHERE environment = ?1 AND route NOTNULL";
        for (route, audit) in self.rows::<String, String>(sql, [&environment.0])? {
            match audit.parse()? {
                Audit::FellBack => {
                    audits.fell_back += 1;
                    let count = fallbacks.entry(route.clone()).or_insert(0);
                    *count += 1;
                    if *count == TRIES {
                        audits.kinds.insert(route.parse()?);
                    }
                }
                Audit::NotDrawn => audits.fast += 1,
                Audit::Agreed | Audit::Differed => {
                    (audits.fast, audits.audited) = (audits.fast + 1, audits.audited + 1);
                    audits.kinds.insert(route.parse()?);
                }
            }
        }
        let sql = "SELECT candidate, json_array(kind, detail) FROM mismatches \
                   WHERE environment = ?1 ORDER BY rowid";
        for (candidate, (kind, detail)) in self.records(sql, [&environment.0])? {
            audits.mismatches.push(Mismatch { candidate: CandidateId(candidate), kind, detail });
        }
        Ok(audits)
    }
}

pub(crate) fn doubt(
    change: &Connection,
    environment: &EnvironmentId,
    Mismatch { candidate, kind, detail }: &Mismatch,
) -> Result<bool> {
    withdraw(change, environment, *kind)?;
    let sql = "INSERT INTO mismatches SELECT ?1, ?2, ?3, ?4 EXCEPT SELECT * FROM mismatches";
    Ok(change.execute(sql, params![environment.0, candidate.0, kind.name(), detail])? > 0)
}

/// Forgets the unaudited decisions of a kind, so that they are made again. Their tasks may have been
/// exported, so they are set aside and not deleted; a new decision for the same task takes it back.
pub(crate) fn withdraw(
    change: &Connection,
    environment: &EnvironmentId,
    kind: Route,
) -> Result<()> {
    const DOUBTED: &str = "FROM decisions WHERE environment = ?1 AND audit = 'not_drawn' \
                           AND (route = ?2 OR ?2 = 'timeout' AND rejection = ?2)";
    // queries/merge.sql knows this reason by its first words.
    let reason = format!("the audit found a wrong result of the kind `{kind}`");
    change.execute(
        &format!(
            "UPDATE tasks SET set_aside = 1, record = json_set(record, '$.set_aside', ?3) \
             WHERE environment = ?1 AND id IN (SELECT task {DOUBTED})"
        ),
        params![environment.0, kind.name(), reason],
    )?;
    change.execute(&format!("DELETE {DOUBTED}"), [environment.as_str(), kind.name()])?;

    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the first format, with a task and two rejections.
    fn upgraded(folder: &std::path::Path) -> Database {
        let old = Connection::open(folder.join("old")).unwrap();
        old.execute_batch(include_str!("../migrations/1-first.sql")).unwrap();
        old.execute_batch(
            "PRAGMA user_version = 1;
             INSERT INTO environments VALUES ('e', '{\"recipe\": {\"test\": {\"runner\": \"pytest\"}}}');
             INSERT INTO test_lists VALUES ('l', '[\"a.py::A::()::b\"]');
             INSERT INTO tasks VALUES ('t', 'e', 'l', 0, '{}');
             INSERT INTO decisions VALUES ('e', 'a', '{}', 't', NULL, NULL),
                 ('e', 'b', '{}', NULL, 'timeout', ''), ('e', 'c', '{}', NULL, 'flaky', '')",
        )
        .unwrap();
        Database::open(&folder.join("old")).unwrap()
    }

    #[test]
    fn ids_of_an_old_pytest_are_brought_to_the_form_in_which_they_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let lists =
            upgraded(folder.path()).records::<[String; 1]>("SELECT id, record FROM test_lists", []);
        assert_eq!(lists.unwrap()[0].1, ["a.py::A::b"]);
    }

    #[test]
    fn first_format_keeps_its_decisions_and_a_mismatch_withdraws_only_unaudited_ones_of_its_kind() {
        let (folder, environment) = (tempfile::tempdir().unwrap(), EnvironmentId("e".into()));
        let database = upgraded(folder.path());
        let left = || {
            (
                database.decisions(&environment).unwrap().len(),
                database.task_ids(false).unwrap().len(),
            )
        };
        assert_eq!((left(), database.audits(&environment).unwrap().fast), ((3, 1), 0));

        let fast = "UPDATE decisions SET route = 'forked', audit = iif(candidate = 'c', 'agreed', 'not_drawn')";
        database.connection().execute(fast, []).unwrap();
        for (kind, expected) in
            [(Route::Switched, (3, 1)), (Route::Timeout, (2, 1)), (Route::Forked, (1, 0))]
        {
            let mismatch =
                Mismatch { candidate: CandidateId("d".into()), kind, detail: String::new() };
            assert!(database.doubt(&environment, &mismatch).unwrap());
            assert_eq!(left(), expected);
        }
        assert_eq!(database.task_ids(true).unwrap().len(), 1);
        assert_eq!(database.audits(&environment).unwrap().mismatches.len(), 3);
    }
}
