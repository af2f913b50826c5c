//! Matrix products.

use bon::bon;

use super::conv::Product;
use crate::error::ensure;
use crate::tensor::core::layout::with_size;
use crate::tensor::core::size::{Shape, product as count};
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result, Size, sizes};

#[bon]
impl<'c> Tensor<'c> {
    /// Multiplies matrices as NumPy does: leading axes broadcast, and a vector is a row or a column.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 2], &[1.0, 2.0]);"
        "let weight = graph.constant(&[3, 2], &[1.0f32, 0.0, 0.0, 1.0, 1.0, 1.0])?;"
        "let bias = graph.constant(&[3], &[10.0f32, 20.0, 30.0])?;"
        "assert_eq!(values(&x.matmul(&weight.transpose(&[1, 0])?)?), [1.0, 2.0, 3.0]);"
        "assert_eq!(values(&x.fully_connected().weight(&weight).bias(&bias).call()?), [11.0, 22.0, 33.0]);"
        "assert_eq!(values(&x.gemm().b(&weight).trans_b(true).c(&bias).beta(0.1).call()?), [2.0, 4.0, 6.0]);"
        "let bytes = u8s(&[2], &[200, 130]);"
        "assert_eq!(values(&bytes.matmul_integer().b(&i8s(&[2], &[1, -1])).a_zero_point(128).call()?), [70.0]);"
    }]
    #[track_caller]
    pub fn matmul(&self, b: &Self) -> Result<Self> {
        self.call("matmul", &[Some(b)], || self.multiplied(b, [0, 0]))
    }

    /// Multiplies 8-bit matrices less their zero points, into `I32`.
    ///
    #[doc = example! {
        "let a = i8s(&[1, 2], &[3, 5]);"
        "let b = i8s(&[2, 1], &[10, -1]);"
        "assert_eq!(values(&a.matmul_integer().b(&b).a_zero_point(1).call()?), [16.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn matmul_integer<'a>(
        &'a self,
        /// The right operand.
        b: &'a Self,
        /// The value that stands for 0 in this tensor.
        #[builder(default)]
        a_zero_point: i32,
        /// The value that stands for 0 in `b`.
        #[builder(default)]
        b_zero_point: i32,
        /// A tensor that is also taken off this one: one value, or one for each row as `[..., rows, 1]`.
        a_offset: Option<&'a Self>,
        /// The same for `b`: one value, or one for each column as `[..., 1, columns]`.
        b_offset: Option<&'a Self>,
    ) -> Result<Self> {
        self.call("matmul_integer", &[Some(b), a_offset, b_offset], || {
            let mut product = self.multiplied(b, [a_zero_point, b_zero_point])?;
            let integers = |tensor: &Self, zero: i32| tensor.cast(ElementType::I32)?.sub(zero);
            let sums = |tensor: Self, axis: i64| tensor.reduce_sum().axes(&[axis]).call();
            if a_offset.or(b_offset).is_some() {
                ensure!(self.rank() > 1 && b.rank() > 1, "offsets are for matrices, not vectors");
            }
            let mut rows = None;
            if let Some(offset) = a_offset.map(|offset| offset.cast(ElementType::I32)).transpose()? {
                product = product.sub(sums(integers(b, b_zero_point)?, -2)?.mul(&offset)?)?;
                rows = Some(offset.mul(self.size(-1)?)?);
            }
            if let Some(offset) = b_offset {
                let own = sums(integers(self, a_zero_point)?, -1)?;
                product = product.sub(
                    rows.map_or(Ok(own.clone()), |rows| own.sub(rows))?
                        .mul(offset.cast(ElementType::I32)?)?,
                )?;
            }
            Ok(product)
        })
    }

    /// Computes `x * transpose(weight) + bias` over the last axis.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 2], &[1.0, 2.0]);"
        "let weight = f32s(&[2, 2], &[1.0, 10.0, 3.0, 0.0]);"
        "assert_eq!(values(&x.fully_connected().weight(&weight).call()?), [21.0, 3.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn fully_connected<'a>(
        &'a self,
        /// The weights, as `[outputs, inputs]`.
        weight: &'a Self,
        /// One value for each output, of the result's type.
        bias: Option<&'a Self>,
        /// The value that stands for 0 in an 8-bit input.
        #[builder(default)]
        input_zero_point: i32,
        /// The same for an 8-bit weight: one value, or one for each output.
        weight_zero_point: Option<&'a [i32]>,
    ) -> Result<Self> {
        self.call("fully_connected", &[Some(weight), bias], || {
            let fits = self.rank() > 0
                && weight.rank() == 2
                && self.graph().agreed(self.dimensions()[self.rank() - 1], weight.dimensions()[1]).is_some();
            ensure!(
                fits,
                "the input is {}, so the weight must be [outputs, its last size], not {}",
                self.shown(),
                weight.shown()
            );
            // As a 1x1 convolution it keeps its bias, which is what back ends look for.
            let (leading, inputs) = self.dimensions().split_at(self.rank() - 1);
            let pixels = self.reshaped(&sizes![count(leading), inputs[0], 1, 1])?;
            let filters = weight.unsqueeze(&[2, 3])?;
            let result = pixels
                .conv()
                .weight(&filters)
                .maybe_bias(bias)
                .input_zero_point(input_zero_point)
                .maybe_weight_zero_point(weight_zero_point)
                .call()?;
            result.reshaped(&[leading, &weight.dimensions()[..1]].concat())
        })
    }

    /// Computes `alpha * a * b + beta * c`, where `b` is a matrix.
    ///
    #[doc = example! {
        "let a = f32s(&[1, 2], &[1.0, 2.0]);"
        "let b = f32s(&[1, 2], &[3.0, 4.0]);"
        "assert_eq!(values(&a.gemm().b(&b).trans_b(true).alpha(2.0).call()?), [22.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn gemm<'a>(
        &'a self,
        /// The right operand.
        b: &'a Self,
        /// An addend that broadcasts to the result.
        c: Option<&'a Self>,
        /// The factor of the product.
        #[builder(default = 1.0)]
        alpha: f32,
        /// The factor of `c`.
        #[builder(default = 1.0)]
        beta: f32,
        /// Whether this tensor is transposed first.
        #[builder(default)]
        trans_a: bool,
        /// Whether `b` is transposed first.
        #[builder(default)]
        trans_b: bool,
    ) -> Result<Self> {
        self.call("gemm", &[Some(b), c], || {
            ensure!(b.rank() == 2, "b must be a matrix, not {}", b.shown());
            let oriented = |matrix: &Self, transposed| match matrix.rank() {
                rank @ 2.. if transposed => matrix.with_axis_at(rank - 1, rank - 2),
                _ => Ok(matrix.clone()),
            };
            let product =
                oriented(self, trans_a)?.wide_product(&oriented(b, trans_b)?, [0, 0])?.mul(alpha)?;
            let element =
                if self.element_type().is_float() { self.element_type() } else { product.element_type() };
            let Some(c) = c.filter(|_| beta != 0.0) else { return product.cast(element) };
            ensure!(c.element_type() == element, "the input is {element}, but c is {}", c.element_type());
            let sum = product.add(c.at_least_f32()?.mul(beta)?)?;
            ensure!(
                self.graph().agreed_shape(sum.dimensions(), product.dimensions()).is_some(),
                "c is {}, and the product only {}",
                c.shown(),
                product.shown()
            );
            sum.cast(element)
        })
    }
}

impl<'c> Tensor<'c> {
    fn multiplied(&self, b: &Self, zero_points: [i32; 2]) -> Result<Self> {
        let product = self.wide_product(b, zero_points)?;
        if self.element_type().is_float() { product.cast(self.element_type()) } else { Ok(product) }
    }

    /// That of 16-bit floats is an `F32`: TOSA sums f16 in the result's type, and has no bf16 result.
    pub(crate) fn wide_product(&self, b: &Self, zero_points: [i32; 2]) -> Result<Self> {
        ensure!(self.rank() > 0 && b.rank() > 0, "a scalar is not a matrix");
        let graph = self.graph();
        let left = self.with_rank(self.rank().max(2))?;
        let right = if b.rank() == 1 { b.unsqueeze(&[1])? } else { b.clone() };
        let (left_batch, &[rows, depth]) = left.dimensions().split_last_chunk().expect("a matrix");
        let (right_batch, &[other_depth, columns]) = right.dimensions().split_last_chunk().expect("a matrix");
        ensure!(
            graph.agreed(depth, other_depth).is_some(),
            "a has {} columns, b has {} rows",
            graph.resolved(depth),
            graph.resolved(other_depth)
        );
        let batch = graph.broadcast(left_batch, right_batch)?;
        let (stacked_left, stacked_right) = if count(right_batch) == 1 {
            (
                left.reshaped(&sizes![1, count(left_batch) * rows, depth])?,
                right.reshaped(&sizes![1, other_depth, columns])?,
            )
        } else {
            (left.with_batch(&batch, &right)?, right.with_batch(&batch, &left)?)
        };
        let kept = (self.rank() > 1).then_some(rows).into_iter().chain((b.rank() > 1).then_some(columns));
        stacked_left
            .stacked_product(&stacked_right, zero_points)?
            .reshaped(&batch.into_iter().chain(kept).collect::<Shape>())
    }

    /// Of `[count, rows, depth]` and `[count, depth, columns]`.
    fn stacked_product(&self, right: &Self, zero_points: [i32; 2]) -> Result<Self> {
        let sizes = with_size(self.dimensions(), 2, right.dimensions()[2]);
        if matches!(self.element_type(), ElementType::I32 | ElementType::I64) && zero_points == [0, 0] {
            // TOSA has no product of wide integers. With the terms last, a back end need not store them.
            let terms = self.unsqueeze(&[2])?.mul(right.transposed(&[0, 2, 1])?.unsqueeze(&[1])?)?;
            return terms.reduce_sum().axes(&[3]).keepdims(false).call();
        }
        let product = match [self.element_type(), right.element_type()] {
            [ElementType::I16, ElementType::I16] if zero_points == [0, 0] => Product::of_words(self, right),
            _ => Product::new(self, right, zero_points)?,
        };
        let (left, right) = (&product.input, &product.weight);
        ensure!(
            kind = Unsupported,
            left.element_type() == right.element_type(),
            "TOSA multiplies only matrices of one width"
        );
        if left.is_empty() || right.is_empty() {
            return left.filled(&[], 0.0)?.cast(product.accumulator)?.filled(&sizes, 0.0);
        }
        let [left_zero, right_zero] = product.zero_point_tensors()?;
        emit!(
            self => sizes.clone(),
            MatMulOperation
                .a(left.emitted())
                .b(right.emitted())
                .a_zp(left_zero.emitted())
                .b_zp(right_zero.emitted())
                .result_element_type(product.accumulator)
        )
    }

    /// These matrices broadcast to `batch`, as `[count, rows, columns]`.
    fn with_batch(&self, batch: &[Size], other: &Self) -> Result<Self> {
        let rank = batch.len() + 2;
        let matrix = &self.dimensions()[self.rank() - 2..];
        let (own, other) = (self.with_rank(rank)?, other.with_rank(rank)?);
        let shape = [batch, matrix].concat();
        let symbolic = shape.iter().filter(|size| size.is_symbolic()).count();
        let full = match batch.iter().position(|size| size.is_symbolic()) {
            // With one symbolic size, `select` broadcasts without the shape ops that `tile` needs.
            Some(axis)
                if symbolic == 1
                    && other.symbolic_axes() == 1
                    && own.sizes()[axis] != batch[axis]
                    && !other.is_empty() =>
            {
                let corner = other.narrowed(rank - 1, 0, 1)?.narrowed(rank - 2, 0, 1)?;
                let tiled = own.expanded(&with_size(&shape, axis, own.dimensions()[axis]))?;
                corner.equal(0)?.with_any_last_bit().select(&tiled, &tiled)?
            }
            _ => own.expanded(&shape)?,
        };
        full.reshaped(&[count(batch), matrix[0], matrix[1]])
    }
}
