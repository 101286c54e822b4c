//! The set-up agent. Where rules fail, a model explores in a sandbox and proposes recipes.

mod proof;
mod setup_sandbox;
mod telling;

use anyhow::{Result, bail};
use serde_json::json;
use swemill_harness::runner_names;
use swemill_model::Models;
use swemill_model::agent::{Act, Outcome, World};
use swemill_model::answer::{Block, blocks, fenced};
use swemill_task::{ModelStage, Recipe, Rejected, Rejection, digest};

use self::proof::Bugs;
use self::setup_sandbox::{SECONDS, SetupSandbox, Tools};
use self::telling::told;
use crate::failed::Failed;
use crate::recipe_search::{Search, mostly_passes};
use crate::setup::build;
use crate::{Note, Testbed, check_recipe, ecosystems};

/// How many recipes with a reader of their own are tried.
const READER_TRIES: usize = 5;
const FILES: usize = 120;

#[derive(Clone, Copy)]
pub struct Agent<'a> {
    pub models: &'a Models<'a>,
    pub bugs: Bugs<'a>,
}

struct Exploration<'a, 'b> {
    search: &'b Search<'a, 'b>,
    bugs: Bugs<'b>,
    sandbox: SetupSandbox<'a, 'b>,
    readers: usize,
    log: &'b mut Vec<u8>,
    note: Note<'b>,
}

impl Agent<'_> {
    /// The rules' environment if it is good, else the model's, else whatever the rules gave.
    pub(crate) fn search<'a>(
        self,
        search: &Search<'a, '_>,
        recipes: &[Recipe],
        log: &mut Vec<u8>,
        note: Note<'_>,
    ) -> Result<Result<Testbed<'a>, Failed>> {
        let name = &search.imported.repository.name;
        let tried = recipes.iter().map(Recipe::to_toml).collect::<Result<String, _>>()?;
        let scope = digest([search.source.as_str(), &search.base.fingerprint, &tried]);
        // A repeat has to start with the same words, and need not see the rules fail again.
        let (account, mut by_rules) = match self.models.observation(&scope)? {
            Some(account) => (account, None),
            None => {
                let found = search.best(recipes, log, note)?;
                let account = match &found {
                    Ok(testbed) if mostly_passes(&testbed.environment.baseline) => {
                        return Ok(found);
                    }
                    Ok(testbed) => format!(
                        "{}\n{}",
                        testbed.environment.recipe.to_toml()?,
                        proof::shortfall(testbed)
                    ),
                    Err(failed) => recipes.first().map_or(Ok(String::new()), |it| {
                        it.to_toml().map(|it| format!("{it}\n{}", told(failed)))
                    })?,
                };
                self.models.record(&scope, &account)?;
                (account, Some(found))
            }
        };
        let tools = recipes.first().map_or_else(|| Tools::guess(&search.imported.tree), Tools::of);
        let mut files = Vec::from_iter(search.imported.tree.paths());
        files.sort_by_key(|it| it.matches('/').count());
        let more = files.len().checked_sub(FILES + 1).map(|it| format!("and {} more", it + 1));
        let values = json!({
            "project": name,
            "files": Vec::from_iter(files.into_iter().take(FILES).chain(more.as_deref())).join("\n"),
            "account": account,
            "sandbox": toml::to_string(&tools)?,
            "languages": Vec::from_iter(ecosystems::all().flat_map(|it| it.languages())),
            "runners": runner_names(),
            "steps": self.models.settings.steps,
            "seconds": SECONDS,
            "reader_tries": READER_TRIES,
        });
        let request = self.models.request(ModelStage::Setup, values)?;
        let model = &request.model.name;
        note(&format!("The rules do not set {name} up, so {model} is asked"));
        let mut world = Exploration {
            search,
            bugs: self.bugs,
            sandbox: SetupSandbox::new(search, tools, note),
            readers: 0,
            log,
            note,
        };
        let Rejected { reason, detail, .. } =
            match self.models.converse(request, &scope, self.models.settings.steps, &mut world)? {
                Ok(testbed) => return Ok(Ok(testbed)),
                Err(rejected) => rejected,
            };
        let why = format!("{model} found no recipe ({reason})");
        if reason.is_open() {
            bail!(
                "the set-up of {name} is not finished: {}. Repeating the command continues it.",
                reason.meaning()
            );
        }
        note(&format!("{why}: {:.300}", detail.lines().next().unwrap_or_default()));
        let found = by_rules.take().map_or_else(|| search.best(recipes, log, note), Ok)?;
        Ok(found.map_err(|it| Failed { what: format!("{}, and {why}", it.what), ..it }))
    }
}

fn action(answer: &str) -> Option<Block<'_>> {
    blocks(answer)
        .into_iter()
        .rfind(|it| ["bash", "sh", "shell", "sandbox", "toml", "stop"].contains(&&*it.kind))
}

impl<'a> World for Exploration<'a, '_> {
    type Goal = Testbed<'a>;

    fn act(&mut self, answer: &str) -> Result<Outcome<Testbed<'a>>> {
        self.log.extend(format!("==== The model\n{answer}\n").bytes());
        let Some(Block { kind, code, .. }) = action(answer) else {
            return Ok(Outcome::Again(
                Rejection::NoAnswer
                    .because("Your answer has no block of the kind bash, sandbox, toml or stop."),
            ));
        };
        let observed = match &*kind {
            "stop" => return Ok(Outcome::GiveUp(Rejection::NoEnvironment.because(code.trim()))),
            "sandbox" => self.sandbox.change(code)?,
            "toml" => match self.try_recipe(code)? {
                Ok(testbed) => return Ok(Outcome::Done(testbed)),
                Err(why) if self.readers >= READER_TRIES => {
                    return Ok(Outcome::GiveUp(
                        Rejection::OutOfSteps
                            .because(format!("None of {READER_TRIES} readers holds. {why}")),
                    ));
                }
                Err(why) => format!("The recipe does not count.\n\n{}", fenced(&why, "text")),
            },
            _ => self.sandbox.run(code)?,
        };
        self.log.extend(format!("==== The result\n{observed}\n").bytes());
        Ok(Outcome::Again(Rejection::OutOfSteps.because(observed)))
    }

    fn redo(&mut self, act: &Act, observed: &Rejected) -> Result<()> {
        let Act::Words(answer) = act else { return Ok(()) };
        self.log.extend(
            format!("==== The model\n{answer}\n==== The result\n{}\n", observed.detail).bytes(),
        );
        match action(answer) {
            Some(Block { kind, code, .. }) if kind == "toml" => {
                self.readers +=
                    usize::from(Recipe::parse(code).is_ok_and(|it| it.test.lines.is_some()))
            }
            Some(Block { kind, code, .. }) if kind == "sandbox" => drop(self.sandbox.change(code)?),
            Some(Block { code, .. }) => self.sandbox.owe(code),
            None => {}
        }
        Ok(())
    }
}

impl<'a> Exploration<'a, '_> {
    /// It is built from nothing, as any recipe is.
    fn try_recipe(&mut self, text: &str) -> Result<Result<Testbed<'a>, String>> {
        let parsed =
            Recipe::parse(text).inspect(|it| self.readers += usize::from(it.test.lines.is_some()));
        let recipe = match parsed.and_then(|it| check_recipe(&it).map(|()| it)) {
            // The limits protect the user's machine, and are not a model's to raise.
            Ok(recipe) => Recipe {
                folder: self.search.imported.folder.clone(),
                limits: Default::default(),
                ..recipe
            },
            Err(fault) => return Ok(Err(format!("It is not valid: {fault}"))),
        };
        (self.note)("Trying the model's recipe");
        Ok(
            match build(
                self.search.host,
                self.search.workspace,
                self.search.draft(&recipe)?,
                true,
                self.note,
            )? {
                Ok(mut testbed) => {
                    proof::objection(&mut testbed, self.bugs)?.map_or(Ok(testbed), Err)
                }
                Err(failed) if failed.last_lines.contains("No space left on device") => {
                    bail!("No space left: {}", failed.what)
                }
                Err(failed) => Err(told(&failed)),
            },
        )
    }
}
