//! A module of functions and variables.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};
use std::{fmt, panic};

use melior::Context;
use melior::dialect::func;
use melior::ir::{Location, Module, Operation, OperationRef, Type, TypeLike};

use super::body::{self, Body, Settings, Value};
use crate::error::{ensure, error};
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::{diagnostics, edit, ir, symbols, types};
use crate::ops::{VariableOperation, VariableOperationRef};
use crate::types::TensorType;
use crate::{Constant, Result, Target, verify};

/// Builds a module function by function. A call that fails adds no function, though a variable
/// that its closure has declared stays.
pub struct ModuleBuilder<'c> {
    pub(crate) symbols: Rc<Symbols<'c>>,
    settings: Settings,
    exported: HashSet<String>,
}

/// The module so far, and what its names stand for.
pub(crate) struct Symbols<'c> {
    pub context: &'c Context,
    pub module: Module<'c>,
    /// The type of each variable, and none for a function.
    names: RefCell<HashMap<String, Option<Type<'c>>>>,
    /// By the address of the caller's place, since MLIR takes long to look one up.
    locations: RefCell<HashMap<usize, Location<'c>>>,
}

/// A function of a [`ModuleBuilder`], for [`Body::call`] and [`Graph::call_function`](crate::Graph::call_function).
#[derive(Clone)]
pub struct Function<'c> {
    pub(crate) context: &'c Context,
    pub(crate) home: Weak<Symbols<'c>>,
    pub(crate) name: String,
    pub(crate) inputs: Vec<Type<'c>>,
    pub(crate) outputs: Vec<Type<'c>>,
    /// Whether one of its signless ports stands for unsigned integers.
    pub(super) has_unsigned_marks: bool,
}

impl<'c> ModuleBuilder<'c> {
    /// Starts an empty module.
    #[track_caller]
    pub fn new(context: &'c Context) -> Self {
        crate::load_dialect(context);
        let module = Module::new(diagnostics::source_location(context, panic::Location::caller()));
        let symbols = Symbols { context, module, names: RefCell::default(), locations: RefCell::default() };
        Self { symbols: Rc::new(symbols), settings: Settings::default(), exported: HashSet::new() }
    }

    /// From now on, each body refuses an op that `target` does not take, at that op's own line.
    pub fn require_target(&mut self, target: &Target) {
        self.settings.target = Some(Rc::new(target.clone()));
    }

    /// Adds a function. `build` gets its inputs, and returns one value for each name in `outputs`.
    /// With no names, it may return any number.
    #[track_caller]
    pub fn function<const N: usize>(
        &mut self,
        name: &str,
        inputs: [(&str, TensorType); N],
        outputs: &[&str],
        build: impl for<'b> FnOnce(Body<'c, 'b>, [Value<'c, 'b>; N]) -> Result<Vec<Value<'c, 'b>>>,
    ) -> Result<Function<'c>> {
        self.variadic_function(name, &inputs, outputs, |body, inputs| build(body, body::as_array(inputs)?))
    }

    /// Like [`function`](Self::function), for a number of inputs that only a run of your program knows.
    #[track_caller]
    pub fn variadic_function(
        &mut self,
        name: &str,
        inputs: &[(&str, TensorType)],
        outputs: &[&str],
        build: impl for<'b> FnOnce(Body<'c, 'b>, &[Value<'c, 'b>]) -> Result<Vec<Value<'c, 'b>>>,
    ) -> Result<Function<'c>> {
        let (context, location) = (self.symbols.context, self.symbols.location_of(panic::Location::caller()));
        let types: Vec<_> = inputs.iter().map(|(_, own)| own.to_type(context)).collect();
        let add = || {
            self.symbols.require_new(name)?;
            let region =
                body::region(&self.symbols, self.settings.clone(), &types, location, build, |results| {
                    let (named, returned) = (outputs.len(), results.len());
                    ensure!(
                        named == 0 || named == returned,
                        "{named} outputs are named, and {returned} returned"
                    );
                    ensure!(
                        results.iter().all(|&result| ir::type_of(result).is_tensor()),
                        "an output must be a tensor, not a shape"
                    );
                    Ok(func::r#return(results, location))
                })?;
            let operation = function::create(context, name, region, location);
            let view = ir::borrow(&operation);
            function::set_marks(
                context,
                view,
                Side::Inputs,
                &inputs.iter().map(|(name, _)| Marks::named(name)).collect::<Vec<_>>(),
            );
            function::set_marks(
                context,
                view,
                Side::Outputs,
                &outputs.iter().map(|name| Marks::named(name)).collect::<Vec<_>>(),
            );
            Ok(self.handle(self.symbols.add(operation)?))
        };
        add().map_err(|error: crate::Error| error.or_in("function", || diagnostics::describe(location)))
    }

    /// Declares a variable, which has the type of its first value. Bodies read and write it by its name.
    #[track_caller]
    pub fn variable(&mut self, name: &str, initial: &Constant) -> Result<()> {
        let (context, location) = (self.symbols.context, self.symbols.location_of(panic::Location::caller()));
        let declaration = VariableOperation::builder(context, location)
            .with_sym_name(name)
            .with_var_shape(initial.shape())
            .with_type(initial.element_type().to_type(context))
            .initial_value(initial.to_attribute(context)?);
        let added = self.symbols.add(declaration.try_build()?.into());
        added.map(drop).map_err(|error| error.or_in("variable", || diagnostics::describe(location)))
    }

    /// Copies the function `name` of another module, with the functions and variables that it uses.
    ///
    /// A variable that this module already declares in the same way is shared.
    pub fn import(&mut self, module: &Module<'c>, name: &str) -> Result<Function<'c>> {
        verify(module)?;
        self.adopt(module.as_operation(), name)
    }

    /// The same for a module that may call functions of this one, which it lacks.
    pub(crate) fn adopt(&mut self, module: OperationRef<'c, '_>, name: &str) -> Result<Function<'c>> {
        ensure!(
            symbols::share_context(module, self.symbols.module.as_operation()),
            "the function belongs to another context"
        );
        let needed = symbols::needed_by(module, name)?;
        let new = symbols::not_yet_in(self.symbols.module.as_operation(), needed)?;
        let added = new
            .into_iter()
            .map(|symbol| self.symbols.add(Operation::clone(&symbol)))
            .collect::<Result<Vec<_>>>()?;
        Ok(self.handle(
            added
                .into_iter()
                .find(|&symbol| function::name(symbol) == name)
                .expect("a function is never shared"),
        ))
    }

    /// Keeps a function public although another one calls it.
    pub fn export(&mut self, function: &Function<'c>) -> Result<()> {
        self.symbols.require_own(function)?;
        self.exported.insert(function.name.clone());
        Ok(())
    }

    /// Returns the module, in which every op has been verified.
    ///
    /// A function that is called becomes private, so that the others are the module's entry points.
    pub fn finish(self) -> Module<'c> {
        let Symbols { module, names, .. } = Rc::into_inner(self.symbols).expect("a handle is weak");
        let top = module.as_operation();
        // One function calls none, and a large one takes long to search.
        if names.into_inner().values().filter(|variable| variable.is_none()).count() > 1 {
            let called: HashSet<_> = ir::descendants(top).into_iter().filter_map(function::callee).collect();
            for function in function::all(top) {
                let name = function::name(function);
                function::set_public(function, self.exported.contains(&name) || !called.contains(&name));
            }
        } else {
            function::all(top).for_each(|function| function::set_public(function, true));
        }
        module
    }

    fn handle(&self, function: OperationRef<'c, '_>) -> Function<'c> {
        let is_marked = |side| {
            (0..function::types(function, side).len())
                .any(|index| function::marks(function, side, index).unsigned)
        };
        Function {
            has_unsigned_marks: is_marked(Side::Inputs) || is_marked(Side::Outputs),
            context: self.symbols.context,
            home: Rc::downgrade(&self.symbols),
            name: function::name(function),
            inputs: function::types(function, Side::Inputs),
            outputs: function::types(function, Side::Outputs),
        }
    }
}

impl<'c> Symbols<'c> {
    #[inline]
    pub(super) fn location_of(&self, caller: &'static panic::Location<'static>) -> Location<'c> {
        let make = || diagnostics::source_location(self.context, caller);
        *self.locations.borrow_mut().entry(std::ptr::from_ref(caller).addr()).or_insert_with(make)
    }

    pub(super) fn require_new(&self, name: &str) -> Result<()> {
        ensure!(!name.is_empty(), "the name is empty");
        ensure!(!self.names.borrow().contains_key(name), "the module already has something called {name:?}");
        Ok(())
    }

    pub(super) fn require_own(&self, function: &Function<'c>) -> Result<()> {
        ensure!(
            std::ptr::eq(function.home.as_ptr(), self),
            "{:?} is a function of another module",
            function.name
        );
        Ok(())
    }

    pub(super) fn variable(&self, name: &str) -> Result<Type<'c>> {
        let declared = self.names.borrow().get(name).copied().flatten();
        declared.ok_or_else(|| error!(NotFound, "the module has no variable {name:?}"))
    }

    /// Appends a function or a variable.
    pub(super) fn add(&self, symbol: Operation<'c>) -> Result<OperationRef<'c, '_>> {
        let name = function::name(ir::borrow(&symbol));
        self.require_new(&name)?;
        let properties = VariableOperationRef::new(ir::borrow(&symbol))
            .map(|variable| variable.properties())
            .transpose()?;
        self.names
            .borrow_mut()
            .insert(name, properties.map(|own| types::tensor(own.r#type, Some(&own.var_shape))));
        Ok(edit::append(self.module.body(), symbol))
    }
}

impl Function<'_> {
    /// Returns its name in the module.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Function({:?})", self.name)
    }
}

impl fmt::Debug for ModuleBuilder<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("ModuleBuilder").finish_non_exhaustive()
    }
}
