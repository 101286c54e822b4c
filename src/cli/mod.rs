//! The commands and their flags.

mod cluster;
mod config_file;
mod curation;
mod filters;
mod history;
mod jobs;
mod models;
mod parsing;
#[cfg(test)]
mod reference;
mod training;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use swemill_environment::{EngineKind, check_recipe};
use swemill_export::{DEFAULT_PREFIX, Grouping, Shares};
use swemill_families::{FAMILIES, Options, Registration};
use swemill_pipeline::Config;
use swemill_store::license::AllowList;
use swemill_task::limits::RECIPE_BYTES;
use swemill_task::{Confirmation, Recipe, Rejection, Shard};

pub use self::cluster::Cluster;
pub use self::config_file::ConfigFile;
pub use self::curation::{Chosen, TaskCommand};
pub use self::filters::Filters;
pub use self::history::{Changes, Discover};
pub use self::jobs::Jobs;
pub use self::models::{Judge, Models};
pub use self::parsing::parse;
pub use self::training::{Attempts, Messages, Regrade, Rollout, Serve};
use crate::user_file;

/// Turns a repository into executable software-engineering tasks, and grades attempts at them
#[derive(Parser)]
#[command(name = "swemill", version)]
pub struct Cli {
    /// The folder that holds environments, tasks and logs
    #[arg(long, global = true, value_name = "DIR", default_value = "swemill.out")]
    pub workspace: PathBuf,
    /// Print results as JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Log each candidate and each run of tests to standard error. Twice adds the tests' output. RUST_LOG goes before it
    #[arg(long, short, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// What runs sandboxes. docker and podman need no user namespaces, and need a base image. kubernetes is for run, verify and grade
    #[arg(
        long,
        global = true,
        value_enum,
        ignore_case = true,
        env = "SWEMILL_ENGINE",
        default_value = "bubblewrap"
    )]
    pub engine: Engine,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make validated tasks from a repository. Repeating it continues
    Run(Box<Run>),
    /// Build a repository's environment and baseline, and nothing else
    Setup(Box<Setup>),
    /// List a repository's candidates without running anything
    Candidates(Candidates),
    /// Run each candidate once, cold and whole, and print the tests that fail
    Label(Box<Labelling>),
    /// List the tasks
    List {
        /// Include the tasks that you have dropped, and those that `verify` set aside
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        filters: Box<Filters>,
    },
    /// Show a task, with its answer
    Show { id: String },
    /// Drop, restore, label or edit tasks
    #[command(subcommand)]
    Task(Box<TaskCommand>),
    /// Say why a candidate, a file or a commit gave a task or none
    Why {
        /// A candidate's id, FILE, FILE:LINE, a commit, or #N for a pull request
        subject: String,
    },
    /// Show each environment with its baseline and funnel
    Status,
    /// Show the tokens and the cost of every answer that the workspace has, by stage and model
    Usage,
    /// List what became of each commit and pull request that `history` and `mirror` looked at
    Changes {
        /// Only those that ended for one of these reasons
        #[arg(long, value_name = "A,B", value_delimiter = ',')]
        reason: Vec<Rejection>,
    },
    /// Find repositories and their merged pull requests, in GH Archive files or by a search of GitHub
    Discover(Discover),
    /// Write exactly the repository that an agent gets
    Checkout {
        id: String,
        /// A new or empty folder
        dir: PathBuf,
    },
    /// Open the agent's sandbox. Nothing written in it is kept
    Shell {
        id: String,
        /// A program and its arguments, in place of a shell
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Grade predictions, the gold patches or the empty patch
    Grade(Box<Grade>),
    /// Prove tasks again by cold runs, scan them for leaks, and set unsound ones aside
    Verify(Box<Verify>),
    /// Have models score each statement's clarity, and label the task
    Judge(Box<Judge>),
    /// Have a model attempt the tasks, or take other agents' trajectories; grade and store each
    Rollout(Box<Rollout>),
    /// List the stored attempts, and their pass@k
    Attempts(Box<Attempts>),
    /// Grade stored attempts again, under today's held-out checks and decoys
    Regrade(Box<Regrade>),
    /// Serve tasks, rewards, episodes and the report over HTTP
    Serve(Serve),
    /// Write a site about the workspace, which opens from disk. It shows the answers
    Report {
        /// The folder to write [default: `report` in the workspace]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Write the built-in prompts into a folder, to edit and pass with --prompts
    Prompts { dir: PathBuf },
    /// Write the tasks, and their images, for other tools
    Export(Box<Export>),
    /// Rebuild a workspace from an export
    Import(Import),
    /// Add other workspaces to this one, such as those of `run --shard`
    Merge {
        #[arg(required = true, value_name = "WORKSPACE")]
        others: Vec<PathBuf>,
    },
    /// Check that this machine can run sandboxes, and say what to do if not
    Doctor,
    /// Free what no task or current environment uses
    Gc,
    /// Print a script that completes swemill's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Carry out one order, in a pod that swemill has made
    #[command(hide = true)]
    WorkHere { arguments: String },
    /// Grade /testbed from inside an exported image, against the task on standard input
    #[command(hide = true)]
    GradeHere {
        #[arg(long, value_name = "FILE")]
        reward: Option<PathBuf>,
        /// The agent's repository, if it is not /testbed
        #[arg(long, value_name = "DIR")]
        work: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Source {
    /// A git URL, a local repository or a plain folder, which is never modified. `run` and `setup` also
    /// take a file that lists several
    pub repo: String,
    /// The branch, tag or commit to use [default: HEAD]
    #[arg(long)]
    pub rev: Option<String>,
    /// A recipe to use in place of the detected one
    #[arg(long, value_name = "FILE")]
    pub recipe: Option<PathBuf>,
    /// Those that a list names for it.
    #[arg(skip)]
    pub pull_requests: Vec<u64>,
}

impl Source {
    /// With its recipe read from the file.
    pub fn with_recipe(&self) -> Result<swemill_pipeline::Source> {
        let read = |path: &PathBuf| {
            let recipe = Recipe::parse(&user_file::read(path, RECIPE_BYTES)?)
                .and_then(|recipe| check_recipe(&recipe).map(|()| recipe));
            recipe.with_context(|| format!("the recipe {} is not valid", path.display()))
        };
        Ok(swemill_pipeline::Source {
            repo: self.repo.clone(),
            rev: self.rev.clone(),
            recipe: self.recipe.as_ref().map(read).transpose()?,
            pull_requests: self.pull_requests.clone(),
        })
    }
}

#[derive(Args)]
pub struct Setup {
    #[command(flatten)]
    pub source: Source,
    /// An image to stand on in place of the host: a name, an archive or an OCI layout
    #[arg(long, value_name = "IMAGE")]
    pub base: Option<String>,
    #[command(flatten)]
    pub models: Models,
}

#[derive(Args)]
#[command(next_help_heading = None::<&str>)]
pub struct Selection {
    /// mutate, combine, ripple, build, history, mirror, modify or rewrite [default: for `run` all that can be had, and else mutate]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = swemill_families::find)]
    pub family: Vec<&'static Registration>,
    /// Take only the first N candidates
    #[arg(long, value_name = "N")]
    pub candidates: Option<NonZeroUsize>,
    /// Fixes the order of the candidates
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl Selection {
    /// For the commands that make no mix.
    pub fn families(&self) -> Vec<&'static Registration> {
        let default = || FAMILIES.iter().copied().filter(|it| it.is_divisible).collect();
        if self.family.is_empty() { default() } else { self.family.clone() }
    }

    pub fn most(&self) -> usize {
        self.candidates.map_or(usize::MAX, usize::from)
    }
}

#[derive(Args)]
pub struct Run {
    /// A TOML file with any of these flags as its keys, and with `repo` or `repos`. Flags that you pass go before it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// All of its settings, as such a file.
    #[arg(skip)]
    pub recorded: String,
    /// Stop at N tasks [default: 100, or no limit with --candidates]
    #[arg(long, value_name = "N")]
    pub tasks: Option<NonZeroUsize>,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub jobs: Jobs,
    /// Do only part I of N, counted from 0, each in a workspace of its own. `merge` joins them
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// The least proof that a task needs
    #[arg(long, value_enum, ignore_case = true, default_value = "audit")]
    pub confirm: Confirm,
    /// Only code under these SPDX ids, or `permissive`
    #[arg(long, value_name = "A,B")]
    pub license: Option<AllowList>,
    /// Make only tasks with this estimate, of the families that are likely to give them: easy, medium or hard
    #[arg(long, value_name = "LEVEL")]
    pub difficulty: Option<swemill_task::Difficulty>,
    /// How many mutants measure the tests of each `build` task
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub strength_mutants: usize,
    #[command(flatten)]
    pub changes: Changes,
    /// How many hunks of a fix are left out in turn, to label it
    #[arg(long, value_name = "N", default_value_t = 6, help_heading = history::HEADING)]
    pub hunk_runs: usize,

    #[command(flatten)]
    pub setup: Setup,
    /// What a bug's statement shows: symptom (words only), example or traceback [default: example]
    #[arg(long, value_name = "LEVEL")]
    pub statement_detail: Option<swemill_task::StatementDetail>,
    /// How many statements a model writes for each task [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=48))]
    pub statements: Option<u8>,
    /// Issues whose manner it follows: a folder of texts, or a table with a `problem_statement` or `body`
    #[arg(long, value_name = "PATH")]
    pub example_issues: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: Cluster,
}

impl Run {
    pub fn config(&self) -> Config {
        Config {
            families: self.selection.family.iter().map(|it| it.name.clone()).collect(),
            tasks: self.tasks.map(usize::from),
            candidates: self.selection.candidates.map(usize::from),
            confirm: match self.confirm {
                Confirm::Audit => Confirmation::Audit,
                Confirm::Full => Confirmation::Full,
            },
            retry: self.setup.models.retry,
            difficulty: self.difficulty,
            options: Options {
                seed: self.selection.seed,
                license: self.license.clone(),
                strength_mutants: self.strength_mutants,
                hunk_runs: self.hunk_runs,
                changes: self.changes.options(),
            },
        }
    }
}

#[derive(Args)]
pub struct Labelling {
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub selection: Selection,
    /// Take only every Nth candidate
    #[arg(long, value_name = "N", default_value = "1")]
    pub every: NonZeroUsize,
    #[command(flatten)]
    pub jobs: Jobs,
}

#[derive(Args)]
pub struct Candidates {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("patches").required(true).args(["file", "gold", "empty"]))]
pub struct Grade {
    /// Predictions as JSON Lines, a JSON list or an object keyed by task id; - for standard input
    pub file: Option<PathBuf>,
    /// Grade each task's own fix
    #[arg(long)]
    pub gold: bool,
    /// Run each task's tests with no patch
    #[arg(long)]
    pub empty: bool,
    /// Grade only these tasks
    #[arg(long = "task", value_name = "ID", value_delimiter = ',')]
    pub tasks: Vec<String>,
    /// Run the tests even where the same files were graded before
    #[arg(long)]
    pub no_cache: bool,
    /// Run the tests that the fix has to mend first, and no others if one fails. `partial` is then null
    #[arg(long)]
    pub stop_early: bool,
    /// Also write the summary, as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Confirm {
    /// The tests that reach the edit, with a sample of the results run again in full
    Audit,
    /// Cold runs of the whole suite
    Full,
}

#[derive(Args)]
pub struct Verify {
    /// The tasks to verify [default: all]
    pub ids: Vec<String>,
    /// Also scan a running container of each task's image, which `export --load` has put there
    #[arg(long, value_enum, value_name = "PROGRAM", ignore_case = true)]
    pub images: Option<Program>,
    /// What those images' names start with
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PREFIX)]
    pub image_prefix: String,
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args)]
pub struct Export {
    #[arg(long, value_enum, ignore_case = true, default_value = "jsonl")]
    pub format: Format,
    /// The file or folder to write, or - for standard output
    #[arg(long, value_name = "PATH", required_unless_present_any = ["load", "push"])]
    pub out: Option<PathBuf>,
    /// The splits and their shares, as in train=90,test=10 [default: test]
    #[arg(long, value_name = "SHARES")]
    pub split: Option<Shares>,
    /// What no two splits have in common
    #[arg(long, value_enum, ignore_case = true, default_value = "repository")]
    pub split_by: SplitBy,
    /// Write Harbor folders that `swemill serve` runs and grades, and that need no image
    #[arg(long, conflicts_with_all = ["base", "load", "push", "allow_host"])]
    pub served: bool,
    #[command(flatten)]
    pub jobs: Jobs,

    /// Move the tasks onto this image, and prove them there [default for images: debian:12-slim]
    #[arg(long, value_name = "IMAGE", help_heading = "Images")]
    pub base: Option<String>,
    /// Also load the images
    #[arg(long, value_enum, value_name = "PROGRAM", ignore_case = true, num_args = 0..=1)]
    #[arg(default_missing_value = "docker", help_heading = "Images")]
    pub load: Option<Program>,
    /// Also push the images, to the registry that --image-prefix names
    #[arg(long, help_heading = "Images")]
    pub push: bool,
    /// What the images' names start with, such as registry.example/team
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PREFIX, help_heading = "Images")]
    pub image_prefix: String,
    /// Give each image its whole repository, however large that is
    #[arg(long, help_heading = "Images")]
    pub unshared_source: bool,
    /// For harbor: hosts that an agent which is installed in the container may reach, such as its model's
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = host_name, help_heading = "Images")]
    pub allow_host: Vec<String>,

    /// For sft and dpo: whether commands are part of the text, or calls of a tool
    #[arg(long, value_enum, ignore_case = true, default_value = "text", help_heading = "Attempts")]
    pub messages: Messages,
    /// For sft and dpo: the most rows of one task
    #[arg(long, value_name = "N", default_value = "3", help_heading = "Attempts")]
    pub per_task: NonZeroUsize,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct Import {
    /// An export of the format parquet, harbor, images or git
    pub path: PathBuf,
    /// An image to stand on in place of the export's own base
    #[arg(long, value_name = "IMAGE")]
    pub base: Option<String>,
    #[command(flatten)]
    pub jobs: Jobs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// A file with a row for each task
    Jsonl,
    /// A dataset folder with a card
    Parquet,
    /// A folder of Harbor tasks
    Harbor,
    /// An OCI layout, or a docker-archive if --out ends in .tar
    Images,
    /// A bare repository with a branch for each task. Keep it from agents
    Git,
    /// A file of resolved attempts, as conversations
    Sft,
    /// A file of pairs of a resolved and a failed attempt
    Dpo,
    /// A folder with every attempt as an ATIF trajectory
    Atif,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SplitBy {
    Repository,
    Function,
}

impl From<SplitBy> for Grouping {
    fn from(choice: SplitBy) -> Self {
        match choice {
            SplitBy::Repository => Self::Repository,
            SplitBy::Function => Self::Function,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Program {
    Docker,
    Podman,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Engine {
    Bubblewrap,
    Docker,
    Podman,
    Kubernetes,
}

impl From<Engine> for EngineKind {
    fn from(choice: Engine) -> Self {
        match choice {
            Engine::Bubblewrap => Self::Bubblewrap,
            Engine::Docker => Self::Docker,
            Engine::Podman => Self::Podman,
            Engine::Kubernetes => Self::Kubernetes,
        }
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().to_lowercase();
    let rest = name.strip_prefix("*.").unwrap_or(&name);
    let is_label =
        |it: &str| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if rest.split('.').all(is_label) {
        Ok(name)
    } else {
        Err("give a host's name, with no scheme, port or path")
    }
}
