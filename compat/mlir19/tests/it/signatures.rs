//! The builders and `Conv3DOperation`, with every type spelled out.

use melior_tosa::attributes::{
    ConvOpQuantization, MatMulOpQuantization, PadOpQuantization, UnaryOpQuantization,
};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::attribute::DenseI64ArrayAttribute;
use melior_tosa::melior::ir::operation::OperationResult;
use melior_tosa::melior::ir::*;
use melior_tosa::{Error, ops::*};

fn tensor<'c>(context: &'c Context, shape: &str) -> Type<'c> {
    Type::parse(context, &format!("tensor<{shape}>")).unwrap()
}

fn values<'c, 'a, const N: usize>(
    context: &'c Context,
    block: &'a Block<'c>,
    shapes: [&str; N],
) -> [Value<'c, 'a>; N] {
    shapes.map(|shape| block.add_argument(tensor(context, shape), Location::unknown(context)))
}

#[test]
fn depthwise_conv2d() {
    type Builder<'c, T0, O0, O1, O2, A0, A1, A2> =
        DepthwiseConv2DOperationBuilder<'c, T0, O0, O1, O2, A0, A1, A2>;
    let (context, block) = (Context::new(), Block::new(&[]));
    let [input, weight, bias] = values(&context, &block, ["1x4x4x2xi8", "3x3x2x1xi8", "2xi32"]);
    let array = |values| DenseI64ArrayAttribute::new(&context, values);
    let builder: Builder<Unset, Unset, Unset, Unset, Unset, Unset, Unset> =
        Builder::new(&context, Location::unknown(&context));
    let builder: Builder<Set, Unset, Unset, Unset, Unset, Unset, Unset> =
        builder.output(tensor(&context, "1x2x2x2xi32"));
    let builder: Builder<Set, Set, Unset, Unset, Unset, Unset, Unset> = builder.input(input);
    let builder: Builder<Set, Set, Set, Unset, Unset, Unset, Unset> = builder.weight(weight);
    let builder: Builder<Set, Set, Set, Set, Unset, Unset, Unset> = builder.bias(bias);
    let builder: Builder<Set, Set, Set, Set, Set, Unset, Unset> = builder.pad(array(&[0; 4]).into());
    let builder: Builder<Set, Set, Set, Set, Set, Set, Unset> = builder.stride(array(&[1, 1]).into());
    let builder: Builder<Set, Set, Set, Set, Set, Set, Set> = builder.dilation(array(&[1, 1]).into());
    let operation: DepthwiseConv2DOperation =
        builder.quantization_info(ConvOpQuantization::new(-3, 0).to_attribute(&context)).build();
    assert!(operation.as_operation().verify());
    assert_eq!(operation.properties().unwrap().quantization_info, Some(ConvOpQuantization::new(-3, 0)));
}

#[test]
fn fully_connected() {
    let (context, block) = (melior_tosa::context(), Block::new(&[]));
    let [input, weight, bias] = values(&context, &block, ["1x2xi8", "3x2xi8", "3xi32"]);
    let start = || -> FullyConnectedOperationBuilder<Unset, Set, Set, Set> {
        FullyConnectedOperationBuilder::new(&context, Location::unknown(&context))
            .input(input)
            .weight(weight)
            .bias(bias)
    };
    let complete = || -> FullyConnectedOperationBuilder<Set, Set, Set, Set> {
        start().output(tensor(&context, "1x3xi32"))
    };
    assert!(
        complete()
            .quantization_info(ConvOpQuantization::new(1, 0).to_attribute(&context))
            .build()
            .as_operation()
            .verify()
    );
    assert!(
        complete()
            .try_build()
            .unwrap_err()
            .to_string()
            .starts_with("fully_connected: quantizationattr is required")
    );
    assert!(start().try_build().unwrap_err().message().contains("give `output`"));
}

#[test]
fn pad_const_set_first_lands_third() {
    let (context, block) = (melior_tosa::context(), Block::new(&[]));
    let [input, padding, value] = values(&context, &block, ["2xi8", "1x2xi32", "i8"]);
    let start = || -> PadOperationBuilder<Set, Unset, Unset> {
        PadOperationBuilder::new(&context, Location::unknown(&context)).output(tensor(&context, "4xi8"))
    };
    let builder: PadOperationBuilder<Set, Set, Set> =
        start().pad_const(value).input_1(input).padding(padding);
    let operation: PadOperation =
        builder.quantization_info(PadOpQuantization::new(5).to_attribute(&context)).build();
    assert!(operation.as_operation().verify());
    assert_eq!(operation.as_operation().operands().collect::<Vec<_>>(), [input, padding, value]);
    let without = start().maybe_pad_const(None).padding(padding).input_1(input).try_build().unwrap();
    assert!(without.pad_const().is_err() && without.padding().unwrap() == padding);
}

#[test]
fn conv3d() -> Result<(), Error> {
    let (context, block) = (melior_tosa::context(), Block::new(&[]));
    let [input, weight, bias] = values(&context, &block, ["1x2x2x2x1xf32", "1x1x1x1x1xf32", "1xf32"]);
    let builder: Conv3DOperationBuilder<Unset, Unset, Unset, Unset, Unset, Unset, Unset> =
        Conv3DOperation::builder(&context, Location::unknown(&context));
    let mut conv = builder
        .bias(bias)
        .weight(weight)
        .input(input)
        .output(input.r#type())
        .with_pad([1; 6])
        .with_stride([2; 3])
        .with_dilation([3; 3])
        .build();
    let output: OperationResult = conv.output()?;
    assert_eq!(
        (output.r#type(), conv.input()?, conv.weight()?, conv.bias()?),
        (input.r#type(), input, weight, bias)
    );

    let [zeros, ones]: [Attribute; 2] =
        [&[0; 6][..], &[1; 3]].map(|values| DenseI64ArrayAttribute::new(&context, values).into());
    let quantization = ConvOpQuantization::new(1, 2).to_attribute(&context);
    conv.set_pad(zeros);
    conv.set_stride(ones);
    conv.set_dilation(ones);
    conv.set_quantization_info(quantization);
    assert_eq!(
        [conv.pad()?, conv.stride()?, conv.dilation()?, conv.quantization_info()?],
        [zeros, ones, ones, quantization]
    );
    conv.remove_quantization_info()?;
    assert!(conv.quantization_info().is_err() && conv.remove_quantization_info().is_err());
    assert!(Operation::from(conv).verify());
    Ok(())
}

#[test]
fn quantization_structs_round_trip() {
    let context = melior_tosa::context();
    let (matmul, unary) = (MatMulOpQuantization::new(1, -2), UnaryOpQuantization::new(3, 4));
    assert_eq!(matmul.to_attribute(&context).to_string(), "#tosa.matmul_quant<a_zp = 1, b_zp = -2>");
    assert_eq!(UnaryOpQuantization::try_from(unary.to_attribute(&context)).unwrap(), unary);
    assert!(PadOpQuantization::try_from(unary.to_attribute(&context)).is_err());
}
