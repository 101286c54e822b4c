//! What taking in results costs the coordinator.

use std::time::Instant;

use swemill_cluster::Depot;
use swemill_store::folder_bytes;
use swemill_task::{EnvironmentId, TaskId};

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
        let mut tally = Tally::of(
            &workspace.database,
            &id,
            Quota {
                tasks: usize::MAX,
                candidates: usize::MAX,
                is_mixed: false,
                shard: Shard::WHOLE,
            },
        )?;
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
            workspace.database.in_haste(|| take_in(&parcel, &workspace, &by_id, &mut tally))?;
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
