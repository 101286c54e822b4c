//! Takes declarations out of a file, with the entries, branches and imports that named them.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::declarations::{DeclarationKind, Declarations, Mention, Piece};
use crate::hide::{entry_removal, without_idle_imports};
use crate::{Edit, Language, Span, lines};

/// What is to go from one version of a file.
pub trait Doomed {
    /// `key` is [`Declarations::key`].
    fn has_declaration(&self, key: &[u8]) -> bool;

    /// Whether a mention names something that goes.
    fn is_named_by(&self, file: &Declarations, text: &[u8], mention: &Mention) -> bool;
}

/// The file without what is doomed, and without the imports that only that used.
pub fn take_out(language: &'static Language, text: &[u8], doomed: &dyn Doomed) -> Vec<u8> {
    let Some(file) = Declarations::read(language, text) else { return text.to_vec() };
    let is_doomed = |at: usize| doomed.has_declaration(&file.key(at, text));
    let mut now = Edit::apply_all(removals(language, &file, text, &is_doomed), text);
    // Whether an entry is its list's last depends on those that have gone before it.
    while let Some(edit) = next_piece(language, &now, doomed) {
        let shorter = edit.apply(&now);
        if shorter.len() >= now.len() {
            break;
        }
        now = shorter;
    }
    without_lone_braces(text, without_idle_imports(language, text, now))
}

/// Rust's formatter writes `a::b` for `a::{b}`.
fn without_lone_braces(before: &[u8], text: Vec<u8>) -> Vec<u8> {
    static LONE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?m)^([ \t]*(?:pub(?:\(\w+\))? )?use [\w:]+::)\{\s*(\w+),?\s*\};").ok()
    });
    match LONE.as_ref().filter(|it| !it.is_match(before)) {
        Some(lone) => lone.replace_all(&text, &b"$1$2;"[..]).into_owned(),
        None => text,
    }
}

fn next_piece(language: &'static Language, text: &[u8], doomed: &dyn Doomed) -> Option<Edit> {
    let file = Declarations::read(language, text)?;
    let comment = &language.manifest.comment;
    let mut mentions = file.mentions.iter().filter(|it| doomed.is_named_by(&file, text, it));
    mentions.find_map(|mention| match &mention.piece {
        Some(Piece::Entry(span)) => Some(entry_removal(text, comment, span)),
        Some(Piece::Branch { span, is_first, is_last }) => {
            let whole = lines::with_comment(text, lines::whole(text, span, comment)?, comment);
            Some(Edit::remove(lines::with_gap(text, whole, *is_first, *is_last)))
        }
        None if file.all[mention.within].kind == DeclarationKind::Import => {
            removals(language, &file, text, &|at| at == mention.within).pop()
        }
        None => None,
    })
}

/// Each run of neighbours goes as one, and so does a block that would be left empty.
fn removals(
    language: &Language,
    file: &Declarations,
    text: &[u8],
    is_doomed: &dyn Fn(usize) -> bool,
) -> Vec<Edit> {
    let members =
        |parent| Vec::from_iter((0..file.all.len()).filter(|it| file.all[*it].parent == parent));
    let is_emptied = |at: usize| {
        let own = || members(Some(at));
        file.all[at].kind == DeclarationKind::Holder
            && file.all[at].name.is_empty()
            && !own().is_empty()
            && own().into_iter().all(is_doomed)
    };
    let goes = Vec::from_iter((0..file.all.len()).map(|at| is_doomed(at) || is_emptied(at)));
    let is_kept_holder = |at: &usize| {
        file.all[*at].kind == DeclarationKind::Holder && file.lineage(*at).all(|it| !goes[it])
    };
    let mut edits = Vec::new();
    for parent in [None].into_iter().chain((0..file.all.len()).filter(is_kept_holder).map(Some)) {
        let members = members(parent);
        let runs = Vec::from_iter(members.chunk_by(|a, b| goes[*a] == goes[*b]));
        for (index, run) in runs.iter().enumerate().filter(|(_, run)| goes[run[0]]) {
            let span: Span = file.all[run[0]].span.start..file.all[run[run.len() - 1]].span.end;
            let opens = index == 0
                && match parent {
                    Some(parent) => file.all[parent].docstring.is_none(),
                    None => lines::is_blank(&text[..span.start]),
                };
            let closes = index + 1 == runs.len();
            let filler = language
                .manifest
                .empty_body
                .as_ref()
                .filter(|_| opens && closes && parent.is_some());
            edits.push(match (filler, lines::whole(text, &span, &language.manifest.comment)) {
                (Some(filler), _) => Edit::replace(span, filler),
                (None, Some(whole)) => Edit::remove(lines::with_gap(text, whole, opens, closes)),
                (None, None) => Edit::remove(span),
            });
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Names(&'static [&'static str]);

    impl Doomed for Names {
        fn has_declaration(&self, key: &[u8]) -> bool {
            self.0.iter().any(|it| key.split(|it| *it == 0).next() == Some(it.as_bytes()))
        }

        fn is_named_by(&self, _: &Declarations, text: &[u8], mention: &Mention) -> bool {
            self.0.iter().any(|it| *it.as_bytes() == text[mention.span.clone()])
        }
    }

    fn without(path: &str, text: &str, names: &'static [&'static str]) -> String {
        String::from_utf8(take_out(
            Language::of_path(path).unwrap(),
            text.as_bytes(),
            &Names(names),
        ))
        .unwrap()
    }

    #[test]
    fn python_loses_a_class_with_its_export_its_branch_and_its_imports() {
        let before = "import os\nimport re\nfrom .units import Mile, Yard\n\n__all__ = [\"Mile\", \"Span\", \"show\"]\n\n\n\
            # A stretch of time.\n@register\nclass Span:\n    form = re.compile('a')\n\n\n\
            def show(it):\n    if isinstance(it, Span):\n        return 1\n    if not isinstance(it, Mile):\n        return Yard\n    return os.sep\n";
        let after = "import os\nfrom .units import Yard\n\n__all__ = [\"show\"]\n\n\n\
            def show(it):\n    if not isinstance(it, Mile):\n        return Yard\n    return os.sep\n";
        assert_eq!(without("a.py", before, &["Span", "Mile"]), after);
    }

    #[test]
    fn module_of_an_import_is_told_from_a_function_with_its_name() {
        for (path, text) in [
            ("a.py", "from .fill import fill\n"),
            ("a.js", "export { fill } from './fill.js';"),
            ("a.rs", "pub use fill::fill;"),
        ] {
            let file =
                Declarations::read(Language::of_path(path).unwrap(), text.as_bytes()).unwrap();
            assert_eq!(file.mentions.iter().filter(|it| it.is_module).count(), 1, "{text}");
        }
    }

    #[test]
    fn javascript_loses_a_method_and_the_exports_of_a_module() {
        let before = "export * from './span.js';\nexport { mile, yard } from './units';\n\nclass A {\n  one() {}\n\n  /** Two. */\n\n  two() {}\n}\n";
        let after = "export { yard } from './units';\n\nclass A {\n  one() {}\n}\n";
        assert_eq!(without("a.js", before, &["span", "mile", "two"]), after);
    }

    #[test]
    fn javascript_keeps_the_rest_of_an_import_and_knows_what_is_exported() {
        let before = "import one, { two } from './a';\nfunction own() {}\nfunction listed() {}\nexport function direct() { own(one); }\nexport { listed };\n";
        assert!(without("a.js", before, &["two"]).starts_with("import one from './a';\n"));
        let file =
            Declarations::read(Language::of_path("a.js").unwrap(), before.as_bytes()).unwrap();
        assert_eq!(
            Vec::from_iter(file.all[1..4].iter().map(|it| it.is_public)),
            [false, true, true]
        );
    }

    #[test]
    fn go_loses_a_function_with_its_case_and_its_import() {
        let before = "package a\n\nimport (\n\t\"fmt\"\n\t\"os\"\n)\n\n// Span is long.\nfunc Span() { fmt.Println() }\n\n\
            func Pick(n int) {\n\tswitch n {\n\tcase 1:\n\t\tSpan()\n\tcase 2:\n\t\tos.Exit(1)\n\t}\n}\n";
        let after = "package a\n\nimport (\n\t\"os\"\n)\n\nfunc Pick(n int) {\n\tswitch n {\n\tcase 2:\n\t\tos.Exit(1)\n\t}\n}\n";
        assert_eq!(without("a.go", before, &["Span"]), after);
    }

    #[test]
    fn rust_loses_a_block_with_its_last_method_and_keeps_its_line_ends() {
        let before = "pub use a::{One, Two};\r\n\r\npub struct S;\r\n\r\nimpl S {\r\n    /// Two.\r\n    #[inline]\r\n    pub fn two() {}\r\n}\r\n";
        assert_eq!(
            without("a.rs", before, &["two", "Two"]),
            "pub use a::One;\r\n\r\npub struct S;\r\n"
        );
    }
}
