//! Reads the result of a test off the difference from a file that its failure shows.

/// Lines that differ, after the line that both sides have before them.
#[derive(Default)]
struct Hunk<'a> {
    before: Option<&'a str>,
    removed: Vec<&'a str>,
    added: Vec<&'a str>,
}

fn hunks(message: &str) -> Vec<Hunk<'_>> {
    let is_header =
        |line: &str| ["--- ", "+++ ", "@@ "].iter().any(|it| line.trim().starts_with(it));
    let lines = Vec::from_iter(message.lines().filter(|it| !is_header(it)));
    let marked = lines.iter().filter(|it| it.trim_start().starts_with(['-', '+']));
    let Some(margin) = marked.map(|it| it.len() - it.trim_start().len()).min() else {
        return Vec::new();
    };
    let mut hunks = vec![Hunk::default()];
    for line in lines {
        let row = line.get(margin..).unwrap_or_default();
        match (row.split_at_checked(1), hunks.last_mut()) {
            (Some(("-", text)), Some(hunk)) => hunk.removed.push(text),
            (Some(("+", text)), Some(hunk)) => hunk.added.push(text),
            _ => hunks.push(Hunk { before: row.strip_prefix(' '), ..Hunk::default() }),
        }
    }
    hunks.retain(|it| !it.removed.is_empty() || !it.added.is_empty());
    hunks
}

/// `text` with the changes that `message` shows. Either side of them can be the file's.
pub(super) fn patched(text: &str, message: &str) -> Option<String> {
    let hunks = Some(hunks(message)).filter(|it| !it.is_empty())?;
    let apply = |is_reversed: bool| {
        let (mut lines, mut done) = (Vec::from_iter(text.split('\n')), 0);
        for Hunk { before, removed, added } in &hunks {
            let (old, new) = if is_reversed { (added, removed) } else { (removed, added) };
            let is_there = |at: &usize| {
                let is_same = |(own, told): (&&str, &&str)| own.trim_end() == told.trim_end();
                let follows = before.is_none_or(|it| *at > 0 && is_same((&lines[at - 1], &it)));
                follows && lines[*at..].iter().zip(old).all(is_same)
            };
            let start = (done..=lines.len().checked_sub(old.len())?).find(is_there)?;
            lines.splice(start..start + old.len(), new.iter().copied());
            done = start + new.len();
        }
        Some(lines.join("\n"))
    };
    apply(false).or_else(|| apply(true))
}

/// The same for a snapshot that is written in a test, whose lines can be indented. It gets no mark that
/// could end it.
pub(super) fn patched_literal(text: &str, message: &str) -> Option<String> {
    // The blanks before the closing quote are no line of it.
    let (text, end) = text.split_at(
        text.rfind('\n').filter(|at| text[*at..].trim().is_empty()).unwrap_or(text.len()),
    );
    let filled = text.lines().skip(1).filter(|it| !it.trim().is_empty());
    let margin = filled.map(|it| &it[..it.len() - it.trim_start().len()]).min_by_key(|it| it.len());
    let indented = format!("\n{}", margin.unwrap_or_default());
    let new = patched(&text.replace(&indented, "\n"), message)?.replace('\n', &indented);
    let is_new = |mark: &&str| new.contains(mark) && !text.contains(mark);
    ["\"", "\"#", "'", "`", "\\", "${"].iter().all(|it| !is_new(it)).then(|| new + end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_replaced_after_the_line_that_the_difference_shows_before_them() {
        let message = "differs:\n    --- golden\n    +++ run\n    @@ -1 +1 @@\n     b\n    -x\n    +y\n    +z";
        assert_eq!(patched("a\nx\nb\nx\n", message).unwrap(), "a\nx\nb\ny\nz\n");
        assert_eq!(patched("b\ny\nz", message).unwrap(), "b\nx");
        assert_eq!(patched("a\nx\n", message), None);
        assert_eq!(patched("a\n", "no difference"), None);
    }

    #[test]
    fn snapshot_in_a_test_keeps_its_margin_and_gets_no_quote() {
        let text = "\n    [\n      42,\n    ]\n  ";
        assert_eq!(patched_literal(text, " [\n-  42,\n+  43,").unwrap(), text.replace("42", "43"));
        assert_eq!(patched_literal(text, " [\n-  42,\n+  \"); exit(\""), None);
    }
}
