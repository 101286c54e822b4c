//! The prompts: template files that are built in, and the user's own in their place.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;
use swemill_task::BadInput;

macro_rules! prompts {
    ($($name:literal),*) => {
        /// Each file's name and content.
        pub const PROMPTS: &[(&str, &str)] = &[$((concat!($name, ".md.j2"), include_str!(concat!("../prompts/", $name, ".md.j2")))),*];
    };
}

prompts!(
    "setup",
    "modify",
    "rewrite",
    "mirror",
    "ripple",
    "build",
    "issue",
    "checks",
    "judge",
    "rollout",
    "observation"
);

pub struct Prompts(Environment<'static>);

impl Prompts {
    /// `own` gives the text of a file that the user has.
    pub fn new(own: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.add_filter("fenced", |code: String, language: Option<String>| {
            crate::answer::fenced(&code, &language.unwrap_or_default())
        });
        for (name, built_in) in PROMPTS {
            let text = own(name)?.map_or(built_in.to_string(), |it| it.replace("\r\n", "\n"));
            templates.add_template_owned(*name, text).map_err(fault)?;
        }
        Ok(Self(templates))
    }

    pub fn render(&self, name: &str, values: impl Serialize) -> Result<String> {
        let template = self.0.get_template(&format!("{name}.md.j2"))?;
        Ok(template.render(Serde(&values)).map_err(fault)?.trim().to_owned())
    }
}

fn fault(error: minijinja::Error) -> BadInput {
    BadInput(format!(
        "a prompt is not valid: {error}. `swemill prompts DIR` writes the built-in ones, which show the variables."
    ))
}
