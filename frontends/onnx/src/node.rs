//! One node's inputs and attributes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{Constant, ElementType, Graph, Tensor};
use rten_onnx::onnx::{AttributeProto, NodeProto};

use crate::tensors;

pub struct Node<'c, 'a> {
    pub graph: &'a Graph<'c>,
    pub opset: i64,
    proto: &'a NodeProto,
    folder: &'a Path,
    inputs: Vec<Option<Tensor<'c>>>,
    /// Cleared for a second try where a result was too large to fold.
    pub keeps_int64: Cell<bool>,
    /// An attribute that nothing has asked for could change the result, so it is refused.
    unread: RefCell<Vec<&'a str>>,
}

/// An int64 constant as int32, if every value fits. Constants stay wide until they meet other
/// data, so that `Slice`'s sentinels survive shape computations.
pub fn narrowed<'c>(tensor: &Tensor<'c>) -> Result<Tensor<'c>> {
    let Some(constant) = tensor.as_constant().filter(|constant| constant.element_type() == ElementType::I64)
    else {
        return Ok(tensor.clone());
    };
    if let Some(value) = constant.to_vec::<i64>()?.into_iter().find(|&value| i32::try_from(value).is_err()) {
        bail!("the int64 constant {value} does not fit int32, and TOSA 1.0 has no int64");
    }
    Ok(tensor.cast(ElementType::I32)?)
}

impl<'c, 'a> Node<'c, 'a> {
    pub fn new(
        proto: &'a NodeProto,
        graph: &'a Graph<'c>,
        values: &HashMap<String, Tensor<'c>>,
        opset: i64,
        folder: &'a Path,
    ) -> Result<Self> {
        let find = |name: &String| {
            values
                .get(name)
                .cloned()
                .with_context(|| format!("nothing before it computes its input {name:?}"))
        };
        let inputs = proto
            .input
            .iter()
            .map(|name| (!name.is_empty()).then(|| find(name)).transpose())
            .collect::<Result<_>>()?;
        let unread = proto
            .attribute
            .iter()
            .filter_map(|attribute| attribute.name.as_deref())
            .collect::<Vec<_>>()
            .into();
        Ok(Self { graph, opset, proto, folder, inputs, keeps_int64: Cell::new(true), unread })
    }

    pub fn finish(&self, outputs: Vec<Tensor<'c>>) -> Result<Vec<Tensor<'c>>> {
        ensure!(
            self.unread.borrow().is_empty(),
            "the attributes {:?} are not supported",
            self.unread.borrow()
        );
        ensure!(
            self.output_count() <= outputs.len(),
            "its output {:?} is not supported",
            self.proto.output[self.output_count() - 1]
        );
        Ok(outputs)
    }

    pub fn output_count(&self) -> usize {
        self.proto.output.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Tensor<'c>> {
        self.inputs.iter().flatten()
    }

    pub fn all_inputs(&self) -> Result<Vec<Tensor<'c>>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    pub fn input(&self, index: usize) -> Result<Tensor<'c>> {
        self.optional_input(index)?.with_context(|| format!("input {index} is missing"))
    }

    pub fn optional_input(&self, index: usize) -> Result<Option<Tensor<'c>>> {
        let folds = self.keeps_int64.get() && self.inputs().all(|input| input.as_constant().is_some());
        self.inputs
            .get(index)
            .and_then(Option::as_ref)
            .map(|input| if folds { Ok(input.clone()) } else { narrowed(input) })
            .transpose()
    }

    /// The values of an input that TOSA needs to know while the module is built.
    pub fn known<T: melior_tosa::Element>(&self, index: usize) -> Result<Option<Vec<T>>> {
        let Some(Some(input)) = self.inputs.get(index) else { return Ok(None) };
        ensure!(input.as_constant().is_some(), "its input {:?} must be a constant", self.proto.input[index]);
        Ok(input.cast(T::TYPE)?.as_constant().map(Constant::to_vec).transpose()?)
    }

    pub fn required<T: melior_tosa::Element>(&self, index: usize) -> Result<Vec<T>> {
        self.known(index)?.with_context(|| format!("input {index} is missing"))
    }

    /// A list that is an attribute in older opsets and an input in newer ones.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        self.ints(name).map_or_else(|| self.known(index), |values| Ok(Some(values.to_vec())))
    }

    pub fn attribute(&self, name: &str) -> Option<&'a AttributeProto> {
        self.unread.borrow_mut().retain(|unread| *unread != name);
        self.proto.attribute.iter().find(|attribute| attribute.name.as_deref() == Some(name))
    }

    /// Accepts attributes that make no difference to what is supported.
    pub fn ignore(&self, names: &[&str]) {
        self.unread.borrow_mut().retain(|unread| !names.contains(unread));
    }

    // Protobuf may leave out a value of zero.
    pub fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(|attribute| attribute.i.unwrap_or_default())
    }

    pub fn float(&self, name: &str) -> Option<f32> {
        self.attribute(name).map(|attribute| attribute.f.unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.int(name).map(|value| value != 0)
    }

    pub fn ints(&self, name: &str) -> Option<&'a [i64]> {
        self.attribute(name).map(|attribute| &attribute.ints[..])
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        self.int(name).map(usize::try_from).transpose().with_context(|| format!("{name} is negative"))
    }

    pub fn counts(&self, name: &str) -> Result<Option<Vec<usize>>> {
        let counts =
            self.ints(name).map(|values| values.iter().map(|&value| usize::try_from(value)).collect());
        counts
            .transpose()
            .map_err(|_: std::num::TryFromIntError| anyhow::anyhow!("{name} has a negative value"))
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Tensor<'c>>> {
        let proto = self.attribute(name).and_then(|attribute| attribute.t.as_ref());
        proto.map(|proto| Ok(self.graph.constant_from(tensors::read(proto, self.folder)?)?)).transpose()
    }

    /// A string attribute that must be one of `cases`.
    pub fn choice<T: Copy>(&self, name: &str, cases: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.attribute(name).and_then(|attribute| attribute.s.as_deref()) else {
            return Ok(None);
        };
        Ok(Some(
            cases
                .iter()
                .find(|(case, _)| *case == text)
                .with_context(|| format!("{name} {text:?} is not supported"))?
                .1,
        ))
    }
}
