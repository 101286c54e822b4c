//! The prompts: template files that are built in, and the user's own in their place.

use std::collections::BTreeMap;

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

pub struct Prompts {
    templates: Environment<'static>,
    pub(crate) own: BTreeMap<String, String>,
}

impl Prompts {
    /// `own` gives the text of a file that the user has.
    pub fn new(own: impl Fn(&str) -> Result<Option<String>>) -> Result<Self> {
        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.add_filter("fenced", |code: String, language: Option<String>| {
            crate::answer::fenced(&code, &language.unwrap_or_default())
        });
        let mut texts = BTreeMap::new();
        for (name, built_in) in PROMPTS {
            texts.extend(own(name)?.map(|it| (name.to_string(), it.replace("\r\n", "\n"))));
            let text = texts.get(*name).map_or(*built_in, String::as_str);
            templates.add_template_owned(*name, text.to_owned()).map_err(fault)?;
        }
        Ok(Self { templates, own: texts })
    }

    pub fn render(&self, name: &str, values: impl Serialize) -> Result<String> {
        let template = self.templates.get_template(&format!("{name}.md.j2"))?;
        Ok(template.render(Serde(&values)).map_err(fault)?.trim().to_owned())
    }
}

fn fault(error: minijinja::Error) -> BadInput {
    BadInput(format!(
        "a prompt is not valid: {error}. `swemill prompts DIR` writes the built-in ones, which show the variables."
    ))
}
