//! One attempt of a model at a task, through the agent loop.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use swemill_environment::{Additions, Command, Episode, Ran, Testbed};
use swemill_gate::Gates;
use swemill_model::agent::{Act, Outcome, Talk, World};
use swemill_model::answer::{blocks, shortened};
use swemill_model::{Message, Models};
use swemill_task::limits::{COMMAND_BYTES, MIB};
use swemill_task::{
    Attempt, Call, CallResult, Limit, Permits, Rejected, Rejection, Speaker, Task, Turn,
};

use crate::opening::Opening;

/// How much of a command's output an agent is shown.
const SHOWN: usize = 10_000;
const STOPPED: &str = "Stopped";
const SUBMIT: [&str; 3] = ["<submit/>", "<submit />", "<submit>"];

/// Where attempts are made and graded.
pub struct Rollouts<'a, 'g> {
    pub gates: &'a Gates<'g>,
    /// One for each command or grading at once. Waiting for a model takes none.
    pub cores: Permits,
    /// For one command.
    pub time: Duration,
    /// Whether a model is asked to spell its commands out, though its server may take tools.
    pub without_tools: bool,
}

enum Action<'a> {
    /// With the answer's other words.
    Run(&'a str, String),
    Submit(String),
    /// With what is wrong with the answer.
    None(&'static str),
}

fn action(answer: &str) -> Action<'_> {
    let is_shell = |kind: &str| ["bash", "sh", "shell"].contains(&kind);
    let commands = Vec::from_iter(blocks(answer).into_iter().filter(|it| is_shell(&it.kind)));
    let submitted = SUBMIT.iter().find_map(|it| answer.trim_end().strip_suffix(it));
    match (&commands[..], submitted) {
        ([], Some(words)) => Action::Submit(words.trim().to_owned()),
        ([], None) => Action::None(
            "That answer has no command. End with one in a fenced `bash` block, or with <submit/>.",
        ),
        ([one], None) => {
            let words = [&answer[..one.range.start], &answer[one.range.end..]].concat();
            Action::Run(one.code.trim_end(), words.trim().to_owned())
        }
        (_, None) => Action::None("Nothing was run. Give exactly one `bash` block in an answer."),
        (_, Some(_)) => {
            Action::None("Nothing was run or submitted. Give either one `bash` block or <submit/>.")
        }
    }
}

/// For an answer with no call. A server can ignore tools, and its model then spells its commands out.
fn action_among(answer: &str, has_tools: bool, has_called: bool) -> Action<'_> {
    match action(answer) {
        run @ Action::Run(..) if !has_called => run,
        Action::Run(..) | Action::None(_) if has_tools => Action::Submit(answer.trim().to_owned()),
        other => other,
    }
}

/// What an agent is told of a command.
pub fn told(ran: &Ran) -> String {
    let ending = match ran.stopped {
        None => format!("Exit status {}", ran.status.unwrap_or_default()),
        Some(Limit::Output) => format!("{STOPPED} after {} MiB of output", COMMAND_BYTES / MIB),
        Some(limit) => format!("{STOPPED} at the limit on {limit}"),
    };
    let earlier = ran
        .stopped_before
        .map(|it| format!("The background processes were ended at the limit on {it}\n"));
    let ending = earlier.unwrap_or_default() + &ending;
    format!("{}\n{ending}", shortened(ran.output.trim_end(), SHOWN))
        .trim_start_matches('\n')
        .to_owned()
}

struct AgentSandbox<'a, 'g> {
    rollouts: &'a Rollouts<'a, 'g>,
    testbed: &'a Testbed<'a>,
    task: &'a Task,
    /// It starts with the first command, so that waiting for a batch's answer costs no sandbox.
    episode: Option<Episode<'a>>,
    /// Why the sandbox is of no more use.
    lost: Option<anyhow::Error>,
    /// Whether the model is offered a tool, and whether it has called one.
    has_tools: bool,
    has_called: bool,
}

impl<'a, 'g> AgentSandbox<'a, 'g> {
    fn new(rollouts: &'a Rollouts<'a, 'g>, testbed: &'a Testbed<'a>, task: &'a Task) -> Self {
        Self {
            rollouts,
            testbed,
            task,
            episode: None,
            lost: None,
            has_tools: false,
            has_called: false,
        }
    }

    fn run(&mut self, command: &str) -> Result<Ran> {
        let _core = self.rollouts.cores.take();
        let start = || self.testbed.episode(self.task, &Additions::default());
        let episode = self.episode.take().map_or_else(start, Ok)?;
        let command =
            Command { script: command.to_owned(), time: self.rollouts.time, ..Command::default() };
        self.episode.insert(episode).sandbox.run(&command)?.map_err(|it| anyhow!(it.reason))
    }

    fn outcome_of(&mut self, command: &str) -> Outcome<()> {
        match self.run(command) {
            Ok(ran) => Outcome::Again(Rejection::OutOfSteps.because(told(&ran))),
            // This is not stored, so a repeat runs the command again.
            Err(error) => {
                self.lost = Some(error);
                Outcome::Done(())
            }
        }
    }

    fn work(self) -> Result<Result<String, String>> {
        match (self.lost, self.episode) {
            // Whether the agent or the machine has ended the sandbox, a fresh episode shows.
            (Some(_), Some(mut episode)) if episode.sandbox.is_lost() => episode.diff(),
            (Some(error), _) => Err(error),
            (None, Some(mut episode)) => {
                episode.sandbox.clear();
                episode.diff()
            }
            (None, None) => Ok(Ok(String::new())),
        }
    }
}

impl World for AgentSandbox<'_, '_> {
    type Goal = ();

    fn act(&mut self, answer: &str) -> Result<Outcome<()>> {
        Ok(match action_among(answer, self.has_tools, self.has_called) {
            _ if self.lost.is_some() => Outcome::Done(()),
            Action::Submit(_) => Outcome::Done(()),
            Action::None(complaint) => Outcome::Again(Rejection::NoAnswer.because(complaint)),
            Action::Run(command, _) => self.outcome_of(command),
        })
    }

    fn call(&mut self, call: &Call) -> Result<Outcome<()>> {
        self.has_called = true;
        Ok(match call.command() {
            _ if self.lost.is_some() => Outcome::Done(()),
            Some(command) => self.outcome_of(command),
            None => Outcome::Again(
                Rejection::NoAnswer.because("Nothing was run. Call `bash`, with a `command`."),
            ),
        })
    }

    fn redo(&mut self, act: &Act, before: &Rejected) -> Result<()> {
        let was_stopped =
            |it: &Rejected| it.detail.lines().last().is_some_and(|it| it.starts_with(STOPPED));
        if matches!(act.on(self)?, Outcome::Again(now) if was_stopped(&now) && !was_stopped(before))
        {
            self.lost = Some(anyhow!(
                "a command that ended before now reaches a limit, so the files are not as the model was told"
            ));
        }
        Ok(())
    }
}

impl Rollouts<'_, '_> {
    /// Makes and stores the attempt with this number, unless the workspace has it with a reward.
    /// It is rejected if the model has yet to answer, or the task cannot be run.
    pub fn attempt(
        &self,
        models: &Models<'_>,
        task: &Task,
        number: usize,
    ) -> Result<Result<Attempt, Rejected>> {
        if !self.without_tools && !models.takes_no_tools() {
            let outcome = self.attempt_with(models, task, number, true)?;
            if outcome.is_ok() || !models.takes_no_tools() {
                return Ok(outcome);
            }
        }
        self.attempt_with(models, task, number, false)
    }

    fn attempt_with(
        &self,
        models: &Models<'_>,
        task: &Task,
        number: usize,
        has_tools: bool,
    ) -> Result<Result<Attempt, Rejected>> {
        let (database, steps) = (&self.gates.workspace.database, models.settings.steps);
        let gate = match self.gates.of(task) {
            Ok(gate) => gate,
            Err(error) => return Ok(Err(Rejection::NoEnvironment.because(format!("{error:#}")))),
        };
        let opening = Opening {
            task,
            number,
            recipe: &gate.testbed.environment.recipe,
            time: self.time,
            models,
        };
        let (request, id) = opening.request(has_tools)?;
        let model = request.model.name.clone();
        if let Some(attempt) = opening.stored(has_tools)? {
            return Ok(Ok(attempt));
        }

        let mut sandbox =
            AgentSandbox { has_tools, ..AgentSandbox::new(self, &gate.testbed, task) };
        let Talk { end, messages, usage, owed } =
            models.talk(request, task.id.as_str(), steps, &mut sandbox)?;
        let ending = match end {
            Err(rejected) if rejected.reason.is_open() => return Ok(Err(rejected)),
            Err(rejected) => rejected.reason.name(),
            Ok(()) if sandbox.lost.is_some() => "sandbox_lost",
            Ok(()) => "submitted",
        };
        owed.iter().try_for_each(|(act, observed)| sandbox.redo(act, observed))?;
        let (work, _core) = (sandbox.work(), self.cores.take());
        let (patch, grade) = self.gates.grade_work(task, work, Default::default())?;
        let attempt = Attempt {
            id,
            model: Some(model),
            agent: "swemill".to_owned(),
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            ending: ending.to_owned(),
            usage,
            model_faults: 0,
            patch,
            grade,
        };
        let opening = Turn {
            bare: Some(opening.text(true)?),
            ..Turn::new(Speaker::User, opening.text(false)?)
        };
        database.add_attempt(&attempt, &turns(opening, &messages[1..], has_tools))?;
        Ok(Ok(attempt))
    }

    /// The work that these commands come to, in a fresh episode.
    pub(crate) fn replay(
        &self,
        task: &Task,
        commands: &[String],
    ) -> Result<Result<String, String>> {
        let gate = self.gates.of(task)?;
        let mut sandbox = AgentSandbox::new(self, &gate.testbed, task);
        for command in commands {
            ensure!(
                sandbox.run(command)?.stopped.is_none(),
                "one of its commands reaches a limit here, so its files are not known"
            );
        }
        sandbox.work()
    }
}

/// `opening` is the first message, both for a model that spells its commands out and for one that calls tools.
fn turns(opening: Turn, messages: &[Message], has_tools: bool) -> Vec<Turn> {
    let (mut turns, mut has_called) = (vec![opening], false);
    for (index, exchange) in messages.chunk_by(|_, next| next.role != "assistant").enumerate() {
        let [answer, results @ ..] = exchange else { continue };
        let (said, told) = (
            Turn::new(Speaker::Agent, answer.content.clone()),
            results.first().map(|it| it.content.clone()),
        );
        if !answer.calls.is_empty() {
            let result =
                |it: &Message| CallResult { call: it.answers.clone(), text: it.content.clone() };
            turns.push(Turn {
                calls: answer.calls.clone(),
                results: results.iter().map(result).collect(),
                ..said
            });
            has_called = true;
            continue;
        }
        match action_among(&answer.content, has_tools, has_called) {
            Action::Run(command, words) => turns
                .push(Turn { bare: Some(words), ..said }.with_command(index + 1, command, told)),
            Action::Submit(words) => {
                let spelled = if SUBMIT.iter().any(|it| said.text.ends_with(it)) {
                    ""
                } else {
                    "\n\n<submit/>"
                };
                turns.push(Turn { bare: Some(words), text: said.text.clone() + spelled, ..said });
            }
            // Neither the slip nor the complaint has a place in a conversation with tools.
            Action::None(_) => {
                let both = [said].into_iter().chain(told.map(|it| Turn::new(Speaker::User, it)));
                turns.extend(both.map(|it| Turn { bare: Some(String::new()), ..it }));
            }
        }
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_shell_block_is_run_and_only_a_last_line_submits() {
        let answer = "It has\n```python\nx = 1\n```\nSo:\n````bash\necho '<submit/>\n```'\n````\n";
        assert!(
            matches!(action(answer), Action::Run("echo '<submit/>\n```'", words) if words.ends_with("So:"))
        );
        assert!(matches!(action("Done.\n<submit/>\n"), Action::Submit(words) if words == "Done."));
        for answer in
            ["I will <submit/> later", "```sh\na\n```\n```sh\nb\n```", "```sh\na\n```\n<submit/>"]
        {
            assert!(matches!(action(answer), Action::None(_)), "{answer}");
        }
    }
}
