//! Keeps an edit in the layout that a formatter would give it, so that its place does not stand out.

use crate::{Edit, Node, Span, encloses, lines};

/// The widths that formatters are set to.
const WIDTHS: [usize; 4] = [80, 88, 100, 120];

/// The least usual width that all but a few of a file's lines keep to.
pub fn line_width(text: &[u8]) -> usize {
    let over = |width: usize| {
        text.split(|it| *it == b'\n').filter(|it| it.trim_ascii_end().len() > width).count()
    };
    let allowed = text.len() / 20_000;
    WIDTHS.into_iter().find(|it| over(*it) <= allowed).unwrap_or(usize::MAX)
}

/// How long the lines of `span` would be as one line, with `edit` made in them.
fn joined_length(text: &[u8], span: &Span, edit: Option<&Edit>) -> usize {
    let (start, end) = (lines::start(text, span.start), lines::end(text, span.end));
    let own = match edit {
        Some(edit) => {
            [&text[start..edit.span.start], &edit.text, &text[edit.span.end..end]].concat()
        }
        None => text[start..end].to_vec(),
    };
    let parts = own.split(|it| *it == b'\n').map(|it| it.trim_ascii().len() + 1);
    (lines::indentation(text, start).len() + parts.sum::<usize>()).saturating_sub(3)
}

/// Whether a formatter would now join the lines of an expression around the edit, or break its line.
pub fn needs_wrapping_anew(text: &[u8], width: usize, node: Node<'_>, edit: &Edit) -> bool {
    let is_expression = |it: &Node| {
        let has_block = |lines: &[u8]| {
            lines
                .split(|it| *it == b'\n')
                .map(<[u8]>::trim_ascii_end)
                .any(|it| it.ends_with(b"{") || it.ends_with(b" do"))
        };
        let kinds = [
            "operator",
            "ary_expression",
            "parenthesized",
            "argument",
            "call",
            "conditional_expression",
        ];
        (*it == node || kinds.iter().any(|word| it.kind().contains(word)))
            && it.byte_range().len() < 2000
            && !it.kind().contains("statement")
            && !has_block(&text[it.byte_range()])
    };
    let around = std::iter::successors(Some(node), Node::parent).take_while(is_expression).take(8);
    let mut wrapped = around
        .map(|it| it.byte_range())
        .filter(|it| encloses(it, &edit.span) && text[it.clone()].contains(&b'\n'));
    let is_joined = |span: Span| {
        joined_length(text, &span, Some(edit)) <= width
            && joined_length(text, &span, None) + 2 > width
    };
    let is_one_line = !edit.text.contains(&b'\n') && !text[edit.span.clone()].contains(&b'\n');
    let grows_past = edit.text.len() > edit.span.len()
        && (width.saturating_sub(2)..)
            .contains(&joined_length(text, &edit.span, Some(edit)).saturating_sub(1));
    wrapped.any(is_joined) || is_one_line && grows_past
}

/// Replaces a node. Python's formatters put spaces around the colon of a slice whose bounds are not simple.
pub fn replacing(text: &[u8], node: Node<'_>, new: &[u8]) -> Edit {
    let plain = Edit::replace(node.byte_range(), new);
    let Some(slice) = node.parent().filter(|it| it.kind() == "slice") else { return plain };
    let whole = [
        &text[slice.start_byte()..node.start_byte()],
        new,
        &text[node.end_byte()..slice.end_byte()],
    ]
    .concat();
    let bounds = Vec::from_iter(whole.split(|it| *it == b':').map(<[u8]>::trim_ascii));
    let is_simple = |bound: &&[u8]| {
        bound
            .strip_prefix(b"-")
            .unwrap_or(bound)
            .iter()
            .all(|it| it.is_ascii_alphanumeric() || *it == b'_')
    };
    let is_written_tight = text.windows(5).any(|it| it == b"+ 1:]" || it == b"- 1:]")
        || text.windows(3).any(|it| it == b"+1:" || it == b"+1]");
    let gap: &[u8] = if bounds.iter().all(is_simple) || is_written_tight { b":" } else { b" : " };
    if bounds.len() == 2 {
        Edit::replace(slice.byte_range(), bounds.join(gap).trim_ascii())
    } else {
        plain
    }
}

#[cfg(test)]
mod tests {
    use crate::Language;
    use crate::mutate::mutants_of;

    fn edited(language: &str, text: &str) -> Vec<String> {
        let mutants = mutants_of("a", Language::named(language).unwrap(), text.as_bytes());
        let apply = |it: &swemill_task::Mutant| {
            [
                &text[..it.range.start],
                str::from_utf8(&it.replacement).unwrap(),
                &text[it.range.end..],
            ]
            .concat()
        };
        mutants.iter().map(|it| apply(&it.mutant)).collect()
    }

    #[test]
    fn edit_leaves_nothing_for_a_formatter_or_a_linter() {
        let python = "def f(a, i, self):\n    hint = self.hint\n    if i:\n        return g(hint=hint)\n    return (\n        first_of_the_long_conditions(a)\n        \
                      and second_of_the_long_conditions(a)\n        and a[:i] != a[i + 1 :]\n    )\n";
        let all = edited("python", python);
        let has = |part: &str| all.iter().any(|it| it.contains(part));
        assert!(has("a[: i + 1] != ") && has("!= a[i:]") && !has("a[:i + 1]") && !has("a[i :]"));
        assert!(
            all.iter().all(|it| it.contains("first_of") == it.contains("second_of")),
            "{all:#?}"
        );
        assert!(
            all.iter().all(|it| it.contains("hint = ") == it.contains("hint=hint")),
            "{all:#?}"
        );

        let go = edited(
            "go",
            "package a\nfunc f(a, b, c bool) int {\n\tif (a && b) || c {\n\t\treturn 1\n\t}\n\treturn g(c)\n}\n",
        );
        assert!(go.iter().any(|it| it.contains("if a && b {")), "{go:#?}");
    }
}
