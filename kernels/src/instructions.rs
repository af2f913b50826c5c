//! One source, compiled for several instruction sets.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instructions {
    /// What the build's target guarantees.
    Baseline,
    /// With FMA.
    Avx2,
    Avx512,
    /// The tiles of AVX-512 in baseline code, so that any machine can test them.
    #[cfg(test)]
    Wide,
}

/// Whether `a * b + c` is one instruction. Elsewhere `mul_add` is a slow library call.
#[derive(Clone, Copy)]
pub(crate) struct Fused(pub bool);

impl Fused {
    pub const BASELINE: Self = Self(cfg!(any(target_arch = "aarch64", target_feature = "fma")));

    #[inline(always)]
    pub fn multiply_add(self, left: f32, right: f32, sum: f32) -> f32 {
        if self.0 { left.mul_add(right, sum) } else { left * right + sum }
    }
}

impl Instructions {
    pub fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
            _ => true,
        }
    }

    /// Every set that this machine can test.
    #[cfg(test)]
    pub(crate) fn testable() -> impl Iterator<Item = Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512, Self::Wide].into_iter().filter(|set| set.is_available())
    }

    /// Whether a register holds 16 words, and there are 32 of them.
    pub(crate) fn is_wide(self) -> bool {
        !matches!(self, Self::Baseline | Self::Avx2)
    }

    /// Runs a copy of `work` that uses these instructions. Only what is inlined into it does.
    ///
    /// # Safety
    ///
    /// The instructions are available.
    #[inline(always)]
    pub(crate) unsafe fn enable<T>(self, work: impl FnOnce(Fused) -> T) -> T {
        match self {
            // SAFETY: the caller's promise.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: the caller's promise.
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => unsafe { with_avx512(work) },
            _ => with_baseline(work),
        }
    }
}

#[inline(never)]
pub(crate) fn with_baseline<T>(work: impl FnOnce(Fused) -> T) -> T {
    work(Fused::BASELINE)
}

/// # Safety
///
/// Its instructions are available.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
#[inline(never)]
pub(crate) fn with_avx2<T>(work: impl FnOnce(Fused) -> T) -> T {
    work(Fused(true))
}

/// # Safety
///
/// Its instructions are available.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
#[inline(never)]
pub(crate) fn with_avx512<T>(work: impl FnOnce(Fused) -> T) -> T {
    work(Fused(true))
}
