//! The commands by which a user acts on a review.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::Filters;

#[derive(Args)]
pub struct Chosen {
    /// The tasks. Any start or end of an id will do, if it fits only one
    pub ids: Vec<String>,
    #[command(flatten)]
    pub filters: Filters,
}

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Take tasks out of every export and list, and out of the server
    Drop {
        /// Why. The dataset's card tells it
        #[arg(long, value_name = "TEXT")]
        reason: String,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Take dropped tasks back
    Restore {
        /// Those that were dropped for this reason
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Give tasks a label, of your own or of swemill's
    Label {
        /// The tasks' ids, and then the label
        #[arg(required = true, value_name = "ID... NAME")]
        words: Vec<String>,
        /// Take a label that you have given away again
        #[arg(long)]
        remove: bool,
        #[command(flatten)]
        filters: Filters,
    },
    /// Give a task a statement of your own. It is scanned for leaks, and its example is run
    Edit {
        id: String,
        /// A Markdown file
        #[arg(long, value_name = "FILE")]
        statement: PathBuf,
    },
    /// Store the marks that the report has saved, or a table of your own
    Apply {
        /// JSON Lines or CSV, with `instance_id`, `action` and `text`
        file: PathBuf,
    },
}
