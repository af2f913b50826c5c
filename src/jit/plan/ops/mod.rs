//! The steps for each op.

mod control_flow;
mod custom;
mod elementwise;
mod fourier;
mod indexing;
mod integer;
mod layout;
mod products;
mod reduction;
mod resize;
mod windows;

use melior_tosa_kernels::elementwise::{Function, Reduction};
use smallvec::{SmallVec, smallvec};

use super::planner::{Held, Planner};
use super::site::Site;
use super::view::View;
use crate::Result;
use crate::error::error;

pub fn plan<'p>(planner: &mut Planner<'p>, site: &Site<'p>) -> Result<SmallVec<[Held; 1]>> {
    let tensors = match site.operation.name {
        "cond_if" => control_flow::cond_if(planner, site)?,
        "custom" => custom::call(planner, site)?,
        "while_loop" => control_flow::while_loop(planner, site)?,
        "variable_read" => vec![control_flow::variable_read(planner, site)?],
        "variable_write" => control_flow::variable_write(planner, site).map(|()| Vec::new())?,
        _ if site.declared().is_none() => return Ok(smallvec![Held::Shape(site.sizes.clone())]),
        _ if site.sizes.contains(&0) => vec![planner.allocate(site.element(), &site.shape())?; 2],
        "fft2d" | "rfft2d" => fourier::transform(planner, site)?,
        _ => return Ok(smallvec![Held::Tensor(one_result(planner, site)?)]),
    };
    Ok(tensors.into_iter().map(Held::Tensor).collect())
}

fn one_result(planner: &mut Planner, site: &Site) -> Result<View> {
    use elementwise::{exact, rounded};
    let ignore_nan = site.ignores_nan();
    match site.operation.name {
        "add" => rounded(planner, site, Function::Add),
        "sub" => rounded(planner, site, Function::Subtract),
        "abs" => rounded(planner, site, Function::Abs),
        "reciprocal" => rounded(planner, site, Function::Reciprocal),
        "rsqrt" => rounded(planner, site, Function::Rsqrt),
        "exp" => rounded(planner, site, Function::Exp),
        "log" => rounded(planner, site, Function::Log),
        "sin" => rounded(planner, site, Function::Sin),
        "cos" => rounded(planner, site, Function::Cos),
        "tanh" => rounded(planner, site, Function::Tanh),
        "erf" => rounded(planner, site, Function::Erf),
        "sigmoid" => rounded(planner, site, Function::Sigmoid),
        "ceil" => exact(planner, site, Function::Ceil),
        "floor" => exact(planner, site, Function::Floor),
        "maximum" => exact(planner, site, Function::Maximum { ignore_nan }),
        "minimum" => exact(planner, site, Function::Minimum { ignore_nan }),
        "equal" => exact(planner, site, Function::Equal),
        "greater" => exact(planner, site, Function::Greater),
        "greater_equal" => exact(planner, site, Function::GreaterEqual),
        "select" => exact(planner, site, Function::Select),
        "bitwise_and" | "logical_and" => exact(planner, site, Function::And),
        "bitwise_or" | "logical_or" => exact(planner, site, Function::Or),
        "bitwise_xor" | "logical_xor" => exact(planner, site, Function::Xor),
        "cast" => planner.cast(site.view(0)?, site.element()),
        "clamp" => elementwise::clamp(planner, site),
        "mul" => elementwise::mul(planner, site),
        "negate" => elementwise::negate(planner, site),
        "pow" => elementwise::pow(planner, site),
        "bitwise_not" | "logical_not" => integer::not(planner, site),
        "clz" => integer::leading_zeros(planner, site),
        "intdiv" => integer::divide(planner, site),
        "arithmetic_right_shift" => integer::shift(planner, site, Function::ShiftRight),
        "logical_left_shift" => integer::shift(planner, site, Function::ShiftLeft),
        "logical_right_shift" => integer::shift(planner, site, Function::ShiftRightUnsigned),
        "table" => integer::table(planner, site),
        "rescale" => integer::rescale(planner, site),
        "apply_scale" => integer::apply_scale(planner, site),
        "identity" => site.view(0).cloned(),
        "reshape" => layout::reshape(planner, site),
        "reverse" => Ok(site.view(0)?.reversed(site.axis())),
        "transpose" => layout::transpose(site),
        "slice" => layout::slice(site),
        "tile" => layout::tile(planner, site),
        "concat" => layout::concat(planner, site),
        "pad" => layout::pad(planner, site),
        "gather" => indexing::gather(planner, site),
        "scatter" => indexing::scatter(planner, site),
        "resize" => resize::resize(planner, site),
        "reduce_sum" => reduction::reduce(planner, site, Reduction::Sum),
        "reduce_product" => reduction::reduce(planner, site, Reduction::Product),
        "reduce_max" | "reduce_any" => reduction::reduce(planner, site, Reduction::Maximum { ignore_nan }),
        "reduce_min" | "reduce_all" => reduction::reduce(planner, site, Reduction::Minimum { ignore_nan }),
        "argmax" => reduction::argmax(planner, site),
        "matmul" => products::matmul(planner, site),
        "conv2d" | "conv3d" | "transpose_conv2d" => products::convolution(planner, site),
        "depthwise_conv2d" => windows::depthwise(planner, site),
        "avg_pool2d" => windows::average_pool(planner, site),
        "max_pool2d" => windows::max_pool(planner, site),
        _ => Err(error!(Unsupported, "there is no lowering for this op")),
    }
}
