//! A sandbox that lasts for many runs, so that a runner or a compiler in it has to start only once.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use swemill_harness::{Shell, TestPlan, Warmth, quote};
use swemill_sandbox::Spec;
use swemill_store::FILE_TIME;
use swemill_task::{Report, Tree};

use crate::running_sandbox::can_turn;
use crate::testbed::ended;
use crate::{RunPlan, RunningSandbox, TestRun, Testbed};

/// The folders at home in which tools keep what no test reads.
const OF_TOOLS: [&str; 2] = ["/root/.cache", "/root/.local/share/vitest"];

/// It ends with the thread that started it.
pub struct Worker {
    sandbox: RunningSandbox,
    tree: Tree,
    /// The files that have changed since it started. Its commands find them in `/swemill/written`.
    written: BTreeSet<String>,
}

impl Worker {
    /// Whether no run has written to the repository or to the home folder, outside their caches.
    fn is_clean(&mut self) -> bool {
        let is_ours = |path: &str| {
            let mut rests = self.written.iter().filter_map(|it| it.strip_prefix(path));
            rests.any(|it| it.is_empty() || it.starts_with('/'))
        };
        let is_cache = |path: &str| path.split('/').any(|it| it == "node_modules");
        let is_of_tools = |path: &str| {
            OF_TOOLS
                .iter()
                .any(|it| Path::new(path).starts_with(it) || Path::new(it).starts_with(path))
        };
        let is_harmless = |path: &Vec<u8>| {
            let path = String::from_utf8_lossy(path);
            match path.strip_prefix("/testbed/") {
                Some(path) => is_ours(path) || is_cache(path),
                None => !path.starts_with("/root/") || is_of_tools(&path),
            }
        };
        let Ok(changed) = self.sandbox.session.changed_paths() else { return false };
        // A folder is listed for any file in it that has come and gone, and also if it has been removed.
        let file_in = |path: &Vec<u8>| {
            let folder = str::from_utf8(path).ok()?.strip_prefix("/testbed/")?;
            let file = self.tree.below(folder).next()?;
            Some(format!("test -e {}\n", quote(&format!("./{file}"))))
        };
        let others = changed.iter().filter(|it| !is_harmless(it));
        let Some(checks) = others.map(file_in).collect::<Option<String>>() else { return false };
        checks.is_empty() || self.sandbox.session.run(&checks).is_ok_and(|it| it.succeeded)
    }
}

impl Testbed<'_> {
    /// What `build` or a service keeps of one run, the next would find.
    pub fn can_have_workers(&self) -> bool {
        let recipe = &self.environment.recipe;
        self.host.engine.can_keep_processes()
            && recipe.build.is_empty()
            && recipe.services.is_empty()
    }

    /// Like [`Self::run_with`], in the worker that `slot` holds or in a new one. That is left in `slot` if
    /// it can take another run, whose plan has to have the same layers.
    pub fn run_in_worker(
        &self,
        slot: &mut Option<Worker>,
        tree: &Tree,
        run_plan: RunPlan<'_>,
        work: impl FnOnce(&mut dyn Shell, &TestPlan<'_>) -> Result<(Report, Vec<u8>)>,
    ) -> Result<TestRun> {
        let _spans = (tracing::info_span!("worker").entered(), run_plan.span().entered());
        let mut worker = match slot.take().filter(|it| can_turn(&it.tree, tree)) {
            Some(worker) => worker,
            None => self.start_worker(tree, run_plan)?,
        };
        let cpu_before = worker.sandbox.session.cpu_seconds();
        worker.sandbox.session.renew(run_plan.seconds)?;
        let is_ready = self.make_ready(&mut worker, tree)?;
        let session = &mut worker.sandbox.session;
        let plan = TestPlan { warmth: Warmth::Worker, ..self.plan(run_plan) };
        let (report, log) = match is_ready {
            true => work(session, &plan)?,
            false => (Report { killed: true, ..Report::default() }, Vec::new()),
        };
        let run = ended(session, report, log, cpu_before);
        let has_ended_well = run.report.stopped.is_none() && !run.report.killed;
        *slot = (has_ended_well && worker.is_clean()).then_some(worker);
        Ok(run)
    }

    fn start_worker(&self, tree: &Tree, run_plan: RunPlan<'_>) -> Result<Worker> {
        let spec = Spec { keeps_processes: true, ..self.spec(true)? };
        let mut sandbox = self.start_from(spec, tree, run_plan)?;
        sandbox.session.provide("ask.sh", include_bytes!("../scripts/worker/ask.sh"))?;
        Ok(Worker { sandbox, tree: tree.clone(), written: BTreeSet::new() })
    }

    /// Gives it the files of `tree`, as a new sandbox would have them. Returns whether that has worked.
    fn make_ready(&self, worker: &mut Worker, tree: &Tree) -> Result<bool> {
        let mut script = include_str!("../scripts/worker/reset.sh").to_owned();
        script += &worker.sandbox.turning(&worker.tree, tree, &self.workspace.objects)?;
        for path in worker.tree.differences(tree) {
            if tree.contains(&path) && tree.get(&path) == self.solved.get(&path) {
                let (time, path) = (FILE_TIME.as_secs(), quote(&format!("./{path}")));
                script += &format!("touch -d @{time} {path}\n");
            }
            worker.written.insert(path);
        }
        worker.tree = tree.clone();
        let session = &mut worker.sandbox.session;
        session.provide("written", &serde_json::to_vec(&worker.written)?)?;
        let step = session.run(&script)?;
        tracing::info!(is_waiting = !step.stdout.is_empty(), "made a worker ready");
        Ok(step.succeeded)
    }
}
