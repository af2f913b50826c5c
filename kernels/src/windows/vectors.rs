//! The multiply-add at the heart of a product, for each type and instruction set.

use std::marker::PhantomData;

use crate::instructions::{Fused, with_baseline};
use crate::numbers::Scalar;

/// A vector of sums. The operands are words of the same width as a sum.
pub trait Vector: Copy {
    type Word: Copy + Default;
    const LANES: usize;
    /// How many vectors wide a tile of six rows can be, with the registers that there are.
    const ACROSS: usize;
    /// The words that a sum takes in memory.
    const SUM_WORDS: usize = 1;

    /// # Safety
    ///
    /// The vector's instructions are available.
    unsafe fn enable(work: impl FnOnce(Fused));

    /// # Safety
    ///
    /// The vector's instructions are available.
    unsafe fn splat(word: Self::Word) -> Self;

    /// # Safety
    ///
    /// The vector's instructions are available.
    unsafe fn plus_product(self, left: Self, right: Self) -> Self;

    /// Keeps a NaN.
    ///
    /// # Safety
    ///
    /// The vector's instructions are available.
    unsafe fn clamped(self, least: Self, greatest: Self) -> Self;

    /// # Safety
    ///
    /// The vector's instructions are available, and `words` leads to `LANES` of them.
    #[inline(always)]
    unsafe fn load(words: *const Self::Word) -> Self {
        // SAFETY: the caller's promise.
        unsafe { words.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    ///
    /// As for `load`.
    #[inline(always)]
    unsafe fn store(self, words: *mut Self::Word) {
        // SAFETY: the caller's promise.
        unsafe { words.cast::<Self>().write_unaligned(self) }
    }

    /// Only for lanes that hold a part of each sum.
    ///
    /// # Safety
    ///
    /// The vector's instructions are available, and both pointers lead to `LANES` aligned sums.
    unsafe fn add_to_sums(self, _from: *const Self::Word, _to: *mut Self::Word) {
        unreachable!("the lanes hold whole sums")
    }
}

/// Lanes of `i32` that hold only a part of each sum. The whole sums are `i64`s in memory.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Partial<V>(V);

impl<V: Vector<Word = i32>> Vector for Partial<V> {
    type Word = i32;
    const LANES: usize = V::LANES;
    const ACROSS: usize = V::ACROSS;
    const SUM_WORDS: usize = 2;

    #[inline(always)]
    unsafe fn enable(work: impl FnOnce(Fused)) {
        // SAFETY: the caller's promise.
        unsafe { V::enable(work) }
    }

    #[inline(always)]
    unsafe fn splat(word: i32) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { V::splat(word) })
    }

    #[inline(always)]
    unsafe fn plus_product(self, left: Self, right: Self) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { self.0.plus_product(left.0, right.0) })
    }

    unsafe fn clamped(self, _: Self, _: Self) -> Self {
        unreachable!("a part of a sum has no bounds")
    }

    #[inline(always)]
    unsafe fn add_to_sums(self, from: *const i32, to: *mut i32) {
        const MOST_LANES: usize = 16;
        let (mut parts, mut sums) = ([0i32; MOST_LANES], [0i64; MOST_LANES]);
        // SAFETY: the caller's promise, and no vector has more lanes.
        unsafe {
            self.store(parts.as_mut_ptr());
            sums.as_mut_ptr().copy_from_nonoverlapping(from.cast(), V::LANES);
            for lane in 0..V::LANES {
                sums[lane] = sums[lane].wrapping_add(parts[lane].into());
            }
            to.cast::<i64>().copy_from_nonoverlapping(sums.as_ptr(), V::LANES);
        }
    }
}

/// How two words multiply.
pub trait Multiplication<T>: Copy {
    fn plus_product(sum: T, left: T, right: T) -> T;
}

#[derive(Clone, Copy)]
pub struct Whole;

impl<T: Scalar> Multiplication<T> for Whole {
    #[inline(always)]
    fn plus_product(sum: T, left: T, right: T) -> T {
        left.times_plus(right, sum, Fused::BASELINE)
    }
}

/// Each word is two `i16`s.
#[derive(Clone, Copy)]
pub struct Halves;

impl Multiplication<i32> for Halves {
    #[inline(always)]
    fn plus_product(sum: i32, left: i32, right: i32) -> i32 {
        let low = i32::from(left as i16) * i32::from(right as i16);
        sum.wrapping_add(low).wrapping_add((left >> 16) * (right >> 16))
    }
}

/// Plain code, which the compiler vectorizes for the build's target.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Portable<T, M, const LANES: usize, const ACROSS: usize>([T; LANES], PhantomData<M>);

impl<T: Scalar, M: Multiplication<T>, const LANES: usize, const ACROSS: usize> Vector
    for Portable<T, M, LANES, ACROSS>
{
    type Word = T;
    const LANES: usize = LANES;
    const ACROSS: usize = ACROSS;

    #[inline(always)]
    unsafe fn enable(work: impl FnOnce(Fused)) {
        with_baseline(work)
    }

    #[inline(always)]
    unsafe fn splat(word: T) -> Self {
        Self([word; LANES], PhantomData)
    }

    #[inline(always)]
    unsafe fn plus_product(mut self, left: Self, right: Self) -> Self {
        for lane in 0..LANES {
            self.0[lane] = M::plus_product(self.0[lane], left.0[lane], right.0[lane]);
        }
        self
    }

    #[inline(always)]
    unsafe fn clamped(mut self, least: Self, greatest: Self) -> Self {
        for lane in 0..LANES {
            self.0[lane] = self.0[lane].clamped(least.0[lane], greatest.0[lane]);
        }
        self
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Fused, Vector};
    use crate::instructions::{with_avx2, with_avx512};

    macro_rules! vector {
        ($type:ty, $word:ty, $across:literal, $enable:ident, $splat:ident, $plus_product:expr, $max:ident, $min:ident) => {
            impl Vector for $type {
                type Word = $word;
                const LANES: usize = size_of::<$type>() / size_of::<$word>();
                const ACROSS: usize = $across;

                #[inline(always)]
                unsafe fn enable(work: impl FnOnce(Fused)) {
                    // SAFETY: the caller's promise.
                    unsafe { $enable(work) }
                }

                #[inline(always)]
                unsafe fn splat(word: $word) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { $splat(word) }
                }

                #[inline(always)]
                unsafe fn plus_product(self, left: Self, right: Self) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { $plus_product(left, right, self) }
                }

                #[inline(always)]
                unsafe fn clamped(self, least: Self, greatest: Self) -> Self {
                    // SAFETY: the caller's promise. Both give their second operand for a NaN or a tie.
                    unsafe { $min(greatest, $max(least, self)) }
                }
            }
        };
    }

    /// A tile needs all 16 registers. With intrinsics, LLVM moves products ahead of their sums and spills.
    ///
    /// # Safety
    ///
    /// Its instructions are available.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn halves_256(left: __m256i, right: __m256i, mut sum: __m256i) -> __m256i {
        // SAFETY: AVX2 is enabled, and only the named registers change.
        unsafe {
            std::arch::asm!(
                "vpmaddwd {product}, {left}, {right}",
                "vpaddd {sum}, {sum}, {product}",
                left = in(ymm_reg) left,
                right = in(ymm_reg) right,
                sum = inout(ymm_reg) sum,
                product = out(ymm_reg) _,
                options(nomem, nostack, preserves_flags),
            )
        };
        sum
    }

    /// # Safety
    ///
    /// Its instructions are available.
    #[inline(always)]
    unsafe fn halves_512(left: __m512i, right: __m512i, sum: __m512i) -> __m512i {
        // SAFETY: the caller has AVX-512.
        unsafe { _mm512_add_epi32(sum, _mm512_madd_epi16(left, right)) }
    }

    vector!(__m256, f32, 2, with_avx2, _mm256_set1_ps, _mm256_fmadd_ps, _mm256_max_ps, _mm256_min_ps);
    vector!(__m256d, f64, 2, with_avx2, _mm256_set1_pd, _mm256_fmadd_pd, _mm256_max_pd, _mm256_min_pd);
    vector!(__m256i, i32, 2, with_avx2, _mm256_set1_epi32, halves_256, _mm256_max_epi32, _mm256_min_epi32);
    vector!(__m512, f32, 4, with_avx512, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_max_ps, _mm512_min_ps);
    vector!(__m512d, f64, 4, with_avx512, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_max_pd, _mm512_min_pd);
    vector!(__m512i, i32, 4, with_avx512, _mm512_set1_epi32, halves_512, _mm512_max_epi32, _mm512_min_epi32);
}
