//! What a function takes and gives.

use std::collections::HashMap;

use melior::ir::{Module, OperationRef, Type};

use crate::Result;
use crate::error::{ensure, error};
use crate::limits::MAX_SYMBOLIC_SIZE;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::ir;
use crate::quantized::Quantization;
use crate::types::{DYNAMIC, TensorType};

/// The inputs and outputs of a function, with what the module records about each.
///
/// ```
/// use melior_tosa::{ElementType, Graph, Signature};
///
/// let context = melior_tosa::context();
/// let graph = Graph::new(&context, "main");
/// let pixels = graph.input("pixels", ElementType::U8, &[2, 3])?;
/// let signature = Signature::of(&graph.to_module(&[&pixels])?, "main")?;
/// assert_eq!(signature.inputs()[0].name(), Some("pixels"));
/// assert_eq!(signature.outputs()[0].tensor_type().to_string(), "tensor<2x3xui8>");
/// # Ok::<(), melior_tosa::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Signature {
    name: String,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

/// One input or output of a [`Signature`].
#[derive(Clone, Debug)]
pub struct Port {
    r#type: TensorType,
    marks: Marks,
    quantization: Option<Quantization>,
}

impl Signature {
    /// Describes the public function `name`.
    pub fn of(module: &Module, name: &str) -> Result<Self> {
        let public = || function::public(module.as_operation());
        let found = public().find(|&function| function::name(function) == name);
        Self::of_function(found.ok_or_else(|| no_such_function(name, public().map(function::name)))?)
    }

    /// Describes each public function, in the module's order.
    pub fn all(module: &Module) -> Result<Vec<Self>> {
        function::public(module.as_operation()).map(Self::of_function).collect()
    }

    pub(crate) fn of_function(operation: OperationRef) -> Result<Self> {
        let name = function::name(operation);
        ensure!(kind = Unsupported, ir::children(operation).next().is_some(), "`{name}` has no body");
        let port = |side, index, r#type: Type| {
            let marks = function::marks(operation, side, index);
            let plain = TensorType::try_from(r#type)?;
            let element = if marks.unsigned { plain.element_type().unsigned() } else { plain.element_type() };
            let quantization = marks
                .quantization
                .map(|(scale, zero)| Quantization::of_port(element, scale, zero))
                .transpose()?;
            Ok(Port { r#type: plain.with_element_type(element), marks, quantization })
        };
        let ports = |side, word: &str| -> Result<Vec<_>> {
            let named = |index, error: crate::Error| {
                crate::Error::new(error.kind(), format!("{word} {index} of `{name}`: {}", error.message()))
            };
            let types = function::types(operation, side).into_iter().enumerate();
            types
                .map(|(index, r#type)| port(side, index, r#type).map_err(|error| named(index, error)))
                .collect()
        };
        Ok(Self { inputs: ports(Side::Inputs, "input")?, outputs: ports(Side::Outputs, "output")?, name })
    }

    /// Returns the function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the inputs, in order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// Returns the outputs, in order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Returns what [`specialize`](crate::specialize()) calls each dynamic size of the inputs, once.
    /// That is its name, or else `INPUT:AXIS`.
    pub fn dynamic_sizes(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            let is_unique =
                |name: &&str| self.inputs.iter().filter(|other| other.name() == Some(name)).count() == 1;
            let label = input.name().filter(is_unique).map_or_else(|| index.to_string(), str::to_owned);
            let shape = input.r#type.shape().unwrap_or_default();
            for axis in (0..shape.len()).filter(|&axis| shape[axis] == DYNAMIC) {
                let name = input.size_name(axis).map_or_else(|| format!("{label}:{axis}"), str::to_owned);
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }

    /// Refuses input shapes in which one name has two sizes.
    pub(crate) fn check_size_names<'a>(&self, shapes: impl Iterator<Item = &'a [i64]>) -> Result<()> {
        let mut first = HashMap::new();
        for (index, (input, shape)) in self.inputs.iter().zip(shapes).enumerate() {
            for (axis, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != DYNAMIC) {
                ensure!(
                    kind = Limit,
                    size <= MAX_SYMBOLIC_SIZE || input.r#type.shape().is_none_or(|own| own[axis] != DYNAMIC),
                    "a dynamic size of {size} is beyond the limit of {MAX_SYMBOLIC_SIZE}"
                );
                let Some(name) = input.size_name(axis) else { continue };
                let (other, other_size) = *first.entry(name).or_insert((index, size));
                ensure!(
                    size == other_size,
                    "{name:?} is {other_size} in input {other}, but {size} in input {index}"
                );
            }
        }
        Ok(())
    }
}

impl Port {
    /// Returns the name, if the module records one.
    pub fn name(&self) -> Option<&str> {
        self.marks.name.as_deref()
    }

    /// Returns the name that it had before it was [renamed](crate::edit::Editor::rename_port).
    pub fn alias(&self) -> Option<&str> {
        self.marks.alias.as_deref()
    }

    /// Returns whether that is its name or its alias.
    pub fn has_name(&self, name: &str) -> bool {
        [self.name(), self.alias()].contains(&Some(name))
    }

    /// Returns the name of the size along `axis`, if the module records one.
    pub fn size_name(&self, axis: usize) -> Option<&str> {
        self.marks.size_names.get(axis)?.as_deref()
    }

    /// Returns what its integers stand for, if the module records that.
    pub fn quantization(&self) -> Option<Quantization> {
        self.quantization
    }

    /// Returns whether the model had floats here, which [`quantization`](Self::quantization) leads to and from.
    pub fn stands_for_floats(&self) -> bool {
        self.marks.stands_for_floats && self.quantization.is_some()
    }

    /// Returns the type. It is unsigned where the function marks a signless one so.
    pub fn tensor_type(&self) -> &TensorType {
        &self.r#type
    }

    pub(crate) fn marks(&self) -> &Marks {
        &self.marks
    }
}

pub(crate) fn no_such_function(name: &str, present: impl Iterator<Item = String>) -> crate::Error {
    error!(NotFound, "there is no public function `{name}`; the module has {:?}", present.collect::<Vec<_>>())
}
