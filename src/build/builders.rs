//! The generated builders of a body.

use std::fmt;
use std::marker::PhantomData;

use melior::ir::Attribute;

use super::pending::Pending;
use super::{Body, Operand, Value};
use crate::mlir::attribute::Indices;
use crate::ops::{Set, Unset, state};
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

macro_rules! element_setter {
    () => {
        /// Gives only the element type of the (first) result, whose shape is inferred.
        #[inline]
        pub fn result_element_type(mut self, element_type: ElementType) -> Self {
            self.0.result_element(element_type);
            self
        }
    };
}

macro_rules! rank_setter {
    () => {
        /// Gives an operand of a lower rank leading axes of size 1, as NumPy does.
        #[inline]
        pub fn equalize_ranks(mut self) -> Self {
            self.0.equalizes_ranks = true;
            self
        }
    };
}

// `defaults.rs` has the value of each field that is named here.
melior_tosa_macros::bound_builders!(
    "mlir/Dialect/Tosa/IR/TosaOps.td",
    "*_zp bias pad_const mul.shift offset border pad out_pad stride dilation acc_type
     scale32 rescale.rounding_mode per_channel input_unsigned output_unsigned"
);

impl<'c, 'b, Input, Multiplier, Shift> RescaleBuilder<'c, 'b, Input, Multiplier, Shift> {
    /// Sets `multiplier` and `shift` from real factors: one, or one for each index of the last axis.
    pub fn with_scales(mut self, scales: &[f64]) -> RescaleBuilder<'c, 'b, Input, Set, Set>
    where
        Multiplier: state::RescaleMultiplierIsUnset,
        Shift: state::RescaleShiftIsUnset,
    {
        self.0.scales(scales);
        RescaleBuilder(self.0, PhantomData)
    }
}
