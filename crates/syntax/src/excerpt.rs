//! Cuts a failing test down to the code that a user would write to see the same failure.

use std::collections::BTreeSet;

use crate::captures::Capture;
use crate::language::ExampleStyle;
use crate::{Item, ItemKind, Language, Outline, Role, Span, examples, hide, lines};

#[derive(Debug, Default)]
pub struct Excerpt {
    pub imports: Vec<String>,
    /// The definitions from the test's file that the steps use.
    pub helpers: Vec<String>,
    /// What the test's class does before each test, and its members that the steps use.
    pub members: Vec<String>,
    /// The test's class's header, if the steps need the class.
    pub class: Option<String>,
    /// The test's parameters.
    pub inputs: Vec<String>,
    pub steps: Vec<String>,
    /// The test's attributes, which can say what it expects.
    pub attributes: String,
}

/// The test at `names`, up to the first of `failing_lines` that lies in it.
pub fn excerpt(
    language: &'static Language,
    text: &[u8],
    names: &[String],
    failing_lines: &[usize],
) -> Option<Excerpt> {
    let outline = Outline::read(language, text)?;
    let mut scopes = outline.path(names);
    let test = scopes.pop()?;
    scopes.insert(0, &outline.root);
    let render = |span: &Span| {
        let width = lines::indentation(text, span.start).len();
        String::from_utf8_lossy(&lines::dedent(&text[span.clone()], width)).replace("\r\n", "\n")
    };
    if test.kind != ItemKind::Function {
        return None;
    }

    // Where a body is one expression, its parts are no statements.
    let is_expression = test.children.is_empty()
        || test.children.windows(2).any(|it| {
            lines::number(text, it[0].span.end) == lines::number(text, it[1].span.start)
                && !text[it[0].span.start..it[1].span.start].contains(&b';')
        });
    let whole = Item { span: test.body.clone().unwrap_or(test.definition.clone()), ..test.clone() };
    let steps = if is_expression { vec![&whole] } else { slice(&outline, test, failing_lines) };
    let parameters = outline.marked(Capture::Parameter, &test.definition);
    let parameters =
        parameters.filter(|name| test.body.as_ref().is_some_and(|body| name.end <= body.start));
    let inputs: Vec<String> = parameters.map(&render).collect();
    let mut wanted: BTreeSet<&[u8]> =
        steps.iter().flat_map(|step| outline.references(&step.span)).collect();
    let local: BTreeSet<&[u8]> =
        outline.marked(Capture::Variable, &test.span).map(|v| &text[v.clone()]).collect();
    wanted.retain(|name| !local.contains(name));

    // In a language with classes, the steps reach the class's members through a parameter.
    let class = scopes.last().filter(|_| scopes.len() > 1 && !language.manifest.inline_tests);
    let class = class.filter(|_| inputs.first().is_some_and(|it| wanted.contains(it.as_bytes())));
    let mut chosen: Vec<(&Item, bool)> = Vec::new();
    let mut words: BTreeSet<&[u8]> =
        steps.iter().flat_map(|it| lines::words(&text[it.span.clone()])).collect();
    loop {
        let items =
            scopes.iter().flat_map(|scope| scope.children.iter().map(move |item| (*scope, item)));
        let next = items.filter(|(_, item)| item.span != test.span).find_map(|(scope, item)| {
            let is_member = class.is_some_and(|class| class.span == scope.span);
            let is_test_code = !language.manifest.inline_tests
                || item.role == Role::TestOnly
                || scopes
                    .iter()
                    .any(|it| it.role == Role::TestOnly && crate::encloses(&it.span, &item.span))
                || outline.root.children.iter().all(|it| it.role != Role::TestOnly)
                    && scope.children.iter().any(|it| it.role == Role::Test);
            let is_used = match is_member {
                true => {
                    words.contains(&*item.name)
                        || language.manifest.implicit_members.is_match(&item.name)
                }
                false => wanted.contains(&*item.name),
            };
            let is_new = chosen.iter().all(|(it, _)| it.span != item.span);
            let is_helper = matches!(
                item.kind,
                ItemKind::Function | ItemKind::Container | ItemKind::Definition
            ) && !item.holds_tests()
                && !crate::encloses(&item.span, &test.span);
            let sets_up =
                !item.holds_tests() && language.manifest.set_up.is_match(item.header(text));
            (is_new && (sets_up || is_used && is_helper && is_test_code))
                .then_some((item, is_member))
        });
        let Some((item, is_member)) = next else { break };
        wanted.extend(outline.references(&item.span));
        words.extend(lines::words(&text[item.span.clone()]));
        chosen.push((item, is_member));
    }
    chosen.sort_by_key(|(item, _)| item.span.start);
    let header = class.and_then(|class| {
        Some(
            class.definition.start
                ..lines::end(text, class.definition.start).min(class.body.as_ref()?.start),
        )
    });
    wanted.extend(header.iter().flat_map(|header| outline.references(header)));

    // The imports of a source file are the library's own business.
    let is_test_scope = |scope: &&&Item| {
        !language.manifest.inline_tests
            || scope.role == Role::TestOnly
            || scope.children.iter().any(|it| it.role == Role::Test)
    };
    let imports = scopes.iter().filter(is_test_scope).flat_map(|scope| &scope.children);
    // An import under a condition is for some other way to build.
    let is_conditional = |item: &Item| {
        let attributes = &text[item.span.start..item.definition.start];
        item.role == Role::Ordinary
            && !attributes.is_empty()
            && lines::words(attributes).all(|it| it != b"not")
    };
    let imports = imports.filter(|item| item.kind == ItemKind::Import && !is_conditional(item));
    let imports = imports.filter_map(|import| needed_import(&outline, import, &wanted));
    let defined =
        |members| chosen.iter().filter(move |it| it.1 == members).map(|it| render(&it.0.span));
    Some(Excerpt {
        imports: imports.collect(),
        helpers: defined(false).collect(),
        members: defined(true).collect(),
        class: class.zip(header).map(|(class, header)| {
            render(&header).trim_end().replacen(
                &*String::from_utf8_lossy(&class.name),
                "Example",
                1,
            )
        }),
        inputs: inputs
            .into_iter()
            .skip(usize::from(scopes.len() > 1 && !language.manifest.inline_tests))
            .collect(),
        steps: steps
            .iter()
            .map(|step| without_name(render(&step.span), step, test))
            .chain(expected_output(text, test).filter(|_| !is_expression).map(|it| render(&it)))
            .collect(),
        attributes: render(&(test.span.start..test.definition.start)),
    })
}

/// The comment that ends one of Go's examples, which is all that it checks.
fn expected_output(text: &[u8], test: &Item) -> Option<Span> {
    let end = test.definition.end;
    let opens = |at: &usize| {
        let starts = [&b"// Output:"[..], b"// Unordered output:"];
        starts.iter().any(|it| text[*at..].starts_with(it))
    };
    let start = (test.children.last()?.span.end..end).find(opens)?;
    let comment = text[start..end].strip_suffix(b"}")?.trim_ascii_end();
    Some(start..start + comment.len())
}

/// A test that is quoted whole must not show its name.
fn without_name(code: String, step: &Item, test: &Item) -> String {
    match step.span == test.definition {
        true => code.replacen(&*String::from_utf8_lossy(&test.name), "example", 1),
        false => code,
    }
}

/// The statements up to the failing one, without the earlier checks that cannot affect it.
fn slice<'a>(outline: &Outline<'_>, test: &'a Item, failing_lines: &[usize]) -> Vec<&'a Item> {
    let text = outline.text;
    let holds = |step: &Item, line: &usize| {
        (lines::number(text, step.span.start)..=lines::number(text, step.span.end)).contains(line)
    };
    let failing = failing_lines
        .iter()
        .find_map(|line| test.children.iter().position(|step| holds(step, line)));
    let Some(failing) = failing else {
        return test.children.iter().collect();
    };

    let name = |span: &Span| &text[span.clone()];
    let variables = [Capture::Variable, Capture::Parameter]
        .map(|kind| outline.marked(kind, &test.span).map(name));
    let variables: BTreeSet<&[u8]> = variables.into_iter().flatten().collect();
    let mut needed: BTreeSet<&[u8]> = outline.references(&test.children[failing].span).collect();
    let mut steps = vec![&test.children[failing]];
    for step in test.children[..failing].iter().rev() {
        let is_check =
            outline.marked(Capture::Assertion, &step.span).any(|it| it.start == step.span.start);
        let mut names = outline.references(&step.span);
        let is_declaration =
            outline.marked(Capture::Declaration, &step.span).any(|it| *it == step.span);
        let declared = outline.marked(Capture::Variable, &step.span).filter(|_| is_declaration);
        let declared: Vec<&[u8]> = declared.map(name).collect();
        let keep = if let [own] = declared[..] {
            let sources: Vec<_> = names.filter(|it| variables.contains(it)).collect();
            let is_needed = needed.contains(own) || sources.iter().any(|it| needed.contains(it));
            // An earlier variable of the same name counts only if this one is made from it.
            needed.remove(own);
            if is_needed {
                needed.extend(sources.iter().filter(|it| **it != own));
                needed.extend(sources.iter().filter(|it| **it == own).skip(1));
                steps.push(step);
            }
            continue;
        } else if is_check {
            // A call on a variable that is used later may change it.
            name(&step.span).iter().filter(|&&byte| byte == b'(').count()
                > usize::from(outline.language.manifest.typed)
                && names.any(|it| it != b"self" && variables.contains(it) && needed.contains(it))
        } else if matches!(step.kind, ItemKind::Function | ItemKind::Container)
            && step.span == step.definition
        {
            needed.contains(&*step.name)
                || !step.name.iter().all(|&b| b.is_ascii_alphanumeric() || b == b'_')
        } else {
            true
        };
        if keep {
            needed.extend(outline.references(&step.span));
            steps.push(step);
        }
    }
    steps.reverse();
    steps
}

/// An import, cut down to the names in `wanted`.
fn needed_import(outline: &Outline<'_>, import: &Item, wanted: &BTreeSet<&[u8]>) -> Option<String> {
    let text = outline.text;
    let whole = &text[import.definition.clone()];
    let all: Vec<_> = outline.bindings_of(import).collect();
    let used = all.iter().filter(|(name, _)| wanted.contains(&text[name.clone()]));
    let used: Vec<&[u8]> = used.map(|(_, entry)| &text[entry.clone()]).collect();
    let cut = match (all.first(), all.last()) {
        _ if outline.language.manifest.private_import.is_match(whole) => return None,
        (Some(_), _) if used.is_empty() => return None,
        // Where the module is named last, the names before it can have any shape.
        (_, Some((_, last)))
            if text[last.end..import.definition.end].iter().any(|it| b"\"'".contains(it)) =>
        {
            whole.to_vec()
        }
        (Some((_, first)), Some((_, last)))
            if whole.iter().filter(|&&byte| byte == b'{').count() <= 1 =>
        {
            let (head, tail) = (
                &text[import.definition.start..first.start],
                &text[last.end..import.definition.end],
            );
            let head = if head.contains(&b'\n') {
                head[..lines::end(head, 0)].trim_ascii_end()
            } else {
                head
            };
            let tail = &tail[tail.iter().rposition(|byte| b")}".contains(byte)).unwrap_or(0)..];
            // One name needs no brackets.
            match head.split_last() {
                Some((b'(' | b'{', head)) if used.len() == 1 && !tail.is_empty() => {
                    [head, used[0], &tail[1..]].concat()
                }
                _ if !whole.contains(&b',') && whole.contains(&b'\n') => {
                    [head, b"\n\t", &used.join(&b"\n\t"[..]), b"\n", tail].concat()
                }
                _ => [head, &used.join(&b", "[..]), tail].concat(),
            }
        }
        _ => whole.to_vec(),
    };
    Some(String::from_utf8_lossy(&cut).replace("\r\n", "\n"))
}

/// The code of an example in documentation.
pub fn example_excerpt(
    language: &'static Language,
    text: &[u8],
    names: &[String],
    line: usize,
) -> Option<Excerpt> {
    let outline = Outline::read(language, text)?;
    let is_fenced = language.manifest.examples == ExampleStyle::Fenced;
    let mut steps = Vec::new();
    for (_, example) in hide::examples_at(&outline, names, line) {
        let all = lines::spans(text, &example);
        let code = all
            .iter()
            .skip(usize::from(is_fenced))
            .take(all.len().saturating_sub(2 * usize::from(is_fenced)));
        steps.extend(code.map(|line| {
            let line = String::from_utf8_lossy(examples::prose(&text[line.clone()])).into_owned();
            // rustdoc runs these lines and does not show them.
            let shown =
                line.strip_prefix("# ").or((line == "#").then_some("")).filter(|_| is_fenced);
            shown.unwrap_or(&line).to_owned()
        }));
    }
    (!steps.is_empty()).then(|| Excerpt { steps, ..Excerpt::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn example_in_go_keeps_its_output() {
        let test = "package p\n\nfunc ExampleF() {\n\tF()\n\n\t// Output:\n\t// 1\n}\n";
        let found =
            excerpt(Language::named("go").unwrap(), test.as_bytes(), &["ExampleF".into()], &[]);
        assert_eq!(found.unwrap().steps, ["F()", "// Output:\n// 1"]);
    }

    #[test]
    fn steps_are_those_that_the_failing_one_depends_on() {
        let test = "#[test]\nfn t() {\nlet a = f(1);\nlet b = f(2);\nlet ref a = f(3);\n\
                    let a = g(a);\nassert!(b);\nassert!(a);\nassert!(c);\n}";
        let found = excerpt(Language::named("rust").unwrap(), test.as_bytes(), &["t".into()], &[8]);
        assert_eq!(found.unwrap().steps, ["let ref a = f(3);", "let a = g(a);", "assert!(a);"]);
    }
}
