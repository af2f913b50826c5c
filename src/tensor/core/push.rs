//! Between tensors and the generated builders.
//!
//! A `U8` tensor and its `bit_cast` to `I8` share one signless value. So that `push` can tell which
//! was meant, a builder gets an unsigned tensor as a *stand-in*: an `identity` of that value.

use melior::ir::{Operation, OperationRef, Value};

use super::graph::{Graph, Key};
use super::handle::Tensor;
use super::size::Shape;
use crate::attributes::ResizeMode;
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::creation::Handle;
use crate::mlir::ownership::Owned;
use crate::mlir::{edit, ir};
use crate::ops::{IdentityOperation, TosaOperationRef, VariableOperation, YieldOperation};
use crate::{ElementType, Result, check};

impl<'c> Tensor<'c> {
    /// Returns the MLIR value, as an operand for a generated builder and [`Graph::push`].
    ///
    /// That of a `U8` or `U16` tensor has a signless type.
    pub fn value(&self) -> Value<'c, '_> {
        let value = self.emitted();
        if !self.element_type().is_unsigned() {
            return value;
        }
        let stand_in = || {
            let builder = IdentityOperation::builder(self.graph().context(), self.graph().location());
            Ok(builder.input_1(value).output(ir::type_of(value)).build().into())
        };
        self.graph().share(Key::Unsigned(ir::id(value)), self.scope(), stand_in).expect("it cannot fail")
    }
}

impl<'c> crate::ops::AsValue<'c> for Tensor<'c> {
    fn as_value(&self) -> Value<'c, '_> {
        self.value()
    }
}

impl<'c> Graph<'c> {
    /// Adds an op from a generated builder, and returns its results.
    ///
    /// Its operands come from [`Tensor::value`] and [`shape`](Self::shape). A `!tosa.shape` result
    /// comes back as a tensor of `Index`, of use only for its `value()`.
    ///
    /// An unsigned tensor stays so through an op that moves elements or bits, and so is the result of a
    /// `rescale` with `output_unsigned`. An op that would read it as signed is an error.
    ///
    #[doc = crate::tensor::example! {
        "use melior_tosa::ops::ClzOperation;"
        ""
        "let x = i32s(&[2], &[1, -1]);"
        "let clz = ClzOperation::builder(graph.context(), graph.location()).input_1(x.value());"
        "assert_eq!(values(&graph.push(clz.try_build()?)?[0]), [31.0, 0.0]);"
    }]
    #[track_caller]
    pub fn push(&self, operation: impl Into<Operation<'c>>) -> Result<Vec<Tensor<'c>>> {
        let operation = Owned::new(operation.into());
        self.call("push", || {
            let cache = Cache::of(self.context());
            let view = ir::borrow(&operation);
            ensure!(ir::location(view).belongs_to(&cache), "the op belongs to another context");
            ensure!(ir::name_of(view) != YieldOperation::NAME, "a body ends by returning its tensors");
            let is_open = |block| {
                block == self.0.root.block || self.0.bodies.borrow().iter().any(|body| body.block == block)
            };
            ensure!(
                ir::operands(view).all(|operand| ir::defining_block(operand).is_some_and(is_open)),
                "an operand belongs to another graph, or to a finished body"
            );
            let unsigned: Vec<_> = ir::operands(view).map(|operand| self.stood_for(operand)).collect();
            let operands = ir::operands(view).zip(&unsigned).map(|(own, real)| real.unwrap_or(own));
            edit::set_operands(view, &operands.collect::<Vec<_>>());
            check::check_detached(&cache, view)?;
            let is_unsigned =
                gives_unsigned(view, &unsigned.iter().map(Option::is_some).collect::<Vec<_>>())?;
            if ir::name_of(view) == VariableOperation::NAME {
                edit::insert_before(self.function(), operation.into_inner());
                return Ok(Vec::new());
            }
            let results = self.append(operation.into_inner(), &|_| Ok(Shape::new()))?;
            let with_sign = |result: Tensor<'c>| match result.element_type() {
                ElementType::I8 if is_unsigned => result.retyped(ElementType::U8),
                ElementType::I16 if is_unsigned => result.retyped(ElementType::U16),
                _ => result,
            };
            Ok(results.into_iter().map(with_sign).collect())
        })
    }

    /// The value of the unsigned tensor whose stand-in this is.
    fn stood_for<'a>(&self, operand: Value<'c, 'a>) -> Option<Value<'c, 'a>>
    where
        'c: 'a,
    {
        let real = ir::operands(ir::defining_operation(operand)?).next()?;
        let key = Key::Unsigned(ir::id(real));
        let bodies = self.0.bodies.borrow();
        let mut stand_ins = bodies.iter().chain([&self.0.root]).filter_map(|scope| self.shared(&key, scope));
        stand_ins.any(|stand_in| ir::id(stand_in) == ir::id(operand)).then_some(real)
    }
}

/// Whether the result of an op stands for unsigned integers, given which of its operands do.
fn gives_unsigned(operation: OperationRef, unsigned: &[bool]) -> Result<bool> {
    use TosaOperationRef::*;
    let view = TosaOperationRef::new(operation);
    if let Some(Rescale(rescale)) = view {
        let properties = rescale.properties()?;
        ensure!(
            properties.input_unsigned || !unsigned[0],
            "the input is unsigned, and `input_unsigned` is false"
        );
        return Ok(properties.output_unsigned);
    }
    if !unsigned.contains(&true) {
        return Ok(false);
    }
    let operands = || ir::operands(operation).zip(unsigned);
    let moved = match view {
        Some(Equal(_) | Dim(_) | Custom(_)) => return Ok(false),
        Some(Identity(_) | Reshape(_) | Reverse(_) | Slice(_) | Tile(_) | Transpose(_) | Gather(_)) => {
            vec![0]
        }
        Some(Resize(resize)) if resize.properties()?.mode == ResizeMode::NearestNeighbor => vec![0],
        Some(BitwiseNot(_) | LogicalLeftShift(_) | LogicalRightShift(_)) => vec![0],
        Some(BitwiseAnd(_) | BitwiseOr(_) | BitwiseXor(_) | Concat(_)) => (0..unsigned.len()).collect(),
        Some(Pad(_) | Scatter(_)) => vec![0, 2],
        Some(Select(_)) => vec![1, 2],
        _ => {
            return Err(error!(
                Unsupported,
                "`{}` would read an unsigned operand as signed; `cast` or `bit_cast` it first",
                ir::name_of(operation)
            ));
        }
    };
    let moved =
        || operands().enumerate().filter(|(index, _)| moved.contains(index)).map(|(_, operand)| operand);
    let is_unsigned = moved().any(|(_, &is_unsigned)| is_unsigned);
    // A builder's own constants are signless, and go with either.
    let is_signed =
        moved().any(|(value, is_unsigned)| !is_unsigned && check::constant_attribute(value).is_none());
    ensure!(!(is_unsigned && is_signed), "the op mixes signed and unsigned operands");
    Ok(is_unsigned)
}
