//! The flags for models.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use swemill_model::{Budget, Model, PROMPTS, Price, Prompts, Settings};
use swemill_task::limits::RECIPE_BYTES;
use swemill_task::{BadInput, Combine, ModelStage, refuse};

use crate::user_file;

#[derive(Args)]
#[command(next_help_heading = "Models")]
pub struct Models {
    /// The model for every stage: NAME, NAME@PROVIDER or NAME@URL. `judge` takes several. Without one, nothing is sent anywhere
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    model: Vec<String>,
    /// An OpenAI-compatible base URL. Its key, if any, is OPENAI_API_KEY
    #[arg(long, value_name = "URL")]
    model_url: Option<String>,
    /// Another model for one stage, or `none`, as in issue=none
    #[arg(long, value_name = "STAGE=NAME", value_delimiter = ',')]
    stage_model: Vec<String>,
    /// How many requests are out at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=1024))]
    model_jobs: u16,
    /// The longest wait for one answer, in seconds
    #[arg(long, value_name = "N", default_value = "600")]
    model_timeout: NonZeroU32,
    /// The longest answer, with its reasoning
    #[arg(long, value_name = "N", default_value = "8192")]
    max_tokens: NonZeroU32,
    /// The most answers that the set-up agent gives, or a model in one attempt
    #[arg(long, value_name = "N", default_value = "30")]
    max_steps: NonZeroUsize,
    /// The most that this command spends, in the money of --price
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    budget: Option<f64>,
    /// The most tokens that this command spends
    #[arg(long, value_name = "N")]
    token_budget: Option<u64>,
    /// Of a million input and output tokens, for all models or for one
    #[arg(long, value_name = "[NAME=]IN,OUT")]
    price: Vec<Price>,
    /// A folder of prompts to use in place of those that `swemill prompts` writes
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
    /// Try again the real changes that were rejected before, and a model's actions that failed
    #[arg(long)]
    pub retry: bool,
    /// Send nothing, and write the requests as an OpenAI batch file
    #[arg(long, value_name = "FILE")]
    pub batch_out: Option<PathBuf>,
    /// Send nothing, and take answers from the output of a batch
    #[arg(long, value_name = "FILE")]
    pub batch_in: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Judge {
    /// The tasks to judge [default: all]
    pub ids: Vec<String>,
    /// How the judges' scores give one answer
    #[arg(long, value_name = "consensus|majority|mean", default_value = "consensus")]
    pub combine: Combine,
    /// Compare judges and rules with the labels that people gave in this file, and change no task
    #[arg(long, value_name = "FILE", conflicts_with = "ids")]
    pub calibrate: Option<PathBuf>,
    /// Statements and patches for it, where it has none [default: the workspace's tasks]
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "calibrate")]
    pub rows: Vec<PathBuf>,
    #[command(flatten)]
    pub models: Models,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    swemill_model::amount(text).ok_or("give an amount such as 2.50")
}

impl Models {
    /// The one model that the user has named.
    pub fn name(&self) -> Result<Option<String>> {
        if self.model.len() > 1 {
            refuse!("name one model");
        }
        Ok(self.model.first().map(|it| Model::parse(it, None)).transpose()?.map(|it| it.name))
    }

    /// For a command that has these stages. Every mistake in the flags is found here.
    pub fn settings(&self, is_used: impl Fn(ModelStage) -> bool) -> Result<Settings> {
        let mut own = BTreeMap::<ModelStage, Vec<String>>::new();
        for entry in &self.stage_model {
            let Some((stage, name)) = entry.split_once('=') else {
                refuse!("--stage-model takes STAGE=NAME, as in issue=none")
            };
            own.entry(stage.parse()?).or_default().push(name.trim().to_owned());
        }
        let is_batch = self.batch_out.is_some() || !self.batch_in.is_empty();
        if self.model.is_empty() && own.is_empty() && (is_batch || self.model_url.is_some()) {
            refuse!("name the model with --model");
        }
        let mut models = BTreeMap::new();
        for stage in ModelStage::ALL.iter().copied().filter(|it| is_used(*it)) {
            // It costs a second search for each task, so it has to be asked for.
            let common = if stage == ModelStage::Checks { &[] } else { &self.model[..] };
            let names = own
                .get(&stage)
                .map_or(common, Vec::as_slice)
                .iter()
                .filter(|it| !it.eq_ignore_ascii_case("none"));
            let named = names
                .map(|it| Model::parse(it, self.model_url.as_deref()))
                .collect::<Result<Vec<_>, _>>()?;
            if named.len() > 1 && stage != ModelStage::Judge {
                refuse!("only `judge` takes several models. --stage-model gives a stage its own.");
            }
            models.extend((!named.is_empty()).then_some((stage, named)));
        }
        let settings = Settings {
            models,
            prompts: self.prompts()?,
            jobs: self.model_jobs.into(),
            timeout: Duration::from_secs(self.model_timeout.get().into()),
            most_tokens: self.max_tokens.get(),
            steps: self.max_steps.get(),
            budget: Budget::new(self.budget, self.token_budget, self.price.clone()),
            is_batch,
            retries: self.retry,
        };
        settings.check().map(|()| settings)
    }

    fn prompts(&self) -> Result<Prompts> {
        let mut files = BTreeMap::new();
        if let Some(folder) = &self.prompts {
            let names = Vec::from_iter(PROMPTS.iter().map(|it| it.0));
            for entry in folder
                .read_dir()
                .map_err(|it| BadInput(format!("cannot read {}: {it}", folder.display())))?
            {
                let path = entry?.path();
                let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
                if names.contains(&&*name) {
                    files.insert(name, user_file::read(&path, RECIPE_BYTES)?);
                } else if name.ends_with(".j2") && !name.starts_with('.') {
                    refuse!("{} is none of the prompts: {}", path.display(), names.join(", "));
                }
            }
            if files.is_empty() {
                refuse!("{} has none of the prompts: {}", folder.display(), names.join(", "));
            }
        }
        Prompts::new(|name| Ok(files.get(name).cloned()))
    }
}
