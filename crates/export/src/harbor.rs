//! A Harbor folder for each task.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::{Export, render};

const AGENT_SECONDS: f64 = 1800.0;
/// For checking the installed files, before the tests' own time starts.
const CHECKING_SECONDS: f64 = 600.0;

impl Export<'_> {
    /// With several splits, each gets a folder of its own.
    pub fn write_harbor(&self, root: &Path) -> Result<()> {
        let is_split = self.tasks.iter().any(|(_, split)| *split != self.tasks[0].1);
        self.each(|task, split| {
            let (row, environment) = (self.row(task, split)?, self.environment(task)?);
            let recipe = &self.setting(environment)?.recipe;
            let settings = json!({
                "environment": {
                    "docker_image": row.image.as_ref().context("the task has no image")?,
                    "workdir": "/testbed",
                    "cpus": 1,
                    "memory_mb": recipe.limits.memory_mb,
                },
                "agent": { "timeout_sec": AGENT_SECONDS },
                "verifier": { "timeout_sec": f64::from(recipe.limits.seconds) + CHECKING_SECONDS },
                "metadata": {
                    "repo": environment.repository.name,
                    "language": recipe.language,
                    "family": task.origin.family,
                    "labels": task.review.labels,
                    "split": split,
                    "test_command": recipe.visible_test_command(),
                },
            });
            let test = json!({ "checksums": self.program()?.1, "grade": self.grading_command(task, &row.test_patch)? });
            let solve = json!({ "patch": BASE64_STANDARD.encode(&row.patch) });
            let folder = root.join(if is_split { split } else { "" }).join(task.id.as_str());
            for (name, text) in [
                ("instruction.md", row.problem_statement.to_owned()),
                ("task.toml", toml::to_string(&settings)?),
                ("environment/docker-compose.yaml", include_str!("../templates/docker-compose.yaml").to_owned()),
                ("tests/test.sh", render(include_str!("../templates/test.sh.j2"), test)?),
                ("solution/solve.sh", render(include_str!("../templates/solve.sh.j2"), solve)?),
            ] {
                let path = folder.join(name);
                fs::create_dir_all(path.parent().unwrap_or(root))?;
                fs::write(&path, text)?;
                if name.ends_with(".sh") {
                    fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
                }
            }
            Ok(())
        })
    }
}
