//! Judges: several models score a statement's clarity and label the task.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::Result;
use serde_json::{Value, json};
use swemill_model::answer::{object, shortened};
use swemill_model::{Models, Request};
use swemill_task::{Combine, Judgement, Label, ModelStage, Rejected, Rejection, Vote};

/// The worst score, and the worst that is still clear.
const WORST: u8 = 3;
const CLEAR: u8 = 1;
/// The bytes of each text that a judge is shown.
const SHOWN: usize = 24_000;

/// What a judge sees.
pub struct Case {
    pub statement: String,
    pub patch: String,
    pub test_patch: String,
}

pub fn judge(models: &Models<'_>, case: &Case, combine: Combine) -> Result<Judgement> {
    let [statement, patch, test_patch] =
        [&case.statement, &case.patch, &case.test_patch].map(|it| shortened(it, SHOWN));
    let request = models.request(
        ModelStage::Judge,
        json!({ "statement": statement, "patch": patch, "test_patch": test_patch }),
    )?;
    let mut votes: Vec<Vote> = Vec::new();
    for model in models.settings.models.get(&ModelStage::Judge).into_iter().flatten() {
        // A model that is named twice is asked twice.
        let draw = votes.iter().filter(|it| it.model == model.name).count();
        let answer = models.ask(&Request { model, draw, ..request.clone() })?;
        votes.push(vote(&model.name, answer));
    }
    Ok(combined(votes, combine))
}

fn vote(model: &str, answer: Result<String, Rejected>) -> Vote {
    let blank = Vote {
        model: model.to_owned(),
        score: None,
        labels: BTreeSet::new(),
        category: None,
        difficulty: None,
        reason: String::new(),
        rejection: None,
    };
    let read = |answer: String| {
        let fields = Value::Object(object(&answer, "score")?);
        let score =
            fields["score"].as_f64().or_else(|| fields["score"].as_str()?.trim().parse().ok())?;
        let named = fields["labels"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&fields["labels"]])
            .filter_map(word::<Label>);
        Some(Vote {
            score: Some((0..=WORST).find(|it| f64::from(*it) == score)?),
            labels: named
                .filter(|it| it.is_defect())
                .chain((fields["leaks"] == true).then_some(Label::SolutionLeak))
                .collect(),
            category: word(&fields["category"]),
            difficulty: word(&fields["difficulty"]),
            reason: format!("{:.1000}", fields["reason"].as_str().unwrap_or_default()),
            ..blank.clone()
        })
    };
    let vote = answer
        .and_then(|it| read(it).ok_or(Rejection::NoAnswer.because("it has no score from 0 to 3")));
    vote.unwrap_or_else(|it| Vote {
        rejection: Some(it.reason),
        reason: it.detail,
        ..blank.clone()
    })
}

fn word<T: FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.trim().replace([' ', '-'], "_").parse().ok()
}

/// A missing answer counts as the worst score.
pub fn combined(votes: Vec<Vote>, combine: Combine) -> Judgement {
    let scores = Vec::from_iter(votes.iter().map(|it| it.score.unwrap_or(WORST)));
    let (passes, score) = (
        scores.iter().filter(|it| **it <= CLEAR).count(),
        scores.iter().map(|it| f64::from(*it)).sum::<f64>() / scores.len() as f64,
    );
    let clear = match combine {
        Combine::Consensus => passes == scores.len(),
        Combine::Majority => 2 * passes > scores.len(),
        Combine::Mean => score < f64::from(CLEAR) + 0.5,
    };
    let answered = votes.iter().filter(|it| it.score.is_some()).count();
    let is_held = |label: &Label| {
        2 * votes.iter().filter(|it| it.labels.contains(label)).count() >= answered.max(1)
    };
    let mut labels = BTreeSet::from_iter(Label::ALL.iter().copied().filter(is_held));
    labels.extend((clear && !labels.iter().any(|it| it.is_defect())).then_some(Label::Clean));
    labels.insert(if clear { Label::Clear } else { Label::Unclear });
    let categories = || votes.iter().filter_map(|it| it.category);
    let mut difficulties = Vec::from_iter(votes.iter().filter_map(|it| it.difficulty));
    difficulties.sort();
    let category =
        categories().rev().max_by_key(|it| categories().filter(|other| other == it).count());
    Judgement {
        combine,
        clear,
        score,
        labels,
        category,
        difficulty: difficulties.get(difficulties.len() / 2).copied(),
        votes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_or_unreadable_answer_is_no_pass_under_any_rule() {
        let clear = |answers: &[&str]| {
            let votes = Vec::from_iter(answers.iter().map(|it| vote("m", Ok(it.to_string()))));
            Vec::from_iter(Combine::ALL.iter().map(|it| combined(votes.clone(), *it).clear))
        };
        let (zero, one) = (r#"{"score": 0}"#, r#"{"score": "1"}"#);
        for unreadable in [
            "Clear, 0",
            r#"{"score": -1}"#,
            r#"{"score": 0.5}"#,
            r#"{"score": null}"#,
            r#"{"score": 0"#,
        ] {
            assert_eq!(clear(&[unreadable]), [false; 3]);
            assert_eq!(clear(&[zero, unreadable]), [false; 3]);
            assert_eq!(clear(&[zero, one, unreadable]), [false, true, true]);
            assert_eq!(clear(&[one, one, unreadable]), [false, true, false]);
        }
        assert_eq!(clear(&[zero, one]), [true; 3]);
    }
}
