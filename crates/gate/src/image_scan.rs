//! Scans the repository in an exported image, as a container of it shows it.

use std::fs;

use anyhow::Result;
use swemill_grader::OBJECTS_FOLDER;
use swemill_leak::scan_repository;
use swemill_task::Task;

use crate::gates::Gate;

impl Gate<'_> {
    /// What gives the answer away in a running container of the task's image, if anything.
    pub fn scan_image(&self, task: &Task, program: &str, image: &str) -> Result<Option<String>> {
        let root = self.testbed.workspace.scratch()?;
        swemill_image::copy_out(program, image, &["/testbed", OBJECTS_FOLDER], &root)?;
        let (testbed, borrowed) = (root.join("testbed"), root.join(&OBJECTS_FOLDER[1..]));
        // Nothing of the image's own decides how git runs here.
        let is_plain = |path: &&str| {
            testbed.join(path).canonicalize().is_ok_and(|it| it == testbed.join(path))
        };
        if ![".git/config", ".git/objects/info/alternates"].iter().all(is_plain) {
            return Ok(Some("/testbed is not the repository that was exported".to_owned()));
        }
        fs::write(testbed.join(".git/config"), "")?;
        fs::write(
            testbed.join(".git/objects/info/alternates"),
            borrowed.as_os_str().as_encoded_bytes(),
        )?;
        for path in self.testbed.environment.untracked.iter().map(String::as_str).filter(is_plain) {
            swemill_store::remove_tree(&testbed.join(path))?;
        }
        let answer = self.context.answer_of(task)?;
        scan_repository(&testbed, &task.trees.start, &answer)
    }
}
