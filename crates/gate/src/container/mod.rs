//! Grades what is in `/testbed`, from inside a container of the task's exported image.

mod installation;
mod testbed;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use swemill_harness::{Plan, Restoration, guarded, run_tests};
use swemill_sandbox::{Spec, start_here};
use swemill_store::{Applied, Objects, ScratchArea, Worktree, is_derived};
use swemill_task::{
    Blobs, Clock, Conditions, File, Flag, FlagKind, Grade, Layout, Shortfall, Tree, TreeId,
    Verdict, refuse,
};

pub use self::installation::inventory_file;
use crate::Ticket;
use crate::judge::judge;

/// The git objects of the start tree. They lie apart, so that an agent can do without its `.git`.
pub const OBJECTS_FOLDER: &str = "/opt/swemill/objects";

impl Ticket {
    /// Returns the run's log too. This rewrites `/testbed` and gives up the process's privileges.
    pub fn grade_here(&self) -> Result<(Grade, Vec<u8>)> {
        let setting = &self.setting;
        if !std::fs::read_link("/proc/self/exe")?.starts_with(swemill_image::PROGRAM_FOLDER) {
            refuse!(
                "this command belongs to the scripts that `export` writes, and runs only in their images"
            );
        }
        let changed = |path: String| {
            let detail = format!("{path} is not as the image had it");
            let flags = vec![Flag { kind: FlagKind::EnvironmentChanged, path: Some(path) }];
            let grade = Grade::new(&self.id, Verdict::Unresolved, Some(detail));
            Ok((Grade { flags, missing: (*self.listed).clone(), ..grade }, Vec::new()))
        };
        if let Some(path) = installation::restore(setting)? {
            return changed(path);
        }
        let scratch = Arc::new(ScratchArea::open(Path::new("/var/swemill"))?);
        let place = scratch.folder()?;
        let objects = Objects::borrowing(Path::new(OBJECTS_FOLDER), scratch.clone(), &place)?;
        let Ok([start, tested]) = self.trees(&objects) else {
            return changed(OBJECTS_FOLDER.to_owned());
        };
        let (recipe, layout) = (&setting.recipe, &Layout::new(&setting.recipe.paths)?);
        let worktree = Worktree {
            start: &start,
            blobs: &objects,
            untracked: &setting.untracked,
            sifted_by: None,
        };
        let patched = match worktree.read(Path::new(testbed::ROOT))? {
            Ok(patched) => patched,
            Err(objection) => {
                return Ok((
                    Grade::new(&self.id, Verdict::PatchFailed, Some(objection)),
                    Vec::new(),
                ));
            }
        };

        let restoration = Restoration {
            runner: &recipe.test.runner,
            blobs: &objects,
            start: &start,
            tested: &tested,
            layout,
            test_files: &setting.test_files,
            modules: &setting.modules,
            with_examples: setting.with_examples,
            is_derived: &|path, tree| is_derived(path, |other| tree.contains(other)),
        };
        let restored = restoration.restore(&patched)?;
        testbed::write(&restored.tree, &setting.untracked)?;

        let spec =
            Spec { env: setting.variables.clone(), limits: recipe.limits, ..Spec::default() };
        let mut session = start_here(&spec, scratch.folder()?)?;
        let plan = Plan {
            recipe,
            conditions: Conditions::STANDARD,
            clock: Clock::TimeZone,
            only: None,
            ignore: &restored.added,
            guarded: &guarded(&restored.tree, recipe, layout),
        };
        let (report, log) = run_tests(&mut session, &plan)?;
        let shortfall = Shortfall {
            seconds: session.seconds(),
            ..Shortfall::of(&self.listed, &report, &setting.baseline)
        };
        Ok((judge(&self.id, &self.fail_to_pass, self.listed.len(), shortfall, restored), log))
    }

    /// The start tree, and that with the hidden tests, in memory and checked against their hashes.
    fn trees(&self, objects: &Objects) -> Result<[Tree; 2]> {
        let Applied::Whole { tree: tested, .. } = objects.apply(&self.start, &self.test_patch)?
        else {
            bail!("the hidden tests do not apply");
        };
        let read = |listing: Tree, id: &TreeId| {
            let mut tree = Tree::default();
            for (path, file) in listing.files() {
                tree.insert(path, File::new(file.mode, objects.read(file)?));
            }
            anyhow::ensure!(objects.save(&tree)? == *id, "a tree is not as it was");
            Ok(tree)
        };
        Ok([read(objects.load(&self.start)?, &self.start)?, read(tested, &self.tested)?])
    }
}
