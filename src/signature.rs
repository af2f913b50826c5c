//! What a function takes and gives.

use melior::ir::{Module, OperationRef, Value};

use crate::Result;
use crate::error::{ensure, error};
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::ir;
use crate::types::TensorType;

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
        let port = |side, (index, value): (usize, Value)| {
            let marks = function::marks(operation, side, index);
            let plain = TensorType::try_from(ir::type_of(value))?;
            let element = if marks.unsigned { plain.element_type().unsigned() } else { plain.element_type() };
            Ok(Port { r#type: plain.with_element_type(element), marks })
        };
        let inputs = ir::arguments(function::body(operation)).enumerate();
        let outputs = ir::operands(function::terminator(operation)).enumerate();
        Ok(Self {
            name,
            inputs: inputs.map(|input| port(Side::Inputs, input)).collect::<Result<_>>()?,
            outputs: outputs.map(|output| port(Side::Outputs, output)).collect::<Result<_>>()?,
        })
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
}

impl Port {
    /// Returns the name, if the module records one.
    pub fn name(&self) -> Option<&str> {
        self.marks.name.as_deref()
    }

    /// Returns the type. It is unsigned where the function marks a signless one so.
    pub fn tensor_type(&self) -> &TensorType {
        &self.r#type
    }
}

pub(crate) fn no_such_function(name: &str, present: impl Iterator<Item = String>) -> crate::Error {
    error!(NotFound, "there is no public function `{name}`; the module has {:?}", present.collect::<Vec<_>>())
}
