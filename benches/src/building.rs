//! The cost of making ops.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use melior::ir::attribute::{DenseI64ArrayAttribute, TypeAttribute};
use melior::ir::*;
use melior::{Context, StringRef};
use melior_tosa::build::ModuleBuilder;
use melior_tosa::ops::{AddOperation, ConstOperation, Conv2DOperation};
use melior_tosa::types::TensorType;
use melior_tosa::{Constant, ElementType, Graph};
use mlir_sys::*;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Route {
    #[cfg(feature = "peer")]
    Melior,
    /// The C API with cached identifiers, then the verifier under a handler.
    Verified,
    Build,
    TryBuild,
    /// The builders of a body, up to the finished module.
    Body,
    Tensor,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Add,
    Conv2d,
    /// `add` on more types in turn than the library remembers.
    Mixed,
}

pub fn chain(route: Route, kind: Kind, count: usize) -> Result<()> {
    let context = &melior_tosa::context();
    let start = Instant::now();
    if route == Route::Tensor {
        let graph = Graph::new(context, "main");
        let x = graph.input("x", ElementType::F32, &[1, 8, 8, 4])?;
        graph.to_module(&[&(0..count).try_fold(x.clone(), |sum, _| sum.add(&x))?])?;
    } else if route == Route::Body {
        in_body(context, kind, count)?;
    } else {
        operations(context, route, kind, count)?;
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

fn in_body(context: &Context, kind: Kind, count: usize) -> Result<()> {
    let floats = |shape: &[i64]| TensorType::new(ElementType::F32, shape);
    let inputs = [("x", floats(&[1, 8, 8, 4])?), ("weight", floats(&[4, 3, 3, 4])?), ("bias", floats(&[4])?)];
    let mut module = ModuleBuilder::new(context);
    module.function("main", inputs, &[], |body, [x, weight, bias]| {
        let step = |x, _| match kind {
            Kind::Conv2d => body.conv2d().input(x).weight(weight).bias(bias).with_pad([1; 4]).append(),
            _ => body.add().input_1(x).input_2(x).append(),
        };
        Ok(vec![(0..count).try_fold(x, step)?])
    })?;
    drop(module.finish());
    Ok(())
}

fn operations(context: &Context, route: Route, kind: Kind, count: usize) -> Result<()> {
    let location = Location::unknown(context);
    let block = Block::new(&[]);
    let argument = |shape: &[i64]| {
        Ok::<_, anyhow::Error>(
            block.add_argument(TensorType::new(ElementType::F32, shape)?.to_type(context), location),
        )
    };
    let (mut x, weight, bias) = (argument(&[1, 8, 8, 4])?, argument(&[4, 3, 3, 4])?, argument(&[4])?);
    let zero: Value = block
        .append_operation(ConstOperation::from_slice(context, location, &[1], &[0.0f32])?.into())
        .result(0)?
        .into();
    let (pad, ones) = (
        DenseI64ArrayAttribute::new(context, &[1; 4]).into(),
        DenseI64ArrayAttribute::new(context, &[1; 2]).into(),
    );
    let accumulator = TypeAttribute::new(Type::float32(context));
    let elements = [ElementType::F32, ElementType::I32, ElementType::F16].into_iter().cycle();
    let mixed = (1..=500).zip(elements).map(|(size, element)| {
        Ok(block.add_argument(TensorType::new(element, &[1, 8, size, 4])?.to_type(context), location))
    });
    let mut mixed = mixed
        .map(|value: Result<Value>| value.map(|value| (value, value.r#type())))
        .collect::<Result<Vec<_>>>()?;
    let mut output = x.r#type();
    let named: [(_, Attribute); 4] =
        [("pad", pad), ("stride", ones), ("dilation", ones), ("acc_type", accumulator.into())];
    let named = named.map(|(name, value)| MlirNamedAttribute {
        name: Identifier::new(context, name).to_raw(),
        attribute: value.to_raw(),
    });

    for index in 0..count {
        let turn = index % mixed.len();
        if kind == Kind::Mixed {
            (x, output) = mixed[turn];
        }
        let add = || AddOperation::builder(context, location).input_1(x).input_2(x);
        let conv = || {
            let operands = Conv2DOperation::builder(context, location)
                .input(x)
                .weight(weight)
                .bias(bias)
                .input_zp(zero)
                .weight_zp(zero);
            operands.pad(pad).stride(ones).dilation(ones).acc_type(accumulator.into())
        };
        let operation: Operation = match (route, kind) {
            #[cfg(feature = "peer")]
            (Route::Melior, Kind::Add | Kind::Mixed) => {
                melior::dialect::ods::tosa::add(context, output, x, x, location).into()
            }
            #[cfg(feature = "peer")]
            (Route::Melior, Kind::Conv2d) => melior::dialect::ods::tosa::conv_2_d(
                context,
                output,
                x,
                weight,
                bias,
                zero,
                zero,
                pad,
                ones,
                ones,
                accumulator,
                location,
            )
            .into(),
            (Route::Verified, Kind::Add | Kind::Mixed) => {
                verified(context, "tosa.add", location, output, &[x.to_raw(); 2], &[])
            }
            (Route::Verified, Kind::Conv2d) => verified(
                context,
                "tosa.conv2d",
                location,
                output,
                &[x, weight, bias, zero, zero].map(|value| value.to_raw()),
                &named,
            ),
            (Route::Build, Kind::Add | Kind::Mixed) => add().output(output).build().into(),
            (Route::Build, Kind::Conv2d) => conv().output(output).build().into(),
            (_, Kind::Add | Kind::Mixed) => add().try_build()?.into(),
            (_, Kind::Conv2d) => conv().try_build()?.into(),
        };
        x = block.append_operation(operation).result(0)?.into();
        mixed[turn].0 = x;
    }
    Ok(())
}

fn verified<'c>(
    context: &'c Context,
    name: &str,
    location: Location,
    output: Type,
    operands: &[MlirValue],
    named: &[MlirNamedAttribute],
) -> Operation<'c> {
    extern "C" fn ignore(_: MlirDiagnostic, _: *mut std::ffi::c_void) -> MlirLogicalResult {
        MlirLogicalResult { value: 1 }
    }
    // SAFETY: live handles of one context, in which the dialect is loaded.
    unsafe {
        let mut state = mlirOperationStateGet(StringRef::new(name).to_raw(), location.to_raw());
        mlirOperationStateAddResults(&mut state, 1, &output.to_raw());
        mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr());
        if !named.is_empty() {
            mlirOperationStateAddAttributes(&mut state, named.len() as isize, named.as_ptr());
        }
        let operation = mlirOperationCreate(&mut state);
        let handler =
            mlirContextAttachDiagnosticHandler(context.to_raw(), Some(ignore), std::ptr::null_mut(), None);
        assert!(mlirOperationVerify(operation));
        mlirContextDetachDiagnosticHandler(context.to_raw(), handler);
        Operation::from_raw(operation)
    }
}

pub fn weight(output: &Path) -> Result<()> {
    const COUNT: usize = 100_000_000;
    let (context, values) = (melior_tosa::context(), vec![0.5f32; COUNT]);
    let before = crate::status("VmHWM")?;
    let graph = Graph::new(&context, "main");
    let weight = graph.constant_from(Constant::from_vec(&[COUNT as i64], values)?)?;
    melior_tosa::write_bytecode(&graph.to_module(&[&weight])?, std::fs::File::create(output)?)?;
    println!("{}", (crate::status("VmHWM")? - before) / (4 * COUNT) as f64);
    Ok(())
}
