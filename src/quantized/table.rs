//! Functions of one tensor's integers, as `table`s.

use std::rc::Rc;

use super::Quantized;
use super::accuracy::Accuracy;
use super::lookup::{self, Lookup};
use crate::error::{ensure, error};
use crate::mlir::ir;
use crate::{ElementType, Result, Tensor};

#[derive(Clone)]
pub struct Table<'c> {
    pub source: Tensor<'c>,
    /// The result for each integer of the source, from the lowest on.
    values: Rc<[f64]>,
    /// How many steps the source can be off by.
    pub doubt: f64,
    /// Where among the values the source stands for 0.
    origin: usize,
    /// How many steps of the source its resolution is.
    resolution: Option<f64>,
}

impl<'c> Table<'c> {
    /// How far a result can be off, once it is kept within these bounds.
    pub fn error_within(&self, [least, greatest]: [f64; 2]) -> f64 {
        if self.doubt == 0.0 {
            return 0.0;
        }
        // `max` passes over the NaN of an integer where the function is undefined.
        let changes = |apart: usize| {
            self.values
                .iter()
                .zip(&self.values[apart..])
                .map(|(first, second)| (first.clamp(least, greatest) - second.clamp(least, greatest)).abs())
        };
        let reach = (self.doubt.ceil() as usize).min(self.values.len() - 1);
        // Shorter distances count too, since the function may turn round.
        let distances = (0..=reach.ilog2()).map(|halvings| reach >> halvings);
        distances.flat_map(changes).fold(0.0, f64::max) * (self.doubt / reach as f64).min(1.0)
    }

    /// The usual change of the result for one step of the model's, among the quarter of the integers
    /// around 0, where most values lie. If the function is flat there, among all.
    fn result_resolution(&self) -> Option<f64> {
        let median_change = |values: &[f64]| {
            let changes = values.windows(2).map(|pair| (pair[1] - pair[0]).abs());
            let mut changes: Vec<_> = changes.filter(|&change| change > 0.0 && change.is_finite()).collect();
            let middle = changes.len().checked_sub(1)? / 2;
            Some(*changes.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        let quarter = self.values.len() / 4;
        let first = self.origin.saturating_sub(quarter / 2).min(3 * quarter);
        let change =
            median_change(&self.values[first..][..quarter]).or_else(|| median_change(&self.values))?;
        Some(change * self.resolution?)
    }

    /// For each element, how many different results lie below its own.
    pub fn ranks(&self) -> Result<Tensor<'c>> {
        let defined = || self.values.iter().map(|&value| if value.is_nan() { 0.0 } else { value });
        let mut sorted: Vec<_> = defined().collect();
        sorted.sort_by(f64::total_cmp);
        sorted.dedup();
        let middle = (self.values.len() / 2) as i64;
        let ranks = defined().map(|value| sorted.partition_point(|&other| other < value) as i64 - middle);
        lookup::exactly(&self.source, &ranks.collect::<Vec<_>>())
    }
}

/// The least and the greatest of the finite values.
pub fn extent(values: &[f64]) -> Result<[f64; 2]> {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let ends = finite().reduce(f64::min).zip(finite().reduce(f64::max));
    Ok(ends.ok_or_else(|| error!(Unsupported, "no integer stands for a value that is not finite"))?.into())
}

impl<'c> Quantized<'c> {
    /// Applies any function of floats to each element, as one `table`. So is a chain of them.
    ///
    /// `function` gets a constant of `F32`. Where it gives NaN, the result is 0. A 16-bit table draws
    /// straight lines between its entries, so more tables correct it until it is within 4 steps.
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
        Tensor::call_on_all(
            "map_all",
            &inputs.iter().map(|input| &input.integers).collect::<Vec<_>>(),
            |first| {
                ensure!(
                    kind = Unsupported,
                    inputs.iter().all(|input| input.shares_source(inputs[0])),
                    "a table has only one input"
                );
                let tables = inputs.iter().map(|input| input.as_table()).collect::<Result<Vec<_>>>()?;
                let count = tables[0].values.len();
                let constant = |table: &Table| {
                    first.graph().constant(
                        &[count as i64],
                        &table.values.iter().map(|&value| value as f32).collect::<Vec<_>>(),
                    )
                };
                let results = function(&tables.iter().map(constant).collect::<Result<Vec<_>>>()?)?;
                let values = results.as_constant().and_then(|known| known.floats());
                let values =
                    values.filter(|values| results.element_type().is_float() && values.len() == count);
                let values = values.ok_or_else(|| {
                    error!(Unsupported, "the function must give one constant float for each value")
                })?;
                inputs[0].of_table(Table { values: values.into(), ..tables[0].clone() })
            },
        )
    }

    /// Returns whether both are functions of the same integers, element by element.
    pub fn shares_source(&self, other: &Self) -> bool {
        let source = |value: &Self| {
            ir::id(value.table.as_ref().map_or(&value.integers, |table| &table.source).emitted())
        };
        source(self) == source(other)
    }

    pub(super) fn as_table(&self) -> Result<Table<'c>> {
        if let Some(table) = &self.table {
            return Ok(table.clone());
        }
        // These very integers are the source, by which two tables are known to have the same.
        self.range()?;
        let Self { integers, quantization, accuracy, .. } = self.rounded(self.quantization)?;
        let signed = quantization.signed();
        let (lowest, highest) = signed.element_type().range();
        Ok(Table {
            source: integers,
            values: (lowest..=highest).map(|integer| signed.value(integer as f64)).collect(),
            doubt: accuracy.error / signed.scale(),
            origin: (i64::from(signed.zero_point()) - lowest) as usize,
            resolution: accuracy.resolution.map(|resolution| resolution / signed.scale()),
        })
    }

    pub(super) fn of_table(&self, table: Table<'c>) -> Result<Self> {
        let (source, values) = (table.source.clone(), table.values.clone());
        let rounding = if source.element_type() == ElementType::I16 { lookup::MOST_STEPS + 0.5 } else { 0.5 };
        let result = self.deferred(Some(extent(&values)?), move |target| {
            Lookup::new(&values, None, target).apply(&source)
        })?;
        let accuracy = Accuracy { error: 0.0, resolution: table.result_resolution() };
        Ok(Self { table: Some(table), ..result.with_accuracy(accuracy).with_rounding(rounding) })
    }

    /// The same function of other elements.
    pub(super) fn of_source(&self, table: &Table<'c>, source: Tensor<'c>) -> Result<Self> {
        self.of_table(Table { source, ..table.clone() })
    }
}
