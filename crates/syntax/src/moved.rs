//! Keeps the examples of an item that a patch has moved to another file. They stay in their own file,
//! on a holder whose name spells the item's, so that they still run under their ids.

use std::collections::HashSet;

use crate::language::ExampleStyle;
use crate::{Item, ItemKind, Language, Outline, Role, examples, lines};

/// The item's name follows it, in hexadecimal.
const HOLDER: &str = "examples_of_moved_item_";

/// `patched`, with a holder for each item of `tested` that has examples and that it lacks.
pub fn hold_examples(language: &'static Language, patched: Vec<u8>, tested: &[u8]) -> Vec<u8> {
    let holders = holders(language, &patched, tested).unwrap_or_default();
    [patched, holders].concat()
}

/// A test's id as it would be if no item had moved.
pub fn unmoved_id(id: &str) -> Option<String> {
    let (before, rest) = id.split_once(HOLDER)?;
    let (digits, after) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(rest.len()));
    Some(format!("{before}{}{after}", String::from_utf8(hex::decode(digits).ok()?).ok()?))
}

fn holders(language: &'static Language, patched: &[u8], tested: &[u8]) -> Option<Vec<u8>> {
    let template = language.manifest.example_holder.as_ref()?;
    let is_fenced = language.manifest.examples == ExampleStyle::Fenced;
    let separator: &[u8] = if is_fenced { b"::" } else { b"." };
    let ours = Outline::read(language, patched)?;
    let theirs = Outline::read(language, tested)?;
    let kept = HashSet::<_>::from_iter(
        named(&ours.root, separator).into_iter().map(|(name, item)| (name, item.kind)),
    );
    let line_end = lines::ending(patched);
    let mut holders = Vec::new();
    for (name, item) in named(&theirs.root, separator) {
        let docs = if is_fenced { &item.docs } else { &item.inner_docs };
        if kept.contains(&(name.clone(), item.kind))
            || !docs.iter().any(|doc| examples::may_hold_example(&theirs, doc))
        {
            continue;
        }
        let docs = Vec::from_iter(docs.iter().map(|doc| tested[doc.clone()].trim_ascii_end()));
        let holder = template.replace("NAME", &format!("{HOLDER}{}", hex::encode(name)));
        let (before, after) = holder.split_once("DOCS")?;
        holders.extend(
            [line_end, before.as_bytes(), &docs.join(line_end), after.as_bytes(), line_end]
                .concat(),
        );
    }
    Some(holders)
}

/// The items in a container at any depth, each with its whole name as a runner gives it.
fn named<'a>(container: &'a Item, separator: &[u8]) -> Vec<(Vec<u8>, &'a Item)> {
    let mut all = Vec::new();
    for item in &container.children {
        if item.role != Role::Ordinary || item.kind == ItemKind::Import {
            continue;
        }
        let name = if item.owner.is_empty() { &item.name } else { &item.owner };
        // A block that adds to a type does not stand for the type, which can have moved without it.
        all.extend(item.owner.is_empty().then(|| (name.clone(), item)));
        if item.kind == ItemKind::Container {
            let inner = named(item, separator).into_iter();
            all.extend(inner.map(|(own, item)| ([name, separator, &own].concat(), item)));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(language: &str, patched: &str, tested: &str) -> String {
        let text =
            hold_examples(Language::named(language).unwrap(), patched.into(), tested.as_bytes());
        let text = String::from_utf8(text).unwrap();
        unmoved_id(&text).unwrap_or(text)
    }

    #[test]
    fn method_that_has_moved_leaves_its_example_under_its_name() {
        let docs = "/// ```\n/// assert!(one());\n/// ```";
        let tested = format!(
            "impl<A, B> Pair<A, B> {{\n{docs}\nfn first() {{}}\n/// Plain.\nfn second() {{}}\n}}\n"
        );
        assert_eq!(held("rust", &tested, &tested), tested);
        assert_eq!(
            held("rust", "mod pair;", &tested),
            format!(
                "mod pair;\n{docs}\n#[cfg(doctest)]\nmacro_rules! Pair<A,B>::first {{ () => {{}}; }}\n"
            )
        );
        let module = held("rust", "mod f;", &format!("{docs}\nfn f() {{}}"));
        assert!(module.contains("macro_rules! f "), "{module}");
        let docs = "\"\"\"\n        >>> 1\n        1\n        \"\"\"";
        let tested = format!("class Pair:\n    def first():\n        {docs}\n");
        assert_eq!(
            held("python", "from a import Pair", &tested),
            format!("from a import Pair\ndef Pair.first():\n    {docs}\n")
        );
    }
}
