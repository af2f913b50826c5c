//! Fewer and cheaper ops for the same bits. An NPU runs each op as a pass over memory.

mod dilation;
mod moves;
mod rescales;
mod resize;
mod shuffle;
mod transposes;
mod windows;

use melior::ir::attribute::DenseI64ArrayAttribute;
use melior::ir::{Module, OperationRef, Value};

use crate::check::{constant_attribute, known_values};
use crate::edit::{Cursor, Editor, add};
use crate::mlir::cache::Cache;
use crate::mlir::{attribute, creation, edit, ir};
use crate::types::{TensorType, sizes};
use crate::{Constant, Result, verify};

/// Simplifies a module for an NPU, and keeps its results bit for bit. The frontends and the quantizer end
/// with it.
///
/// - A `pad` before a convolution or a maximum pool, and a `slice` after one, become part of its padding.
/// - A convolution between a space-to-batch and a batch-to-space becomes a dilated one.
/// - `transpose`s and `rescale`s that cancel go.
/// - `transpose`s that only shuffle 8-bit channels become a convolution.
///
/// ```
/// use melior_tosa::{ElementType, Graph};
///
/// let context = melior_tosa::context();
/// let graph = Graph::new(&context, "main");
/// let padded = graph.input("x", ElementType::F32, &[1, 2, 4, 4])?.pad().pads(&[1; 4]).axes(&[2, 3]).call()?;
/// let weight = graph.constant(&[1, 2, 3, 3], &[1.0f32; 18])?;
/// let mut module = graph.to_module(&[&padded.conv().weight(&weight).call()?])?;
/// melior_tosa::clean_up(&mut module)?;
/// assert!(!module.as_operation().to_string().contains("tosa.pad"));
/// # Ok::<(), melior_tosa::Error>(())
/// ```
pub fn clean_up(module: &mut Module) -> Result<()> {
    let editor = Editor::new(module)?;
    let simplified = |operation| {
        let cursor = Cursor::before(&editor, operation);
        let rules: &[Rule] = match ir::name_of(operation) {
            "tosa.conv2d" | "tosa.depthwise_conv2d" => &[windows::take_in_pad, dilation::dilate],
            "tosa.max_pool2d" => &[windows::take_in_pad],
            "tosa.slice" => &[windows::shrink_pad, windows::shrink_padding],
            "tosa.transpose" => &[transposes::cancel, transposes::pad_afterwards],
            "tosa.reshape" => &[moves::skip_reshapes],
            "tosa.rescale" => &[rescales::cancel],
            _ => &[],
        };
        rules.iter().try_fold(false, |is_done, rule| Ok(is_done || rule(cursor)?.is_some()))
    };
    let mut changes = editor.rewrite().on(Some, simplified).run()?;
    // Only the transposes that nothing has cancelled are worth a convolution.
    let shuffle = |operation| Ok(shuffle::by_product(Cursor::before(&editor, operation))?.is_some());
    if editor.rewrite().on(Some, shuffle).run()? > 0 {
        changes += 1 + editor.rewrite().on(Some, simplified).run()?;
    }
    if changes > 0 { verify(editor.module()) } else { Ok(()) }
}

/// Turns each 8-bit bilinear `resize` by 2, 4 or 8 into a nearest one and a convolution, with the same
/// results bit for bit. Ethos-U55 takes only those. On Ethos-U85 they cost several times the cycles.
pub fn replace_bilinear(module: &mut Module) -> Result<()> {
    let editor = Editor::new(module)?;
    let replaced = |operation| Ok(resize::blend_by_filter(Cursor::before(&editor, operation))?.is_some());
    editor.rewrite().on(Some, replaced).run()?;
    verify(editor.module())
}

/// None if it does not apply.
type Rule = for<'c, 'e> fn(Cursor<'c, 'e>) -> Result<Option<()>>;

/// Leaves a rule that does not apply.
macro_rules! given {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}

use given;

fn operand<'c, 'e>(operation: OperationRef<'c, 'e>, index: usize) -> Value<'c, 'e> {
    ir::operands(operation).nth(index).expect("a verified op has its operands")
}

fn made_by<'c, 'e>(value: Value<'c, 'e>, name: &str) -> Option<OperationRef<'c, 'e>> {
    ir::defining_operation(value).filter(|&operation| ir::name_of(operation) == name)
}

fn only_user<'c, 'e>(value: Value<'c, 'e>) -> Option<OperationRef<'c, 'e>> {
    let mut users = ir::users(value);
    users.next().filter(|_| users.next().is_none())
}

/// With [`DYNAMIC`](crate::types::DYNAMIC) for unknown sizes.
fn shape_of(value: Value) -> Option<Vec<i64>> {
    Some(TensorType::try_from(ir::type_of(value)).ok()?.shape()?.to_vec())
}

fn static_shape(value: Value) -> Option<Vec<i64>> {
    shape_of(value).filter(|shape| sizes::is_static(shape))
}

fn constant(value: Value) -> Option<Constant> {
    Constant::from_attribute(constant_attribute(value)?).ok()
}

/// The values of a shape operand, if all are known.
fn known_sizes(operation: OperationRef, index: usize) -> Option<Vec<i64>> {
    let values = known_values(&Cache::of_operation(operation), operand(operation, index)).ok()??;
    values.iter().all(|&value| value >= 0).then(|| values.to_vec())
}

fn integers(operation: OperationRef, name: &str) -> Vec<i64> {
    ir::attribute(operation, name).and_then(attribute::integers).unwrap_or_default().to_vec()
}

fn set_integers<'c>(operation: OperationRef<'c, '_>, name: &str, values: &[i64]) {
    let context = Cache::of_operation(operation).context();
    creation::set_attribute(operation, name, DenseI64ArrayAttribute::new(context, values).into());
}

fn set_shape(cursor: Cursor, value: Value, shape: &[i64]) -> Result<()> {
    let element = TensorType::try_from(ir::type_of(value))?.element_type();
    edit::set_type(value, TensorType::new(element, shape)?.to_type(cursor.context()));
    Ok(())
}

fn reshaped<'c, 'e>(cursor: Cursor<'c, 'e>, value: Value<'c, 'e>, shape: &[i64]) -> Result<Value<'c, 'e>> {
    if shape_of(value).as_deref() == Some(shape) {
        return Ok(value);
    }
    let shape = cursor.shape(shape)?;
    add!(cursor, ReshapeOperation.input_1(value).shape(shape))
}

/// How many of an op's first operands it combines element by element. The others are its settings.
fn pointwise_operands(operation: OperationRef) -> Option<usize> {
    Some(match ir::name_of(operation).strip_prefix("tosa.")? {
        "abs" | "cast" | "ceil" | "clamp" | "erf" | "exp" | "floor" | "log" | "negate" | "reciprocal"
        | "rescale" | "rsqrt" | "sigmoid" | "table" | "tanh" => 1,
        "add" | "equal" | "greater" | "greater_equal" | "maximum" | "minimum" | "mul" | "pow" | "sub" => 2,
        "select" => 3,
        _ => return None,
    })
}

/// Whether an op does the same to each pixel of its first operand, so that it takes any number of them.
fn is_alike_for_pixels(operation: OperationRef) -> bool {
    let is_for_channels =
        |value| shape_of(value).is_some_and(|shape| shape.iter().rev().skip(1).all(|&size| size == 1));
    let channels = |value| shape_of(value).and_then(|shape| shape.last().copied());
    pointwise_operands(operation)
        .is_some_and(|count| ir::operands(operation).take(count).skip(1).all(is_for_channels))
        && channels(operand(operation, 0)) == channels(ir::first_result(operation))
}
