//! Taking in results: what it leaves out, and what it costs the coordinator.

use std::time::Instant;

use serde_json::json;
use swemill_cluster::ObjectStore;
use swemill_store::folder_bytes;
use swemill_task::{Base, Baseline, Clock, FamilyName, Layers, Lock, Mismatch, Recipe, TaskId};

use super::*;

const REPOSITORIES: usize = 100;
const SHARDS: usize = 10;
const SIZE: usize = 1000;

fn open_log<'a>(workspace: &'a Workspace, id: &EnvironmentId) -> Result<DecisionLog<'a>> {
    let scope = Scope::Environment(id.clone());
    let records =
        Records { database: &workspace.database, family: FamilyName::new("mutate"), scope };
    DecisionLog::open(records, Quota::ALL, &|_| {})
}

/// Copies of a real task and its environment, under other ids, go through the store as pods' results do.
#[test]
#[ignore = "scripts/cluster names a workspace"]
fn a_million_results_are_taken_in_within_500_mb() -> Result<()> {
    let (real, folder) =
        (Workspace::open(std::env::var("WORKSPACE")?.as_ref())?, tempfile::tempdir()?);
    let task = real.database.task(&real.database.task_ids(false)?[0])?;
    let (workspace, store) = (
        Workspace::create(&folder.path().join("workspace"))?,
        ObjectStore::Folder(folder.path().to_owned()),
    );
    let (mut tasks, mut seconds) = (0, 0.0);
    for repository in 0..REPOSITORIES {
        let id = EnvironmentId(format!("{repository:016x}"));
        workspace.database.add_environment(&Environment {
            id: id.clone(),
            ..real.database.environment(&task.environment)?
        })?;
        let candidates = Vec::from_iter((0..SHARDS * SIZE).map(|it| Mutant {
            id: CandidateId(digest([repository, it].map(usize::to_le_bytes))[..16].to_owned()),
            origin: task.origin.clone(),
            range: 0..0,
            replacement: Vec::new(),
        }));
        let by_id = HashMap::from_iter(candidates.iter().map(|it| (&it.id, it)));
        let mut log = open_log(&workspace, &id)?;
        log.extend_with_ids(candidates.iter().map(|it| it.id.clone()));
        for shard in candidates.chunks(SIZE) {
            let line = |(at, it): (usize, &Mutant)| {
                let made = Task {
                    id: TaskId(format!("synthetic__{repository}-{}", it.id)),
                    environment: id.clone(),
                    ..task.clone()
                };
                Line::Decided(
                    it.id.clone(),
                    Box::new(if at % 4 == 3 {
                        Err(Rejection::NoTestFails.because(""))
                    } else {
                        Ok(made)
                    }),
                    None,
                )
            };
            let archive = TransferArchive::new(workspace.scratch()?)?;
            archive.add_trees(&real, [&task.trees.start].into_iter(), Some(&task.trees.start))?;
            archive.add_lines(
                [Line::Listed(task.tests.listed.clone())]
                    .into_iter()
                    .chain(shard.iter().enumerate().map(line)),
            )?;
            archive.put(&store, "result")?;
            let started = Instant::now();
            let archive = TransferArchive::get(&store, "result", workspace.scratch()?)?;
            workspace
                .database
                .with_deferred_sync(|| take_in(&archive, &workspace, &by_id, &[], &mut log))?;
            seconds += started.elapsed().as_secs_f64();
        }
        assert_eq!(log.made.funnel.candidates, SHARDS * SIZE);
        tasks += log.made.funnel.tasks;
    }
    assert_eq!((workspace.database.task_ids(false)?.len(), tasks), (750_000, 750_000));
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak: usize = status
        .lines()
        .find_map(|it| it.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok())
        .context("no peak")?;
    println!(
        "{} MB at most, {seconds:.0} s, {} MB of records",
        peak / 1000,
        folder_bytes(workspace.root()) / 1_000_000
    );
    assert!(peak < 500_000);
    Ok(())
}

#[test]
fn mismatch_in_a_later_shard_keeps_unaudited_results_of_its_kind_out_of_an_earlier_one()
-> Result<()> {
    let folder = tempfile::tempdir()?;
    let (workspace, id) = (Workspace::create(folder.path())?, EnvironmentId("e".to_owned()));
    let recipe = "language = 'c'\ntoolchain = ['bash']\n[test]\nrunner = 'tap'\ncommand = 'true'\n[paths]\nsource = ['.']\ntests = []";
    workspace.database.add_environment(&serde_json::from_value(json!({
        "id": id, "repository": { "name": "a/b", "time": 0 }, "source": "", "solved": "", "recipe": Recipe::parse(recipe)?,
        "detected": false, "base": Base::default(), "layers": Layers::default(), "lock": Lock::default(),
        "untracked": [], "modules": [], "copies": [], "clock": Clock::default(), "baseline": Baseline::default(),
        "is_neutral": false,
    }))?)?;
    let origin = json!({ "family": "mutate", "strategy": "", "path": "", "line": 1, "entity": "", "tags": [], "complexity": 1 });
    let candidate = |name| {
        serde_json::from_value(
            json!({ "id": name, "origin": origin, "range": 0..0, "replacement": [] }),
        )
    };
    let candidates: [Mutant; 3] = [candidate("a")?, candidate("b")?, candidate("c")?];
    let line = |at: usize, route, audit| {
        Line::Decided(
            candidates[at].id.clone(),
            Err(Rejection::NoTestFails.because("")).into(),
            Some(Trail { route, audit, mismatch: None }),
        )
    };
    let mismatch = Mismatch {
        candidate: candidates[2].id.clone(),
        kind: Route::Forked,
        detail: String::new(),
    };
    let archives =
        [TransferArchive::new(workspace.scratch()?)?, TransferArchive::new(workspace.scratch()?)?];
    archives[0].add_lines([
        line(0, Route::Forked, Audit::NotDrawn),
        line(1, Route::Selected, Audit::NotDrawn),
    ])?;
    archives[1]
        .add_lines([Line::Doubted(vec![mismatch]), line(2, Route::Forked, Audit::Differed)])?;
    archives
        .iter()
        .chain(&archives)
        .try_for_each(|it| take_doubts(it, &workspace.database, &id, &|_| {}))?;
    let doubted =
        Vec::from_iter(workspace.database.audits(&id)?.mismatches.iter().map(|it| it.kind));
    assert_eq!(doubted, [Route::Forked]);
    let mut log = open_log(&workspace, &id)?;
    log.extend_with_ids(candidates.iter().map(|it| it.id.clone()));
    for archive in &archives {
        archive.add_trees(&workspace, [].into_iter(), None)?;
        take_in(
            archive,
            &workspace,
            &candidates.iter().map(|it| (&it.id, it)).collect(),
            &doubted,
            &mut log,
        )?;
    }
    assert_eq!(Vec::from_iter(log.undecided()), [0]);
    Ok(())
}
