//! Offsets for buffers, so that those in use at the same time do not overlap.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use melior_tosa_kernels::LINE;

pub struct Tenant {
    pub bytes: usize,
    /// The steps that need it.
    pub life: RangeInclusive<usize>,
}

/// Returns each tenant's offset, and the size of the arena. Each takes the smallest gap that it fits.
pub fn place(tenants: &[Tenant]) -> (Vec<usize>, usize) {
    let order_by = |step: fn(&RangeInclusive<usize>) -> &usize| {
        let mut order: Vec<_> = (0..tenants.len()).collect();
        order.sort_by_key(|&index| *step(&tenants[index].life));
        order.into_iter()
    };
    let length = |index: usize| tenants[index].bytes.max(1).next_multiple_of(LINE);
    let mut leaving = order_by(RangeInclusive::end).peekable();
    let (mut offsets, mut size) = (vec![0; tenants.len()], 0);
    // From start to end. The last gap is endless.
    let mut gaps = BTreeMap::from([(0, usize::MAX)]);
    for index in order_by(RangeInclusive::start) {
        while let Some(gone) =
            leaving.next_if(|&other| tenants[other].life.end() < tenants[index].life.start())
        {
            let start = offsets[gone];
            let end = offsets[gone] + length(gone);
            let end = gaps.remove(&end).unwrap_or(end);
            let before = gaps.range(..start).next_back().filter(|&(_, &reach)| reach == start);
            gaps.insert(before.map_or(start, |(&first, _)| first), end);
        }
        let fitting = gaps.iter().filter(|&(start, end)| end - start >= length(index));
        let Some((&start, &end)) = fitting.min_by_key(|&(start, end)| end - start) else {
            return (offsets, usize::MAX);
        };
        gaps.remove(&start);
        if start + length(index) < end {
            gaps.insert(start + length(index), end);
        }
        offsets[index] = start;
        size = size.max(start + length(index));
    }
    (offsets, size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tenants_that_meet_do_not_overlap() {
        // Every way to give four tenants one of three sizes and one of six lives.
        let lives = [0..=0, 0..=1, 0..=2, 1..=1, 1..=2, 2..=2];
        let tenant =
            |kind: usize| Tenant { bytes: [1, LINE + 1, 3 * LINE][kind % 3], life: lives[kind / 3].clone() };
        for number in 0..18usize.pow(4) {
            let tenants: Vec<_> = (0..4).map(|digit| tenant(number / 18usize.pow(digit) % 18)).collect();
            let (offsets, size) = place(&tenants);
            for (index, (one, &start)) in tenants.iter().zip(&offsets).enumerate() {
                assert!(start + one.bytes <= size);
                for (other, &other_start) in tenants[..index].iter().zip(&offsets) {
                    let meet = one.life.start() <= other.life.end() && other.life.start() <= one.life.end();
                    assert!(!meet || start + one.bytes <= other_start || other_start + other.bytes <= start);
                }
            }
        }
    }

    #[test]
    fn a_chain_of_any_length_needs_two_places() {
        let tenants: Vec<_> = (0..100).map(|step| Tenant { bytes: LINE, life: step..=step + 1 }).collect();
        assert_eq!(place(&tenants).1, 2 * LINE);
    }
}
