//! Works on a task as an agent does: edit its checkout, and hand in the diff.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::project::{Project, git, id, text, write};

pub struct Attempt<'a> {
    project: &'a Project,
    pub task: Value,
    folder: TempDir,
}

impl<'a> Attempt<'a> {
    pub fn new(project: &'a Project, task: Value) -> Self {
        let attempt = Self { project, task, folder: tempfile::tempdir().unwrap() };
        project.json(&["checkout", id(&attempt.task), attempt.root().to_str().unwrap()]);
        attempt
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("checkout")
    }

    /// Applies the task's `patch` or `test_patch` with plain git.
    pub fn apply(self, field: &str) -> Self {
        write(&self.folder.path().join(field), text(&self.task[field]));
        git(&self.root(), &["apply", &format!("../{field}")]);
        self
    }

    pub fn fix(self) -> Self {
        self.apply("patch")
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap_or_default()
    }

    pub fn write(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        write(&self.root().join(path), content);
        self
    }

    pub fn append(self, path: &str, more: &str) -> Self {
        let content = format!("{}\n{more}\n", self.read(path));
        self.write(path, content)
    }

    pub fn replace(self, path: &str, old: &str, new: &str) -> Self {
        let content = self.read(path);
        assert!(content.contains(old), "{content}");
        self.write(path, content.replacen(old, new, 1))
    }

    pub fn link(self, path: &str, target: &Path) -> Self {
        swemill_store::remove_tree(&self.root().join(path)).unwrap();
        std::os::unix::fs::symlink(target, self.root().join(path)).unwrap();
        self
    }

    pub fn diff(&self, options: &[&str]) -> String {
        git(&self.root(), &["add", "--all", "--force"]);
        git(&self.root(), &[&["diff", "--cached"], options].concat())
    }

    pub fn grade(&self) -> Value {
        self.grade_patch(&self.diff(&["--binary"]))
    }

    pub fn grade_patch(&self, patch: &str) -> Value {
        let (id, file) = (id(&self.task), self.folder.path().join("predictions.jsonl"));
        write(&file, json!({ "instance_id": id, "model_patch": patch }).to_string());
        self.project.json(&["grade", file.to_str().unwrap(), "--task", id]).remove(0)
    }

    /// Grades, and checks the verdict, its reward and the kinds of flag.
    #[track_caller]
    pub fn expect(&self, verdict: &str, flags: &[&str]) -> Value {
        let grade = self.grade();
        let mut kinds: Vec<_> =
            grade["flags"].as_array().unwrap().iter().map(|it| text(&it["kind"])).collect();
        kinds.sort_unstable();
        assert_eq!((text(&grade["verdict"]), &kinds[..]), (verdict, flags), "{grade:#}");
        assert_eq!(grade["reward"], u8::from(verdict == "resolved"));
        grade
    }
}
