//! What the names of a graph stand for.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, bail};
use melior_tosa::{Size, Tensor};

use crate::{doubles, proto};

#[derive(Clone)]
pub struct Value<'c> {
    pub tensor: Tensor<'c>,
    pub form: Form<'c>,
}

/// What a value is, where TOSA has no such tensor. Only a few operators take each of these.
#[derive(Clone)]
pub enum Form<'c> {
    Tensor,
    /// The value's tensor is a vector of bytes, with two elements in each.
    FourBits {
        shape: Vec<i64>,
        is_signed: bool,
    },
    /// The value's tensor is only a placeholder.
    Sequence(Rc<[Tensor<'c>]>),
    /// float64, held as `F32`. It has been rounded to that unless it `is_exact`.
    Doubles {
        is_exact: bool,
    },
    /// A tensor whose elements are each one size over another, as the scales of a resize may be.
    Quotients(Rc<[[Size; 2]]>),
}

impl Form<'_> {
    /// Refuses a use as this input of this operator, unless that takes the form.
    pub fn require_taken_by(&self, operator: &str, index: usize) -> Result<()> {
        match (self, operator, index) {
            (Self::Tensor | Self::Quotients(_), ..)
            | (Self::FourBits { .. }, "DequantizeLinear", 0 | 2)
            | (Self::FourBits { .. }, "GatherBlockQuantized", 0 | 3)
            | (Self::Sequence(_), "ConcatFromSequence" | "SequenceAt" | "SequenceLength", 0) => Ok(()),
            (Self::Doubles { is_exact }, ..) => doubles::require_taken_by(operator, *is_exact),
            (Self::FourBits { .. }, ..) => bail!("integers of four bits can only be dequantized"),
            (Self::Sequence(_), ..) => bail!("a sequence can only be indexed, counted or joined"),
        }
    }

    pub fn require_tensor(&self) -> Result<()> {
        self.require_taken_by("", 0)
    }
}

impl<'c> Value<'c> {
    /// The tensor, unless the value has another form.
    pub fn data(&self) -> Result<&Tensor<'c>> {
        self.form.require_tensor()?;
        Ok(&self.tensor)
    }
}

impl<'c> From<Tensor<'c>> for Value<'c> {
    fn from(tensor: Tensor<'c>) -> Self {
        Self { tensor, form: Form::Tensor }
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
