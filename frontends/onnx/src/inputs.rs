//! The model's inputs and their symbolic sizes.

use anyhow::{Context, Result, ensure};
use melior_tosa::types::DYNAMIC;
use melior_tosa::{Graph, Tensor};
use rten_onnx::onnx::ValueInfoProto;

use crate::tensors::{element_type, narrow_type};

pub struct Sizes<'a> {
    given: &'a [(String, i64)],
    /// Every symbolic size, in order. One without a name is called `input:axis`.
    symbols: Vec<String>,
}

impl<'a> Sizes<'a> {
    pub fn new(given: &'a [(String, i64)]) -> Self {
        Self { given, symbols: Vec::new() }
    }

    pub fn declare<'c>(&mut self, graph: &Graph<'c>, input: &ValueInfoProto) -> Result<Tensor<'c>> {
        let name = input.name.as_deref().unwrap_or_default();
        let r#type = input
            .r#type
            .as_ref()
            .and_then(|r#type| r#type.tensor_type.as_ref())
            .context("it is not a tensor")?;
        let mut shape = Vec::new();
        for (axis, dimension) in
            r#type.shape.as_ref().context("its rank is not given")?.dim.iter().enumerate()
        {
            shape.push(dimension.dim_value.filter(|&size| size >= 0).unwrap_or_else(|| {
                let symbol = dimension
                    .dim_param
                    .clone()
                    .filter(|symbol| !symbol.is_empty())
                    .unwrap_or_else(|| format!("{name}:{axis}"));
                let size = self.size(&symbol).unwrap_or(DYNAMIC);
                if !self.symbols.contains(&symbol) {
                    self.symbols.push(symbol);
                }
                size
            }));
        }
        Ok(graph.input(name, narrow_type(element_type(r#type.elem_type)?), &shape)?)
    }

    fn size(&self, symbol: &str) -> Option<i64> {
        self.given.iter().rev().find(|(name, _)| name == symbol).map(|&(_, size)| size)
    }

    pub fn refuse_unused(&self) -> Result<()> {
        for (name, _) in self.given {
            ensure!(
                self.symbols.contains(name),
                "--dim {name:?} is none of the model's symbolic sizes, {:?}",
                self.symbols
            );
        }
        Ok(())
    }

    pub fn advice(&self) -> String {
        let flags: String = self
            .symbols
            .iter()
            .filter(|symbol| self.size(symbol).is_none())
            .map(|symbol| format!(" --dim {symbol}=SIZE"))
            .collect();
        format!("\nSome sizes must be known. Pass{flags}")
    }
}
