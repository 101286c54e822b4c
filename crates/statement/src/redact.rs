//! Takes out of what people wrote the parts that give the fix away, and those that say nothing.

use std::sync::LazyLock;

use regex::Regex;
use swemill_leak::Answer;

use crate::labels::Overlap;
use crate::markdown::{Block, HEADING, blocks, pattern};

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->"));
/// Whole lines: trailers, check lists, and what a host writes when it merges.
static BOILERPLATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^\s*(?:[a-z-]+-by:|change-id:|pr-url:|reviewed-on:|git-svn-id:|[-*] \[[ x]\]|\(cherry picked from",
        r"|merge (?:pull request #|branch|remote)|see merge request|-{5,}\s*$|#? ?conflicts:)",
    ))
});
/// Ways to look the fix up, and the words that lead to them.
static POINTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i) ?\((?:#|gh-|!)\d+\)",
        r"|(?:\b(?:this |which )?(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|see|pr)\b(?: issue)?:? *)?",
        r"(?:\[[^\]\n]*\]\(https?://\S+/(?:pull|commit|merge_requests|compare)/[^)]*\)|https?://\S+/(?:pull|commit|merge_requests|compare)/\S+)",
        r"|(?:(?m:^)[-* ]*|\b)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|refs?|pr)\b(?: issue)?:? +(?:#|gh-|https?://\S+/issues/)\d+(?:, #\d+)*[.,]?",
    ))
});
static HASH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9a-f]{7,40}\b"));
static ON_THE_FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[#* ]*(?:the |my |a )?(?:(?:proposed|suggested|possible|potential) )?(?:fix|patch|root cause|implementation(?: details)?|how to fix(?: it)?|checklist|test plan)[*: ]*$",
    )
});
static DIFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^(?:@@ -\d+(?:,\d+)? \+\d|diff --git )|\A\s*(?:```|~~~)+ ?patch")
});

pub(crate) struct Redacted {
    pub text: String,
    /// Whether it had some of the fix in it.
    pub had_fix: bool,
}

pub(crate) fn redact(text: &str, commit: &str, answer: &Answer, overlap: &Overlap) -> Redacted {
    let text = COMMENT.replace_all(text, "").replace("\r\n", "\n");
    let (mut kept, mut had_fix, mut is_skipping) = (String::new(), false, false);
    for Block { text, is_code } in blocks(&text) {
        if !is_code && HEADING.is_match(text.trim()) {
            is_skipping = ON_THE_FIX.is_match(text.trim());
        }
        // A diff can also be one of expected and actual output.
        let is_fix = overlap.makes_up(text) && (is_code || text.starts_with("    "))
            || DIFF.is_match(text) && overlap.is_in(text);
        if is_skipping || is_fix {
            had_fix |= is_fix || answer.quotes(text);
            continue;
        }
        let mut block = String::new();
        for line in text.split_inclusive('\n').filter(|line| is_code || !BOILERPLATE.is_match(line))
        {
            let bare = if is_code { line.into() } else { POINTER.replace_all(line, "") };
            let bare = HASH.replace_all(&bare, |it: &regex::Captures<'_>| {
                if commit.starts_with(&it[0]) { String::new() } else { it[0].to_owned() }
            });
            let bare = answer.without_secrets(&bare);
            had_fix |= answer.quotes(&bare);
            let is_emptied = bare != line && !bare.contains(char::is_alphanumeric);
            block.extend((!is_emptied && !answer.quotes(&bare)).then_some(bare));
        }
        // A line of the fix can be wrapped over several.
        had_fix |= answer.quotes(&block);
        kept.extend((!answer.quotes(&block)).then_some(block));
    }
    while kept.contains("\n\n\n\n") {
        kept = kept.replace("\n\n\n\n", "\n\n");
    }
    Redacted { text: kept.trim().to_owned(), had_fix }
}

#[cfg(test)]
mod tests {
    use swemill_task::{InMemory, Tree};

    use super::*;

    #[test]
    fn report_keeps_its_symptom_and_loses_the_fix_and_the_ways_to_it() {
        let tree = |text: &str| {
            let mut tree = Tree::default();
            tree.write("a.py", text.into());
            tree
        };
        let (broken, fixed) =
            ("return total / count", "return total / count if count else default_value");
        let mut answer =
            Answer::of_change(&tree(broken), &tree(fixed), &tree(broken), &InMemory).unwrap();
        answer.keep_secret(["test_empty".to_owned()]);
        let text = format!(
            "Mean crashes (#4)\r\n<!-- Say what\nhappens -->\n```\n  {broken}\nZeroDivisionError in test_empty\n```\n\
             Done in abc1234, https://host.test/a/b/pull/5\n\nFixes #3.\n```diff\n@@ -1 +1 @@\n+{fixed}\n```\n\
             ## Suggested fix\nCheck for zero.\n## Version\n2.1\n\nSigned-off-by: someone\n"
        );
        let redacted = redact(&text, "abc1234def", &answer, &Overlap::new(fixed, broken));
        let expected = format!(
            "Mean crashes\n\n```\n  {broken}\nZeroDivisionError in example\n```\nDone in , \n\n## Version\n2.1"
        );
        assert_eq!((redacted.text, redacted.had_fix), (expected, true));
    }
}
