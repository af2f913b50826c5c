//! Depthwise convolution and pooling: a window slides over many channels at once.
//!
//! The window is cut to the image at each position, so padding is never written out.

use super::code::{Code, Name, Vector};
use super::epilogue::Epilogue;
use super::{Host, Kernel, accumulator};
use crate::attributes::NanPropagationMode;
use crate::jit::lowering::rewriter::{Rewriter, element_of, emit, shape_of, zero_point};
use crate::mlir::ir;
use crate::ops::TosaOperationRef;
use crate::types::sizes::{self, Sizes};
use crate::{ElementType, Result};

#[derive(Clone, Copy)]
enum Reduction {
    /// With the weights in `%in1`, after taking this zero point from the input.
    Weighted(i64),
    Mean,
    Maximum(NanPropagationMode),
}

struct Window {
    reduction: Reduction,
    kernel: [i64; 2],
    stride: [i64; 2],
    dilation: [i64; 2],
    pad: [i64; 4],
    input: Sizes,
    stored: ElementType,
}

pub fn kernel<'c: 'a, 'a>(
    rewriter: &Rewriter<'c, 'a>,
    view: TosaOperationRef<'c, 'a>,
    host: &Host,
) -> Result<Option<Kernel<'c, 'a>>> {
    let mut inputs: Vec<_> = ir::operands(view.as_operation()).take(1).collect();
    let (stored, output) = (element_of(inputs[0])?, shape_of(rewriter.result())?);
    let (mut element, mut bias) = (stored, None);
    let (reduction, kernel, stride, dilation, pad) = match view {
        TosaOperationRef::DepthwiseConv2D(conv) => {
            let Some(sum) = accumulator(rewriter.result())? else { return Ok(None) };
            let (filter, properties, image) =
                (shape_of(conv.weight()?)?, conv.properties()?, shape_of(inputs[0])?);
            if filter[3] > 1 {
                let column = rewriter.reshape(inputs[0], &[-1, 1])?;
                let repeated = emit!(
                    rewriter,
                    TileOperation.input_1(column).multiples(rewriter.shape(&[1, filter[3]])?)
                )?;
                inputs[0] = rewriter.reshape(repeated, &[image[0], image[1], image[2], output[3]])?;
            }
            inputs.push(rewriter.centre(conv.weight()?, sum, zero_point(conv.weight_zp()?)?)?);
            (element, bias) = (sum, Some(conv.bias()?));
            (
                Reduction::Weighted(zero_point(conv.input_zp()?)?),
                [filter[0], filter[1]],
                properties.stride,
                properties.dilation,
                properties.pad,
            )
        }
        TosaOperationRef::AvgPool2d(pool) if stored.is_float() => {
            let properties = pool.properties()?;
            (Reduction::Mean, properties.kernel, properties.stride, [1, 1], properties.pad)
        }
        TosaOperationRef::MaxPool2d(pool) if [8, 16, 32].contains(&stored.bits()) => {
            let properties = pool.properties()?;
            if stored.is_float() {
                element = ElementType::F32;
                inputs[0] = rewriter.cast(inputs[0], element)?;
            }
            (
                Reduction::Maximum(properties.nan_mode),
                properties.kernel,
                properties.stride,
                [1, 1],
                properties.pad,
            )
        }
        _ => return Ok(None),
    };
    let window = Window {
        reduction,
        kernel,
        stride,
        dilation,
        pad,
        input: shape_of(inputs[0])?,
        stored: element_of(inputs[0])?,
    };
    let epilogue = Epilogue::after(rewriter, element, bias)?;
    let (mut body, strides) = (Code::default(), sizes::strides(&output));
    // Powers of two, because LLVM spills vectors of other lengths.
    let widths = (0..=(host.registers / 2 * host.lanes(element)).ilog2()).rev().map(|bits| 1 << bits);
    body.steps(output[0], 1, |code, batch| {
        code.steps(output[1], 1, |code, y| {
            let rows = window.span(code, 0, y);
            code.steps(output[2], 1, |code, x| {
                let columns = window.span(code, 1, x);
                code.pieces(output[3], widths.clone(), |code, channel, width| {
                    let value =
                        window.reduce(code, (batch, channel), (&rows, &columns), Vector(width, element));
                    let position =
                        code.offset(&[(batch, strides[0]), (y, strides[1]), (x, strides[2]), (channel, 1)]);
                    epilogue.store(code, value, width, &position, channel);
                });
            });
        });
    });
    Ok(Some(Kernel { inputs, epilogue, body }))
}

/// Along one axis: where the window starts in the image, and which of its taps lie inside.
struct Span {
    origin: Name,
    first: Name,
    end: Name,
}

impl Window {
    fn span(&self, code: &mut Code, axis: usize, position: &str) -> Span {
        let origin = format!("(i * {} - {})", self.stride[axis], self.pad[2 * axis]);
        let (dilation, size, taps) = (self.dilation[axis], self.input[axis + 1], self.kernel[axis]);
        Span {
            origin: code.value(format_args!("affine.apply affine_map<(i) -> ({origin})>({position})")),
            first: code.value(format_args!(
                "affine.max affine_map<(i) -> ((0 - {origin}) ceildiv {dilation}, 0)>({position})"
            )),
            end: code.value(format_args!(
                "affine.min affine_map<(i) -> (({size} - {origin}) ceildiv {dilation}, {taps})>({position})"
            )),
        }
    }

    fn reduce(
        &self,
        code: &mut Code,
        (batch, channel): (&str, &str),
        (rows, columns): (&Span, &Span),
        vector: Vector,
    ) -> Name {
        let (strides, element) = (sizes::strides(&self.input), vector.1);
        let initial = code.splat(
            match self.reduction {
                Reduction::Maximum(_) if !element.is_float() => element.range().0 as f64,
                Reduction::Maximum(NanPropagationMode::Ignore) => f64::NAN,
                Reduction::Maximum(_) => f64::NEG_INFINITY,
                _ => 0.0,
            },
            vector,
        );
        let corner = code.offset(&[
            (batch, strides[0]),
            (&rows.origin, strides[1]),
            (&columns.origin, strides[2]),
            (channel, 1),
        ]);
        let mut total = code.fold((&rows.first, &rows.end), &[initial], vector, |code, row, totals| {
            code.fold((&columns.first, &columns.end), &totals, vector, |code, column, totals| {
                let at = code.offset(&[
                    (&corner, 1),
                    (row, self.dilation[0] * strides[1]),
                    (column, self.dilation[1] * strides[2]),
                ]);
                let tap =
                    code.offset(&[(row, self.kernel[1] * strides[2]), (column, strides[2]), (channel, 1)]);
                vec![self.step(code, &at, &tap, &totals[0], vector)]
            })
        });
        if let Reduction::Mean = self.reduction {
            let [height, width] =
                [rows, columns].map(|span| code.offset(&[(&span.end, 1), (&span.first, -1)]));
            let count = code.value(format_args!("arith.muli {height}, {width} : index"));
            let count = code.value(format_args!("arith.index_cast {count} : index to i64"));
            let count = code.value(format_args!("arith.sitofp {count} : i64 to {element}"));
            let count = code.value(format_args!("vector.broadcast {count} : {element} to {vector}"));
            return code.value(format_args!("arith.divf {}, {count} : {vector}", total[0]));
        }
        total.remove(0)
    }

    fn step(&self, code: &mut Code, at: &str, tap: &str, total: &str, vector: Vector) -> Name {
        let stored = Vector(vector.0, self.stored);
        let mut value = code.load("%in0", at, stored);
        match self.reduction {
            Reduction::Weighted(zero_point) => {
                if self.stored != vector.1 {
                    let wide = code.value(format_args!(
                        "arith.ext{} {value} : {stored} to {vector}",
                        if self.stored.is_float() { "f" } else { "si" }
                    ));
                    let zero_point = code.splat(zero_point as f64, vector);
                    value = code.arithmetic("sub", &wide, &zero_point, vector);
                }
                let weight = code.load("%in1", tap, vector);
                code.multiply_add(&value, &weight, total, vector)
            }
            Reduction::Mean => code.arithmetic("add", total, &value, vector),
            Reduction::Maximum(_) if !vector.1.is_float() => {
                code.value(format_args!("arith.maxsi {total}, {value} : {vector}"))
            }
            Reduction::Maximum(mode) => {
                let larger = code.choose(&format!("ogt, {value}, {total}"), (&value, total), vector);
                // A NaN replaces the maximum so far, or is replaced when it is to be ignored.
                let tested = if mode == NanPropagationMode::Ignore { total } else { &value };
                code.choose(&format!("uno, {tested}, {tested}"), (&value, &larger), vector)
            }
        }
    }
}
