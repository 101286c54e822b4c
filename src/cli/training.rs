//! The flags of `serve`, `rollout` and `attempts`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use swemill_export::Style;

use super::{Cluster, Filters, Jobs, Models};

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
}

#[derive(Args)]
pub struct Rollout {
    /// How many attempts each task is to have, by this model with this prompt
    #[arg(long, short = 'k', value_name = "K", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub attempts: u16,
    /// Ask no model, and grade the trajectories of mini-swe-agent, SWE-agent or ATIF in these files or folders
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "attempts")]
    pub import: Vec<PathBuf>,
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
