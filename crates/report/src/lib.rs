//! A static site about a workspace. Its data are scripts, since a page on disk may fetch nothing else.

mod overview;
mod page;

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use swemill_export::TaskSummary;
use swemill_store::Workspace;
use swemill_task::check_interrupt;

macro_rules! site {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../site/", $name)))),*] };
}

const SITE: &[(&str, &str)] = site!(
    "index.html",
    "report.css",
    "dom.js",
    "charts.js",
    "code.js",
    "marks.js",
    "overview.js",
    "task.js",
    "main.js"
);
const OVERVIEW: &str = "data/overview.js";

/// The data are one string in it, which is quicker to read than a literal, and in which nothing is code.
fn script(path: &str, data: &Value) -> String {
    format!("received({}, JSON.parse({}));\n", Value::from(path), Value::from(data.to_string()))
}

/// One file of the site, as it is now. `summaries` is called only for the overview.
pub fn file<B: AsRef<Vec<TaskSummary>>>(
    workspace: &Workspace,
    path: &str,
    summaries: impl FnOnce() -> Result<B>,
) -> Result<Option<String>> {
    let named = |folder: &str| path.strip_prefix(folder)?.strip_suffix(".js");
    let data = if path == OVERVIEW {
        overview::of(workspace, summaries()?.as_ref(), true)?
    } else if let Some(task) =
        named("data/tasks/").map(|id| workspace.database.find_task(id)).transpose()?.flatten()
    {
        page::of(workspace, &task, None)?
    } else {
        return Ok(SITE.iter().find(|it| it.0 == path).map(|it| it.1.to_owned()));
    };
    Ok(Some(script(path, &data)))
}

/// Writes the site into the empty folder `root`, and returns the number of its tasks.
pub fn write(workspace: &Workspace, root: &Path) -> Result<usize> {
    let summaries = TaskSummary::of(workspace, &workspace.database.task_ids(false)?, &[])?;
    let put = |path: &str, data: &Value| fs::write(root.join(path), script(path, data));
    ["data/tasks", "data/tests"].iter().try_for_each(|it| fs::create_dir_all(root.join(it)))?;
    SITE.iter().try_for_each(|(name, text)| fs::write(root.join(name), text))?;
    put(OVERVIEW, &overview::of(workspace, &summaries, false)?)?;
    // Tasks share their lists of tests, which can be longer than all else.
    let mut lists = std::collections::HashMap::new();
    let dropped = workspace.database.dropped_task_ids()?;
    for id in summaries.iter().map(|it| &it.id).chain(&dropped) {
        check_interrupt()?;
        let task = workspace.database.task(id)?;
        let (count, key) = (lists.len(), std::sync::Arc::as_ptr(&task.tests.listed));
        let path = lists.entry(key).or_insert(format!("data/tests/{count}.js")).clone();
        if lists.len() > count {
            put(&path, &serde_json::to_value(&task.tests.listed)?)?;
        }
        put(&format!("data/tasks/{id}.js"), &page::of(workspace, &task, Some(&path))?)?;
    }
    Ok(summaries.len())
}
