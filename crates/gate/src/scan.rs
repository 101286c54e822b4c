//! Scans everything that the agent of a task can read.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use anyhow::Result;
use swemill_leak::{Answer, holds_answer, scan_repository};
use swemill_store::commit_of;
use swemill_syntax::{Language, lines};
use swemill_task::{Family, LayerCopy, Origin, Site, Task, TestId, Tree};

use crate::{Gate, OBJECTS_FOLDER};

pub(crate) struct Scan {
    /// The one commit of the agent's repository.
    pub commit: String,
    pub leak: Option<String>,
    /// A file in a layer that holds the fixed code.
    pub copy: Option<String>,
}

/// How often each word stands in the solved tree's code and manifests: in source, and elsewhere.
#[derive(Default)]
pub(crate) struct Words(HashMap<Vec<u8>, [usize; 2]>);

impl Words {
    pub fn count(&self, word: &[u8]) -> usize {
        self.0.get(word).map_or(0, |counts| counts.iter().sum())
    }

    fn count_in_source(&self, word: &str) -> usize {
        self.0.get(word.as_bytes()).map_or(0, |counts| counts[0])
    }
}

impl Gate<'_> {
    pub(crate) fn words(&self) -> Result<&Words> {
        if let Some(words) = self.words.get() {
            return Ok(words);
        }
        let (testbed, mut words) = (&self.testbed, Words::default());
        let is_read = |path: &&str| {
            Language::of_path(path).is_some()
                || [".toml", ".cfg", ".ini"].iter().any(|it| path.ends_with(it))
        };
        for path in testbed.solved.paths().filter(is_read) {
            let place = usize::from(!testbed.layout.is_source(path));
            for word in lines::words(
                &testbed.solved.read(path, &testbed.workspace.objects)?.unwrap_or_default(),
            ) {
                words.0.entry(word.to_vec()).or_default()[place] += 1;
            }
        }
        Ok(self.words.get_or_init(|| words))
    }

    /// What must not reach the agent of a task made on the solved tree, whose hidden tests are `failing`.
    pub(crate) fn answer(
        &self,
        origin: &Origin,
        [start, solved]: [&Tree; 2],
        failing: &BTreeSet<TestId>,
    ) -> Result<Answer> {
        let objects = &self.testbed.workspace.objects;
        let mut answer = match origin.family.is_real() {
            true => {
                Answer::of_change(start, solved, &self.with_fix_undone(start, solved), objects)?
            }
            false => Answer::new(start, solved, objects)?,
        };
        answer.keep_secret(self.hidden_names(failing)?);
        answer.keep_secret(self.testbed.environment.repository.commit.clone());
        if origin.family == Family::Ripple {
            answer.keep_secret(origin.telling_words().map(str::to_owned));
        }
        Ok(answer)
    }

    pub(crate) fn hidden_names(&self, failing: &BTreeSet<TestId>) -> Result<BTreeSet<String>> {
        let words = self.words()?;
        let name = |site: &Site| {
            // A name that the library has too does not point at a test.
            let own_mentions = usize::from(self.testbed.layout.is_source(&site.path));
            telling_name(site).filter(|it| words.count_in_source(it) <= own_mentions)
        };
        Ok(failing.iter().filter_map(|id| name(self.sites.get(id)?)).collect())
    }

    fn with_fix_undone(&self, start: &Tree, solved: &Tree) -> Tree {
        let mut tree = self.testbed.solved.clone();
        start.differences(solved).iter().for_each(|path| tree.take_from(start, path));
        tree
    }

    /// What must not reach the agent of a task.
    pub fn answer_of(&self, task: &Task) -> Result<Answer> {
        let objects = &self.testbed.workspace.objects;
        let (start, solved) = (objects.load(&task.start)?, objects.load(&task.solved)?);
        let Some(suite) = &task.suite else {
            return self.answer(&task.origin, [&start, &solved], &task.fail_to_pass);
        };
        let mut answer = Answer::of_change(&start, &solved, &objects.load(&task.tested)?, objects)?;
        answer.keep_secret(suite.hidden_names.iter().cloned());
        answer.keep_secret(task.change.as_ref().map(|it| it.commit.clone()));
        Ok(answer)
    }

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
        let answer = self.answer_of(task)?;
        scan_repository(&testbed, &task.start, &answer)
    }

    pub(crate) fn scan(&self, task: &Task, copies: &[LayerCopy]) -> Result<Scan> {
        let (testbed, objects) = (&self.testbed, &self.testbed.workspace.objects);
        let answer = self.answer_of(task)?;
        let folder = testbed.workspace.scratch()?;
        let commit = objects.checkout(&task.start, &testbed.environment.untracked, &folder)?;
        self.conclude(task, &answer, commit, copies, || {
            scan_repository(&folder, &task.start, &answer)
        })
    }

    /// The same without a checkout, of which only the files are particular to a task.
    pub(crate) fn scan_trees(&self, task: &Task, start: &Tree, solved: &Tree) -> Result<Scan> {
        let (testbed, answer) =
            (&self.testbed, self.answer(&task.origin, [start, solved], &task.fail_to_pass)?);
        let files = || self.texts.scan(start, &testbed.solved, &testbed.workspace.objects, &answer);
        self.conclude(task, &answer, commit_of(&task.start).0, &testbed.environment.copies, files)
    }

    fn conclude(
        &self,
        task: &Task,
        answer: &Answer,
        commit: String,
        copies: &[LayerCopy],
        scan_files: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Scan> {
        let leak = match task.told().trim() {
            "" => Some("the statement is empty".to_owned()),
            statement => [statement]
                .into_iter()
                .chain(task.written.iter().map(|it| &*it.text))
                .find_map(|it| answer.told_by(it))
                .map_or_else(scan_files, |it| Ok(Some(it)))?,
        };
        let copy = copies
            .iter()
            .find(|copy| holds_answer(&self.testbed.layer(&copy.layer).join(&copy.path), answer));
        Ok(Scan { commit, leak, copy: copy.map(|copy| format!("/{}", copy.path)) })
    }
}

/// A test's own name, unless it is a plain word.
pub(crate) fn telling_name(site: &Site) -> Option<String> {
    let is_telling = |name: &&String| {
        name.trim_matches('_').contains('_')
            || name.to_lowercase().starts_with("test") && name.len() > 5
    };
    site.names.last().filter(|_| site.example.is_none()).filter(is_telling).cloned()
}
