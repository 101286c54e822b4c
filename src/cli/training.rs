//! The flags of `serve`, `rollout` and `attempts`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use swemill_export::{Shares, Style};

use super::{Cluster, Filters, Jobs, Models, SplitBy};

const IN_EPISODES: &str = "Agents that run inside episodes";

#[derive(Args)]
pub struct Serve {
    /// Any address but loopback needs a token. Port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8040")]
    pub listen: String,
    /// A file that holds the token which clients must send [default: the variable SWEMILL_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    #[command(flatten)]
    pub jobs: Jobs,
    /// How many more patches may wait to be graded
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub queue: u16,
    /// How many episodes may be open
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u16).range(1..=4096))]
    pub episodes: u16,
    /// An episode ends after this long with no request
    #[arg(long, value_name = "N", default_value_t = 900, value_parser = value_parser!(u32).range(1..))]
    pub idle_seconds: u32,
    /// The splits that `split` chooses from, as in train=90,test=10 [default: those that were last named here or to `export`]
    #[arg(long, value_name = "SHARES")]
    pub split: Option<Shares>,
    /// What no two splits have in common
    #[arg(long, value_enum, ignore_case = true, default_value = "repository", requires = "split")]
    pub split_by: SplitBy,
    /// Be one of several replicas behind an address, and send attempts to the server at this URL
    #[arg(long, value_name = "URL", requires = "advertise")]
    pub primary: Option<String>,
    /// The URL at which the other replicas reach this one
    #[arg(long, value_name = "URL", requires = "primary")]
    pub advertise: Option<String>,

    /// A folder that each episode can read at /opt/agent, such as one with the agent's own program
    #[arg(long, value_name = "DIR", help_heading = IN_EPISODES)]
    pub agent_folder: Option<PathBuf>,
    /// The one model that episodes can reach: NAME, NAME@PROVIDER or NAME@URL. Its key stays outside
    #[arg(long, value_name = "NAME", help_heading = IN_EPISODES)]
    pub model: Option<String>,
    /// An OpenAI-compatible base URL. Its key, if any, is OPENAI_API_KEY
    #[arg(long, value_name = "URL", requires = "model", help_heading = IN_EPISODES)]
    pub model_url: Option<String>,
    /// The longest wait for one answer, in seconds
    #[arg(long, value_name = "N", default_value_t = 600, value_parser = value_parser!(u32).range(1..), help_heading = IN_EPISODES)]
    pub model_timeout: u32,
    /// The most requests that one episode makes of the model
    #[arg(long, value_name = "N", default_value_t = 500, help_heading = IN_EPISODES)]
    pub model_requests: usize,
    /// Ask the model's server for token ids and log-probabilities, as vLLM and llama.cpp give them
    #[arg(long, requires = "model", help_heading = IN_EPISODES)]
    pub token_ids: bool,
}

#[derive(Args)]
pub struct Rollout {
    /// How many attempts each task is to have, by this model with this prompt
    #[arg(long, short = 'k', value_name = "K", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub attempts: u16,
    /// Ask no model, and grade the trajectories of mini-swe-agent, SWE-agent or ATIF in these files or folders
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "attempts")]
    pub import: Vec<PathBuf>,
    /// Have the model spell its commands out, even if its server takes tool calls
    #[arg(long)]
    pub no_tools: bool,
    /// The time that one command gets
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = value_parser!(u32).range(1..))]
    pub command_seconds: u32,
    /// Also write the attempts into this folder, as ATIF
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub chosen: Attempts,
    #[command(flatten)]
    pub models: Models,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Args)]
pub struct Attempts {
    /// Also write pass@k, by model, family, language and label, as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Args)]
pub struct Regrade {
    /// Only the attempts at these tasks [default: all]
    pub ids: Vec<String>,
    /// Also those that have met today's checks
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub jobs: Jobs,
    #[command(flatten)]
    pub cluster: Cluster,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Messages {
    Text,
    Tools,
}

impl From<Messages> for Style {
    fn from(choice: Messages) -> Self {
        match choice {
            Messages::Text => Self::Text,
            Messages::Tools => Self::Tools,
        }
    }
}
