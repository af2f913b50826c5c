//! Functions of one tensor's levels, as `table`s.

use super::value::rescaled;
use super::{Quantization, Quantized};
use crate::error::{ensure, error};
use crate::mlir::ir;
use crate::{ElementType, Result, Tensor};

/// A 16-bit table has an entry for every this many levels, and gives as many times the result.
pub const SEGMENT: f64 = 128.0;

#[derive(Clone)]
pub struct Table<'c> {
    pub source: Tensor<'c>,
    /// A constant with the value for each entry. If the source is not exact and has 16 bits, it
    /// also has those halfway between, which show how well straight lines follow the function.
    pub values: Tensor<'c>,
    /// How many levels the source can be off by.
    pub doubt: f64,
}

impl Table<'_> {
    /// How many of the values there are for each entry.
    fn detail(&self) -> usize {
        if self.doubt > 0.0 && self.source.element_type() == ElementType::I16 { 2 } else { 1 }
    }

    fn numbers(&self) -> Vec<f64> {
        self.values.as_constant().and_then(|values| values.floats()).unwrap_or_default()
    }

    /// How far a result can be off, once it is kept within these bounds.
    pub fn error_within(&self, [least, greatest]: [f64; 2]) -> f64 {
        if self.doubt == 0.0 {
            return 0.0;
        }
        let values: Vec<_> = self.numbers().into_iter().map(|value| value.clamp(least, greatest)).collect();
        let levels_apart = if self.source.element_type() == ElementType::I16 { SEGMENT } else { 1.0 };
        let error = |segment: &[f64]| {
            let first = segment[0];
            let last = segment[self.detail()];
            let miss =
                if let [_, middle, _] = segment { (middle - first / 2.0 - last / 2.0).abs() } else { 0.0 };
            miss + (last - first).abs() * (self.doubt / levels_apart).min(1e6)
        };
        // `max` passes over the NaN of a segment where the function is undefined.
        values.windows(self.detail() + 1).step_by(self.detail()).map(error).fold(0.0, f64::max)
    }
}

/// The level that each entry of a table of this type is for.
pub fn entry_levels(element: ElementType) -> impl Iterator<Item = f64> {
    let (count, first, step) =
        if element == ElementType::I16 { (513, -32768.0, SEGMENT) } else { (256, -128.0, 1.0) };
    (0..count).map(move |index| first + f64::from(index) * step)
}

/// The least and the greatest of the finite values.
pub fn extent(values: &[f64]) -> Result<[f64; 2]> {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let ends = finite().reduce(f64::min).zip(finite().reduce(f64::max));
    Ok(ends.ok_or_else(|| error!(Unsupported, "no level stands for a value that is not finite"))?.into())
}

impl<'c> Quantized<'c> {
    /// Applies any function of floats to each element, as one `table`. So is a chain of them.
    ///
    /// `function` gets a constant of `F32`. Where it gives NaN, the result is 0. Between the 513
    /// entries for 16-bit levels, the result is a straight line.
    #[track_caller]
    pub fn map(&self, function: impl FnOnce(&Tensor<'c>) -> Result<Tensor<'c>>) -> Result<Self> {
        self.call("map", &[], || Self::map_all(&[self], |values| function(&values[0])))
    }

    /// Like [`map`](Self::map), for several values that are all [functions of one](Self::shares_source).
    #[track_caller]
    pub fn map_all(
        inputs: &[&Self],
        function: impl FnOnce(&[Tensor<'c>]) -> Result<Tensor<'c>>,
    ) -> Result<Self> {
        Tensor::call_on_all("map_all", &inputs.iter().map(|input| &input.levels).collect::<Vec<_>>(), |_| {
            ensure!(
                kind = Unsupported,
                inputs.iter().all(|input| input.shares_source(inputs[0])),
                "a table has only one input"
            );
            let tables = inputs.iter().map(|input| input.as_table()).collect::<Result<Vec<_>>>()?;
            let values = function(&tables.iter().map(|table| table.values.clone()).collect::<Vec<_>>())?;
            let is_elementwise =
                values.element_type().is_float() && values.count() == tables[0].values.count();
            ensure!(
                kind = Unsupported,
                is_elementwise && values.as_constant().is_some(),
                "the function must give one constant float for each value"
            );
            inputs[0].of_table(Table { values: values.reshape(&[-1])?, ..tables[0].clone() })
        })
    }

    /// Returns whether both are functions of the same levels, element by element.
    pub fn shares_source(&self, other: &Self) -> bool {
        let source = |value: &Self| {
            ir::id(value.table.as_ref().map_or(&value.levels, |table| &table.source).emitted())
        };
        source(self) == source(other)
    }

    pub(super) fn as_table(&self) -> Result<Table<'c>> {
        if let Some(table) = &self.table {
            return Ok(table.clone());
        }
        let Self { levels, quantization, error, .. } = self.operand()?;
        let table = Table { values: levels.clone(), source: levels, doubt: error / quantization.scale() };
        let mut places: Vec<_> = entry_levels(table.source.element_type()).collect();
        if table.detail() == 2 {
            places = places.iter().flat_map(|&level| [level, level + SEGMENT / 2.0]).collect();
            places.pop();
        }
        let values: Vec<_> = places.iter().map(|&level| quantization.signed().value(level) as f32).collect();
        Ok(Table { values: self.graph().constant(&[values.len() as i64], &values)?, ..table })
    }

    pub(super) fn of_table(&self, table: Table<'c>) -> Result<Self> {
        let entries: Vec<_> = table.numbers().into_iter().step_by(table.detail()).collect();
        let source = table.source.clone();
        let result =
            self.deferred(Some(extent(&entries)?), move |target| looked_up(&source, &entries, target))?;
        Ok(Self { table: Some(table), ..result })
    }
}

fn looked_up<'c>(source: &Tensor<'c>, values: &[f64], target: Quantization) -> Result<Tensor<'c>> {
    let defined = || values.iter().map(|&value| if value.is_nan() { 0.0 } else { value });
    if source.element_type() == ElementType::I8 {
        if target.element_type() == ElementType::I8 {
            let entries: Vec<_> = defined().map(|value| target.level(value) as i8).collect();
            return source.table(&source.graph().constant(&[256], &entries)?);
        }
        // Each level lands on every second entry of a 16-bit table.
        let wide = source.rescale().scale(&[2.0 * SEGMENT]).output_type(ElementType::I16).call()?;
        return looked_up(
            &wide,
            &(0..513).map(|index| values[(index / 2).min(255)]).collect::<Vec<_>>(),
            target,
        );
    }
    let unit = target.scale() / if target.element_type() == ElementType::I8 { SEGMENT } else { 1.0 };
    rescaled(&interpolated(source, defined().map(|value| value / unit))?, 0, &[unit / SEGMENT], 0, target)
}

/// A 16-bit table of these entries, which gives `SEGMENT` times their values.
pub fn interpolated<'c>(source: &Tensor<'c>, entries: impl Iterator<Item = f64>) -> Result<Tensor<'c>> {
    let entries: Vec<_> = entries.map(|entry| entry.round() as i16).collect();
    source.table(&source.graph().constant(&[513], &entries)?)
}
