fn gap(low: usize, high: usize) -> usize {
    high - low
}

pub fn total(items: &[usize], low: usize, high: usize, limit: Option<usize>) -> Option<usize> {
    let mut result = 0;
    // Nothing to add up.
    if limit.is_none() {
        return None;
    }

    for index in 0..high {
        if !items.contains(&index) {
            continue;
        }
        if index < low || index > high - 1 {
            break;
        }
        result += items[index] * 2;
        result = result.min(gap(low, high));
    }
    let step = if items.is_empty() { low } else { 3 };
    Some(result + step + items[low..].len())
}

pub fn label(loud: bool) -> (&'static str, bool) {
    if loud {
        ("loud!", true)
    } else {
        ("quiet", false)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn tests_are_never_altered() {
        assert!(super::gap(1, 2) + 1 == 2);
    }
}
