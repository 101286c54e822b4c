//! Restores the tests inside a source file, item by item, and keeps every other edit to it.

use std::collections::HashMap;

use crate::hide::removals;
use crate::language::ExampleStyle;
use crate::{Edit, Item, ItemKind, Language, Outline, Role, Span, examples, lines};

pub struct Spliced {
    pub text: Vec<u8>,
    /// Whether a new or changed item that could alter how tests run was undone.
    pub undid_hook: bool,
}

/// Gives `patched` exactly the tests of `tested`; with `with_examples`, those in documentation
/// too. `None` if a file is past the limits on size or nesting.
pub fn splice_tests(
    language: &'static Language,
    patched: &[u8],
    tested: &[u8],
    with_examples: bool,
) -> Option<Spliced> {
    let tested = Outline::read(language, tested)?;
    let (mut text, mut undid_hook) = (patched.to_vec(), false);
    // The edits of one pass can overlap those of another, so each reads what the last one left.
    for pass in [Pass::Restore, Pass::Remove, Pass::Strays] {
        let patched = Outline::read(language, &text).filter(|it| !it.is_too_deep)?;
        let (edits, doomed) = Default::default();
        let mut splicer = Splicer {
            patched: &patched,
            tested: &tested,
            with_examples,
            edits,
            doomed,
            undid_hook,
        };
        match pass {
            Pass::Restore | Pass::Remove => splicer.item(&patched.root, Some(&tested.root), &[]),
            Pass::Strays => splicer.strays(),
        }
        let Splicer { mut edits, doomed, undid_hook: undid, .. } = splicer;
        if pass == Pass::Remove {
            edits.clear();
            removals(&patched, &patched.root, &doomed, &mut edits);
        }
        (text, undid_hook) = (Edit::apply_all(edits, &text), undid);
    }
    Some(Spliced { text, undid_hook })
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Restore,
    /// Takes out the tests that the patch added.
    Remove,
    /// Restores the examples that belong to no item.
    Strays,
}

struct Splicer<'a> {
    patched: &'a Outline<'a>,
    tested: &'a Outline<'a>,
    with_examples: bool,
    edits: Vec<Edit>,
    doomed: Vec<Span>,
    undid_hook: bool,
}

/// Tells an item from its siblings. Items of one kind and name are counted, tests apart.
type Key<'a> = (ItemKind, &'a [u8], bool, usize);

fn keyed(items: &[Item]) -> Vec<(Key<'_>, &Item)> {
    let mut seen = HashMap::new();
    let mut keys = Vec::new();
    for item in items {
        let is_ordinary = item.role == Role::Ordinary;
        let name = if item.subject.is_empty() { &*item.name } else { &*item.subject };
        let count = seen.entry((item.kind, name, is_ordinary)).or_insert(0);
        *count += 1;
        keys.push(((item.kind, name, is_ordinary, *count), item));
    }
    keys
}

impl Splicer<'_> {
    fn strays(&mut self) {
        let theirs: HashMap<_, _> = keyed(&self.tested.strays).into_iter().collect();
        for (key, item) in keyed(&self.patched.strays)
            .into_iter()
            .filter(|_| self.with_examples)
            .collect::<Vec<_>>()
        {
            self.docs(item, theirs.get(&key).copied());
        }
    }

    /// `beside` holds the task's items in the place of `ours`.
    fn item(&mut self, ours: &Item, theirs: Option<&Item>, beside: &[Item]) {
        if self.with_examples {
            self.docs(ours, theirs);
        }
        if ours.kind == ItemKind::Container {
            // A method keeps its examples in whichever of its type's blocks it ends up.
            let blocks =
                beside.iter().filter(|it| !ours.subject.is_empty() && it.subject == ours.subject);
            let methods = blocks.flat_map(|it| &it.children).map(|it| (&*it.name, it)).collect();
            self.children(ours, theirs.map_or(&[], |theirs| &theirs.children), &methods);
        }
    }

    fn children(&mut self, parent: &Item, originals: &[Item], methods: &HashMap<&[u8], &Item>) {
        let (ours, theirs) = (keyed(&parent.children), keyed(originals));
        let (our_items, their_items): (HashMap<_, _>, HashMap<_, _>) =
            (ours.iter().copied().collect(), theirs.iter().copied().collect());
        // The patch took the test attribute off an item, or wrote its own under a test's name.
        let displaced = |(kind, name, _, count): Key<'_>| {
            let find = |items: &HashMap<Key<'_>, &Item>, is_ordinary| {
                items.contains_key(&(kind, name, is_ordinary, count))
            };
            find(&our_items, true)
                && !find(&their_items, true)
                && find(&their_items, false)
                && !find(&our_items, false)
        };

        for &(key, item) in &ours {
            match (item.role, their_items.get(&key)) {
                (Role::Ordinary, None) if displaced(key) => {
                    // A helper that the fix has taken into use stays as the patch has it.
                    let original = their_items.get(&(key.0, key.1, false, key.3));
                    original.filter(|it| it.holds_tests()).inspect(|it| self.replace(item, it));
                }
                (Role::Ordinary, original) => {
                    self.item(item, original.or(methods.get(&*item.name)).copied(), originals);
                }
                (_, Some(original)) => self.replace(item, original),
                (role, None) => {
                    self.undid_hook |= role == Role::Hook;
                    self.doomed.push(item.span.clone());
                }
            }
        }

        // Each missing item goes after the nearest earlier one that the patch kept.
        let (mut anchor, mut previous_end) = (None, None);
        for (index, &(key, item)) in theirs.iter().enumerate() {
            if let Some(kept) = our_items.get(&key) {
                anchor = Some(kept.span.end);
            } else if item.role != Role::Ordinary && !displaced(key) {
                let edit = match (anchor, previous_end) {
                    (Some(at), Some(from)) => self.insertion_after(at, from..item.span.end),
                    _ => {
                        self.insertion_first(parent, item, theirs.get(index + 1).map(|next| next.1))
                    }
                };
                self.edits.push(edit);
            }
            previous_end = Some(item.span.end);
        }
    }

    fn replace(&mut self, ours: &Item, theirs: &Item) {
        let original = &self.tested.text[theirs.span.clone()];
        self.undid_hook |=
            ours.role == Role::Hook && self.patched.text[ours.span.clone()] != *original;
        self.edits.push(Edit::replace(ours.span.clone(), original));
    }

    /// `span` starts with the white space and comments that led up to the item.
    fn insertion_after(&self, at: usize, span: Span) -> Edit {
        Edit::replace(at..at, &self.tested.text[span])
    }

    fn insertion_first(&self, parent: &Item, item: &Item, next: Option<&Item>) -> Edit {
        let (text, line_end) = (self.tested.text, lines::ending(self.tested.text));
        let own = &text[item.span.clone()];
        // Inner attributes have to stay first.
        let first = parent
            .children
            .iter()
            .find(|it| !self.patched.text[it.span.clone()].starts_with(b"#!"));
        match (first, &parent.body) {
            (Some(first), _) => {
                let gap = next.map_or(line_end, |next| &text[item.span.end..next.span.start]);
                Edit::replace(first.span.start..first.span.start, [own, gap].concat())
            }
            (None, body) => {
                let end = body.as_ref().map_or(parent.span.end, |body| body.end);
                let at =
                    if parent.span == self.patched.root.span { end } else { end.saturating_sub(1) };
                Edit::replace(at..at, [line_end, own, line_end].concat())
            }
        }
    }

    /// Documentation that holds examples is put back whole. Examples in any other are removed.
    fn docs(&mut self, ours: &Item, theirs: Option<&Item>) {
        let (patched, tested) = (self.patched, self.tested);
        let none = Vec::new();
        let (their_docs, their_inner) =
            theirs.map_or((&none, &none), |it| (&it.docs, &it.inner_docs));
        for (is_inner, our_docs, their_docs) in
            [(false, &ours.docs, their_docs), (true, &ours.inner_docs, their_inner)]
        {
            if !their_docs.iter().any(|doc| examples::may_hold_example(tested, doc)) {
                for doc in our_docs {
                    let added = examples::examples(patched, doc);
                    self.edits.extend(
                        added.iter().map(|example| examples::removal(patched, doc, example)),
                    );
                }
                continue;
            }
            let fallback = self.place_for_docs(ours, is_inner);
            let line_end =
                [lines::ending(patched.text), lines::indentation(patched.text, fallback)].concat();
            for index in 0..our_docs.len().max(their_docs.len()) {
                let text = their_docs.get(index).map_or(&[][..], |doc| &tested.text[doc.clone()]);
                self.edits.push(match (our_docs.get(index), our_docs.last()) {
                    (Some(doc), _) => Edit::replace(doc.clone(), text),
                    (None, Some(last)) => {
                        Edit::replace(last.end..last.end, [&line_end, text].concat())
                    }
                    (None, None) => Edit::replace(fallback..fallback, [text, &line_end].concat()),
                });
            }
        }
    }

    fn place_for_docs(&self, item: &Item, is_inner: bool) -> usize {
        let has_braces = self.patched.language.manifest.examples == ExampleStyle::Fenced;
        match (item.children.first(), &item.body) {
            _ if !is_inner => item.span.start,
            (Some(first), _) => first.span.start,
            (None, Some(body)) if has_braces && item.span != self.patched.root.span => {
                body.end.min(body.start + 1)
            }
            (None, body) => body.as_ref().map_or(item.span.start, |body| body.start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spliced(patched: &str, tested: &str) -> String {
        let rust = Language::named("rust").unwrap();
        String::from_utf8(
            splice_tests(rust, patched.as_bytes(), tested.as_bytes(), true).unwrap().text,
        )
        .unwrap()
    }

    const EXAMPLE: &str = "    /// ```\n    /// assert!(one());\n    /// ```\n";

    #[test]
    fn method_keeps_its_example_when_the_blocks_around_it_change() {
        let tested = format!("impl<T> Pair<T> {{\n{EXAMPLE}    fn first() {{}}\n}}\n");
        let patched = format!(
            "impl<T> Pair<T> {{\n    fn helper() {{}}\n}}\n{}",
            tested.replace("impl<T>", "impl<T: Copy>")
        );
        assert_eq!(spliced(&patched, &tested), patched);
        assert_eq!(spliced(&patched.replace(EXAMPLE, ""), &tested), patched);
    }

    #[test]
    fn example_on_a_variant_in_a_macro_or_merely_indented_is_put_back() {
        for tested in [
            format!("enum Kind {{\n{EXAMPLE}    One,\n}}\n"),
            format!("define! {{\n{EXAMPLE}    fn first() {{}}\n}}\n"),
            "/// So:\n///\n///     assert!(one());\nfn first() {}\n".to_owned(),
        ] {
            assert_eq!(spliced(&tested.replace("one()", "true"), &tested), tested);
        }
    }
}
