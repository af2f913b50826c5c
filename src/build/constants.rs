//! `tosa.const` and `tosa.const_shape` from Rust values.

use melior::Context;
use melior::ir::Location;

use crate::mlir::diagnostics;
use crate::ops::{ConstOperation, ConstOperationRef, ConstShapeOperation};
use crate::{Constant, Element, Error, Result};

impl<'c> ConstOperation<'c> {
    /// Makes a constant from a copy of `values`, in row-major order.
    ///
    /// ```
    /// # use melior_tosa::{melior::ir::Location, ops::ConstOperation};
    /// let context = melior_tosa::context();
    /// let location = Location::unknown(&context);
    /// let weight = ConstOperation::from_slice(&context, location, &[1, 2], &[0.5f32, 2.0])?;
    /// assert_eq!(weight.constant()?.to_vec::<f32>()?, [0.5, 2.0]);
    /// # Ok::<(), melior_tosa::Error>(())
    /// ```
    pub fn from_slice<T: Element>(
        context: &'c Context,
        location: Location<'c>,
        shape: &[i64],
        values: &[T],
    ) -> Result<Self> {
        let constant = Constant::new(shape, values).map_err(|error| Self::blame(location, error))?;
        Self::from_constant(context, location, &constant)
    }

    /// Makes a constant from any [`Constant`]: a splat, a narrow type or a weight handed over.
    pub fn from_constant(context: &'c Context, location: Location<'c>, constant: &Constant) -> Result<Self> {
        let values = constant.to_attribute(context).map_err(|error| Self::blame(location, error))?;
        Self::builder(context, location).values(values).try_build()
    }

    /// Reads the values back.
    pub fn constant(&self) -> Result<Constant> {
        self.view().constant()
    }

    fn blame(location: Location, error: Error) -> Error {
        error.in_operation(Self::NAME).at(diagnostics::describe(location))
    }
}

impl ConstOperationRef<'_, '_> {
    /// Reads the values back.
    pub fn constant(&self) -> Result<Constant> {
        Constant::from_attribute(self.values()?)
    }
}

impl<'c> ConstShapeOperation<'c> {
    /// Makes a `!tosa.shape` of these values. `properties()` reads them back.
    pub fn from_slice(context: &'c Context, location: Location<'c>, values: &[i64]) -> Result<Self> {
        Self::builder(context, location).with_values(values).try_build()
    }
}
