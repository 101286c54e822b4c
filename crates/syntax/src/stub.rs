//! Finds a function's body, and replaces it with a placeholder that builds, and fails when it runs.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::iter::successors;

use crate::{Code, Edit, Entity, Kind, Language, Match, Node, Outline, Span, tokens};

impl Code<'_> {
    /// The signature and the docstring stay. `None` for a class, or a function with an empty body.
    pub fn stub(&self, entity: &Entity<'_>) -> Option<Edit> {
        let body = first_of_body(entity)?;
        let manifest = &self.language.manifest;
        let text = if body.kind == Kind::Body { &manifest.stub } else { &manifest.result_stub };
        let end = self.text[..last(body.node)].trim_ascii_end().len();
        Some(Edit::replace(first_comment(body.node).start_byte()..end, text))
    }

    /// The body of a function in a language with braces.
    pub fn body(&self, entity: &Entity<'_>) -> Option<Body> {
        let first = first_of_body(entity)?;
        if first.kind == Kind::Result {
            return Some(Body { span: first.span(), is_expression: true, has_result: true });
        }
        let is_block = |it: &Node<'_>| it.child(0).is_some_and(|brace| brace.kind() == "{");
        let block = successors(first.node.parent(), Node::parent).find(is_block)?;
        let has_result = block.parent()?.child_by_field_name("result").is_some();
        let span = block.start_byte() + 1..block.end_byte() - 1;
        Some(Body { span, is_expression: false, has_result })
    }
}

/// `after`, with each import that only `before` uses kept in a form that compiles.
pub fn with_idle_imports(language: &'static Language, before: &[u8], after: Vec<u8>) -> Vec<u8> {
    let (Some(blank), Some(outline)) =
        (&language.manifest.unused_import, Outline::read(language, &after))
    else {
        return after;
    };
    let qualifiers = |text: &[u8]| {
        let tokens = tokens(language, text);
        HashSet::<_>::from_iter(
            tokens
                .windows(2)
                .filter(|it| text[it[1].span.clone()] == *b".")
                .map(|it| text[it[0].span.clone()].to_vec()),
        )
    };
    let idle = &qualifiers(before) - &qualifiers(&after);
    let edits = outline.bindings.iter().filter_map(|(name, import)| {
        // The name can be a part of the path's last word, as in `go-name`.
        after[name.clone()].split(|it| *it == b'-').any(|it| idle.contains(it)).then_some(())?;
        let path = import.start + after[import.clone()].iter().position(|it| *it == b'"')?;
        Some(Edit::replace(import.start..path, format!("{blank} ")))
    });
    Edit::apply_all(edits.collect(), &after)
}

pub struct Body {
    /// Without its braces.
    pub span: Span,
    pub is_expression: bool,
    /// Whether its signature has what the grammar calls a `result`.
    pub has_result: bool,
}

fn last(first: Node<'_>) -> usize {
    successors(Some(first), Node::next_named_sibling).last().unwrap_or(first).end_byte()
}

fn first_of_body<'e, 'a>(entity: &'e Entity<'a>) -> Option<&'e Match<'a, Kind>> {
    // Functions in its default arguments end earlier, and those in its body start later.
    let bodies = entity.all(Kind::Body).chain(entity.all(Kind::Result));
    bodies
        .filter(|_| entity.is_function)
        .max_by_key(|it| (last(it.node), Reverse(it.node.start_byte())))
}

/// Some grammars put the comments at the top of a body outside its node.
fn first_comment(first: Node<'_>) -> Node<'_> {
    let outer = successors(Some(first), Node::parent)
        .take_while(|it| it.start_byte() == first.start_byte())
        .last()
        .unwrap_or(first);
    successors(outer.prev_sibling(), Node::prev_sibling)
        .take_while(|it| {
            it.is_extra() && it.start_position().column == first.start_position().column
        })
        .last()
        .unwrap_or(first)
}

#[cfg(test)]
mod tests {
    use crate::{Code, Edit, Language};

    fn stubbed(language: &'static Language, text: &[u8]) -> String {
        let tree = language.parse(text).unwrap();
        let code = Code::read(language, text, &tree);
        let text =
            Edit::apply_all(code.entities.iter().filter_map(|it| code.stub(it)).collect(), text);
        let text = String::from_utf8(text).unwrap();
        assert!(!language.parse(text.as_bytes()).unwrap().root_node().has_error(), "{text}");
        text
    }

    #[test]
    fn each_sample_has_a_snapshot_without_its_bodies() {
        let stubbed = Language::all().iter().map(|language| {
            let (name, extension) = (language.name, &language.manifest.extensions[0]);
            let path =
                format!("{}/languages/{name}/sample.{extension}", env!("CARGO_MANIFEST_DIR"));
            format!("==== {name}\n{}", stubbed(language, &std::fs::read(path).unwrap()))
        });
        insta::assert_snapshot!(stubbed.collect::<String>());
    }

    #[test]
    fn only_the_outer_body_goes_and_its_comments_with_it() {
        for (path, text, expected) in [
            (
                "a.py",
                "def f():\n    # how\n    def g():\n        return 1\n",
                "def f():\n    raise NotImplementedError\n",
            ),
            (
                "a.tsx",
                "const f = (g = () => 1) => <b>{g() + 1}</b>;",
                "const f = (g = () => 1) => { throw new Error(\"not implemented\"); };",
            ),
        ] {
            assert_eq!(stubbed(Language::of_path(path).unwrap(), text.as_bytes()), expected);
        }
    }
}
