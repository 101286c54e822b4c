use sums::{add, half};

#[test]
fn adds_two() {
    assert_eq!(add(1, 2), 3);
}

#[test]
fn halves() {
    assert_eq!(half(2), 1);
}
