//! Running totals.

use bon::bon;

use super::reduction::Reduction;
use crate::Result;
use crate::tensor::core::layout::along;
use crate::tensor::core::size::Shape;
use crate::tensor::{Tensor, example};

#[bon]
impl<'c> Tensor<'c> {
    /// Reduces each leading part of an axis: with [`Reduction::Sum`], ONNX's `CumSum`.
    ///
    /// It takes `Sum`, `Product`, `Max`, `Min` and `LogSumExp`.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[1.0, 2.0, 4.0]);"
        "assert_eq!(values(&x.accumulate(Reduction::Sum).call()?), [1.0, 3.0, 7.0]);"
        "assert_eq!(values(&x.accumulate(Reduction::Product).exclusive(true).reverse(true).call()?), [8.0, 4.0, 1.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn accumulate(
        &self,
        #[builder(start_fn)] reduction: Reduction,
        /// The axis to run along.
        #[builder(default)]
        axis: i64,
        /// Whether each part stops before its own element.
        #[builder(default)]
        exclusive: bool,
        /// Whether the parts begin at the end.
        #[builder(default)]
        reverse: bool,
    ) -> Result<Self> {
        self.call("accumulate", &[], || {
            self.require_number()?;
            let axis = self.axis(axis)?;
            reduction.combine(self, self)?;
            let turned = |tensor: Self| if reverse { tensor.reversed(axis) } else { Ok(tensor) };
            let mut totals = turned(self.at_least_f32()?)?;
            if exclusive && !self.is_empty() {
                totals = totals.padded_along(axis, [1, -1], reduction.of_nothing(self.element_type()))?;
            }
            turned(totals.running(axis, reduction)?)?.cast(self.element_type())
        })
    }
}

impl<'c> Tensor<'c> {
    /// Each round doubles the stretch that every element has combined.
    fn running(&self, axis: usize, reduction: Reduction) -> Result<Self> {
        let graph = self.graph();
        let size = self.dimensions()[axis];
        if let Some(size) = size.known() {
            let reaches = (0..).map(|round| 1i64 << round).take_while(|&reach| reach < size);
            return reaches.into_iter().try_fold(self.clone(), |totals, reach| {
                let later = reduction.combine(
                    &totals.narrowed(axis, reach, size - reach)?,
                    &totals.narrowed(axis, 0, size - reach)?,
                )?;
                Self::joined(&[totals.narrowed(axis, 0, reach)?, later], axis)
            });
        }
        let (positions, shape): (_, Shape) = (graph.positions_up_to(size)?, along(self.rank(), axis, size));
        let round = |state: &[Self]| {
            let totals = state[1].derived(self.dimensions(), state[1].source().clone());
            let earlier = positions.sub(&state[0])?;
            let combined = reduction.combine(&totals, &totals.looked_up(axis, &earlier.maximum(0)?)?)?;
            Ok(vec![state[0].mul(2)?, earlier.less(0)?.reshaped(&shape)?.select(&totals, combined)?])
        };
        let last =
            graph.while_loop(&[&graph.constant(&[], &[1])?, self], |state| state[0].less(size), round)?;
        Ok(last[1].derived(self.dimensions(), last[1].source().clone()))
    }
}
