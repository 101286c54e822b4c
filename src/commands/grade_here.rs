//! `grade-here`: what an exported script runs inside a task's image.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use swemill_grader::ExportedSpec;
use swemill_task::Verdict;
use swemill_task::limits::PREDICTIONS_BYTES;

use crate::user_file;

/// Prints a line for each listed test, and none of the tests' own output. With `reward`, writes
/// Harbor's file of the reward, and the grade and the log beside it.
pub fn grade_here(reward: Option<&Path>, work: Option<&Path>) -> Result<()> {
    let spec = ExportedSpec::decode(&user_file::read(Path::new("-"), PREDICTIONS_BYTES)?)?;
    let (grade, log) = spec.grade_here(work)?;
    // The reader of these lines knows no verdict, so one that no listed test explains fails them all.
    let fails_all = grade.verdict != Verdict::Resolved
        && grade.failed.is_disjoint(&spec.listed)
        && grade.missing.is_disjoint(&spec.listed);
    let mut out = io::stdout().lock();
    for id in spec.listed.iter() {
        let failed = fails_all || grade.failed.contains(id) || grade.missing.contains(id);
        writeln!(
            out,
            "[{}] {}",
            if failed { "FAILED" } else { "PASSED" },
            id.as_str().replace(['\n', '\r'], " ")
        )?;
    }
    writeln!(out, "swemill: {}", grade.verdict)?;
    if let Some(path) = reward {
        // Harbor's summary shows every number of this file as a reward.
        let numbers = json!({ "reward": grade.reward });
        // Harbor reads this file too, and the tests could have written it.
        swemill_store::remove_tree(&path.with_extension("txt"))?;
        for (path, content) in [
            (path.with_file_name("tests.log"), log),
            (path.with_file_name("grade.json"), serde_json::to_vec(&grade)?),
            (path.to_owned(), numbers.to_string().into()),
        ] {
            swemill_store::remove_tree(&path)?;
            std::fs::write(path, content)?;
        }
    }
    Ok(())
}
