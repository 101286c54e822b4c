//! Splits the change to a file that holds both source and tests.

use swemill_syntax::{Language, Outline, Span, hunks, lines, overlaps, splice_tests};

/// The old text with the fix, and the old text with the change to the tests.
pub fn split(language: &'static Language, old: &[u8], new: &[u8]) -> Option<[Vec<u8>; 2]> {
    let (before, after) = (Outline::read(language, old)?, Outline::read(language, new)?);
    if tests_of(&before) == tests_of(&after) {
        return None;
    }
    let by_lines = by_lines(&before, &after);
    let holds = |text: &[u8], like: &Outline<'_>| {
        Outline::read(language, text).is_some_and(|it| {
            tests_of(&it) == tests_of(like) && (it.is_whole || !before.is_whole || !after.is_whole)
        })
    };
    if holds(&by_lines[0], &before) && holds(&by_lines[1], &after) {
        return Some(by_lines);
    }
    // The diff has paired a line of a test with one of the source.
    Some([
        splice_tests(language, new, old, false)?.text,
        splice_tests(language, old, new, false)?.text,
    ])
}

fn tests_of<'a>(outline: &Outline<'a>) -> Vec<&'a [u8]> {
    outline.test_spans().into_iter().map(|span| &outline.text[span]).collect()
}

/// Each changed line goes to one part, so that the two together give the new text.
fn by_lines(old: &Outline<'_>, new: &Outline<'_>) -> [Vec<u8>; 2] {
    let (old_tests, new_tests) = (old.test_spans(), new.test_spans());
    let (mut parts, mut at) = ([Vec::new(), Vec::new()], 0);
    for hunk in hunks(old.text, new.text) {
        let (removed, added) =
            (sorted(old.text, &hunk.old, &old_tests), sorted(new.text, &hunk.new, &new_tests));
        for (part, takes_tests) in parts.iter_mut().zip([false, true]) {
            part.extend(&old.text[at..hunk.old.start]);
            let kept = removed.iter().filter(|it| it.0 != takes_tests);
            let taken = added.iter().filter(|it| it.0 == takes_tests);
            let mut both = Vec::from_iter(kept.chain(taken));
            let tests_lead = added
                .first()
                .filter(|_| added.iter().any(|it| !it.0))
                .or(removed.first())
                .is_some_and(|it| it.0);
            both.sort_by_key(|it| it.0 != tests_lead);
            part.extend(both.into_iter().flat_map(|it| it.1));
        }
        at = hunk.old.end;
    }
    parts.iter_mut().for_each(|part| part.extend(&old.text[at..]));
    parts
}

/// The lines of `span`, each with whether it belongs to a test. A blank one goes with the next.
fn sorted<'a>(text: &'a [u8], span: &Span, tests: &[Span]) -> Vec<(bool, &'a [u8])> {
    let is_test = |line: &Span| tests.iter().any(|it| overlaps(it, line));
    let all = lines::spans(text, span);
    let mut next =
        all.iter().rfind(|it| !lines::is_blank(&text[(*it).clone()])).is_some_and(is_test);
    let mut sorted = Vec::new();
    for line in all.into_iter().rev() {
        let is_remark = lines::is_blank(&text[line.clone()]);
        next = is_test(&line) || is_remark && next;
        sorted.push((next, &text[line]));
    }
    sorted.reverse();
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn function_and_tests_that_are_added_in_one_hunk_are_told_apart() {
        let (old, fix) = ("fn a() {}\n", "\nfn b() {\n    a()\n}\n");
        let tests =
            "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {\n        b()\n    }\n}\n";
        let rust = Language::named("rust").unwrap();
        let parts = split(rust, old.as_bytes(), [old, fix, tests].concat().as_bytes()).unwrap();
        assert_eq!(
            parts.map(|it| String::from_utf8(it).unwrap()),
            [[old, fix].concat(), [old, tests].concat()]
        );
        assert_eq!(
            split(rust, [old, tests].concat().as_bytes(), [old, fix, tests].concat().as_bytes()),
            None
        );
    }
}
