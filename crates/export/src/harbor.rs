//! A Harbor folder for each task.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use swemill_harness::quote;
use swemill_task::{Environment, Task, Timeouts};

use crate::{Export, FORGET, Row, render};

const AGENT_SECONDS: f64 = 1800.0;
/// For checking the installed files, before the tests' own time starts.
const CHECKING_SECONDS: f64 = 600.0;

/// A test of `PASS_TO_PASS` that fails is run again, so grading can take several runs.
const RUNS: f64 = 1.0 + Timeouts::REPEATS as f64;
/// An archive of the repository as the agent has left it.
const WORK: &str = "/tmp/swemill-work.tar";

impl Export<'_> {
    /// With several splits, each gets a folder of its own.
    /// `hosts` are those that an agent may reach.
    pub fn write_harbor(&self, root: &Path, hosts: &[String]) -> Result<()> {
        let is_split = self.has_several_splits();
        self.each(|task, split| {
            let (row, environment) = (self.row(task, split)?, self.environment(task)?);
            let recipe = &self.setting(environment)?.recipe;
            // Only the agent's work goes to the container that grades it.
let left_out = [".git"].into_iter().chain(environment.untracked.iter().map(String::as_str));
let excludes = String::from_iter(left_out.map(|it| format!(" --exclude={}", quote(&format!("./{it}")))));
let collect = format!("tar --create --file={WORK} --directory=/testbed --exclude-caches-all --anchored --no-wildcards{excludes} .");
let mut settings = json!({
"artifacts": [WORK],
                "environment": {
                    "docker_image": row.image.as_ref().context("the task has no image")?,
                    "workdir": "/testbed",
                    "cpus": 1,
                    "memory_mb": recipe.limits.memory_mb,
                },
                "agent": { "timeout_sec": AGENT_SECONDS },
                "verifier": {
                    "timeout_sec": f64::from(recipe.limits.seconds) * RUNS + CHECKING_SECONDS,
                    "environment_mode": "separate",
                    "collect": [{ "command": collect, "timeout_sec": CHECKING_SECONDS }],
                },
                "metadata": self.harbor_metadata(task, split)?,
            });
            if !hosts.is_empty() {
                let own = &settings["environment"];
                settings["verifier"]["environment"] = json!({
                    "network_mode": "no-network", "workdir": own["workdir"], "cpus": own["cpus"], "memory_mb": own["memory_mb"],
                });
                for phase in ["environment", "agent"] {
                    settings[phase]["network_mode"] = json!("allowlist");
                    settings[phase]["allowed_hosts"] = json!(hosts);
                }
            }
            let compose = if hosts.is_empty() { include_str!("../templates/docker-compose.yaml") } else { "services:\n  main: {}\n" };
            let test = json!({ "work": WORK, "forget": FORGET, "checksums": self.program()?.1, "grade": self.grading_command(task, &row.test_patch)? });
            self.write_harbor_task(root, is_split, &row, [
                ("task.toml", toml::to_string(&settings)?),
                ("environment/docker-compose.yaml", compose.to_owned()),
                ("tests/test.sh", render(include_str!("../templates/test.sh.j2"), test)?),
            ])
        })
    }

    /// Folders for Harbor with `swemill serve` as its environment and its verifier.
    pub fn write_served_harbor(&self, root: &Path) -> Result<()> {
        let is_split = self.has_several_splits();
        self.each(|task, split| {
            let seconds = self.environment(task)?.recipe.limits.seconds;
            let settings = json!({
                "environment": { "workdir": "/testbed" },
                "agent": { "timeout_sec": AGENT_SECONDS },
                "verifier": { "timeout_sec": f64::from(seconds) * RUNS + CHECKING_SECONDS },
                "metadata": self.harbor_metadata(task, split)?,
            });
            self.write_harbor_task(
                root,
                is_split,
                &self.row(task, split)?,
                [
                    ("task.toml", toml::to_string(&settings)?),
                    ("environment/instance_id", format!("{}\n", task.id)),
                    ("tests/test.sh", include_str!("../templates/served_test.sh").to_owned()),
                ],
            )
        })
    }

    fn has_several_splits(&self) -> bool {
        self.tasks.windows(2).any(|it| it[0].1 != it[1].1)
    }

    fn harbor_metadata(&self, task: &Task, split: &str) -> Result<Value> {
        let Environment { repository, recipe, .. } = self.environment(task)?;
        Ok(json!({
            "repo": repository.name,
            "language": recipe.language,
            "family": task.origin.family,
            "labels": task.review.label_names(),
            "split": split,
            "test_command": recipe.visible_test_command(),
        }))
    }

    /// Adds the instruction and the solution to `files`.
    fn write_harbor_task(
        &self,
        root: &Path,
        is_split: bool,
        row: &Row<'_>,
        files: [(&str, String); 3],
    ) -> Result<()> {
        let folder = root.join(if is_split { row.split } else { "" }).join(row.instance_id);
        let solve = json!({ "patch": BASE64_STANDARD.encode(&row.patch) });
        let common = [
            ("instruction.md", row.problem_statement.to_owned()),
            ("solution/solve.sh", render(include_str!("../templates/solve.sh.j2"), solve)?),
        ];
        for (name, text) in common.into_iter().chain(files) {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            fs::write(&path, text)?;
            if name.ends_with(".sh") {
                fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
            }
        }
        Ok(())
    }
}
