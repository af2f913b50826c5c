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
use super::inputs::Input;
use super::size::{Shape, Size, numbers, projected};
use super::symbols::{Origin, Symbols};
use crate::error::{ensure, error};
use crate::mlir::diagnostics::source_location;
use crate::mlir::ownership::Owned;
use crate::mlir::{diagnostics, edit, function, ir};
use crate::ops::YieldOperation;
use crate::passes::int64::Narrowing;
use crate::types::sizes::{self, Sizes};
use crate::types::{DYNAMIC, ShapeType, TensorType};
use crate::{Constant, Element, ElementType, Error, Result};

/// One function of TOSA ops. Its [`Tensor`]s share it, and so do its clones.
///
/// A call that fails returns an error at the caller's line, and leaves the graph usable.
#[derive(Clone)]
pub struct Graph<'c>(pub(crate) Rc<Shared<'c>>);

pub(crate) struct Shared<'c> {
    context: &'c Context,
    /// Bodies that failed, kept for the tensors that escaped them. They use values of `module`,
    /// so they are dropped first.
    pub abandoned: RefCell<Vec<Owned<'c>>>,
    module: Owned<'c>,
    pub root: Rc<Scope<'c>>,
    /// The bodies that are being built, outermost first.
    pub bodies: RefCell<Vec<Rc<Scope<'c>>>>,
    pub inputs: RefCell<Vec<Input>>,
    pub symbols: RefCell<Symbols<'c>>,
    /// By the address of their block, so that equal ones are shared.
    emitted: RefCell<HashMap<(usize, Key), Value<'c, 'c>>>,
    /// Where the user's call in progress is.
    call: Cell<Option<Location<'c>>>,
    label: RefCell<Option<String>>,
    pub callees: RefCell<Vec<crate::build::Function<'c>>>,
    pub has_int64: Cell<bool>,
    omits_source_lines: Cell<bool>,
    pub narrowing: Cell<Option<Narrowing>>,
}

/// What an op that is emitted only once stands for. A `usize` identifies a value or an attribute.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Constant(usize),
    KnownShape(Sizes),
    ComputedShape(Shape),
    SizeValue(Size, ElementType),
    Reshape(usize, Shape),
    Unsigned(usize),
    Transpose(usize, Vec<usize>),
}

pub(crate) struct Scope<'c> {
    pub block: BlockRef<'c, 'c>,
    pub open: Cell<bool>,
}

impl<'c> Scope<'c> {
    /// # Safety
    ///
    /// The graph must come to own `region`. Every tensor keeps its graph, and so its values.
    #[allow(unsafe_code)]
    pub unsafe fn new(region: &Region<'c>) -> Rc<Self> {
        // SAFETY: the caller's promise.
        let block = unsafe { edit::unbind_block(region.append_block(Block::new(&[]))) };
        Rc::new(Self { block, open: Cell::new(true) })
    }

    /// A finished body already ends in its terminator, and may be asked for a view all the same.
    fn add(&self, operation: Operation<'c>) -> OperationRef<'c, 'c> {
        match (!self.open.get()).then(|| ir::operations(self.block).last()).flatten() {
            Some(last) if ir::name_of(last) == YieldOperation::NAME => edit::insert_before(last, operation),
            _ => edit::append(self.block, operation),
        }
    }

    pub fn add_one(&self, operation: Operation<'c>) -> Value<'c, 'c> {
        ir::first_result(self.add(operation))
    }

    fn address(&self) -> usize {
        self.block.to_raw().ptr.addr()
    }
}

impl<'c> Graph<'c> {
    /// Starts a function called `name`.
    #[track_caller]
    pub fn new(context: &'c Context, name: &str) -> Self {
        crate::load_dialect(context);
        let location = source_location(context, panic::Location::caller());
        let (module, body) = (Module::new(location), Region::new());
        // SAFETY: the body goes into the graph's module below.
        #[allow(unsafe_code)]
        let root = unsafe { Scope::new(&body) };
        let signature = TypeAttribute::new(FunctionType::new(context, &[], &[]).into());
        let name = StringAttribute::new(context, name);
        module.body().append_operation(func::func(context, name, signature, body, &[], location));
        Self(Rc::new(Shared {
            context,
            abandoned: RefCell::default(),
            module: Owned::of_module(module),
            root,
            bodies: RefCell::default(),
            inputs: RefCell::default(),
            symbols: RefCell::default(),
            emitted: RefCell::default(),
            call: Cell::default(),
            label: RefCell::default(),
            callees: RefCell::default(),
            has_int64: Cell::default(),
            omits_source_lines: Cell::default(),
            narrowing: Cell::default(),
        }))
    }

    /// Lets tensors that are computed at run time be `I64`, which needs TOSA's `int64` extension.
    pub fn allow_int64(&self) {
        self.0.has_int64.set(true);
    }

    /// Like [`allow_int64`](Self::allow_int64), but a module computes them in 32 bits where it can.
    ///
    #[doc = crate::tensor::example! {
        "graph.narrow_int64(Narrowing::WhereProven);"
        "let wide = i8s(&[1], &[100]).cast(ElementType::I64)?;"
        "let (small, large) = (wide.mul(1000)?, wide.mul(1_000_000_000)?);"
        "assert!(!graph.to_module(&[&small])?.as_operation().to_string().contains(\"xi64\"));"
        "assert_eq!(values(&large.modulo(4093)?), [(100_000_000_000i64 % 4093) as f32]);"
    }]
    pub fn narrow_int64(&self, narrowing: Narrowing) {
        self.allow_int64();
        self.0.narrowing.set(Some(narrowing));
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
            let line = match self.0.omits_source_lines.get() {
                true => Location::unknown(self.context()),
                false => source_location(self.context(), caller),
            };
            self.0.label.borrow().as_ref().map_or(line, |label| Location::name(self.context(), label, line))
        })
    }

    /// Leaves only the [labels](Self::with_label) in locations, for a frontend whose users never see its source.
    pub fn omit_source_lines(&self) {
        self.0.omits_source_lines.set(true);
        for operation in function::all(self.module()).chain([self.module()]) {
            edit::set_location(operation, Location::unknown(self.context()));
        }
    }

    /// Puts `label`, such as the name of a model's layer, into the location of what `build` adds.
    /// Within another label, it is `outer/label`.
    pub fn with_label<T>(&self, label: &str, build: impl FnOnce() -> T) -> T {
        let nested = diagnostics::nested_label(self.0.label.borrow().as_deref(), label);
        let outer = self.0.label.replace(Some(nested));
        let outcome = build();
        self.0.label.replace(outer);
        outcome
    }

    /// Adds a copy of `values`, in row-major order.
    #[track_caller]
    pub fn constant<T: Element>(&self, shape: &[i64], values: &[T]) -> Result<Tensor<'c>> {
        self.call("constant", || self.constant_from(Constant::new(shape, values)?))
    }

    /// Adds any [`Constant`], such as a splat or a weight that is handed over without a copy.
    ///
    /// Elementwise and layout calls on constants are computed at once, so only their results reach the
    /// module. That includes `I64` and `F64` constants, which must be cast before they meet another tensor.
    #[track_caller]
    pub fn constant_from(&self, constant: Constant) -> Result<Tensor<'c>> {
        self.call("constant", || {
            let element = constant.element_type();
            let shape = numbers(constant.shape());
            ensure!(
                kind = Unsupported,
                !matches!(element, ElementType::MxInt8 | ElementType::Index),
                "there are no constant tensors of {element}"
            );
            Ok(Tensor::new(self, &self.0.root, element, &shape, Source::Constant(constant)))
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
        let (Some(location), None) = (self.0.call.replace(outer), outer) else { return };
        self.0.symbols.borrow_mut().end_call(error.is_none());
        if let Some(error) = error {
            *error = error.clone().in_operation(name).at(diagnostics::describe(location));
        }
    }

    pub(crate) fn module(&self) -> OperationRef<'c, '_> {
        ir::borrow(&self.0.module)
    }

    pub(crate) fn function(&self) -> OperationRef<'c, '_> {
        ir::children(self.module()).last().expect("the function is the module's last op")
    }

    /// Where ops are added now.
    pub(crate) fn scope(&self) -> Rc<Scope<'c>> {
        self.0.bodies.borrow().last().unwrap_or(&self.0.root).clone()
    }

    /// Lets `work` add ops of any integer type to `scope`, as part of a call that has ended.
    pub(crate) fn belatedly<T>(
        &self,
        scope: &Rc<Scope<'c>>,
        location: Location<'c>,
        work: impl FnOnce() -> T,
    ) -> T {
        let call = self.0.call.replace(Some(location));
        let had_int64 = self.0.has_int64.replace(true);
        self.0.bodies.borrow_mut().push(scope.clone());
        let outcome = work();
        self.0.bodies.borrow_mut().pop();
        self.0.has_int64.set(had_int64);
        self.0.call.set(call);
        outcome
    }

    /// `sizes` gives those of each result whose type leaves some open. Any that it leaves out get new symbols.
    pub(crate) fn append(
        &self,
        operation: Operation<'c>,
        sizes: &dyn Fn(usize) -> Result<Shape>,
    ) -> Result<Vec<Tensor<'c>>> {
        let operation = Owned::new(operation);
        let mut described = Vec::new();
        for (index, result) in ir::results(ir::borrow(&operation)).enumerate() {
            let r#type = result_type(result.into())?;
            let is_static = r#type.shape().is_some_and(sizes::is_static);
            described.push((r#type, if is_static { Shape::new() } else { sizes(index)? }));
        }
        let scope = self.scope();
        let results = ir::results(scope.add(operation.into_inner())).zip(described);
        results.map(|(result, (r#type, sizes))| self.adopt(&scope, result.into(), &r#type, &sizes)).collect()
    }

    pub(crate) fn append_one(
        &self,
        operation: Operation<'c>,
        sizes: &dyn Fn(usize) -> Result<Shape>,
    ) -> Result<Tensor<'c>> {
        let result = self.append(operation, sizes)?.remove(0);
        self.require_tosa_type(result.element_type())?;
        Ok(result)
    }

    /// The tensor for a new value, with the better known of its type's sizes and `sizes`.
    pub(crate) fn adopt(
        &self,
        scope: &Rc<Scope<'c>>,
        value: Value<'c, 'c>,
        r#type: &TensorType,
        sizes: &[Size],
    ) -> Result<Tensor<'c>> {
        let element = r#type.element_type();
        let declared = r#type.shape().unwrap_or_default();
        let size = |(axis, &size): (usize, &i64)| {
            let origin = || Origin { scope: scope.clone(), value, axis };
            match sizes.get(axis) {
                _ if size != DYNAMIC => size.into(),
                Some(&size) => self.abbreviated(size, origin()),
                None => self.new_symbol(origin()),
            }
        };
        let shape: Shape = declared.iter().enumerate().map(size).collect();
        if !sizes.is_empty() && projected(&shape)[..] != *declared {
            edit::set_type(value, TensorType::new(element, &projected(&shape))?.to_type(self.context()));
        }
        Ok(Tensor::new(self, scope, element, &shape, Source::Emitted(value)))
    }

    /// The result of the op that `key` stands for, emitted in `scope` unless it already has been.
    pub(crate) fn share(
        &self,
        key: Key,
        scope: &Scope<'c>,
        make: impl FnOnce() -> Result<Operation<'c>>,
    ) -> Result<Value<'c, 'c>> {
        if let Some(value) = self.shared(&key, scope) {
            return Ok(value);
        }
        let value = scope.add_one(make()?);
        self.remember(key, scope, value);
        Ok(value)
    }

    pub(crate) fn shared(&self, key: &Key, scope: &Scope) -> Option<Value<'c, 'c>> {
        self.0.emitted.borrow().get(&(scope.address(), key.clone())).copied()
    }

    pub(crate) fn remember(&self, key: Key, scope: &Scope, value: Value<'c, 'c>) {
        self.0.emitted.borrow_mut().insert((scope.address(), key), value);
    }

    pub(crate) fn require_tosa_type(&self, element: ElementType) -> Result<()> {
        let known = match element {
            ElementType::I64 => self.0.has_int64.get(),
            _ => !matches!(element, ElementType::F64 | ElementType::Index),
        };
        ensure!(kind = Unsupported, known, "TOSA 1.0 has no tensors of {element}; use a 32-bit type");
        Ok(())
    }
}

fn result_type(result: Value) -> Result<TensorType> {
    let r#type = ir::type_of(result);
    if let Some(ranked) = TensorType::try_from(r#type).ok().filter(|r#type| r#type.shape().is_some()) {
        return Ok(ranked);
    }
    let shape = ShapeType::try_from(r#type).map_err(|_| {
        error!(Unsupported, "a tensor needs a rank and one of TOSA's element types, unlike {type}")
    })?;
    TensorType::new(ElementType::Index, &[shape.rank() as i64])
}

impl fmt::Debug for Graph<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Graph")
            .field("name", &crate::mlir::function::name(self.function()))
            .finish_non_exhaustive()
    }
}
