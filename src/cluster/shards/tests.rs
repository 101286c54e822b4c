//! Taking in results: what it leaves out, and what it costs the coordinator.

use std::time::Instant;

use serde_json::json;
use swemill_cluster::Depot;
use swemill_store::folder_bytes;
use swemill_task::{Base, Baseline, Clock, Layers, Lock, Recipe, TaskId};

use super::*;

const REPOSITORIES: usize = 100;
const SHARDS: usize = 10;
const SIZE: usize = 1000;

/// Copies of a real task and its environment, under other ids, go through the store as pods' results do.
#[test]
#[ignore = "scripts/cluster names a workspace"]
fn a_million_results_are_taken_in_within_500_mb() -> Result<()> {
    let (real, folder) =
        (Workspace::open(std::env::var("WORKSPACE")?.as_ref())?, tempfile::tempdir()?);
    let task = real.database.task(&real.database.task_ids(false)?[0])?;
    let (workspace, depot) = (
        Workspace::create(&folder.path().join("workspace"))?,
        Depot::Folder(folder.path().to_owned()),
    );
    let (mut tasks, mut seconds) = (0, 0.0);
    for repository in 0..REPOSITORIES {
        let id = EnvironmentId(format!("{repository:016x}"));
        workspace.database.add_environment(&Environment {
            id: id.clone(),
            ..real.database.environment(&task.environment)?
        })?;
        let candidates = Vec::from_iter((0..SHARDS * SIZE).map(|it| Candidate {
            id: CandidateId(digest([repository, it].map(usize::to_le_bytes))[..16].to_owned()),
            origin: task.origin.clone(),
            range: 0..0,
            replacement: Vec::new(),
            more: Vec::new(),
        }));
        let by_id = HashMap::from_iter(candidates.iter().map(|it| (&it.id, it)));
        let mut tally = Tally::of(&workspace.database, &id, Quota::ALL)?;
        tally.extend(candidates.iter().map(|it| it.id.clone()));
        for shard in candidates.chunks(SIZE) {
            let line = |(at, it): (usize, &Candidate)| {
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
            let parcel = Parcel::new(workspace.scratch()?)?;
            parcel.add_trees(&real, [&task.start].into_iter(), Some(&task.start))?;
            parcel.add_lines(
                [Line::Listed(task.listed.clone())]
                    .into_iter()
                    .chain(shard.iter().enumerate().map(line)),
            )?;
            parcel.put(&depot, "result")?;
            let started = Instant::now();
            let parcel = Parcel::get(&depot, "result", workspace.scratch()?)?;
            workspace
                .database
                .in_haste(|| take_in(&parcel, &workspace, &by_id, &[], &mut tally))?;
            seconds += started.elapsed().as_secs_f64();
        }
        assert_eq!(tally.made.funnel.candidates, SHARDS * SIZE);
        tasks += tally.made.funnel.tasks;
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
    }))?)?;
    let origin = json!({ "family": "mutate", "strategy": "", "path": "", "line": 1, "entity": "", "tags": [], "complexity": 1 });
    let candidate = |name| {
        serde_json::from_value(
            json!({ "id": name, "origin": origin, "range": 0..0, "replacement": [] }),
        )
    };
    let candidates: [Candidate; 3] = [candidate("a")?, candidate("b")?, candidate("c")?];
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
    let parcels = [Parcel::new(workspace.scratch()?)?, Parcel::new(workspace.scratch()?)?];
    parcels[0].add_lines([
        line(0, Route::Forked, Audit::NotDrawn),
        line(1, Route::Selected, Audit::NotDrawn),
    ])?;
    parcels[1]
        .add_lines([Line::Doubted(vec![mismatch]), line(2, Route::Forked, Audit::Differed)])?;
    parcels.iter().chain(&parcels).try_for_each(|it| take_doubts(it, &workspace.database, &id))?;
    let doubted =
        Vec::from_iter(workspace.database.audits(&id)?.mismatches.iter().map(|it| it.kind));
    assert_eq!(doubted, [Route::Forked]);
    let mut tally = Tally::of(&workspace.database, &id, Quota::ALL)?;
    tally.extend(candidates.iter().map(|it| it.id.clone()));
    for parcel in &parcels {
        parcel.add_trees(&workspace, [].into_iter(), None)?;
        take_in(
            parcel,
            &workspace,
            &candidates.iter().map(|it| (&it.id, it)).collect(),
            &doubted,
            &mut tally,
        )?;
    }
    assert_eq!(Vec::from_iter(tally.undecided()), [0]);
    Ok(())
}
