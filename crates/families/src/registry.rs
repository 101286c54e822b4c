//! The list of the families.

use swemill_task::{BadInput, FamilyName, refuse};

use crate::inputs::Registration;
use crate::{build, combine, feature, functions, history, mirror, mutate, ripple, write_tests};

/// The cheapest comes first, so that a run soon has tasks.
pub const FAMILIES: &[&Registration] = &[
    &mutate::MUTATE,
    &functions::MODIFY,
    &functions::REWRITE,
    // It takes the bugs of the two before it.
    &combine::COMBINE,
    &ripple::RIPPLE,
    &build::BUILD,
    &feature::FEATURE,
    &history::HISTORY,
    // It leaves out the changes that the one before it has taken.
    &mirror::MIRROR,
    &history::RELEASE,
    &write_tests::WRITE_TESTS,
];

/// The family that a user has named.
pub fn find(text: &str) -> Result<&'static Registration, BadInput> {
    let name = text.parse::<FamilyName>().ok();
    let Some(found) = FAMILIES.iter().find(|family| Some(&family.name) == name.as_ref()) else {
        let names = Vec::from_iter(FAMILIES.iter().map(|family| family.name.as_str()));
        refuse!("`{text:.40}` is not one of: {}", names.join(", "));
    };
    Ok(found)
}
