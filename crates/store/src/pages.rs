//! Finds the pages of generated documentation that show a file of source, as those of JSDoc, Sphinx, Doxygen
//! and reports of coverage do. An agent could read the answer to any injected bug there.

use std::cell::LazyCell;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_task::path::stem_of;
use swemill_task::{Blobs, Tree};

/// Files that a page is made of, or that hold no code.
const NO_CODE: [&str; 13] =
    ["adoc", "css", "htm", "html", "json", "map", "md", "mdx", "rst", "svg", "txt", "xml", "yaml"];
/// A page in such a folder is the data of a test, or shows an example.
const APART: [&str; 7] = ["example", "examples", "fixtures", "spec", "test", "testdata", "tests"];
/// In bytes. A shorter line turns up in unrelated code.
const DISTINCTIVE: usize = 16;
/// How many such lines of a file are looked for, and how many it needs to have.
const SAMPLE: usize = 12;
const FEWEST: usize = 2;

static MARKUP: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?s)<script\b.*?</script>|<[^<>]*>|&nbsp;|&#160;").ok());

/// What a reader of a page sees, without white space.
pub fn page_text(page: &[u8]) -> String {
    let page = String::from_utf8_lossy(page);
    let bare = MARKUP.as_ref().map_or(page.clone(), |it| it.replace_all(&page, ""));
    html_escape::decode_html_entities(&bare).split_whitespace().collect()
}

fn letters(path: &str) -> String {
    path.chars().filter(|it| it.is_alphanumeric()).collect::<String>().to_lowercase()
}

fn sample(code: &[u8]) -> Vec<String> {
    let is_remark = |line: &str| {
        ["#", "//", "/*", "*", "import", "from", "use"].iter().any(|it| line.starts_with(it))
    };
    let code = String::from_utf8_lossy(code);
    let lines = code.lines().map(|it| String::from_iter(it.split_whitespace()));
    let lines = Vec::from_iter(lines.filter(|it| it.len() >= DISTINCTIVE && !is_remark(it)));
    let step = lines.len().div_ceil(SAMPLE).max(1);
    lines.into_iter().step_by(step).collect()
}

/// A page has to be named after a file, and show three quarters of its code.
pub fn pages(tree: &Tree, blobs: &dyn Blobs) -> Result<Vec<String>> {
    let paths = || tree.paths().filter(|path| !path.split('/').any(|it| APART.contains(&it)));
    let is_code = |path: &&str| path.rsplit_once('.').is_some_and(|it| !NO_CODE.contains(&it.1));
    let sources = LazyCell::new(|| {
        Vec::from_iter(paths().filter(is_code).map(|it| (letters(stem_of(it)), it)))
    });
    let mut found = Vec::new();
    for path in paths().filter(|it| it.ends_with(".html")) {
        let name = letters(path.rsplit('/').next().unwrap_or_default().trim_end_matches(".html"));
        let mut named =
            Vec::from_iter(sources.iter().filter(|it| !it.0.is_empty() && name.contains(&it.0)));
        if named.is_empty() {
            continue;
        }
        // Many folders can have a file of one name, so those that the page's path tells most of come first.
        let whole = letters(path);
        let told =
            |source: &str| source.split('/').filter(|it| whole.contains(&letters(it))).count();
        named.sort_by_cached_key(|it| std::cmp::Reverse((it.0.len(), told(it.1))));
        let text = page_text(&tree.read(path, blobs)?.unwrap_or_default());
        for (_, source) in named.into_iter().take(SAMPLE) {
            let lines = sample(&tree.read(source, blobs)?.unwrap_or_default());
            let shown = lines.iter().filter(|it| text.contains(*it)).count();
            if shown >= FEWEST && 4 * shown >= 3 * lines.len() {
                found.push(path.to_owned());
                break;
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use swemill_task::InMemory;

    use super::*;

    #[test]
    fn page_that_shows_a_file_of_source_is_found_through_its_markup() {
        let code = "// Adds them up.\nconst cheap = items.filter(it => it.price < 3);\nreturn cheap.length + 'items';\n";
        let shown = "<pre><i>1</i><b>const</b> cheap = items.filter(it =&gt; it.price &lt; 3);\n\
                     <i>2</i><b>return</b>&nbsp;cheap.length + &#39;items&#39;;</pre>";
        let mut tree = Tree::default();
        for (path, text) in [
            ("src/shop/cart.js", code),
            ("docs/shop_cart.js.html", shown),
            ("docs/cart.html", "<p>It has <code>return cheap.length + 'items';</code>"),
            ("site/cart.html", &format!("<script>{code}</script>")),
            ("test/cart.html", shown),
            ("guide.md", code),
            ("docs/guide.html", shown),
        ] {
            tree.write(path, text.as_bytes().to_vec());
        }
        assert_eq!(pages(&tree, &InMemory).unwrap(), ["docs/shop_cart.js.html"]);
    }
}
