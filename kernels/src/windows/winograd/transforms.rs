//! Winograd's F(2, 3) along one axis: two outputs of three taps from four products.
//!
//! Each term multiplies a sum of inputs by a sum of taps. Along both axes that makes 16 terms for a
//! quad. These loops do the four in row `DOWN`, so that what they write stays in the cache.

use crate::elementwise::keep_rolled;
use crate::windows::vectors::Vector;

pub const TAPS: usize = 3;
pub const TERMS: usize = 4;

/// The two inputs that each term takes. Term 1 adds them, and the others subtract the second.
pub const INPUTS_OF_TERM: [[usize; 2]; TERMS] = [[0, 2], [1, 2], [2, 1], [3, 1]];

/// A matrix for each term of a row.
#[derive(Clone, Copy)]
pub struct Terms {
    pub start: *mut f32,
    /// The words between rows, and between matrices.
    pub pitch: usize,
    pub size: usize,
}

impl Terms {
    #[inline(always)]
    pub fn row(self, term: usize, row: usize) -> *mut f32 {
        self.start.wrapping_add(term * self.size + row * self.pitch)
    }
}

/// # Safety
///
/// The vector's instructions are available.
#[inline(always)]
unsafe fn plus<V: Vector<Word = f32>>(sum: V, factor: f32, value: V) -> V {
    // SAFETY: the caller's promise.
    unsafe { sum.plus_product(V::splat(factor), value) }
}

/// # Safety
///
/// The vector's instructions are available.
#[inline(always)]
unsafe fn of_inputs<V: Vector<Word = f32>>(term: usize, first: V, second: V) -> V {
    // SAFETY: the caller's promise.
    unsafe { plus(first, if term == 1 { 1.0 } else { -1.0 }, second) }
}

/// # Safety
///
/// The vector's instructions are available.
#[inline(always)]
unsafe fn of_taps<V: Vector<Word = f32>>(term: usize, [first, middle, last]: [V; TAPS]) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        let ends = plus(plus(V::splat(-0.0), 0.5, first), 0.5, last);
        [first, plus(ends, 0.5, middle), plus(ends, -0.5, middle), last][term]
    }
}

/// Fills `row` of `terms` from the two lines of a quad's inputs that `DOWN` takes.
///
/// # Safety
///
/// Each pixel and each row has `channels` words, which are a vector or more.
#[inline(always)]
pub unsafe fn inputs<V: Vector<Word = f32>, const DOWN: usize>(
    [first, second]: [[*const f32; TERMS]; 2],
    channels: usize,
    terms: Terms,
    row: usize,
) {
    for vector in 0..channels.div_ceil(V::LANES) {
        let channel = (vector * V::LANES).min(channels - V::LANES);
        // SAFETY: the caller's promise.
        unsafe {
            let mut line = [V::splat(0.0); TERMS];
            for x in 0..TERMS {
                line[x] = of_inputs(DOWN, V::load(first[x].add(channel)), V::load(second[x].add(channel)));
            }
            for (term, [a, b]) in INPUTS_OF_TERM.into_iter().enumerate() {
                of_inputs(term, line[a], line[b]).store(terms.row(term, row).add(channel));
            }
        }
        keep_rolled();
    }
}

/// Fills `channels` rows of `terms`. The weights' pitches are between channels and between taps.
///
/// # Safety
///
/// Whole vectors of `columns` can be read and written in each row.
#[inline(always)]
pub unsafe fn weights<V: Vector<Word = f32>, const DOWN: usize>(
    weights: *const f32,
    [pitch, tap_pitch]: [isize; 2],
    channels: usize,
    columns: usize,
    terms: Terms,
) {
    for channel in 0..channels {
        for vector in 0..columns.div_ceil(V::LANES) {
            let column = vector * V::LANES;
            // SAFETY: the caller's promise.
            unsafe {
                let first = weights.offset(channel as isize * pitch).add(column);
                let mut line = [V::splat(0.0); TAPS];
                for (x, sum) in line.iter_mut().enumerate() {
                    let tap = |y: usize| first.offset((y * TAPS + x) as isize * tap_pitch);
                    *sum = of_taps(DOWN, [V::load(tap(0)), V::load(tap(1)), V::load(tap(2))]);
                }
                for term in 0..TERMS {
                    of_taps(term, line).store(terms.row(term, channel).add(column));
                }
            }
            keep_rolled();
        }
    }
}

/// Adds the products to the two lines of `quads`, which have rows of the same pitch, two for each quad.
/// `start` is what they start from, unless they go on from their own values.
///
/// # Safety
///
/// Whole vectors of `columns` can be read and written in each row.
#[inline(always)]
pub unsafe fn outputs<V: Vector<Word = f32>, const DOWN: usize>(
    products: Terms,
    quads: usize,
    columns: usize,
    [upper, lower]: [*mut f32; 2],
    start: Option<*const f32>,
) {
    for quad in 0..quads {
        for vector in 0..columns.div_ceil(V::LANES) {
            let column = vector * V::LANES;
            // SAFETY: the caller's promise.
            unsafe {
                let term = |term| products.row(term, quad).add(column);
                let [a, b, c, d] = [V::load(term(0)), V::load(term(1)), V::load(term(2)), V::load(term(3))];
                let pair = [plus(plus(b, 1.0, c), 1.0, a), plus(plus(b, -1.0, c), 1.0, d)];
                for (x, sum) in pair.into_iter().enumerate() {
                    let row = (2 * quad + x) * products.pitch;
                    if DOWN < 3 {
                        let from = start.filter(|_| DOWN == 0).unwrap_or(upper.add(row));
                        plus(V::load(from.add(column)), 1.0, sum).store(upper.add(row + column));
                    }
                    if DOWN > 0 {
                        let from = start.filter(|_| DOWN == 1).unwrap_or(lower.add(row));
                        let sign = if DOWN == 2 { -1.0 } else { 1.0 };
                        plus(V::load(from.add(column)), sign, sum).store(lower.add(row + column));
                    }
                }
            }
            keep_rolled();
        }
    }
}
