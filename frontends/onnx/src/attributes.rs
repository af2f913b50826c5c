//! A node's attributes, each of the type that it must have.

use anyhow::{Context, Result, anyhow, ensure};
use melior_tosa::{ElementType, Tensor};

use crate::node::Node;
use crate::{constants, proto};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Float = 1,
    Int = 2,
    String = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Strings = 8,
    SparseTensor = 11,
}

impl proto::Attribute {
    fn is_of(&self, kind: Kind) -> bool {
        // The oldest models state no type, and protobuf may leave out a value of zero.
        let filled = [
            (Kind::Float, self.float.is_some()),
            (Kind::Int, self.int.is_some()),
            (Kind::String, self.string.is_some()),
            (Kind::Tensor, self.tensor.is_some()),
            (Kind::Graph, self.graph.is_some()),
            (Kind::Floats, !self.floats.is_empty()),
            (Kind::Ints, !self.ints.is_empty()),
            (Kind::Strings, !self.strings.is_empty()),
        ];
        self.kind == kind as i32
            || self.kind == 0 && filled.iter().all(|&(own, is_filled)| !is_filled || own == kind)
    }
}

impl<'c, 'a> Node<'c, 'a> {
    fn attribute(&self, name: &str, kind: Kind) -> Result<Option<&'a proto::Attribute>> {
        self.ignore(&[name]);
        let found = self.attributes.iter().find(|&&(own, _)| own == name).map(|&(_, attribute)| attribute);
        ensure!(
            found.is_none_or(|attribute| attribute.is_of(kind)),
            "its attribute {name} must be of type {kind:?}"
        );
        Ok(found)
    }

    /// Accepts attributes that make no difference to what is supported.
    pub fn ignore(&self, names: &[&str]) {
        self.unread_attributes.borrow_mut().retain(|unread| !names.contains(unread));
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, Kind::Int)?.map(proto::Attribute::int))
    }

    pub fn int_or(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.int(name)?.unwrap_or(default))
    }

    pub fn float(&self, name: &str) -> Result<Option<f32>> {
        Ok(self.attribute(name, Kind::Float)?.map(proto::Attribute::float))
    }

    pub fn float_or(&self, name: &str, default: f32) -> Result<f32> {
        Ok(self.float(name)?.unwrap_or(default))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        Ok(self.int(name)?.map(|value| value != 0))
    }

    pub fn is_set(&self, name: &str) -> Result<bool> {
        Ok(self.flag(name)? == Some(true))
    }

    pub fn ints(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self.attribute(name, Kind::Ints)?.map(|attribute| &attribute.ints[..]))
    }

    pub fn floats(&self, name: &str) -> Result<Option<&'a [f32]>> {
        Ok(self.attribute(name, Kind::Floats)?.map(|attribute| &attribute.floats[..]))
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        self.int(name)?.map(usize::try_from).transpose().map_err(|_| anyhow!("{name} is negative"))
    }

    pub fn required_count(&self, name: &str) -> Result<usize> {
        self.count(name)?.with_context(|| format!("{name} is missing"))
    }

    pub fn counts(&self, name: &str) -> Result<Option<Vec<usize>>> {
        self.ints(name)?.map(|values| counts(values, name)).transpose()
    }

    /// An element type; 0 stands for none.
    pub fn element_type(&self, name: &str) -> Result<Option<ElementType>> {
        self.int(name)?.filter(|&code| code != 0).map(constants::element_type).transpose()
    }

    pub fn string(&self, name: &str) -> Result<Option<&'a str>> {
        Ok(self
            .attribute(name, Kind::String)?
            .map(|attribute| str::from_utf8(attribute.string()))
            .transpose()?)
    }

    pub fn strings(&self, name: &str) -> Result<Vec<&'a str>> {
        let all = self.attribute(name, Kind::Strings)?.into_iter().flat_map(|attribute| &attribute.strings);
        Ok(all.map(|bytes| str::from_utf8(bytes)).collect::<Result<_, _>>()?)
    }

    /// A string attribute that must be one of `cases`.
    pub fn choice<T: Copy>(&self, name: &str, cases: &[(&str, T)]) -> Result<Option<T>> {
        let find = |text| {
            cases
                .iter()
                .find(|(case, _)| *case == text)
                .with_context(|| format!("{name} {text:?} is not supported"))
        };
        Ok(self.string(name)?.map(find).transpose()?.map(|&(_, value)| value))
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Tensor<'c>>> {
        let proto = self.attribute(name, Kind::Tensor)?.and_then(|attribute| attribute.tensor.as_deref());
        proto
            .map(|proto| Ok(self.graph().constant_from(constants::read(proto, self.converter.folder)?)?))
            .transpose()
    }

    pub fn sparse_tensor(&self, name: &str) -> Result<Option<Tensor<'c>>> {
        let proto = self
            .attribute(name, Kind::SparseTensor)?
            .and_then(|attribute| attribute.sparse_tensor.as_deref());
        proto.map(|proto| Ok(self.graph().constant_from(self.converter.read_sparse(proto)?)?)).transpose()
    }

    pub fn body(&self, name: &str) -> Result<&'a proto::Graph> {
        self.attribute(name, Kind::Graph)?
            .and_then(|attribute| attribute.graph.as_deref())
            .with_context(|| format!("{name} is missing"))
    }
}

pub fn counts(values: &[i64], name: &str) -> Result<Vec<usize>> {
    values
        .iter()
        .map(|&value| usize::try_from(value).map_err(|_| anyhow!("{name} has a negative value")))
        .collect()
}
