//! What models have answered and been told, so that nothing is paid for twice.

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_task::{ModelStage, Reply, Usage};

use crate::Database;

impl Database {
    /// The latest.
    pub fn reply(&self, key: &str) -> Result<Option<Reply>> {
        let sql = "SELECT key, record FROM replies WHERE key = ?1 ORDER BY rowid";
        Ok(self.records(sql, [key])?.pop().map(|(_, reply)| reply))
    }

    pub fn add_reply(&self, key: &str, reply: &Reply) -> Result<()> {
        self.connection().execute(
            "INSERT INTO replies VALUES (?1, ?2)",
            [key, &serde_json::to_string(reply)?],
        )?;
        Ok(())
    }

    /// Of all the workspace's commands, by stage and model.
    pub fn usage(&self) -> Result<BTreeMap<(ModelStage, String), Usage>> {
        let sql = "SELECT record ->> 'model', json_array(record ->> 'stage', record -> 'usage') FROM replies";
        let mut totals = BTreeMap::<_, Usage>::new();
        for (model, (stage, usage)) in self.records::<(ModelStage, Usage)>(sql, [])? {
            totals.entry((stage, model)).or_default().add(&usage);
        }
        Ok(totals)
    }

    pub fn observation(&self, key: &str) -> Result<Option<String>> {
        let sql = "SELECT key, text FROM observations WHERE key = ?1";
        Ok(self.rows::<String, _>(sql, [key])?.pop().map(|(_, text)| text))
    }

    pub fn add_observation(&self, key: &str, text: &str) -> Result<()> {
        self.connection()
            .execute("INSERT OR REPLACE INTO observations VALUES (?1, ?2)", [key, text])?;
        Ok(())
    }
}
