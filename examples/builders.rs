//! A convolution and a ReLU through the generated builders alone, read back through the views.

use melior_tosa::melior::dialect::func;
use melior_tosa::melior::ir::attribute::{StringAttribute, TypeAttribute};
use melior_tosa::melior::ir::r#type::FunctionType;
use melior_tosa::melior::ir::*;
use melior_tosa::ops::{ClampOperation, ConstOperation, Conv2DOperation, TosaOperationRef};
use melior_tosa::types::TensorType;
use melior_tosa::{ElementType, Result};

fn main() -> Result<()> {
    let context = &melior_tosa::context();
    let location = Location::unknown(context);
    let input = TensorType::new(ElementType::F32, &[1, 8, 8, 1])?.to_type(context);
    let body = Region::new();
    let block = body.append_block(Block::new(&[(input, location)]));
    let push = |operation| -> Result<Value> { Ok(block.append_operation(operation).result(0)?.into()) };
    let constant = |shape: &[i64], values: &[f32]| {
        push(ConstOperation::from_slice(context, location, shape, values)?.into())
    };

    let zero = constant(&[1], &[0.0])?;
    let conv = Conv2DOperation::builder(context, location)
        .input(block.argument(0)?.into())
        .weight(constant(&[1, 2, 2, 1], &[1.0, -1.0, -1.0, 1.0])?)
        .bias(constant(&[1], &[0.5])?)
        .input_zp(zero)
        .weight_zp(zero)
        .with_pad([0, 0, 0, 0])
        .with_stride([2, 2])
        .with_dilation([1, 1])
        .with_acc_type(Type::float32(context))
        .try_build()?;
    let conv = block.append_operation(conv.into());
    if let Some(TosaOperationRef::Conv2D(view)) = TosaOperationRef::new(conv) {
        eprintln!("stride {:?} gives {}", view.properties()?.stride, view.output()?.r#type());
    }
    let relu = ClampOperation::builder(context, location)
        .input(conv.result(0)?.into())
        .with_min_val(0.0)
        .with_max_val(f32::INFINITY);
    let output = push(relu.try_build()?.into())?;
    block.append_operation(func::r#return(&[output], location));

    let signature = TypeAttribute::new(FunctionType::new(context, &[input], &[output.r#type()]).into());
    let module = Module::new(location);
    module.body().append_operation(func::func(
        context,
        StringAttribute::new(context, "main"),
        signature,
        body,
        &[],
        location,
    ));
    melior_tosa::verify(&module)?;
    melior_tosa::write_text(&module, std::io::stdout())
}
