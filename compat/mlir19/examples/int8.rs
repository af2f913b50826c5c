//! Prints an int8 network in TOSA 0.80: pad, depthwise convolution, rescale, fully connected.

use melior_tosa::attributes::{ConvOpQuantization, PadOpQuantization};
use melior_tosa::melior::dialect::func;
use melior_tosa::melior::ir::attribute::{
    DenseElementsAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior_tosa::melior::ir::r#type::{FunctionType, IntegerType, RankedTensorType};
use melior_tosa::melior::ir::*;
use melior_tosa::ops::*;

const INPUT_ZERO_POINT: i64 = -128;

fn main() -> melior_tosa::Result<()> {
    let context = &melior_tosa::context();
    let location = Location::unknown(context);
    let integer = |bits| Type::from(IntegerType::new(context, bits));
    let tensor = |shape: &[u64], bits| Type::from(RankedTensorType::new(shape, integer(bits), None));
    let (input, output) = (tensor(&[1, 2, 2, 2], 8), tensor(&[1, 2], 32));
    let region = Region::new();
    let block = region.append_block(Block::new(&[(input, location)]));
    let push =
        |operation| -> melior_tosa::Result<Value> { Ok(block.append_operation(operation).result(0)?.into()) };
    let constant = |shape: &[u64], bits, values: &[i64]| {
        let values: Vec<_> =
            values.iter().map(|&value| IntegerAttribute::new(integer(bits), value).into()).collect();
        let values = DenseElementsAttribute::new(tensor(shape, bits), &values)?;
        push(
            ConstOperation::builder(context, location)
                .with_value(values)
                .output(tensor(shape, bits))
                .try_build()?
                .into(),
        )
    };

    let padded = PadOperation::builder(context, location)
        .input_1(block.argument(0)?.into())
        .padding(constant(&[4, 2], 32, &[0, 0, 0, 1, 0, 1, 0, 0])?)
        .with_quantization_info(PadOpQuantization::new(INPUT_ZERO_POINT))
        .output(tensor(&[1, 3, 3, 2], 8));
    let filtered = DepthwiseConv2DOperation::builder(context, location)
        .input(push(padded.try_build()?.into())?)
        .weight(constant(&[2, 2, 2, 1], 8, &[1, -1, 2, -2, 3, -3, 4, -4])?)
        .bias(constant(&[2], 32, &[10, -10])?)
        .with_pad([0; 4])
        .with_stride([1, 1])
        .with_dilation([1, 1])
        .with_quantization_info(ConvOpQuantization::new(INPUT_ZERO_POINT, 0))
        .output(tensor(&[1, 2, 2, 2], 32));
    let rescaled = RescaleOperation::builder(context, location)
        .input(push(filtered.try_build()?.into())?)
        .with_multiplier(&[1 << 30])
        .with_shift(&[35])
        .with_input_zp(0)
        .with_output_zp(0)
        .with_scale32(true)
        .with_double_round(false)
        .with_per_channel(false)
        .output(tensor(&[1, 2, 2, 2], 8));
    let flat = ReshapeOperation::builder(context, location)
        .input_1(push(rescaled.try_build()?.into())?)
        .with_new_shape(&[1, 8])
        .output(tensor(&[1, 8], 8));
    let logits = FullyConnectedOperation::builder(context, location)
        .input(push(flat.try_build()?.into())?)
        .weight(constant(&[2, 8], 8, &(-8..8).collect::<Vec<_>>())?)
        .bias(constant(&[2], 32, &[0, 1])?)
        .with_quantization_info(ConvOpQuantization::new(0, 0))
        .output(output);
    block.append_operation(func::r#return(&[push(logits.try_build()?.into())?], location));

    let signature = TypeAttribute::new(FunctionType::new(context, &[input], &[output]).into());
    let module = Module::new(location);
    module.body().append_operation(func::func(
        context,
        StringAttribute::new(context, "main"),
        signature,
        region,
        &[],
        location,
    ));
    assert!(module.as_operation().verify());
    println!("{}", module.as_operation());
    Ok(())
}
