//! Says what an example is about, in the library's public names.

use swemill_syntax::Span;
use swemill_syntax::lines::words;
use swemill_task::{Claim, Relation};

use crate::code::{Code, STRING_BREAK};
use crate::draft::{Draft, Listing};
use crate::names::{FUNCTIONS, outcome_of, references};
use crate::project::{Project, Vocabulary};
use crate::step::{Place, Source, Step};

/// In bytes. A longer expression reads better in the script than in a sentence.
const LONGEST: usize = 100;
/// They say nothing about a library that has them too.
const COMMON: [&str; 13] = [
    "new",
    "from",
    "default",
    "len",
    "get",
    "main",
    "toString",
    "to_string",
    "String",
    "Error",
    "unwrap",
    "join",
    "format",
];

/// The methods of these belong to a language, even where a library has a function of the same name.
const BUILT_IN: [&str; 11] = [
    "Array",
    "Arrays",
    "Collections",
    "Date",
    "JSON",
    "Math",
    "Number",
    "Object",
    "Objects",
    "Promise",
    "Reflect",
];

/// An expression as one line.
fn joined(text: &str) -> String {
    let mut line = String::new();
    for part in text.lines().map(str::trim) {
        let closes = part.starts_with([')', ']', '}']);
        line.truncate(if closes { line.trim_end_matches(',').len() } else { line.len() });
        let is_tight =
            line.is_empty() || line.ends_with(['(', '[', '.']) || part.starts_with([')', ']', '.']);
        line += &format!("{}{part}", if is_tight { "" } else { " " });
    }
    line
}

/// Whether an expression means the same beside any operator, with no brackets around it.
fn binds_tightly(value: &Code) -> bool {
    const LOOSE: [&str; 11] = [
        "operator",
        "binary",
        "unary",
        "conditional",
        "ternary",
        "await",
        "cast",
        "as_expression",
        "range",
        "reference_expression",
        "expression_list",
    ];
    !LOOSE.iter().any(|it| value.kind().contains(it))
}

/// Whether a name is all of `code`, or all of an argument or an element.
fn stands_free(code: &Code, name: &Code) -> bool {
    name.span() == code.span()
        || ["(", "[", "{", ",", "=", ":"].contains(&name.before())
            && name.after().starts_with([')', ']', '}', ','])
}

/// The edit that writes a plain text for a name that is all of a template's `${…}`.
fn in_template(name: &Code, value: &str) -> Option<(Span, String)> {
    let place = name.parent().filter(|it| it.kind() == "template_substitution")?;
    let text = name.parse_expression(value).filter(|it| it.kind() == "string")?;
    let is_plain = !text.raw().contains(['`', '$', '{', '\\']);
    is_plain.then(|| (place.span(), text.content().to_owned()))
}

/// An expression with the values of its variables written in, and whether any variable is left.
fn expanded(listing: &Listing, like: &Code, text: &str, before: usize) -> (String, bool) {
    let Some(code) = like.parse_expression(text) else { return (text.to_owned(), false) };
    let mut edits = Vec::new();
    for name in references(&code) {
        let defines = |at: &usize| listing.0[*at].defines.iter().any(|it| it == name.raw());
        let Some(at) = (0..before).rev().find(defines).filter(|at| !listing.0[*at].is_import())
        else {
            continue;
        };
        let is_changed = listing.0[at + 1..listing.0.len() - 1]
            .iter()
            .any(|it| it.uses.contains(name.raw()) && (it.defines.is_empty() || it.has_function()));
        // An object that another step has got can be what that step has made of it.
        let is_object =
            |it: &Code| binds_tightly(it) && !it.is_string() && !it.children().is_empty();
        let has_got = |step: &Step| {
            step.uses.contains(name.raw()) && step.value.as_ref().is_none_or(|it| it.text() != text)
        };
        let is_changed = is_changed
            || listing.0[at].value.as_ref().is_some_and(is_object)
                && listing.0[at + 1..before].iter().any(has_got);
        let is_unpacked =
            listing.0[at].defines.iter().filter(|it| *it != "_" && !it.starts_with("err")).count()
                > 1;
        let value = listing.0[at].value.as_ref().filter(|it| {
            !it.is(FUNCTIONS) && !listing.0[at].is_late() && !is_changed && !is_unpacked
        });
        // A text has no address.
        let is_pointed_at = name.language() == "go" && name.before() == "&";
        let inner = value
            .filter(|it| !is_pointed_at || it.kind() == "composite_literal")
            .map(|it| expanded(listing, like, &it.text(), at))
            .filter(|it| it.1 && it.0.len() <= LONGEST);
        let Some((inner, _)) = inner else { return (text.to_owned(), false) };
        let is_bare = value.is_some_and(binds_tightly) || stands_free(&code, &name);
        edits.push(match in_template(&name, &inner) {
            Some(edit) => edit,
            None => (name.span(), if is_bare { inner } else { format!("({inner})") }),
        });
    }
    let whole = joined(&code.edited(code.span(), edits));
    match whole.len() <= LONGEST && !whole.contains(['\n', STRING_BREAK]) {
        true => (whole, true),
        false => (text.to_owned(), false),
    }
}

/// A use of the library.
struct Use {
    name: String,
    inputs: Vec<String>,
    /// The lowest is the one that the example is about.
    rank: (bool, usize),
}

/// The type that a method belongs to: the one that its object was made from, or else the only one.
fn class<'l>(listing: &'l Listing, vocabulary: &Vocabulary, method: &Code) -> Option<&'l String> {
    let is_class = |it: &&String| {
        it.starts_with(char::is_uppercase) && it.contains(char::is_lowercase) && vocabulary.has(it)
    };
    let named = listing.0.iter().filter(|it| it.source == Source::Library && !it.text.is_empty());
    let classes = Vec::from_iter(named.flat_map(|it| &it.defines).filter(is_class));
    let first = |code: &Code| code.tokens().into_iter().find(|it| it.kind().contains("identifier"));
    let member = method.parent()?;
    // Nothing tells what another method has returned.
    let is_other_method =
        |it: &Code| it != method && it.before() == "." && it.after().starts_with('(');
    if member.tokens().iter().any(is_other_method) {
        return None;
    }
    let object = first(&member)?;
    let step = listing.0.iter().rfind(|it| !it.is_import() && it.defines == [object.raw()]);
    let maker = step.and_then(|it| first(it.value.as_ref()?)).unwrap_or(object);
    let only = classes.first().filter(|_| classes.len() == 1);
    classes.iter().find(|it| **it == maker.raw()).or(only).copied()
}

/// Whether it stands in the branch that `if (true)` or `if (false)` rules out. An example has those where
/// a value has taken the place of a parameter.
fn is_never_run(code: &Code) -> bool {
    code.ancestors().any(|choice| {
        let condition = choice.text_of("condition").to_lowercase();
        let skipped = match condition.trim_matches(['(', ')', ' ']) {
            "true" => "alternative",
            "false" => "consequence",
            _ => return false,
        };
        choice.fields(skipped).iter().any(|it| it.holds(code))
    })
}

/// The library's names that `code` calls. In the checked expression the outermost says most, and aside from
/// it, the one that the fewest tests use.
fn uses(project: &Project<'_>, listing: &Listing, code: &Code, is_aside: bool) -> Vec<Use> {
    let vocabulary = project.vocabulary;
    let import = |name: &str| listing.0.iter().find(|it| it.defines.iter().any(|it| it == name));
    let tokens = code.tokens();
    let used = |at: usize| {
        let token = &tokens[at];
        let owner = at
            .checked_sub(2)
            .map(|it| &tokens[it])
            .filter(|_| [".", "::"].contains(&token.before()));
        let source =
            import(owner.unwrap_or(token).raw()).filter(|it| it.is_import()).map(|it| it.source);
        let is_library = match source {
            Some(source) => [Source::Library, Source::Internal].contains(&source),
            None => {
                vocabulary.has(token.raw())
                    && !COMMON.contains(&token.raw())
                    && owner.map_or(import(token.raw()).is_none(), |it| {
                        !it.is_string()
                            && (!BUILT_IN.contains(&it.raw()) || vocabulary.has(it.raw()))
                    })
            }
        };
        let is_called = token.kind().contains("identifier")
            && token.after().starts_with(['(', '!'])
            && !token.after().starts_with("!=");
        // An example can define a method that the library has too, such as a hook.
        let is_defined = token
            .parent()
            .and_then(|it| it.field("name").filter(|_| it.is(FUNCTIONS)))
            .is_some_and(|it| it.span() == token.span());
        if !is_library
            || !is_called
            || is_defined
            || vocabulary.is_aid(token.raw())
            || is_never_run(token)
        {
            return None;
        }
        let call = token.ancestors().take(3).find(|it| it.field("arguments").is_some());
        let arguments = call.map(|it| it.arguments()).unwrap_or_default();
        let is_plain = |it: &&Code| {
            it.raw().len() <= 40
                && !it.raw().contains(['\n', STRING_BREAK])
                && references(it).is_empty()
        };
        let mut inputs = Vec::from_iter(arguments.iter().filter(is_plain));
        let rarity = |it: &Code| {
            it.field("name")
                .filter(|_| it.kind() == "keyword_argument")
                .map_or(usize::MAX, |it| vocabulary.uses_in_tests(it.raw()))
        };
        inputs.sort_by_key(|it| rarity(it));
        let has_keywords = inputs.first().is_some_and(|it| rarity(it) != usize::MAX);
        inputs.retain(|it| !has_keywords || rarity(it) != usize::MAX);
        let count = inputs
            .iter()
            .map(|it| rarity(it))
            .chain([vocabulary.uses_in_tests(token.raw())])
            .min()?;
        let name = match (owner, class(listing, vocabulary, token)) {
            // In `a.b.c()`, the type of `a` does not have `c`.
            (Some(owner), _)
                if source.is_some()
                    || owner.kind().contains("identifier") && owner.before() == "." =>
            {
                format!("{}{}{}", owner.raw(), token.before(), token.raw())
            }
            (Some(_), Some(class)) => format!(
                "{class}{}{}",
                if token.language() == "rust" { "::" } else { "." },
                token.raw()
            ),
            _ => token.text(),
        };
        Some(Use {
            name,
            inputs: inputs.iter().take(2).map(|it| it.text()).collect(),
            rank: (is_aside, if is_aside { count } else { token.ancestors().count() }),
        })
    };
    (0..tokens.len()).rev().filter_map(used).collect()
}

impl Draft<'_> {
    /// Without what only a run shows.
    pub fn claim(&self, project: &Project<'_>, listing: &Listing) -> Claim {
        let Some(like) = project
            .code(&self.test.site.path)
            .or_else(|| Code::file(swemill_syntax::Language::named("python")?, "", ""))
        else {
            return self.claim.clone();
        };
        let last = listing.0.len().saturating_sub(1);
        // A function that is to raise an error is about its body.
        let statements = match like.parse_expression(&self.claim.actual) {
            Some(function) if function.is(FUNCTIONS) => function.body(),
            Some(_) => Vec::new(),
            None if self.claim.actual.is_empty() => Vec::new(),
            None => like
                .parse(&format!("{};", self.claim.actual))
                .iter()
                .flat_map(Code::statements)
                .collect(),
        };
        let inner = statements
            .into_iter()
            .rfind(|it| it.kind() != "empty_statement")
            .map(|it| outcome_of(&it));
        let actual = inner.map_or(self.claim.actual.clone(), |it| it.text());
        let (actual, is_whole) = expanded(listing, &like, &actual, last);
        let (expected, _) = expanded(listing, &like, &self.claim.expected, last);

        let checked = like.parse_expression(&actual);
        let mut found = checked.map(|it| uses(project, listing, &it, false)).unwrap_or_default();
        let has =
            |text: &str, name: &String| words(text.as_bytes()).any(|it| it == name.as_bytes());
        let only_expects = |name: &String| {
            has(&self.claim.expected, name)
                && !has(&self.claim.actual, name)
                && !listing.0[..last]
                    .iter()
                    .any(|it| it.uses.contains(name) && !it.defines.contains(name))
        };
        // What builds the expected value is not what goes wrong.
        let acts = listing
            .0
            .iter()
            .rev()
            .filter(|it| it.defines.is_empty() || !it.defines.iter().all(only_expects));
        for step in acts.filter(|it| !it.is_import()) {
            let closer = if let Place::Opening(closer) = &step.place {
                format!("\n    x\n{closer}")
            } else {
                String::new()
            };
            found.extend(
                like.parse(&format!("{}{closer}", step.text))
                    .iter()
                    .flat_map(|it| uses(project, listing, it, true)),
            );
        }
        // A type can be used through other people's code alone.
        let named =
            listing.0.iter().filter(|it| it.source == Source::Library).flat_map(|it| &it.defines);
        let named = named.filter(|it| project.vocabulary.has(it)).map(|name| Use {
            name: name.clone(),
            inputs: Vec::new(),
            rank: (true, usize::MAX),
        });
        let subject = found.into_iter().chain(named).min_by_key(|it| it.rank);
        let has_context = listing.0[..last].iter().any(|it| {
            !it.is_import() && it.defines.is_empty() || matches!(it.place, Place::Opening(_))
        });
        let one_line = |text: String| {
            Some(joined(&text))
                .filter(|it| !it.contains(STRING_BREAK) && it.len() <= LONGEST)
                .unwrap_or_default()
        };
        Claim {
            stands_alone: is_whole && !has_context && subject.as_ref().is_some_and(|it| !it.rank.0),
            actual: one_line(actual),
            expected: one_line(if self.claim.relation == Relation::Holds {
                self.claim.expected.clone()
            } else {
                expected
            }),
            subject: subject.as_ref().map(|it| it.name.clone()).unwrap_or_default(),
            inputs: subject.map(|it| it.inputs).unwrap_or_default(),
            ..self.claim.clone()
        }
    }
}
