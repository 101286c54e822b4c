//! The list of the families.

use swemill_task::{BadInput, FamilyName, refuse};

use crate::inputs::Registration;
use crate::{build, combine, functions, history, mirror, mutate, ripple};

/// The scarcest comes first, since what one cannot make falls to those after it.
pub const FAMILIES: &[&Registration] = &[
    &history::HISTORY,
    &build::BUILD,
    &mirror::MIRROR,
    &ripple::RIPPLE,
    &functions::REWRITE,
    &functions::MODIFY,
    // It takes the bugs of the two before it.
    &combine::COMBINE,
    &mutate::MUTATE,
];

/// The family that a user has named.
pub fn find(text: &str) -> Result<&'static Registration, BadInput> {
    let name = text.parse::<FamilyName>().ok();
    let Some(found) = FAMILIES.iter().find(|family| Some(&family.name) == name.as_ref()) else {
        let names = Vec::from_iter(FAMILIES.iter().rev().map(|family| family.name.as_str()));
        refuse!("`{text:.40}` is not one of: {}", names.join(", "));
    };
    Ok(found)
}
