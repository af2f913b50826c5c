//! Checked arithmetic on shapes.

use std::fmt;

use smallvec::SmallVec;

use super::DYNAMIC;
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::{MAX_ELEMENTS, MAX_RANK};

pub type Sizes = SmallVec<[i64; 6]>;

/// Prints a shape as `2x?x3`.
pub struct Shown<'a>(pub &'a [i64]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let size = |&size: &i64| if size == DYNAMIC { "?".to_owned() } else { size.to_string() };
        match self.0 {
            [] => formatter.write_str("scalar"),
            sizes => formatter.write_str(&sizes.iter().map(size).collect::<Vec<_>>().join("x")),
        }
    }
}

/// Refuses negative sizes and shapes beyond the limits. Products within a checked shape fit `i64`.
#[inline]
pub fn check(shape: &[i64]) -> Result<()> {
    // Most shapes are so small that their sizes' bits settle it.
    if shape.len() <= 4
        && shape.iter().fold(0, |bits, size| bits | size) as u64 >> (MAX_ELEMENTS.ilog2() / 4) == 0
    {
        return Ok(());
    }
    ensure!(kind = Limit, shape.len() <= MAX_RANK, "rank {} is beyond the limit of {MAX_RANK}", shape.len());
    let mut count = 1i64;
    for &size in shape {
        ensure!(size >= 0 || size == DYNAMIC, "size {size} is negative; an unknown size is `types::DYNAMIC`");
        count = count.saturating_mul(size.max(1));
    }
    ensure!(
        kind = Limit,
        count <= MAX_ELEMENTS,
        "shape {} is beyond the limit of {MAX_ELEMENTS} elements",
        Shown(shape)
    );
    Ok(())
}

pub fn is_static(shape: &[i64]) -> bool {
    !shape.contains(&DYNAMIC)
}

/// The number of elements in a checked shape, or `DYNAMIC`.
pub fn product(shape: &[i64]) -> i64 {
    if is_static(shape) { shape.iter().product() } else { DYNAMIC }
}

/// The number of elements in a shape that must be static.
pub fn count(shape: &[i64]) -> Result<usize> {
    check(shape)?;
    ensure!(is_static(shape), "shape {} has a dynamic size", Shown(shape));
    Ok(product(shape) as usize)
}

/// Narrows a size that was computed in wide arithmetic.
pub fn narrow(size: i128) -> Result<i64> {
    let narrow = i64::try_from(size).ok().filter(|size| size.unsigned_abs() <= MAX_ELEMENTS as u64);
    narrow.ok_or_else(|| error!(Limit, "size {size} is beyond the limit of {MAX_ELEMENTS} elements"))
}

/// Applies `rule` in wide arithmetic, unless `size` is dynamic.
pub fn map(size: i64, rule: impl FnOnce(i128) -> i128) -> Result<i64> {
    if size == DYNAMIC { Ok(DYNAMIC) } else { narrow(rule(size.into())) }
}

/// The better known of two sizes that must be equal.
#[inline]
pub fn unify(left: i64, right: i64) -> Option<i64> {
    match (left, right) {
        (DYNAMIC, size) | (size, DYNAMIC) => Some(size),
        _ => (left == right).then_some(left),
    }
}

pub fn unify_shapes(left: &[i64], right: &[i64]) -> Option<Sizes> {
    let sizes = left.iter().zip(right).map(|(&left, &right)| unify(left, right));
    if left.len() == right.len() { sizes.collect() } else { None }
}

/// Two sizes broadcast together.
#[inline]
pub fn broadcast(left: i64, right: i64) -> Option<i64> {
    match (left, right) {
        (1, size) | (size, 1) => Some(size),
        _ => unify(left, right),
    }
}

/// The distance in elements between neighbours along each axis of a row-major array.
pub fn strides(shape: &[i64]) -> Sizes {
    (0..shape.len()).map(|axis| product(&shape[axis + 1..])).collect()
}

pub fn permuted<T: Copy, C: FromIterator<T>>(items: &[T], order: &[usize]) -> C {
    order.iter().map(|&axis| items[axis]).collect()
}

/// Reads `axes` as an order of `rank` axes.
pub fn permutation(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let complete = axes.len() == rank && (0..rank as i64).all(|axis| axes.contains(&axis));
    ensure!(complete, "{axes:?} is not an order of the {rank} axes");
    Ok(axes.iter().map(|&axis| axis as usize).collect())
}
