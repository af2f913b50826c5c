//! Element types, and the Rust types that hold them.

use std::fmt;

use half::{bf16, f16};

macro_rules! element_types {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $bits:literal, $container:ident;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", $name, "`")] $(#[$doc])* $variant,)*
        }

        impl ElementType {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the type as MLIR spells it.
            pub const fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Returns the width of one element in bits.
            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }

            /// The type whose Rust form holds elements of this one.
            pub(crate) const fn container(self) -> Self {
                match self { $(Self::$variant => Self::$container,)* }
            }
        }
    };
}

// The commonest come first: recognising an MLIR type goes down this list.
element_types! {
    F32 = "f32", 32, F32;
    I8 = "i8", 8, I8;
    I32 = "i32", 32, I32;
    Bool = "i1", 1, Bool;
    F16 = "f16", 16, F16;
    BF16 = "bf16", 16, BF16;
    I16 = "i16", 16, I16;
    /// is held in an `i64`.
    I48 = "i48", 48, I64;
    /// is held in an `i8`.
    I4 = "i4", 4, I8;
    U8 = "ui8", 8, U8;
    U16 = "ui16", 16, U16;
    /// is not part of TOSA 1.0.
    I64 = "i64", 64, I64;
    /// is not part of TOSA 1.0.
    F64 = "f64", 64, F64;
    /// is held as bits in a `u8`.
    F8E4M3 = "f8E4M3FN", 8, U8;
    /// is held as bits in a `u8`.
    F8E5M2 = "f8E5M2", 8, U8;
    /// is for block-scaled ops, and held as bits in a `u8`.
    F8E8M0 = "f8E8M0FNU", 8, U8;
    /// is for block-scaled ops, and held as bits in a `u8`.
    F6E2M3 = "f6E2M3FN", 6, U8;
    /// is for block-scaled ops, and held as bits in a `u8`.
    F6E3M2 = "f6E3M2FN", 6, U8;
    /// is for block-scaled ops, and held as bits in a `u8`.
    F4E2M1 = "f4E2M1FN", 4, U8;
    /// is for block-scaled ops, and has no constants.
    MxInt8 = "!tosa.mxint8", 8, I8;
    /// is the type of the entries of a `!tosa.shape`.
    Index = "index", 64, I64;
}

impl ElementType {
    /// Returns whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        !self.is_integer() && !matches!(self, Self::Bool | Self::MxInt8)
    }

    /// Returns whether this is an integer type other than `Bool`.
    pub const fn is_integer(self) -> bool {
        use ElementType::*;
        matches!(self, I4 | I8 | I16 | I32 | I48 | I64 | U8 | U16 | Index)
    }

    pub(crate) const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16)
    }

    /// TOSA keeps unsigned numbers as the same bits in a signless type.
    pub(crate) const fn signless(self) -> Self {
        match self {
            Self::U8 => Self::I8,
            Self::U16 => Self::I16,
            other => other,
        }
    }

    /// The reverse of `signless`.
    pub(crate) const fn unsigned(self) -> Self {
        match self {
            Self::I8 => Self::U8,
            Self::I16 => Self::U16,
            other => other,
        }
    }

    /// The bytes that one element takes in its Rust container.
    pub(crate) const fn width(self) -> usize {
        self.container().bits().div_ceil(8) as usize
    }

    /// The least and greatest value of an integer type, or bit pattern of any other.
    pub(crate) const fn range(self) -> (i64, i64) {
        let unused = 64 - self.bits();
        if self.is_integer() && !self.is_unsigned() {
            (i64::MIN >> unused, i64::MAX >> unused)
        } else {
            (0, (u64::MAX >> unused) as i64)
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// A Rust type that holds tensor elements: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], `i8`,
/// `u8`, `i16`, `u16`, `i32`, `i64` or `bool`. The trait is sealed.
pub trait Element: sealed::Sealed + Copy + fmt::Debug + PartialEq + Send + Sync + 'static {
    /// The element type that this Rust type stands for.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + bytemuck::CheckedBitPattern {}
}

macro_rules! elements {
    ($($rust:ty => $variant:ident),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Element for $rust {
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}

elements! {
    f32 => F32, f64 => F64, f16 => F16, bf16 => BF16, bool => Bool,
    i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, i64 => I64
}
