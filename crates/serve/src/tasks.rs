//! Lists and samples tasks. Nothing here holds a fix, its place or a hidden test.

use std::str::FromStr;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use swemill_export::{DEFAULT_SPLIT, Filter, Repositories, TaskSummary};
use swemill_store::{Splits, Workspace};
use swemill_task::{BadInput, TaskId, digest, label_name, refuse};
use utoipa::{IntoParams, ToSchema};

use crate::fault::{Asked, Fault, Id};
use crate::{App, Server};

const MOST: usize = 1000;

#[derive(Serialize, ToSchema)]
pub struct Task {
    instance_id: String,
    repo: String,
    language: String,
    family: String,
    /// Null for a task whose code lies in two splits.
    #[schema(required = true)]
    split: Option<String>,
    problem_statement: String,
    /// Every statement that it has. The first is `problem_statement`.
    problem_statements: Vec<String>,
    /// Runs the visible tests.
    test_command: String,
    labels: Vec<String>,
    /// `short`, `medium` or `long`.
    horizon: &'static str,
    /// `easy`, `medium` or `hard`.
    difficulty: &'static str,
    /// Those of all models that have a reward.
    attempts: usize,
    pass_rate: Option<f64>,
    /// The share of near misses of the fix that grading rejects. Null if the fix has none.
    test_strength: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct Tasks {
    tasks: Vec<Task>,
    /// How many pass the filters.
    total: usize,
    /// Pass it as `after` for the next page. Null on the last, and for a sample.
    next: Option<String>,
}

/// Each list has commas between its entries.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Choice {
    /// Only these families, as in `mutate,ripple`.
    family: Option<String>,
    language: Option<String>,
    /// Only tasks of these splits, as in `train`. They are those of `export --split`.
    split: Option<String>,
    /// Only these repositories, as `owner/name`.
    repo: Option<String>,
    /// Only tasks with one of these labels. One with the label of a leak is listed only if that is named here.
    label: Option<String>,
    without_label: Option<String>,
    horizon: Option<String>,
    difficulty: Option<String>,
    /// Only tasks with a measured pass rate in this band, as in `0.2..0.8`.
    pass_rate: Option<String>,
    /// Only these models' attempts count for `pass_rate`.
    attempts_of: Option<String>,
    /// Only tasks with at least this `test_strength`, as in `0.75`.
    min_strength: Option<String>,
    /// How many tasks: by default 100 of a list, and 1 of a sample.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// For a list: only the ids after this one.
    after: Option<String>,
    /// For a sample: the same seed draws the same tasks.
    seed: Option<u64>,
}

fn parsed<T: FromStr>(list: &Option<String>) -> Result<Vec<T>, T::Err> {
    list.iter()
        .flat_map(|it| it.split(','))
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .map(str::parse)
        .collect()
}

impl Choice {
    fn filter(&self) -> Result<Filter, BadInput> {
        if self.limit.is_some_and(|it| !(1..=MOST).contains(&it)) {
            refuse!("`limit` is from 1 to {MOST}");
        }
        let given = |text: &Option<String>| text.clone().filter(|it| !it.is_empty());
        let named = parsed::<String>(&self.family).unwrap_or_default();
        let families = named.iter().map(|it| swemill_families::find(it).map(|it| it.name.clone()));
        let labels = |list| -> Result<Vec<_>, _> {
            parsed::<String>(list).unwrap_or_default().iter().map(|it| label_name(it)).collect()
        };
        Ok(Filter {
            families: families.collect::<Result<_, _>>()?,
            languages: parsed(&self.language).unwrap_or_default(),
            repositories: given(&self.repo)
                .map(|it| Repositories::parse(&it))
                .transpose()?
                .unwrap_or_default(),
            labels: labels(&self.label)?,
            without_labels: labels(&self.without_label)?,
            horizons: parsed(&self.horizon)?,
            difficulties: parsed(&self.difficulty)?,
            pass_rate: given(&self.pass_rate).map(|it| it.parse()).transpose()?,
            models: parsed(&self.attempts_of).unwrap_or_default(),
            least_strength: given(&self.min_strength).map(|it| it.parse()).transpose()?,
            ..Filter::default()
        })
    }
}

pub fn find(workspace: &Workspace, id: &str) -> Result<swemill_task::Task, Fault> {
    let task = workspace
        .database
        .resolve(id)
        .map_err(Fault::of_input)?
        .map(|it| workspace.database.task(&it))
        .transpose()?;
    task.ok_or_else(|| {
        Fault::new(StatusCode::NOT_FOUND, format!("the workspace has no task `{id:.100}`"))
    })
}

/// The same, if it is in use.
pub fn find_in_use(workspace: &Workspace, id: &str) -> Result<swemill_task::Task, Fault> {
    // The reason can name a hidden test.
    Some(find(workspace, id)?).filter(|it| it.review.set_aside_for().is_none()).ok_or_else(|| {
        Fault::new(StatusCode::NOT_FOUND, "the task is set aside, or has been dropped")
    })
}

/// The splits of some tasks, if the server has any but the default one.
struct Divided(Option<Arc<Splits>>);

impl Divided {
    fn of(server: &Server, workspace: &Workspace, tasks: &[TaskSummary]) -> anyhow::Result<Self> {
        let division = server.settings.division.as_ref();
        Ok(Self(division.map(|it| server.catalogue.splits(workspace, it, tasks)).transpose()?))
    }

    fn split(&self, id: &TaskId) -> Option<&str> {
        self.0.as_ref().map_or(Some(DEFAULT_SPLIT), |it| it.get(id)?.as_deref())
    }
}

fn described(
    workspace: &Workspace,
    summaries: &[&TaskSummary],
    divided: &Divided,
) -> anyhow::Result<Vec<Task>> {
    let (mut tasks, mut commands) = (Vec::new(), std::collections::HashMap::new());
    for TaskSummary { id, repo, language, effort, .. } in summaries {
        let task = workspace.database.task(id)?;
        if !commands.contains_key(&task.environment) {
            commands.insert(
                task.environment.clone(),
                workspace.database.environment(&task.environment)?.recipe.visible_test_command(),
            );
        }
        tasks.push(Task {
            instance_id: id.to_string(),
            repo: repo.clone(),
            language: language.clone(),
            split: divided.split(id).map(str::to_owned),
            family: task.origin.family.to_string(),
            problem_statements: task.problem.statements().collect(),
            test_command: commands[&task.environment].clone(),
            labels: task.review.label_names(),
            horizon: effort.horizon().name(),
            difficulty: effort.level().name(),
            attempts: effort.measured.attempts,
            pass_rate: effort.measured.rate(),
            test_strength: task.tests.checks.near_misses.strength(),
            problem_statement: task.problem.statement,
        });
    }
    Ok(tasks)
}

/// `pick` narrows the tasks that pass, and says whether a page follows.
async fn choose(
    server: Arc<Server>,
    (filter, splits): (Filter, Vec<String>),
    pick: impl FnOnce(&mut Vec<&TaskSummary>) -> bool + Send + 'static,
) -> Result<Json<Tasks>, Fault> {
    let known =
        server.settings.division.as_ref().map_or(vec![DEFAULT_SPLIT], |it| it.names().collect());
    if let Some(name) = splits.iter().find(|it| !known.contains(&it.as_str())) {
        let known = known.join(", ");
        return Err(BadInput(format!(
            "`split` is one of {known}, and not `{name:.60}`. `serve --split` names others"
        ))
        .into());
    }
    let own = server.clone();
    server
        .browse(move |gates| {
            filter.check_labels(gates.workspace).map_err(Fault::of_input)?;
            let summaries = own.catalogue.summaries(gates.workspace)?;
            let divided = Divided::of(&own, gates.workspace, &summaries)?;
            let is_in = |task: &TaskSummary| {
                splits.is_empty() || splits.iter().any(|it| divided.split(&task.id) == Some(it))
            };
            let mut chosen =
                Vec::from_iter(summaries.iter().filter(|it| filter.fits(it) && is_in(it)));
            let (total, has_more) = (chosen.len(), pick(&mut chosen));
            let next = chosen.last().filter(|_| has_more).map(|it| it.id.to_string());
            Ok(Json(Tasks { tasks: described(gates.workspace, &chosen, &divided)?, total, next }))
        })
        .await
}

/// Lists tasks, by id
#[utoipa::path(get, path = "/v1/tasks", tag = "tasks", params(Choice), responses((status = 200, description = "One page", body = Tasks)))]
pub async fn list(State(server): App, Asked(choice): Asked<Choice>) -> Result<Json<Tasks>, Fault> {
    choose(server, (choice.filter()?, parsed(&choice.split).unwrap_or_default()), move |chosen| {
        chosen.retain(|it| Some(&it.id.0) > choice.after.as_ref());
        let count = chosen.len();
        chosen.truncate(choice.limit.unwrap_or(100));
        chosen.len() < count
    })
    .await
}

/// Draws tasks at random, none of them twice
#[utoipa::path(get, path = "/v1/tasks/sample", tag = "tasks", params(Choice), responses((status = 200, description = "The sample", body = Tasks)))]
pub async fn sample(
    State(server): App,
    Asked(choice): Asked<Choice>,
) -> Result<Json<Tasks>, Fault> {
    let seed = choice.seed.map_or_else(getrandom::u64, Ok).map_err(|_| Fault::stopping())?;
    choose(server, (choice.filter()?, parsed(&choice.split).unwrap_or_default()), move |chosen| {
        let count = chosen.len().min(choice.limit.unwrap_or(1));
        for at in 0..count {
            let draw =
                usize::from_str_radix(&digest([seed, at as u64].map(u64::to_le_bytes))[..15], 16);
            let other = at + draw.unwrap_or_default() % (chosen.len() - at);
            chosen.swap(at, other);
        }
        chosen.truncate(count);
        false
    })
    .await
}

/// One task
#[utoipa::path(get, path = "/v1/tasks/{id}", tag = "tasks", params(("id" = String, Path)), responses((status = 200, description = "The task", body = Task)))]
pub async fn show(State(server): App, Id(id): Id) -> Result<Json<Task>, Fault> {
    let own = server.clone();
    server
        .read(move |gates| {
            let summaries =
                TaskSummary::of(gates.workspace, &[find_in_use(gates.workspace, &id)?.id], &[])?;
            // A split depends on the other tasks, where the workspace cannot store it.
            let all = own
                .settings
                .division
                .as_ref()
                .map(|_| own.catalogue.summaries(gates.workspace))
                .transpose()?;
            let is_listed = |all: &&Arc<Vec<TaskSummary>>| {
                summaries.iter().all(|own| all.iter().any(|it| it.id == own.id))
            };
            let divided = Divided::of(
                &own,
                gates.workspace,
                all.as_ref().filter(is_listed).map_or(&summaries, |it| it),
            )?;
            described(gates.workspace, &Vec::from_iter(&summaries), &divided)?
                .pop()
                .map(Json)
                .ok_or_else(Fault::stopping)
        })
        .await
}
