//! The commands and their flags.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use swemill_task::Family;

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
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make validated tasks from a repository. Repeating it continues
    Run(Run),
    /// Build a repository's environment and baseline, and nothing else
    Setup(Source),
    /// List a repository's candidates without running anything
    Candidates(Candidates),
    /// List the tasks
    List {
        /// Include the tasks that `verify` set aside
        #[arg(long)]
        all: bool,
    },
    /// Show a task, with its answer
    Show { id: String },
    /// Show each environment with its baseline and funnel
    Status,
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
    Grade(Grade),
    /// Prove tasks again by cold runs, scan them for leaks, and set unsound ones aside
    Verify {
        /// The tasks to verify [default: all]
        ids: Vec<String>,
        #[command(flatten)]
        jobs: Jobs,
    },
    /// Write the tasks for other tools
    Export {
        #[arg(long, value_enum, ignore_case = true, default_value = "jsonl")]
        format: Format,
        /// The file to write, or - for standard output
        #[arg(long, value_name = "PATH")]
        out: PathBuf,
    },
    /// Check that this machine can run sandboxes, and say what to do if not
    Doctor,
    /// Free what no task or current environment uses
    Gc,
}

#[derive(Args)]
pub struct Source {
    /// A git URL, a local repository or a plain folder. It is never modified
    pub repo: String,
    /// The branch, tag or commit to use [default: HEAD]
    #[arg(long)]
    pub rev: Option<String>,
    /// A recipe to use in place of the detected one
    #[arg(long, value_name = "FILE")]
    pub recipe: Option<PathBuf>,
}

#[derive(Args)]
pub struct Selection {
    /// The kinds of task to make
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "mutate")]
    pub family: Vec<Family>,
    /// Take only the first N candidates
    #[arg(long, value_name = "N")]
    pub candidates: Option<NonZeroUsize>,
    /// Fixes the order of the candidates
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Jobs {
    /// How many sandboxes run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn count(&self) -> usize {
        self.jobs.map_or_else(
            || std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            usize::from,
        )
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub source: Source,
    /// Stop at N tasks [default: 100, or no limit with --candidates]
    #[arg(long, value_name = "N")]
    pub tasks: Option<NonZeroUsize>,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub jobs: Jobs,
    /// The least proof that a task needs. Every task gets `full`
    #[arg(long, value_enum, ignore_case = true, default_value = "full")]
    pub confirm: Confirm,
}

#[derive(Args)]
pub struct Candidates {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    pub selection: Selection,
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
    /// Also write the summary, as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    #[command(flatten)]
    pub jobs: Jobs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Confirm {
    Audit,
    Full,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Jsonl,
}
