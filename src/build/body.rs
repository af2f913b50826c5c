//! A block that is being filled, and its values.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::rc::Rc;
use std::{fmt, panic};

use melior::Context;
use melior::dialect::func;
use melior::ir::attribute::FlatSymbolRefAttribute;
use melior::ir::{
    self as mlir, Attribute, Block, BlockRef, Location, Operation, OperationRef, Region, RegionLike, Type,
};

use super::module::{Function, Symbols};
use super::recall::{Defaults, Kind};
use crate::error::{ensure, error};
use crate::mlir::creation::Handle;
use crate::mlir::ownership::Owned;
use crate::mlir::{diagnostics, edit, ir, types};
use crate::ops::{VariableOperation, YieldOperation};
use crate::types::TensorType;
use crate::{Constant, Element, Result, Target};

/// Makes `'b` stand for one body alone: it can be neither shortened nor lengthened.
type Brand<'b> = PhantomData<fn(&'b ()) -> &'b ()>;

/// The body of a function, a branch or a loop, to which builders append their ops.
#[derive(Clone, Copy)]
pub struct Body<'c, 'b>(&'b Scope<'c, 'b>);

struct Scope<'c, 'b> {
    symbols: &'b Symbols<'c>,
    block: BlockRef<'c, 'b>,
    /// The constants that setters have made, by the address of their values.
    constants: RefCell<HashMap<usize, mlir::Value<'c, 'b>>>,
    defaults: RefCell<HashMap<Kind, Defaults<'c, 'b>>>,
    settings: RefCell<Settings>,
    /// Whether a branch or a loop of it is being built.
    is_suspended: Cell<bool>,
}

/// What a body hands on to the bodies inside it.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub target: Option<Rc<Target>>,
    label: Option<String>,
}

/// An argument of a body, or a result of one of its ops. It prints as its type.
///
/// It cannot leave its body, or enter another: a branch or a loop gets values through `input_list`.
#[derive(Clone, Copy)]
pub struct Value<'c, 'b>(mlir::Value<'c, 'b>, Brand<'b>);

impl<'c, 'b> Value<'c, 'b> {
    #[inline]
    pub(super) fn new(value: mlir::Value<'c, 'b>) -> Self {
        Self(value, PhantomData)
    }

    #[inline]
    pub(super) fn raw(self) -> mlir::Value<'c, 'b> {
        self.0
    }

    /// Returns its type. It is an error if it is a `!tosa.shape`.
    pub fn tensor_type(self) -> Result<TensorType> {
        ir::type_of(self.0).try_into()
    }
}

impl<'c, 'b> Body<'c, 'b> {
    /// Adds a copy of `values`, in row-major order. A setter also takes a [`Constant`] itself.
    #[track_caller]
    pub fn constant<T: Element>(self, shape: &[i64], values: &[T]) -> Result<Value<'c, 'b>> {
        let location = self.location();
        let constant = Constant::new(shape, values)
            .map_err(|error| error.or_in("const", || diagnostics::describe(location)))?;
        self.r#const().with_values(&constant).append()
    }

    /// Adds a `!tosa.shape`. A setter also takes the sizes themselves.
    #[track_caller]
    pub fn shape(self, sizes: &[i64]) -> Result<Value<'c, 'b>> {
        self.const_shape().with_values(sizes).append()
    }

    /// Calls an earlier function of the module, and returns its results.
    #[track_caller]
    pub fn call(
        self,
        function: &Function<'c>,
        inputs: impl AsRef<[Value<'c, 'b>]>,
    ) -> Result<Vec<Value<'c, 'b>>> {
        let location = self.location();
        let call = || {
            self.require_innermost()?;
            self.symbols().require_own(function)?;
            ensure!(
                kind = Unsupported,
                !function.has_unsigned_marks,
                "{:?} has a `U8` or `U16` tensor of a graph, which would be signed here; call it from a graph",
                function.name
            );
            append_call(
                self.block(),
                function,
                &inputs.as_ref().iter().map(|input| input.0).collect::<Vec<_>>(),
                location,
            )
        };
        let call = call().map_err(|error| error.or_in("call", || diagnostics::describe(location)))?;
        Ok(ir::results(call).map(|result| Value::new(result.into())).collect())
    }

    /// From now on, refuses each op that `target` does not take, here and in the bodies inside.
    pub fn require_target(self, target: &Target) {
        self.0.settings.borrow_mut().target = Some(Rc::new(target.clone()));
    }

    /// Puts `label`, such as the name of a model's layer, into the location of what `build` adds.
    /// Within another label, it is `outer/label`.
    pub fn with_label<T>(self, label: &str, build: impl FnOnce() -> T) -> T {
        let outer = self.0.settings.borrow().label.clone();
        self.0.settings.borrow_mut().label = Some(diagnostics::nested_label(outer.as_deref(), label));
        let outcome = build();
        self.0.settings.borrow_mut().label = outer;
        outcome
    }

    #[inline]
    pub(super) fn context(self) -> &'c Context {
        self.0.symbols.context
    }

    pub(super) fn symbols(self) -> &'b Symbols<'c> {
        self.0.symbols
    }

    pub(super) fn block(self) -> BlockRef<'c, 'b> {
        self.0.block
    }

    #[inline]
    #[track_caller]
    pub(super) fn location(self) -> Location<'c> {
        let line = self.0.symbols.location_of(panic::Location::caller());
        self.0
            .settings
            .borrow()
            .label
            .as_ref()
            .map_or(line, |label| Location::name(self.context(), label, line))
    }

    pub(super) fn defaults(self) -> &'b RefCell<HashMap<Kind, Defaults<'c, 'b>>> {
        &self.0.defaults
    }

    pub(super) fn remember(self, operation: OperationRef<'c, 'b>) {
        if let Some(values) = ir::attribute(operation, "values") {
            self.0.constants.borrow_mut().insert(values.pointer().addr(), ir::first_result(operation));
        }
    }

    pub(super) fn remembered(self, values: Attribute) -> Option<mlir::Value<'c, 'b>> {
        self.0.constants.borrow().get(&values.pointer().addr()).copied()
    }

    #[inline]
    pub(super) fn check_target(self, operation: OperationRef<'c, '_>) -> Result<()> {
        self.0.settings.borrow().target.as_ref().map_or(Ok(()), |target| target.validate_operation(operation))
    }

    /// A variable belongs to the module, and any other op to this block.
    #[inline]
    pub(super) fn place(self, operation: Owned<'c>, name: &str) -> Result<OperationRef<'c, 'b>> {
        match name {
            VariableOperation::NAME => self.symbols().add(operation.into_inner()),
            _ => Ok(edit::append(self.block(), operation.into_inner())),
        }
    }

    pub(super) fn inner(
        self,
        types: &[Type<'c>],
        location: Location<'c>,
        build: impl for<'r> FnOnce(Body<'c, 'r>, &[Value<'c, 'r>]) -> Result<Vec<Value<'c, 'r>>>,
    ) -> Result<Region<'c>> {
        let settings = self.0.settings.borrow().clone();
        let was_suspended = self.0.is_suspended.replace(true);
        let outcome = region(self.symbols(), settings, types, location, build, |results| {
            Ok(YieldOperation::builder(self.context(), location).inputs(results).try_build()?.into())
        });
        self.0.is_suspended.set(was_suspended);
        outcome
    }

    /// An op that is written inside a branch and lands outside it would always run.
    #[inline]
    pub(super) fn require_innermost(self) -> Result<()> {
        ensure!(
            !self.0.is_suspended.get(),
            "this is the outer body; inside a branch or a loop, use the one that its closure gets"
        );
        Ok(())
    }
}

/// A region of one block, which `build` fills, and `end` makes a terminator for.
pub(super) fn region<'c>(
    symbols: &Symbols<'c>,
    settings: Settings,
    types: &[Type<'c>],
    location: Location<'c>,
    build: impl for<'r> FnOnce(Body<'c, 'r>, &[Value<'c, 'r>]) -> Result<Vec<Value<'c, 'r>>>,
    end: impl FnOnce(&[mlir::Value<'c, '_>]) -> Result<Operation<'c>>,
) -> Result<Region<'c>> {
    let region = Region::new();
    {
        let block = region.append_block(Block::new(&[]));
        let scope = Scope {
            symbols,
            block,
            constants: RefCell::default(),
            defaults: RefCell::default(),
            settings: settings.into(),
            is_suspended: Cell::new(false),
        };
        let arguments: Vec<_> =
            types.iter().map(|&own| Value::new(edit::add_argument(block, own, location))).collect();
        let results: Vec<_> = build(Body(&scope), &arguments)?.into_iter().map(Value::raw).collect();
        edit::append(block, end(&results)?);
    }
    Ok(region)
}

pub(super) fn as_array<'c, 'b, const N: usize>(values: &[Value<'c, 'b>]) -> Result<[Value<'c, 'b>; N]> {
    values
        .try_into()
        .map_err(|_| error!(Invalid, "the closure takes {N} values, and there are {}", values.len()))
}

/// An input whose sizes are more or less known than the function states passes through a `tensor.cast`.
pub(crate) fn append_call<'c, 'b>(
    block: BlockRef<'c, 'b>,
    function: &Function<'c>,
    inputs: &[mlir::Value<'c, 'b>],
    location: Location<'c>,
) -> Result<OperationRef<'c, 'b>> {
    let Function { name, inputs: wanted, outputs, context, .. } = function;
    ensure!(
        inputs.len() == wanted.len(),
        "{name:?} takes {} inputs, and {} are given",
        wanted.len(),
        inputs.len()
    );
    for (index, (&input, &wanted)) in inputs.iter().zip(wanted).enumerate() {
        let given = ir::type_of(input);
        ensure!(
            types::are_compatible(given, wanted),
            "input {index} of {name:?} is {wanted}, and {given} is given"
        );
    }
    let fitted = |(&input, &wanted): (&mlir::Value<'c, 'b>, &Type<'c>)| match ir::type_of(input) == wanted {
        true => Ok(input),
        false => {
            Ok(ir::first_result(edit::append(block, edit::tensor_cast(context, location, input, wanted)?)))
        }
    };
    let inputs = inputs.iter().zip(wanted).map(fitted).collect::<Result<Vec<_>>>()?;
    Ok(edit::append(
        block,
        func::call(context, FlatSymbolRefAttribute::new(context, name), &inputs, outputs, location),
    ))
}

impl fmt::Debug for Body<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Body").finish_non_exhaustive()
    }
}

impl fmt::Display for Value<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", ir::type_of(self.0))
    }
}

impl fmt::Debug for Value<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Value({self})")
    }
}
