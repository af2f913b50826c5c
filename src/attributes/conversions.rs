//! What every generated enum and struct has in common.

macro_rules! try_from_attribute {
    ($name:ident, |$attribute:ident| $read:expr) => {
        impl crate::mlir::attribute::FromAttribute<'_> for $name {
            fn from_attribute($attribute: melior::ir::Attribute) -> Option<Self> {
                $read
            }
        }

        impl TryFrom<melior::ir::Attribute<'_>> for $name {
            type Error = crate::Error;

            fn try_from(attribute: melior::ir::Attribute) -> crate::Result<Self> {
                use crate::mlir::attribute::{FromAttribute, excerpt};
                Self::from_attribute(attribute).ok_or_else(|| {
                    crate::error::error!(Invalid, "{} is not a {}", excerpt(attribute), stringify!($name))
                })
            }
        }
    };
}

macro_rules! into_attribute {
    ($name:ident, |$value:ident, $cache:ident| $make:expr) => {
        impl $name {
            /// Returns the value as an MLIR attribute.
            pub fn to_attribute<'c>(&self, context: &'c melior::Context) -> melior::ir::Attribute<'c> {
                crate::mlir::attribute::ToAttribute::to_attribute(
                    self,
                    &crate::mlir::cache::Cache::of(context),
                )
            }
        }

        impl<'c> crate::mlir::attribute::ToAttribute<'c> for $name {
            fn to_attribute(&self, $cache: &crate::mlir::cache::Cache<'c>) -> melior::ir::Attribute<'c> {
                let $value = self;
                $make
            }
        }
    };
}

macro_rules! enum_conversions {
    ($name:ident) => {
        into_attribute!($name, |case, cache| cache.attribute(Self::CASES[*case as usize]));
        try_from_attribute!($name, |attribute| {
            kind::case_position(Self::CASES, attribute).map(|position| Self::ALL[position])
        });

        impl Parameter for $name {
            fn print(&self) -> String {
                format!("\"{self}\"")
            }

            fn parse(text: &str) -> Option<Self> {
                text.trim_matches('"').parse().ok()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> crate::Result<Self> {
                Self::ALL.iter().copied().find(|case| case.as_str() == text).ok_or_else(|| {
                    let cases: Vec<_> = Self::ALL.iter().map(|case| case.as_str()).collect();
                    crate::error::error!(Invalid, "`{text}` is not one of {}", cases.join(", "))
                })
            }
        }
    };
}

macro_rules! struct_conversions {
    ($name:ident) => {
        into_attribute!($name, |value, cache| {
            crate::mlir::attribute::parse(cache, &value.print()).expect("the generator checked the format")
        });
        try_from_attribute!($name, |attribute| Self::parse(&text::of(attribute)?));
    };
}

macro_rules! fallible_struct_conversions {
    ($name:ident) => {
        impl $name {
            /// Returns the value as an MLIR attribute. MLIR cannot read one with an empty list.
            pub fn to_attribute<'c>(
                &self,
                context: &'c melior::Context,
            ) -> crate::Result<melior::ir::Attribute<'c>> {
                crate::mlir::attribute::parse(&crate::mlir::cache::Cache::of(context), &self.print())
            }
        }

        try_from_attribute!($name, |attribute| Self::parse(&text::of(attribute)?));
    };
}
