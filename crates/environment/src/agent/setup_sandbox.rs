//! The sandbox in which the set-up agent runs commands. Nothing in it is kept.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use swemill_harness::{Shell, tail};
use swemill_model::answer::{fenced, shortened};
use swemill_sandbox::Session;
use swemill_store::Scratch;
use swemill_syntax::Language;
use swemill_task::{Limits, Paths, Recipe, TestCommand, Tree};

use super::telling::{SHOWN, told};
use crate::recipe_search::Search;
use crate::setup::equip;
use crate::{Note, check_recipe, ecosystems, install};

/// For one command.
pub const SECONDS: u32 = 600;
/// The sandbox also waits for the model.
const LIFETIME: u32 = 24 * 3600;

#[derive(Serialize, Deserialize)]
pub struct Tools {
    language: String,
    toolchain: Vec<String>,
}

impl Tools {
    pub fn of(recipe: &Recipe) -> Self {
        Self { language: recipe.language.clone(), toolchain: recipe.toolchain.clone() }
    }

    /// The language with most files, and nothing but the base's programs.
    pub fn guess(tree: &Tree) -> Self {
        let mut counts = HashMap::<_, usize>::new();
        tree.paths()
            .filter_map(Language::of_path)
            .for_each(|it| *counts.entry(it.name).or_default() += 1);
        let language = counts.into_iter().max_by_key(|it| (it.1, it.0)).map_or("c", |it| it.0);
        Self { language: language.to_owned(), toolchain: vec!["bash".to_owned()] }
    }

    fn recipe(&self) -> Recipe {
        Recipe {
            language: self.language.trim().to_lowercase(),
            folder: None,
            system: Vec::new(),
            toolchain: self.toolchain.clone(),
            install: Vec::new(),
            build: Vec::new(),
            env: Default::default(),
            services: Default::default(),
            test: TestCommand::new("tap", "false"),
            paths: Paths { source: vec![".".to_owned()], tests: Vec::new() },
            limits: Limits { seconds: LIFETIME, ..Limits::default() },
        }
    }
}

pub struct SetupSandbox<'a, 'b> {
    search: &'b Search<'a, 'b>,
    tools: Tools,
    /// It starts with the first command that is run.
    running: Option<(Session, [Scratch; 2])>,
    /// The commands that an earlier `swemill` ran in it.
    owed: Vec<String>,
    note: Note<'b>,
}

impl<'a, 'b> SetupSandbox<'a, 'b> {
    pub fn new(search: &'b Search<'a, 'b>, tools: Tools, note: Note<'b>) -> Self {
        Self { search, tools, running: None, owed: Vec::new(), note }
    }

    /// Each of these returns what the model is told.
    pub fn change(&mut self, text: &str) -> Result<String> {
        let tools = toml::from_str::<Tools>(text).map_err(|it| it.to_string());
        let checked = |it: Tools| {
            it.recipe()
                .check()
                .and_then(|()| check_recipe(&it.recipe()))
                .map(|()| it)
                .map_err(|it| it.0)
        };
        let old = match tools.and_then(checked) {
            Ok(tools) => std::mem::replace(&mut self.tools, tools),
            Err(fault) => return Ok(format!("That is not valid: {fault}")),
        };
        Ok(match self.start()? {
            Ok(()) => {
                self.owed.clear();
                "The sandbox is ready.".to_owned()
            }
            Err(why) => {
                self.tools = old;
                format!("The sandbox stays as it was.\n\n{}", fenced(&why, "text"))
            }
        })
    }

    pub fn owe(&mut self, command: &str) {
        self.owed.push(command.to_owned());
    }

    pub fn run(&mut self, command: &str) -> Result<String> {
        for earlier in std::mem::take(&mut self.owed) {
            self.run(&earlier)?;
        }
        let started = if self.running.is_none() { self.start()? } else { Ok(()) };
        let Some((session, _)) = &mut self.running else {
            return Ok(format!(
                "The sandbox does not start. Choose another toolchain.\n\n{}",
                fenced(&started.err().unwrap_or_default(), "text")
            ));
        };
        (self.note)(&format!("The model runs `{}`", tail(command.as_bytes(), 1)));
        session.provide("action.sh", command.as_bytes())?;
        let step = session.run(&format!("timeout -k 5 {SECONDS} bash /swemill/action.sh </dev/null 2>&1 && status=0 || status=$?\necho \"Exit status $status\" >&2"))?;
        let output = fenced(&shortened(&String::from_utf8_lossy(&step.stdout), SHOWN), "text");
        let ending = match step.stopped {
            Some(limit) => {
                self.running = None;
                format!(
                    "The sandbox ran past its limit on {limit}. The next command gets a fresh one."
                )
            }
            None => tail(&step.stderr, 4),
        };
        Ok(format!("{output}\n{ending}"))
    }

    fn start(&mut self) -> Result<Result<(), String>> {
        let (Search { host, workspace, .. }, recipe) = (self.search, self.tools.recipe());
        let mut draft = self.search.draft(&recipe)?;
        if let Err(failed) = equip(host, workspace, &mut draft, self.note)? {
            return Ok(Err(told(&failed)));
        }
        let (spec, folders) = install::workshop(host, workspace, &draft)?;
        let mut session = host.engine.start(&spec, workspace.scratch()?)?;
        session.provide("lock", b"")?;
        // If it fails for want of a tool, the model will find that out.
        session.run(ecosystems::of(&recipe)?.before_install())?;
        self.running = Some((session, folders));
        Ok(Ok(()))
    }
}
