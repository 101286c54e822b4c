//! Reads the trajectories of mini-swe-agent and SWE-agent, and those in ATIF, and grades them.

use anyhow::Result;
use serde_json::Value;
use swemill_model::transcript::{call, chat_turns, found, list, text};
use swemill_task::{
    Attempt, AttemptId, BadInput, Call, CallResult, Speaker, Task, Tokens, Turn, Usage, digest,
};

use crate::Rollouts;

pub struct Foreign {
    /// The task that the file itself names.
    pub task: Option<String>,
    pub model: Option<String>,
    pub work: Work,
    id: Option<String>,
    agent: String,
    version: String,
    ending: String,
    usage: Usage,
    turns: Vec<Turn>,
}

pub enum Work {
    Patch(String),
    /// It holds no patch, and running these again gives one.
    Commands(Vec<String>),
    /// Why it says nothing about the model.
    Unknown(String),
}

fn tokens(metrics: &Value) -> Tokens {
    let ids = |name: &str| list(&metrics[name]).iter().filter_map(Value::as_u64).collect();
    Tokens {
        prompt_token_ids: ids("prompt_token_ids"),
        completion_token_ids: ids("completion_token_ids"),
        logprobs: list(&metrics["logprobs"]).iter().filter_map(Value::as_f64).collect(),
    }
}

fn atif_turn(step: &Value) -> Result<Turn, BadInput> {
    let calls = list(&step["tool_calls"])
        .iter()
        .map(|it| call(&it["tool_call_id"], &it["function_name"], &it["arguments"]));
    let result = |it: &Value| CallResult {
        call: found(it, &["/source_call_id"]),
        text: text(&it["content"]),
    };
    Ok(Turn {
        bare: step["extra"]["bare_message"].as_str().map(str::to_owned),
        tools: step["extra"]["tools"].as_array().cloned(),
        tokens: step["metrics"]
            .is_object()
            .then(|| tokens(&step["metrics"]))
            .filter(|it| *it != Tokens::default()),
        calls: calls.collect(),
        results: list(&step["observation"]["results"]).iter().map(result).collect(),
        ..Turn::new(text(&step["source"]).parse()?, text(&step["message"]))
    })
}

impl Foreign {
    /// `None` if it is no trajectory.
    pub fn parse(file: &Value) -> Result<Option<Self>, BadInput> {
        let (agent, turns) = if file["steps"].is_array() && file["agent"].is_object() {
            (
                text(&file["agent"]["name"]),
                list(&file["steps"]).iter().map(atif_turn).collect::<Result<_, _>>()?,
            )
        } else if file["messages"].is_array() && file["info"].is_object() {
            ("mini-swe-agent".to_owned(), chat_turns(list(&file["messages"])))
        } else if file["history"].is_array() {
            ("swe-agent".to_owned(), chat_turns(list(&file["history"])))
        } else {
            return Ok(None);
        };
        let number = |places: &[&str]| places.iter().find_map(|it| file.pointer(it)?.as_f64());
        let count = |places: &[&str]| number(places).unwrap_or(0.0) as u64;
        let usage = Usage {
            requests: turns.iter().filter(|it| it.speaker == Speaker::Agent).count() as u64,
            input_tokens: count(&[
                "/final_metrics/total_prompt_tokens",
                "/info/model_stats/tokens_sent",
            ]),
            output_tokens: count(&[
                "/final_metrics/total_completion_tokens",
                "/info/model_stats/tokens_received",
            ]),
            cached_tokens: count(&["/final_metrics/total_cached_tokens"]),
            cost: number(&["/final_metrics/total_cost_usd", "/info/model_stats/instance_cost"]),
        };
        // SWE-agent keeps its settings as an object, or as the text of one.
        let settings = &file["replay_config"];
        let settings = settings
            .as_str()
            .and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or(settings.clone());
        let ending = found(file, &["/info/exit_status", "/extra/ending"]).unwrap_or_default();
        Ok(Some(Self {
            task: found(file, &["/instance_id", "/extra/instance_id"])
                .or(found(&settings, &["/problem_statement/id"])),
            model: found(file, &["/agent/model_name", "/info/config/model/model_name"])
                .or(found(&settings, &["/agent/model/name"])),
            work: work(file, &agent, &turns, &ending),
            id: found(file, &["/session_id"]).filter(|it| {
                agent == "swemill" && it.len() == 32 && it.chars().all(|c| c.is_ascii_hexdigit())
            }),
            version: found(
                file,
                &["/agent/version", "/info/mini_version", "/info/swe_agent_version"],
            )
            .unwrap_or("unknown".to_owned()),
            agent,
            ending,
            usage,
            turns,
        }))
    }

    /// For an agent that was stopped from outside, and so could not say how it ended. Its work so far counts.
    pub fn end_at_limit(&mut self) {
        if let Work::Unknown(_) = self.work {
            self.work = work(&Value::Null, &self.agent, &self.turns, &self.ending);
        }
    }
}

/// The endings of an agent that ran into a limit of its task, or gave up.
const LIMITS: [&str; 9] = [
    "limitsexceeded",
    "timeexceeded",
    "contextwindowexceedederror",
    "repeatedformaterror",
    "exit_cost",
    "exit_context",
    "exit_format",
    "exit_forfeit",
    "exit_total_execution_time",
];

/// Whether a later command could depend on it, in a shell that stays.
fn changes_shell(command: &str) -> bool {
    command.split(['\n', ';', '&', '|']).any(|part| {
        match Vec::from_iter(part.split_whitespace())[..] {
            ["cd", "/testbed" | "/testbed/"] | [] => false,
            [only] if only.contains('=') => true,
            [first, ..] => ["cd", "pushd", "export", "source", ".", "alias"].contains(&first),
        }
    })
}

fn work(file: &Value, agent: &str, turns: &[Turn], ending: &str) -> Work {
    let is_patch = |text: &String| {
        text.lines().any(|it| it.starts_with("diff --git ") || it.starts_with("+++ "))
    };
    let status = file["info"]["exit_status"].as_str().unwrap_or_default().to_lowercase();
    let is_cut_short = || {
        Work::Unknown(format!("it ended with `{ending:.60}`, which need not be the model's fault"))
    };
    // SWE-agent hands in what there is, also when its own machinery fails.
    if ["exit_api", "exit_error", "exit_environment_error"].iter().any(|it| status.contains(it)) {
        return is_cut_short();
    } else if file["extra"]["verdict"] == "error" {
        return Work::Unknown("its verdict was `error`, so its work is not known".to_owned());
    } else if let Some(patch) = file["extra"]["patch"].as_str() {
        return Work::Patch(patch.to_owned());
    } else if let Some(patch) = found(file, &["/info/submission"]).filter(is_patch) {
        // SWE-agent's terminal gave every line a carriage return.
        let is_from_terminal =
            patch.trim_start().split('\n').next().is_some_and(|it| it.ends_with('\r'));
        return Work::Patch(if is_from_terminal { patch.replace("\r\n", "\n") } else { patch });
    } else if LIMITS.contains(&status.trim_start_matches("submitted (").trim_end_matches(')'))
        || status == "submitted" && agent == "swe-agent"
    {
        return Work::Patch(String::new());
    } else if status != "submitted" && file["info"].is_object() {
        return is_cut_short();
    }
    let mut calls = turns.iter().flat_map(|it| &it.calls);
    let is_idle = |it: &Call| {
        ["submit", "finish", "think", "mark_task_complete"].contains(&&*it.name.to_lowercase())
    };
    if let Some(other) = calls.clone().find(|it| it.command().is_none() && !is_idle(it)) {
        return Work::Unknown(format!(
            "it has no patch, and its calls of `{:.60}` cannot be run again. Put the patch in `extra.patch`",
            other.name
        ));
    }
    let actions = list(&file["messages"]).iter().flat_map(|it| list(&it["extra"]["actions"]));
    let mut commands = Vec::from_iter(actions.filter_map(|it| found(it, &["/command"])));
    if commands.is_empty() {
        commands.extend(calls.by_ref().filter_map(Call::command).map(str::to_owned));
    }
    let is_stateless = ["swemill", "mini-swe-agent"].contains(&agent);
    let why = match commands.split_last() {
        None => "it has neither a patch nor calls of a shell",
        Some((_, earlier)) if !is_stateless && earlier.iter().any(|it| changes_shell(it)) => {
            "it has no patch, and its commands may rely on a shell that stays. Put the patch in `extra.patch`"
        }
        Some(_) => return Work::Commands(commands),
    };
    Work::Unknown(why.to_owned())
}

impl Rollouts<'_, '_> {
    /// Grades and stores it, unless the workspace has it with a reward. The inner error is why it is no attempt.
    pub fn import(&self, task: &Task, foreign: Foreign) -> Result<Result<Attempt, String>> {
        let Foreign { model, work, id, agent, version, ending, usage, turns, .. } = foreign;
        let database = &self.gates.workspace.database;
        let patch = if let Work::Patch(patch) = &work { patch.as_str() } else { "" };
        let hash = digest([
            task.id.as_str(),
            model.as_deref().unwrap_or_default(),
            patch,
            &ending,
            &serde_json::to_string(&turns)?,
        ]);
        let mut id = AttemptId(id.unwrap_or(hash[..32].to_owned()));
        if database
            .attempt(&id)?
            .is_some_and(|it| it.grade.instance_id != task.id || it.model != model)
        {
            id = AttemptId(hash[..32].to_owned());
        }
        if let Some(attempt) = database.attempt(&id)?.filter(|it| it.grade.reward.is_some()) {
            return Ok(Ok(attempt));
        }
        let work = match work {
            Work::Patch(patch) => Ok(Ok(patch)),
            Work::Commands(commands) => self.replay(task, &commands),
            Work::Unknown(why) => return Ok(Err(why)),
        };
        let (patch, grade) = self.gates.grade_work(task, work, Default::default())?;
        let attempt = Attempt {
            id,
            model,
            agent,
            agent_version: version,
            ending,
            usage,
            model_faults: 0,
            patch,
            grade,
        };
        database.add_attempt(&attempt, &turns)?;
        Ok(Ok(attempt))
    }
}
