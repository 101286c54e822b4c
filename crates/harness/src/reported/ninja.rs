//! Reads from Ninja's log how the time of a build was spent.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Deserialize;

use crate::{Run, words};

#[derive(Deserialize)]
struct Edge {
    file: String,
    output: String,
}

/// Each file's share of the build that CTest is to test. Empty if Ninja did not make it.
pub fn shares(run: &mut Run<'_>) -> Result<BTreeMap<String, f64>> {
    let words = words(&run.plan.recipe.test.command);
    let Some(folder) = words.windows(2).find(|it| it[0] == "--test-dir").map(|it| it[1]) else {
        return Ok(BTreeMap::new());
    };
    let edges =
        run.step(&format!("ninja -C {folder} -t compdb | grep -v '^ *\"command\"'"))?.stdout;
    let log = run.step(&format!("cat {folder}/.ninja_log"))?.stdout;
    let edges = serde_json::from_slice(&edges).unwrap_or_default();
    Ok(read(edges, &String::from_utf8_lossy(&log)))
}

fn read(edges: Vec<Edge>, log: &str) -> BTreeMap<String, f64> {
    let entry = |line| match Vec::from_iter(str::split(line, '\t'))[..] {
        [start, end, _, output, _] => {
            Some((output, end.parse::<u32>().ok()?.checked_sub(start.parse().ok()?)?))
        }
        _ => None,
    };
    let times = HashMap::<&str, u32>::from_iter(log.lines().filter_map(entry));
    let total = times.values().map(|it| f64::from(*it)).sum::<f64>().max(1.0);
    let mut shares = BTreeMap::new();
    for Edge { file, output } in edges {
        if let Some((path, time)) = file.strip_prefix("/testbed/").zip(times.get(&*output)) {
            *shares.entry(path.to_owned()).or_default() += f64::from(*time) / total;
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_that_is_compiled_twice_has_both_times_and_linking_is_no_files() {
        let edges = [("/testbed/t/a.cc", "a17.o"), ("/testbed/t/a.cc", "a20.o"), ("a17.o", "a17")];
        let edges = edges.map(|it| Edge { file: it.0.into(), output: it.1.into() });
        let log = "# ninja log v7\n0\t250\t1\ta17.o\tf\n0\t500\t1\ta20.o\tf\n500\t750\t1\ta17\tf\n";
        assert_eq!(read(edges.into(), log), [("t/a.cc".to_owned(), 0.75)].into());
    }
}
