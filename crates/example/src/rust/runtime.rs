//! The runtime that an asynchronous test asks for, which its example needs too.

use std::sync::LazyLock;

use regex::Regex;
use swemill_task::Site;

use super::attributes;
use crate::pattern::regex;
use crate::project::Project;

/// It can stand inside another attribute, such as `test_log::test`.
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b(tokio|async_std|actix_rt|actix_web|smol_potat|pollster)::test\b(?:\(([^()]*)\))?")
});

pub struct Runtime {
    /// The crate that has the attributes `test` and `main`.
    name: String,
    options: String,
}

impl Runtime {
    /// `body` is that of the example. One from documentation names no runtime, and gets the usual one.
    pub fn of(project: &Project<'_>, test: &Site, body: &str) -> Option<Self> {
        if test.example.is_some() {
            let usual = || Self { name: "tokio".to_owned(), options: String::new() };
            return body.contains(".await").then(usual);
        }
        let (file, name) = (project.code(&test.path)?, test.names.last()?);
        let functions = file
            .descendants()
            .filter(|it| it.kind() == "function_item" && it.text_of("name") == *name);
        functions.flat_map(|it| attributes(&it)).find_map(|attribute| {
            let found = ATTRIBUTE.captures(attribute.raw())?;
            let options = found.get(2).map_or("", |it| it.as_str().trim());
            Some(Self { name: found[1].to_owned(), options: options.to_owned() })
        })
    }

    pub fn before_test(&self) -> String {
        self.before("test", &[&self.options])
    }

    /// Unlike its tests, tokio's `main` has several threads unless it is told otherwise.
    pub fn before_main(&self) -> String {
        let has_one_thread = self.name == "tokio" && !self.options.contains("flavor");
        let flavor = if has_one_thread { "flavor = \"current_thread\"" } else { "" };
        self.before("main", &[flavor, &self.options])
    }

    fn before(&self, attribute: &str, options: &[&str]) -> String {
        let options =
            Vec::from_iter(options.iter().copied().filter(|it| !it.is_empty())).join(", ");
        let options = if options.is_empty() { options } else { format!("({options})") };
        format!("#[{}::{attribute}{options}]\nasync ", self.name)
    }
}
