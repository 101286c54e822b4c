//! The sections of a test of Catch2 or doctest. Each is run by itself, with the code around it.

use super::brackets::Brackets;
use crate::{Edit, Language, Span, lines, tokens};

const MACROS: [&str; 2] = ["SECTION", "SUBCASE"];

/// `text` without the sections in `test` that have no part in the case with the id `id`, which names
/// its sections between slashes. It stays whole if the id names none of them.
pub fn with_own_sections(language: &Language, text: &[u8], test: &Span, id: &str) -> Vec<u8> {
    let code = Brackets::new(text, tokens(language, text));
    let section = |at: usize| {
        let body = code.partner.get(at + 1).filter(|_| code.word(at + 1) == "(")? + 1;
        let is_block = code.word(body) == "{" && body > at + 3 && code.is_opening(body);
        let title = is_block.then(|| code.span(&(at + 2..body - 1)))?;
        let title = String::from_utf8_lossy(&text[title]);
        let title =
            title.strip_prefix('"')?.strip_suffix('"')?.replace("\\\"", "\"").replace("\\\\", "\\");
        let is_own = format!("{id}/").contains(&format!("/{}/", title.trim()));
        Some((code.span(&(at..code.partner[body] + 1)), is_own))
    };
    let starts = code.run(test).filter(|at| MACROS.contains(&code.word(*at)));
    let (own, others): (Vec<_>, Vec<_>) = starts.filter_map(section).partition(|it| it.1);
    let (mut edits, mut end) = (Vec::new(), 0);
    for (span, _) in others.iter().filter(|_| !own.is_empty()) {
        let whole = lines::whole(text, span, &language.manifest.comment);
        if let Some(whole) = whole.filter(|it| it.start >= end) {
            let next = lines::end(text, whole.end);
            end = if text[whole.end..next].trim_ascii().is_empty() { next } else { whole.end };
            edits.push(Edit::remove(whole.start..end));
        }
    }
    Edit::apply_all(edits, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sections_that_the_id_names_stay() {
        let text = "TEST_CASE(\"t\") {\n  int a = 1;\n  SECTION(\"one\") {\n    SECTION(\"x\") { f(a); }\n  }\n\n  \
                    SECTION(\"two\") {\n    SECTION(\"y\") { g(a); }\n    SECTION(\"z\") { h(a); }\n  }\n}\n";
        let cut = |id| {
            let language = Language::named("cpp").unwrap();
            String::from_utf8(with_own_sections(language, text.as_bytes(), &(0..text.len()), id))
                .unwrap()
        };
        assert_eq!(
            cut("all::t/two/z"),
            "TEST_CASE(\"t\") {\n  int a = 1;\n  SECTION(\"two\") {\n    SECTION(\"z\") { h(a); }\n  }\n}\n"
        );
        assert_eq!(cut("all::t"), text);
    }
}
