//! One node and its inputs.

use std::cell::RefCell;

use anyhow::{Context, Result, ensure};
use melior_tosa::types::DYNAMIC;
use melior_tosa::{Constant, Element, ElementType, Graph, Size, Tensor};

use crate::converter::{Converter, needs_sizes};
use crate::scope::{Scope, Slot, Value};
use crate::{doubles, proto};

pub struct Node<'c, 'a> {
    pub converter: &'a Converter<'c, 'a>,
    pub scope: &'a Scope<'c, 'a>,
    pub proto: &'a proto::Node,
    pub name: &'a str,
    /// How many of its first outputs are needed.
    pub wanted: usize,
    /// By their names here, which in a function may not be their own.
    pub attributes: Vec<(&'a str, &'a proto::Attribute)>,
    inputs: Vec<Option<Value<'c>>>,
    /// What nothing has asked for could change the result, so it is refused.
    pub unread_attributes: RefCell<Vec<&'a str>>,
    unread_inputs: RefCell<Vec<usize>>,
}

impl<'c, 'a> Node<'c, 'a> {
    pub fn new(
        converter: &'a Converter<'c, 'a>,
        scope: &'a Scope<'c, 'a>,
        proto: &'a proto::Node,
        name: &'a str,
        wanted: usize,
    ) -> Result<Self> {
        let find = |name: &String| match scope.find(name) {
            Some(Slot::Value(value)) => Ok(Some(value.clone())),
            slot => {
                slot.map(|_| None).with_context(|| format!("nothing before it computes its input {name:?}"))
            }
        };
        let mut inputs = proto.inputs.iter().map(find).collect::<Result<Vec<_>>>()?;
        for (index, value) in inputs.iter().enumerate() {
            value.iter().try_for_each(|value| value.form.require_taken_by(&proto.operator, index))?;
        }
        doubles::narrow_constants(&mut inputs)?;
        let resolve = |attribute: &'a proto::Attribute| match attribute.reference.as_str() {
            "" => Some((attribute.name.as_str(), attribute)),
            reference => Some((attribute.name.as_str(), *scope.call.attributes.get(reference)?)),
        };
        let attributes: Vec<_> = proto.attributes.iter().filter_map(resolve).collect();
        Ok(Self {
            converter,
            scope,
            proto,
            name,
            wanted,
            unread_attributes: RefCell::new(attributes.iter().map(|&(name, _)| name).collect()),
            unread_inputs: RefCell::new((0..inputs.len()).filter(|&index| inputs[index].is_some()).collect()),
            attributes,
            inputs,
        })
    }

    pub fn graph(&self) -> &'a Graph<'c> {
        self.converter.graph
    }

    pub fn opset(&self) -> i64 {
        self.scope.call.opset
    }

    pub fn refuse_unread(&self) -> Result<()> {
        let (attributes, inputs) = (self.unread_attributes.borrow(), self.unread_inputs.borrow());
        ensure!(attributes.is_empty(), "the attributes {attributes:?} are not supported");
        ensure!(
            inputs.is_empty(),
            "its inputs {inputs:?} are not supported, or more than the operator takes"
        );
        Ok(())
    }

    pub fn values(&self) -> impl Iterator<Item = &Value<'c>> {
        self.inputs.iter().flatten()
    }

    pub fn has_symbolic_sizes(&self) -> bool {
        self.values().any(|Value { tensor, .. }| {
            tensor.shape().contains(&DYNAMIC) || tensor.is_known() && tensor.as_constant().is_none()
        })
    }

    /// Also marks the input as read.
    pub fn value(&self, index: usize) -> Option<&Value<'c>> {
        self.unread_inputs.borrow_mut().retain(|&unread| unread != index);
        self.inputs.get(index)?.as_ref()
    }

    pub fn required_value(&self, index: usize) -> Result<&Value<'c>> {
        self.value(index).with_context(|| format!("input {index} is missing"))
    }

    pub fn values_from(&self, first: usize) -> Result<Vec<Value<'c>>> {
        (first..self.inputs.len()).map(|index| self.required_value(index).cloned()).collect()
    }

    pub fn all_inputs(&self) -> Result<Vec<Tensor<'c>>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    pub fn input(&self, index: usize) -> Result<Tensor<'c>> {
        Ok(self.required_value(index)?.tensor.clone())
    }

    pub fn optional_input(&self, index: usize) -> Option<Tensor<'c>> {
        self.value(index).map(|value| value.tensor.clone())
    }

    /// The values of an input that TOSA needs to know while the module is built.
    pub fn known<T: Element>(&self, index: usize) -> Result<Option<Vec<T>>> {
        let Some(tensor) = self.known_input(index)? else { return Ok(None) };
        if tensor.as_constant().is_none() {
            return Err(needs_sizes(&format!("its input {index}")));
        }
        Ok(tensor.cast(T::TYPE)?.as_constant().map(Constant::to_vec).transpose()?)
    }

    pub fn required<T: Element>(&self, index: usize) -> Result<Vec<T>> {
        self.known(index)?.with_context(|| format!("input {index} is missing"))
    }

    pub fn scalar<T: Element>(&self, index: usize) -> Result<Option<T>> {
        self.known(index)?.map(|values| single(&values, index)).transpose()
    }

    pub fn required_scalar<T: Element>(&self, index: usize) -> Result<T> {
        single(&self.required(index)?, index)
    }

    /// The same for integers that may be symbolic.
    pub fn sizes(&self, index: usize) -> Result<Option<Vec<Size>>> {
        let sizes = |tensor: &Tensor| {
            tensor.cast(ElementType::I64)?.as_sizes().context("there is no memory for its sizes")
        };
        self.known_input(index)?.map(sizes).transpose()
    }

    pub fn required_sizes(&self, index: usize) -> Result<Vec<Size>> {
        self.sizes(index)?.with_context(|| format!("input {index} is missing"))
    }

    pub fn size(&self, index: usize) -> Result<Size> {
        single(&self.required_sizes(index)?, index)
    }

    fn known_input(&self, index: usize) -> Result<Option<&Tensor<'c>>> {
        const MOST_VALUES: i64 = 1 << 20;
        let Some(tensor) = self.value(index).map(Value::data).transpose()? else { return Ok(None) };
        self.converter.report.borrow_mut().needs_values |= !tensor.is_known();
        ensure!(
            tensor.is_known(),
            "its input {index} must follow from constants and sizes, and depends on data"
        );
        let count = tensor.shape().iter().map(|&size| size.max(0)).product::<i64>();
        ensure!(
            count <= MOST_VALUES,
            "its input {index} has {count} values, beyond the limit of {MOST_VALUES}"
        );
        Ok(Some(tensor))
    }

    /// A list that is an attribute in older opsets and an input in newer ones.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        self.ints(name)?.map_or_else(|| self.known(index), |values| Ok(Some(values.to_vec())))
    }

    pub fn size_list(&self, name: &str, index: usize) -> Result<Option<Vec<Size>>> {
        self.ints(name)?.map_or_else(
            || self.sizes(index),
            |values| Ok(Some(values.iter().map(|&value| value.into()).collect())),
        )
    }
}

fn single<T: Copy>(values: &[T], index: usize) -> Result<T> {
    ensure!(values.len() == 1, "its input {index} must be one value, not {}", values.len());
    Ok(values[0])
}
