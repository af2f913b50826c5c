//! Scalars as operands, and Rust's operators.

use crate::error::ensure;
use crate::tensor::{Graph, Tensor, example};
use crate::{Constant, ElementType, Result, Size};

/// A [`Tensor`], a reference to one, or a number or [`Size`] that takes the other operand's element
/// type. The trait is sealed.
pub trait Operand<'c>: sealed::Sealed<'c> {}

impl<'c, T: sealed::Sealed<'c>> Operand<'c> for T {}

pub(crate) mod sealed {
    pub trait Sealed<'c> {
        fn to_tensor(self, like: &crate::Tensor<'c>) -> crate::Result<crate::Tensor<'c>>;
    }
}

impl<'c> sealed::Sealed<'c> for &Tensor<'c> {
    fn to_tensor(self, like: &Tensor<'c>) -> Result<Tensor<'c>> {
        like.graph().admit(self)?;
        Ok(self.clone())
    }
}

impl<'c> sealed::Sealed<'c> for Tensor<'c> {
    fn to_tensor(self, like: &Tensor<'c>) -> Result<Tensor<'c>> {
        (&self).to_tensor(like)
    }
}

impl<'c> sealed::Sealed<'c> for Size {
    fn to_tensor(self, like: &Tensor<'c>) -> Result<Tensor<'c>> {
        if let Some(number) = self.known() {
            require_representable(number as f64, like.element_type())?;
        }
        like.graph().scalar_of_size(self, like.element_type())
    }
}

macro_rules! scalars {
    ($($native:ty),*) => {$(
        impl<'c> sealed::Sealed<'c> for $native {
            fn to_tensor(self, like: &Tensor<'c>) -> Result<Tensor<'c>> {
                require_representable(self.into(), like.element_type())?;
                like.filled(&[], self.into())
            }
        }
    )*};
}

scalars!(f32, f64, i32, bool);

impl<'c> sealed::Sealed<'c> for i64 {
    fn to_tensor(self, like: &Tensor<'c>) -> Result<Tensor<'c>> {
        require_representable(self as f64, like.element_type())?;
        like.folded(Constant::from_integers(like.element_type(), &[], &[self]))
    }
}

impl<'c> Graph<'c> {
    /// Adds a tensor of any element type whose elements all equal `value`, a number or a scalar tensor.
    ///
    #[doc = example! {
        "assert_eq!(values(&graph.full(ElementType::F16, &sizes![2], 7)?), [7.0, 7.0]);"
    }]
    #[track_caller]
    pub fn full(
        &self,
        element_type: ElementType,
        sizes: &[Size],
        value: impl Operand<'c>,
    ) -> Result<Tensor<'c>> {
        self.call("full", || {
            let like = self.constant_from(Constant::from_integers(element_type, &[], &[0])?)?;
            let value = value.to_tensor(&like)?;
            like.require_like("the value", &value)?;
            ensure!(value.rank() == 0, "the value is {}, and must be a scalar", value.shown());
            value.expand_to(sizes)
        })
    }
}

pub(crate) fn require_representable(value: f64, element: ElementType) -> Result<()> {
    let (least, greatest) = element.range();
    let fits =
        element.is_float() || value.fract() == 0.0 && (least as f64..=greatest as f64).contains(&value);
    ensure!(fits, "{value} is not a value of {element}");
    Ok(())
}

macro_rules! operators {
    ($($trait:ident $function:ident $method:ident $(after $($scalar:ty),*)?;)*) => {$(
        operators!(@binary $trait $function $method &Tensor<'c>, $($($scalar),*)?);
        operators!(@binary $trait $function $method Tensor<'c>, $($($scalar),*)?);
    )*};
    (@binary $trait:ident $function:ident $method:ident $tensor:ty, $($scalar:ty),*) => {
        impl<'c, T: Operand<'c>> std::ops::$trait<T> for $tensor {
            type Output = Result<Tensor<'c>>;

            #[track_caller]
            fn $function(self, other: T) -> Self::Output {
                Tensor::$method(&self, other)
            }
        }

        $(impl<'c> std::ops::$trait<$tensor> for $scalar {
            type Output = Result<Tensor<'c>>;

            #[track_caller]
            fn $function(self, tensor: $tensor) -> Self::Output {
                tensor.call(stringify!($method), &[], || {
                    Tensor::$method(&sealed::Sealed::to_tensor(self, &tensor)?, tensor.clone())
                })
            }
        })*
    };
}

operators! {
    Add add add after f32, i32;
    Sub sub sub after f32, i32;
    Mul mul mul after f32, i32;
    Div div div after f32, i32;
    BitAnd bitand and;
    BitOr bitor or;
    BitXor bitxor xor;
}

macro_rules! unary_operators {
    ($($trait:ident $method:ident for $tensor:ty;)*) => {$(
        impl<'c> std::ops::$trait for $tensor {
            type Output = Result<Tensor<'c>>;

            #[track_caller]
            fn $method(self) -> Self::Output {
                Tensor::$method(&self)
            }
        }
    )*};
}

unary_operators! {
    Neg neg for &Tensor<'c>;
    Neg neg for Tensor<'c>;
    Not not for &Tensor<'c>;
    Not not for Tensor<'c>;
}
