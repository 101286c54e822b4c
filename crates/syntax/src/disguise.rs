//! Rewrites a function so that it behaves as before, and holds the code of another version of itself too.

use crate::{Code, Edit, Language, Span, lines};

/// Two rewrites of `own`, each with the body from `other` in a branch that is never taken. The two
/// texts differ within one function's body, or else there are none. `number` goes into the condition.
pub fn disguises(
    language: &'static Language,
    own: &[u8],
    other: &[u8],
    number: u32,
) -> Vec<Vec<u8>> {
    let rewrite = || {
        let template = language.manifest.if_else.as_ref()?;
        let head = own.iter().zip(other).take_while(|(a, b)| a == b).count();
        let (ours, theirs) =
            (body_around(language, own, head)?, body_around(language, other, head)?);
        if ours.start != theirs.start || head < ours.start || own[ours.end..] != other[theirs.end..]
        {
            return None;
        }
        let margin = String::from_utf8_lossy(lines::indentation(own, ours.start));
        let ending = String::from_utf8_lossy(lines::ending(own));
        let step = if margin.starts_with('\t') { "\t" } else { "    " };
        let template = template.replace('\t', step).replace('\n', &format!("{ending}{margin}"));
        // Where indentation means nothing, it could only change a string of several lines.
        let line_end = format!("\n{}", if language.manifest.indented { step } else { "" });
        let indented =
            |body: &[u8]| Vec::from_iter(body.split(|it| *it == b'\n')).join(line_end.as_bytes());
        let with = |operator: &str, bodies: [&[u8]; 2]| {
            let frame =
                template.replace("CONDITION", &format!("{number} {operator} {}", number + 1));
            let bodies = bodies.into_iter().map(indented).chain([Vec::new()]);
            let parts = frame
                .split("BODY")
                .zip(bodies)
                .map(|(frame, body)| [frame.as_bytes(), &body].concat());
            Edit::replace(ours.clone(), Vec::from_iter(parts.flatten())).apply(own)
        };
        let (live, dead) = (&own[ours.clone()], &other[theirs]);
        Some(vec![with(">", [dead, live]), with("<", [live, dead])])
    };
    rewrite().unwrap_or_default()
}

/// The statements of the function that holds a byte.
fn body_around(language: &'static Language, text: &[u8], at: usize) -> Option<Span> {
    let tree = language.parse(text)?;
    let code = Code::read(language, text, &tree);
    let function = code
        .entities
        .iter()
        .find(|it| it.is_function && it.span.start <= at && at <= it.span.end)?;
    let stub = code.stub(function).filter(|it| it.text == language.manifest.stub.as_bytes())?;
    Some(stub.span)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rewrite_holds_both_bodies_and_runs_its_own() {
        let [own, other] =
            ["+", "-"].map(|it| format!("def f(a):\n    b = 1\n    return a {it} b\n"));
        let both =
            disguises(Language::of_path("a.py").unwrap(), own.as_bytes(), other.as_bytes(), 7);
        let rewrite = |operator, first, second| {
            format!("def f(a):\n    if 7 {operator} 8:\n        b = 1\n        return a {first} b\n    else:\n        b = 1\n        return a {second} b\n").into_bytes()
        };
        assert_eq!(both, [rewrite(">", "-", "+"), rewrite("<", "+", "-")]);
    }

    #[test]
    fn change_outside_any_function_has_none() {
        assert!(
            disguises(Language::of_path("a.py").unwrap(), b"A = 1\n", b"A = 2\n", 7).is_empty()
        );
    }
}
