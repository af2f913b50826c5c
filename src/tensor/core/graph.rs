//! The function under construction.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::panic;
use std::rc::Rc;

use melior::Context;
use melior::dialect::func;
use melior::ir::attribute::{StringAttribute, TypeAttribute};
use melior::ir::r#type::FunctionType;
use melior::ir::{
    Block, BlockLike, BlockRef, Location, Module, Operation, OperationRef, Region, RegionLike, Value,
};

use super::handle::{Source, Tensor};
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::creation::{self, Handle};
use crate::mlir::function::Marks;
use crate::mlir::{diagnostics, edit, ir};
use crate::ops::{ConstShapeOperation, VariableOperation, YieldOperation};
use crate::types::sizes::{self, Sizes};
use crate::types::{DYNAMIC, ShapeType, TensorType};
use crate::{Constant, Element, ElementType, Error, Result, checked};

/// One function of TOSA ops. Its [`Tensor`]s share it, and so do its clones.
///
/// A call that fails returns an error at the caller's line, and leaves the graph usable.
#[derive(Clone)]
pub struct Graph<'c>(pub(crate) Rc<Shared<'c>>);

pub(crate) struct Shared<'c> {
    context: &'c Context,
    /// Bodies that failed, kept for the tensors that escaped them. They use values of `module`,
    /// so they are dropped first.
    pub abandoned: RefCell<Vec<Region<'c>>>,
    pub module: Module<'c>,
    pub root: Rc<Scope<'c>>,
    /// The bodies that are being built, outermost first.
    pub bodies: RefCell<Vec<Rc<Scope<'c>>>>,
    pub inputs: RefCell<Vec<Marks>>,
    /// Constants, shapes and views that have been emitted, so that equal ones are shared.
    emitted: RefCell<HashMap<(usize, Sizes), Value<'c, 'c>>>,
    /// Where the user's call in progress is.
    pub call: Cell<Option<Location<'c>>>,
    label: RefCell<Option<String>>,
}

pub(crate) struct Scope<'c> {
    pub block: BlockRef<'c, 'c>,
    pub open: Cell<bool>,
}

impl<'c> Scope<'c> {
    pub fn new(region: &Region<'c>) -> Rc<Self> {
        Rc::new(Self {
            block: edit::unbind_block(region.append_block(Block::new(&[]))),
            open: Cell::new(true),
        })
    }
}

impl<'c> Graph<'c> {
    /// Starts a function called `name`.
    #[track_caller]
    pub fn new(context: &'c Context, name: &str) -> Self {
        crate::load_dialect(context);
        let (location, body) = (source_location(context, panic::Location::caller()), Region::new());
        let (module, root) = (Module::new(location), Scope::new(&body));
        let signature = TypeAttribute::new(FunctionType::new(context, &[], &[]).into());
        module.body().append_operation(func::func(
            context,
            StringAttribute::new(context, name),
            signature,
            body,
            &[],
            location,
        ));
        let (abandoned, bodies, inputs, emitted, call, label) = Default::default();
        Self(Rc::new(Shared { context, abandoned, module, root, bodies, inputs, emitted, call, label }))
    }

    /// Returns the context, for the generated builders.
    pub fn context(&self) -> &'c Context {
        self.0.context
    }

    /// Returns the caller's line as a location, for the generated builders.
    #[track_caller]
    pub fn location(&self) -> Location<'c> {
        let caller = panic::Location::caller();
        self.0.call.get().unwrap_or_else(|| {
            let line = source_location(self.context(), caller);
            self.0.label.borrow().as_ref().map_or(line, |label| Location::name(self.context(), label, line))
        })
    }

    /// Puts `label`, such as the name of a model's layer, into the location of what `build` adds.
    pub fn with_label<T>(&self, label: &str, build: impl FnOnce() -> T) -> T {
        let outer = self.0.label.replace(Some(label.to_owned()));
        let outcome = build();
        self.0.label.replace(outer);
        outcome
    }

    /// Adds an input. An unknown size is [`DYNAMIC`].
    ///
    /// TOSA 1.0 has only signless integers, so a `U8` input is an `i8` that is marked `tosa.unsigned`.
    #[track_caller]
    pub fn input(&self, name: &str, element_type: ElementType, shape: &[i64]) -> Result<Tensor<'c>> {
        self.call("input", || {
            require_tosa_type(element_type)?;
            let r#type = TensorType::new(element_type.signless(), shape)?.to_type(self.context());
            let value = creation::unbind(self.0.root.block.add_argument(r#type, self.location()));
            self.0
                .inputs
                .borrow_mut()
                .push(Marks { name: Some(name.to_owned()), unsigned: element_type.is_unsigned() });
            Ok(Tensor::new(self, &self.0.root, element_type, shape, Source::Emitted(value)))
        })
    }

    /// Adds a copy of `values`, in row-major order.
    #[track_caller]
    pub fn constant<T: Element>(&self, shape: &[i64], values: &[T]) -> Result<Tensor<'c>> {
        self.call("constant", || self.constant_from(Constant::new(shape, values)?))
    }

    /// Adds any [`Constant`], such as a splat or a weight that is handed over without a copy.
    ///
    /// Calls on constants are worked out at once, so only their results reach the module. That
    /// includes `I64` and `F64` constants, which must be cast before they meet another tensor.
    #[track_caller]
    pub fn constant_from(&self, constant: Constant) -> Result<Tensor<'c>> {
        self.call("constant", || {
            let element = constant.element_type();
            ensure!(
                kind = Unsupported,
                !matches!(element, ElementType::MxInt8 | ElementType::Index),
                "there are no constant tensors of {element}"
            );
            Ok(Tensor::new(
                self,
                &self.0.root,
                element,
                &Sizes::from_slice(constant.shape()),
                Source::Constant(constant),
            ))
        })
    }

    /// Returns a `!tosa.shape` of these values, as an operand for a generated builder.
    #[track_caller]
    pub fn shape(&self, values: &[i64]) -> Result<Value<'c, '_>> {
        self.call("shape", || {
            let values: Sizes =
                values.iter().map(|&value| if value == DYNAMIC { -1 } else { value }).collect();
            let make =
                || Ok(ConstShapeOperation::from_slice(self.context(), self.location(), &values)?.into());
            self.share((0, values.clone()), &self.0.root, make)
        })
    }

    /// Adds an op from a generated builder, and returns its results.
    ///
    /// Its operands come from [`Tensor::value`] and [`shape`](Self::shape). A `!tosa.shape` result
    /// comes back as a tensor of `Index`, of use only for its `value()`.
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
        self.call("push", || {
            let (operation, cache) = (operation.into(), Cache::of(self.context()));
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
            checked::check_detached(&cache, view)?;
            if ir::name_of(view) == VariableOperation::NAME {
                edit::insert_before(self.function(), operation);
                return Ok(Vec::new());
            }
            self.append(operation)
        })
    }

    /// Runs a public call. Its errors get its name and the user's line, also from calls inside it.
    #[track_caller]
    pub(crate) fn call<T>(&self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.0.call.replace(Some(self.location()));
        let mut outcome = work();
        self.end_call(name, outer, outcome.as_mut().err());
        outcome
    }

    /// Apart from `call`, which is compiled once for each of its users.
    fn end_call(&self, name: &str, outer: Option<Location<'c>>, error: Option<&mut Error>) {
        if let (Some(location), None, Some(error)) = (self.0.call.replace(outer), outer, error) {
            *error = error.clone().in_operation(name).at(diagnostics::describe(location));
        }
    }

    pub(crate) fn function(&self) -> OperationRef<'c, '_> {
        ir::operations(self.0.module.body()).last().expect("the function is the module's last op")
    }

    pub(crate) fn append(&self, operation: Operation<'c>) -> Result<Vec<Tensor<'c>>> {
        let describe = |result: Value| match ShapeType::try_from(ir::type_of(result)) {
            Ok(shape) => TensorType::new(ElementType::Index, &[shape.rank() as i64]),
            Err(_) => Err(error!(
                Unsupported,
                "a tensor needs a rank and one of TOSA's element types, unlike {}",
                ir::type_of(result)
            )),
        };
        let types = ir::results(ir::borrow(&operation)).map(Value::from).map(|result| {
            TensorType::try_from(ir::type_of(result))
                .ok()
                .filter(|r#type| r#type.shape().is_some())
                .map_or_else(|| describe(result), Ok)
        });
        let types = types.collect::<Result<Vec<_>>>()?;
        let scope = self.0.bodies.borrow().last().unwrap_or(&self.0.root).clone();
        let results = ir::results(edit::append(scope.block, operation)).zip(types);
        Ok(results
            .map(|(result, r#type)| {
                Tensor::new(
                    self,
                    &scope,
                    r#type.element_type(),
                    r#type.shape().unwrap_or_default(),
                    Source::Emitted(result.into()),
                )
            })
            .collect())
    }

    pub(crate) fn append_one(&self, operation: Operation<'c>) -> Result<Tensor<'c>> {
        let result = self.append(operation)?.remove(0);
        require_tosa_type(result.element_type())?;
        sizes::check(result.shape())?;
        Ok(result)
    }

    /// The result of the op that `key` stands for, emitted in `scope` unless it already has been.
    pub(crate) fn share(
        &self,
        key: (usize, Sizes),
        scope: &Scope<'c>,
        make: impl FnOnce() -> Result<Operation<'c>>,
    ) -> Result<Value<'c, 'c>> {
        if let Some(&value) = self.0.emitted.borrow().get(&key) {
            return Ok(value);
        }
        let operation = make()?;
        // A finished body already ends in its terminator, and may be asked for a view all the same.
        let operation = match scope.block.terminator() {
            Some(terminator) => edit::insert_before(terminator, operation),
            None => edit::append(scope.block, operation),
        };
        let value = ir::results(operation).next().expect("the op has a result").into();
        self.0.emitted.borrow_mut().insert(key, value);
        Ok(value)
    }
}

pub(crate) fn require_tosa_type(element: ElementType) -> Result<()> {
    let known = !matches!(element, ElementType::I64 | ElementType::F64 | ElementType::Index);
    ensure!(kind = Unsupported, known, "TOSA 1.0 has no tensors of {element}; use a 32-bit type");
    Ok(())
}

fn source_location<'c>(context: &'c Context, caller: &panic::Location) -> Location<'c> {
    Location::new(context, caller.file(), caller.line() as usize, caller.column() as usize)
}

impl fmt::Debug for Graph<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Graph")
            .field("name", &crate::mlir::function::name(self.function()))
            .finish_non_exhaustive()
    }
}
