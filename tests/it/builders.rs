//! The generated layer as a user meets it, and the inputs that crash or mislead bare MLIR.

use melior_tosa::attributes::*;
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::operation::OperationLike;
use melior_tosa::melior::ir::{Attribute, Operation, Type, Value, ValueLike};
use melior_tosa::ops::*;
use melior_tosa::{Constant, ElementType, Error, ErrorKind};

use crate::support::{Values, assert_fails};

fn shape<'c, 'a>(values: &'a Values<'c>, sizes: &[i64]) -> Value<'c, 'a> {
    values.keep(ConstShapeOperation::from_slice(values.0, values.location(), sizes).unwrap())
}

fn conv<'c>(
    values: &Values<'c>,
    input: &str,
    weight: &str,
    zero: Value<'c, '_>,
) -> Result<Conv2DOperation<'c>, Error> {
    Conv2DOperation::builder(values.0, values.location())
        .with_acc_type(Type::float32(values.0))
        .weight(values.of(weight))
        .input(values.of(input))
        .bias(values.of("tensor<1xf32>"))
        .input_zp(zero)
        .weight_zp(zero)
        .with_pad([1, 1, 1, 1])
        .with_stride([1, 1])
        .with_dilation([1, 1])
        .maybe_with_local_bound(None)
        .try_build()
}

fn result_type<'c>(operation: Result<impl Into<Operation<'c>>, Error>) -> String {
    operation.unwrap().into().result(0).unwrap().r#type().to_string()
}

#[test]
fn a_builder_loads_the_dialect_infers_and_reads_back() {
    let context = Context::new();
    let values = Values::new(&context);
    let mut conv =
        conv(&values, "tensor<?x4x4x2xf32>", "tensor<8x3x3x2xf32>", values.of("tensor<1xf32>")).unwrap();
    assert_eq!(conv.output().unwrap().r#type().to_string(), "tensor<?x4x4x8xf32>");
    let properties = conv.properties().unwrap();
    assert_eq!((properties.stride, properties.pad, properties.local_bound), ([1, 1], [1; 4], false));

    conv.set_local_bound(Attribute::parse(&context, "true").unwrap());
    assert!(conv.properties().unwrap().local_bound);
    conv.remove_local_bound().unwrap();
    assert!(!conv.properties().unwrap().local_bound);

    let handed_back = AddOperation::try_from(Operation::from(conv)).unwrap_err();
    assert!(Conv2DOperation::try_from(handed_back).is_ok());
}

#[test]
fn contexts_that_reuse_an_address_start_afresh() {
    for _ in 0..20 {
        let context = Context::new();
        let values = Values::new(&context);
        let maximum =
            ReduceMaxOperation::builder(&context, values.location()).input(values.of("tensor<2xf32>"));
        let maximum = maximum.with_axis(0).with_nan_mode(NanPropagationMode::Ignore).try_build().unwrap();
        assert_eq!(maximum.properties().unwrap().nan_mode, NanPropagationMode::Ignore);
    }
}

#[test]
fn an_error_names_the_op_the_cause_and_the_place() {
    let context = melior_tosa::context();
    let values = Values::new(&context);
    let error =
        conv(&values, "tensor<1x4x4x4xf32>", "tensor<8x3x3x2xf32>", values.of("tensor<1xf32>")).unwrap_err();
    assert_eq!(error.to_string(), "conv2d: input has 4 channels, weight expects 2 (at model.rs:3:7)");

    let one = values.keep(ConstOperation::from_slice(&context, values.location(), &[1], &[1.0f32]).unwrap());
    let error = assert_fails(
        conv(&values, "tensor<1x4x4x2xf32>", "tensor<8x3x3x2xf32>", one),
        "zero point must be zero",
    );
    assert_eq!(
        (error.kind(), error.operation(), error.diagnostics().len()),
        (ErrorKind::Verification, Some("conv2d"), 1)
    );
}

#[test]
#[should_panic(
    expected = "tosa.maximum: `nan_mode` must be one of #tosa.nan_mode<PROPAGATE>, #tosa.nan_mode<IGNORE>, not \"IGNORE\""
)]
fn build_panics_on_an_attribute_of_the_wrong_kind() {
    let context = melior_tosa::context();
    let values = Values::new(&context);
    let x = values.of("tensor<2xf32>");
    let text = Attribute::parse(&context, "\"IGNORE\"").unwrap();
    MaximumOperation::builder(&context, values.location())
        .input_1(x)
        .input_2(x)
        .output(x.r#type())
        .nan_mode(text)
        .build();
}

#[test]
#[should_panic(expected = "tosa.conv2d: `stride` must be a dense i64 array of 2 elements, not [1, 1]")]
fn a_setter_panics_on_an_attribute_of_the_wrong_kind() {
    let context = melior_tosa::context();
    let values = Values::new(&context);
    let mut conv =
        conv(&values, "tensor<1x4x4x2xf32>", "tensor<8x3x3x2xf32>", values.of("tensor<1xf32>")).unwrap();
    conv.set_stride(Attribute::parse(&context, "[1, 1]").unwrap());
}

#[test]
fn clamp_bounds_take_the_type_of_the_input() {
    let context = melior_tosa::context();
    let values = Values::new(&context);
    let clamp = |input, max: f64| {
        ClampOperation::builder(&context, values.location())
            .with_min_val(0)
            .with_max_val(max)
            .input(values.of(input))
            .try_build()
    };
    assert_eq!(clamp("tensor<2xf16>", 6.0).unwrap().min_val().unwrap().to_string(), "0.000000e+00 : f16");
    assert_eq!(clamp("tensor<2xi8>", 6.0).unwrap().properties().unwrap().max_val, Number::Integer(6));
    assert_fails(clamp("tensor<2xi8>", 200.0), "does not fit tensor<2xi8>");
    assert_fails(clamp("tensor<2xi8>", 1.5), "does not fit tensor<2xi8>");
}

#[test]
fn a_chosen_element_type_is_all_that_cast_needs() {
    let context = melior_tosa::context();
    let values = Values::new(&context);
    let cast = || CastOperation::builder(&context, values.location()).input(values.of("tensor<?x3xf32>"));
    assert_eq!(result_type(cast().result_element_type(ElementType::I8).try_build()), "tensor<?x3xi8>");
    assert_fails(cast().try_build(), "result_element_type");
}

#[test]
fn what_crashes_the_inference_of_mlir_is_an_answer_here() {
    let context = melior_tosa::context();
    let (values, location) = (Values::new(&context), Values::new(&context).location());
    let x = values.of("tensor<2x3xf32>");
    assert_fails(
        ConcatOperation::builder(&context, location).input_1(&[x, x]).with_axis(-1).try_build(),
        "no negative axes",
    );
    assert_fails(
        ReduceSumOperation::builder(&context, location)
            .input(values.of("tensor<f32>"))
            .with_axis(0)
            .try_build(),
        "a scalar",
    );

    let reshape = |shape| ReshapeOperation::builder(&context, location).input_1(x).shape(shape);
    assert_fails(reshape(values.of("tensor<2xi32>")).try_build(), "must be a !tosa.shape");
    let dynamic = values.of("tensor<?x?xf32>").r#type();
    assert_fails(reshape(shape(&values, &[-1, 0])).output(dynamic).try_build(), "sizes must be positive");
    let malformed = ConstShapeOperation::builder(&context, location)
        .with_values(&[6])
        .output(values.of("!tosa.shape<2>").r#type());
    let error = assert_fails(reshape(values.keep(malformed.build())).try_build(), "does not fit the values");
    assert_eq!(error.operation(), Some("const_shape"));

    let pool = |input| {
        MaxPool2dOperation::builder(&context, location)
            .input(values.of(input))
            .with_kernel([3, 3])
            .with_stride([1, 1])
            .with_pad([0; 4])
            .try_build()
    };
    assert_eq!(result_type(pool("tensor<*xf32>")), "tensor<?x?x?x?xf32>");
    assert_fails(pool("tensor<1x2x2x1xf32>"), "exceeds the padded input's 2");

    let zero = values.of("tensor<1xf32>");
    let transposed = TransposeConv2DOperation::builder(&context, location)
        .input(values.of("tensor<1x2x2x1xf32>"))
        .weight(values.of("tensor<?x2x2x1xf32>"))
        .bias(zero)
        .input_zp(zero)
        .weight_zp(zero)
        .with_out_pad([0; 4])
        .with_stride([1, 1])
        .with_acc_type(Type::float32(&context));
    assert_eq!(result_type(transposed.try_build()), "tensor<1x3x3x?xf32>");

    let resource = Attribute::parse(&context, "dense_resource<zero> : tensor<1xf32>").unwrap();
    let zero = values.keep(ConstOperation::builder(&context, location).values(resource).try_build().unwrap());
    assert_fails(
        conv(&values, "tensor<1x4x4x2xf32>", "tensor<8x3x3x2xf32>", zero),
        "input_zp must be a `dense<..>` constant",
    );
    let huge = Constant::splat(&[1 << 30, 1 << 30], 0i8);
    assert_eq!(assert_fails(huge, "beyond the limit").kind(), ErrorKind::Limit);
}

#[test]
fn a_long_chain_of_shape_ops_stays_cheap() {
    let context = melior_tosa::context();
    let values = Values::new(&context);
    let mut sizes = shape(&values, &[1]);
    for _ in 0..500 {
        sizes = values.keep(
            MaxShapeOperation::builder(&context, values.location())
                .input_1(sizes)
                .input_2(sizes)
                .try_build()
                .unwrap(),
        );
    }
    assert_eq!(sizes.r#type().to_string(), "!tosa.shape<1>");
}

#[test]
fn enums_and_structs_round_trip() {
    let context = melior_tosa::context();
    macro_rules! round_trip {
        ($($name:ident),*) => {$(for &case in $name::ALL {
            assert_eq!($name::try_from(case.to_attribute(&context)).unwrap(), case);
            assert_eq!(case.as_str().parse::<$name>().unwrap(), case);
        })*};
    }
    round_trip!(
        BlockSize,
        Extension,
        Level,
        NanPropagationMode,
        Profile,
        ResizeMode,
        RoundingMode,
        SpecificationVersion
    );
    assert_fails(RoundingMode::try_from(Level::None.to_attribute(&context)), "is not a RoundingMode");

    let quantization = ConvOpQuantization::new(-128, i64::MAX);
    assert_eq!(ConvOpQuantization::try_from(quantization.to_attribute(&context)).unwrap(), quantization);
    let mut target = TargetEnv::new(
        SpecificationVersion::V1_0,
        Level::EightK,
        Profile::ALL.to_vec(),
        vec![Extension::Fft],
    );
    assert_eq!(TargetEnv::try_from(target.to_attribute(&context).unwrap()).unwrap(), target);
    target.extensions.clear();
    assert!(target.to_attribute(&context).is_err());
}

#[test]
#[ignore = "builds the library again; `make test-api` runs it"]
fn missing_and_repeated_fields_do_not_compile() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
