//! What the names of a graph stand for.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use melior_tosa::Tensor;

use crate::integer::Held;
use crate::proto;

#[derive(Clone)]
pub struct Value<'c> {
    pub tensor: Tensor<'c>,
    pub held: Option<Held<'c>>,
}

impl<'c> Value<'c> {
    /// The tensor, unless it shows only the shape of a quantized value.
    pub fn data(&self) -> Result<&Tensor<'c>> {
        ensure!(
            !matches!(self.held, Some(Held::Real(_))),
            "it has no integer form for floats that a run computes"
        );
        Ok(&self.tensor)
    }
}

impl<'c> From<Tensor<'c>> for Value<'c> {
    fn from(tensor: Tensor<'c>) -> Self {
        Self { tensor, held: None }
    }
}

#[derive(Clone)]
pub enum Slot<'c> {
    Value(Value<'c>),
    /// An optional input that a function is not given.
    Absent,
    /// A problem has left it without a value. Its users are not blamed for that.
    Failed,
}

/// The model's graph, or one call of a function.
pub struct Call<'m> {
    pub opset: i64,
    pub attributes: HashMap<&'m str, &'m proto::Attribute>,
    /// Put before the names of its nodes.
    pub prefix: String,
}

impl Call<'_> {
    pub fn outermost(opset: i64) -> Self {
        Self { opset, attributes: HashMap::new(), prefix: String::new() }
    }
}

pub struct Scope<'c, 's> {
    pub call: &'s Call<'s>,
    outer: Option<&'s Scope<'c, 's>>,
    slots: HashMap<String, Slot<'c>>,
}

impl<'c, 's> Scope<'c, 's> {
    pub fn new(call: &'s Call<'s>, outer: Option<&'s Self>) -> Self {
        Self { call, outer, slots: HashMap::new() }
    }

    pub fn define(&mut self, name: &str, slot: Slot<'c>) {
        self.slots.insert(name.to_owned(), slot);
    }

    pub fn forget(&mut self, name: &str) {
        self.slots.remove(name);
    }

    pub fn find(&self, name: &str) -> Option<&Slot<'c>> {
        match name {
            "" => Some(&Slot::Absent),
            _ => self.slots.get(name).or_else(|| self.outer?.find(name)),
        }
    }
}

/// How often each name is read on the way to some outputs. One that is missing is not needed.
pub type Uses<'m> = HashMap<&'m str, usize>;

pub fn uses<'m>(nodes: &'m [proto::Node], outputs: &[&'m str]) -> Uses<'m> {
    let mut uses = Uses::new();
    outputs.iter().for_each(|name| *uses.entry(name).or_default() += 1);
    for node in nodes.iter().rev() {
        if is_needed(node, &uses) {
            node.each_use(&mut |name| *uses.entry(name).or_default() += 1);
        }
    }
    uses.remove("");
    uses
}

pub fn is_needed(node: &proto::Node, uses: &Uses) -> bool {
    node.outputs.iter().any(|name| !name.is_empty() && uses.contains_key(name.as_str()))
}
