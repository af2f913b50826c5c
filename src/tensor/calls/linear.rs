//! Matrix products.

use bon::bon;

use super::conv::Product;
use crate::error::ensure;
use crate::tensor::core::elementwise::broadcast_shape;
use crate::tensor::{Tensor, emit, example};
use crate::types::DYNAMIC;
use crate::types::sizes::{self, Shown, Sizes};
use crate::{ElementType, Result};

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

    /// Multiplies 8-bit matrices less their zero points, into `I32`. See [`matmul`](Self::matmul).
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
    ) -> Result<Self> {
        self.call("matmul_integer", &[Some(b)], || self.multiplied(b, [a_zero_point, b_zero_point]))
    }

    /// Computes `x * transpose(weight) + bias` over the last axis. See [`matmul`](Self::matmul).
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
                && sizes::unify(self.shape()[self.rank() - 1], weight.shape()[1]).is_some();
            ensure!(
                fits,
                "the input is {}, so the weight must be [outputs, its last size], not {}",
                Shown(self.shape()),
                Shown(weight.shape())
            );
            // As a 1x1 convolution it keeps its bias, which is what back ends look for.
            let (leading, inputs) = (&self.shape()[..self.rank() - 1], weight.size(1)?);
            let pixels = self.reshaped(&[sizes::product(leading), inputs, 1, 1])?;
            let filters = weight.unsqueeze(&[2, 3])?;
            let result = pixels
                .conv()
                .weight(&filters)
                .maybe_bias(bias)
                .input_zero_point(input_zero_point)
                .maybe_weight_zero_point(weight_zero_point)
                .call()?;
            result.reshaped(&[leading, &weight.shape()[..1]].concat())
        })
    }

    /// Computes `alpha * a * b + beta * c` for matrices. See [`matmul`](Self::matmul).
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
            ensure!(
                self.rank() == 2 && b.rank() == 2,
                "a and b must be matrices, not {} and {}",
                Shown(self.shape()),
                Shown(b.shape())
            );
            let oriented =
                |matrix: &Self, transposed| matrix.transposed(if transposed { &[1, 0] } else { &[0, 1] });
            let product = oriented(self, trans_a)?.matmul(&oriented(b, trans_b)?)?.mul(alpha)?;
            let Some(c) = c.filter(|_| beta != 0.0) else { return Ok(product) };
            let sum = product.add(c.mul(beta)?)?;
            ensure!(
                sizes::unify_shapes(sum.shape(), product.shape()).is_some(),
                "c is {}, and the product only {}",
                Shown(c.shape()),
                Shown(product.shape())
            );
            Ok(sum)
        })
    }
}

impl<'c> Tensor<'c> {
    fn multiplied(&self, b: &Self, zero_points: [i32; 2]) -> Result<Self> {
        ensure!(self.rank() > 0 && b.rank() > 0, "a scalar is not a matrix");
        let product = Product::new(self, b, zero_points)?;
        ensure!(
            kind = Unsupported,
            product.input.element_type() == product.weight.element_type(),
            "TOSA multiplies only matrices of one width"
        );
        let (left, right) = (
            product.input.with_rank(self.rank().max(2))?,
            if b.rank() == 1 { product.weight.unsqueeze(&[1])? } else { product.weight.clone() },
        );
        let ((left_batch, &[rows, depth]), (right_batch, &[other_depth, columns])) = (
            left.shape().split_last_chunk().expect("a matrix"),
            right.shape().split_last_chunk().expect("a matrix"),
        );
        ensure!(
            sizes::unify(depth, other_depth).is_some(),
            "a has {depth} columns, b has {other_depth} rows"
        );
        let batch = broadcast_shape(left_batch, right_batch)?;

        let (left, right) = if sizes::product(right_batch) == 1 {
            (
                left.reshaped(&[1, sizes::product(&[left_batch, &[rows]].concat()), depth])?,
                right.reshaped(&[1, other_depth, columns])?,
            )
        } else {
            (left.with_batch(&batch, &right)?, right.with_batch(&batch, &left)?)
        };
        // TOSA sums f16 in the result's type, and has no bf16 result.
        let wide = if product.output.is_float() { ElementType::F32 } else { product.output };
        let [left_zero, right_zero] = product.zero_point_tensors()?;
        let result = emit!(
            self,
            MatMulOperation
                .a(left.value())
                .b(right.value())
                .a_zp(left_zero.value())
                .b_zp(right_zero.value())
                .result_element_type(wide)
        )?;
        let shape: Sizes = batch
            .into_iter()
            .chain((self.rank() > 1).then_some(rows))
            .chain((b.rank() > 1).then_some(columns))
            .collect();
        result.reshaped(&shape)?.cast(product.output)
    }

    /// These matrices broadcast to `batch`, as `[count, rows, columns]`.
    fn with_batch(&self, batch: &[i64], other: &Self) -> Result<Self> {
        let (rank, matrix) = (batch.len() + 2, &self.shape()[self.rank() - 2..]);
        let own = self.with_rank(rank)?;
        let times = |(&size, &wanted): (&i64, &i64)| if size == 1 && wanted != DYNAMIC { wanted } else { 1 };
        let mut tiled =
            own.tiled(&own.shape().iter().zip(batch).map(times).chain([1, 1]).collect::<Sizes>())?;
        if tiled.shape().iter().zip(batch).any(|(&size, &wanted)| size == 1 && wanted == DYNAMIC) {
            // `tile` cannot repeat a dynamic number of times, but `select` broadcasts that way.
            let corner = other.with_rank(rank)?.narrowed(rank - 1, 0, 1)?.narrowed(rank - 2, 0, 1)?;
            tiled = corner.equal(0)?.select(&tiled, &tiled)?;
        }
        tiled.reshaped(&[sizes::product(batch), matrix[0], matrix[1]])
    }
}
