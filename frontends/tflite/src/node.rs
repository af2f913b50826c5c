//! One operator, with its inputs and options.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::quantized::{Quantized, Weight};
use melior_tosa::{ElementType, Graph, Size, Tensor};
use melior_tosa_flatbuffer::Scalar;

use crate::converter::{Held, Scope};
use crate::model::{Declaration, Operator};

/// An operand or a result of arithmetic.
#[derive(Clone)]
pub enum Value<'c> {
    Plain(Tensor<'c>),
    Real(Quantized<'c>),
}

pub struct Node<'c, 'a> {
    pub scope: &'a Scope<'c, 'a>,
    pub operator: &'a Operator<'a>,
    pub name: &'a str,
}

impl<'c, 'a> Node<'c, 'a> {
    pub fn graph(&self) -> &'a Graph<'c> {
        &self.scope.converter.graph
    }

    pub fn has(&self, input: usize) -> bool {
        self.index(input).is_ok()
    }

    fn index(&self, input: usize) -> Result<usize> {
        self.operator
            .inputs
            .get(input)
            .copied()
            .flatten()
            .with_context(|| format!("input {input} is missing"))
    }

    pub fn declaration(&self, input: usize) -> Result<&'a Declaration<'a>> {
        Ok(&self.scope.subgraph.tensors[self.index(input)?])
    }

    pub fn output(&self) -> &'a Declaration<'a> {
        &self.scope.subgraph.tensors[self.operator.outputs[0]]
    }

    pub fn is_quantized(&self, input: usize) -> Result<bool> {
        Ok(self.declaration(input)?.is_quantized())
    }

    /// As it is held, which for the floats after a `DEQUANTIZE` may be as integers.
    pub fn held(&self, input: usize) -> Result<Held<'c>> {
        self.scope.value(self.index(input)?)
    }

    pub fn value(&self, input: usize) -> Result<Value<'c>> {
        let declaration = self.declaration(input)?;
        ensure!(
            !declaration.is_wide(),
            "only QUANTIZE, DEQUANTIZE and changes of shape take a quantized int32, or an int16 with a zero point"
        );
        match self.held(input)? {
            Held::Real(real) if declaration.is_quantized() => Ok(Value::Real(real)),
            _ => self.tensor(input).map(Value::Plain),
        }
    }

    pub fn sizes(&self, input: usize) -> Result<Vec<Size>> {
        Ok(match self.held(input)? {
            Held::Real(real) => real.sizes(),
            Held::Complex([real, _]) => real.sizes(),
            other => other.plain()?.sizes(),
        })
    }

    pub fn tensor(&self, input: usize) -> Result<Tensor<'c>> {
        ensure!(!self.is_quantized(input)?, "it is not supported on quantized tensors");
        self.raw(input)
    }

    /// What LiteRT has in memory, so the integers of a quantized tensor.
    pub fn raw(&self, input: usize) -> Result<Tensor<'c>> {
        self.scope.in_memory(self.index(input)?)?.plain()
    }

    /// Each input as a subgraph gets it.
    pub fn arguments(&self) -> Result<Vec<Held<'c>>> {
        (0..self.operator.inputs.len()).map(|input| self.scope.in_memory(self.index(input)?)).collect()
    }

    pub fn real(&self, input: usize) -> Result<Quantized<'c>> {
        match self.value(input)? {
            Value::Real(real) => Ok(real),
            Value::Plain(_) => bail!("its input {input} must be quantized, as the others are"),
        }
    }

    /// The integers of a constant, if it has one.
    pub fn stored(&self, input: usize) -> Result<Option<Tensor<'c>>> {
        self.scope.constant(self.index(input)?)
    }

    /// A weight for floats. The sums of one that is stored as integers are more exact than LiteRT's,
    /// which quantizes the input as it runs.
    pub fn floats(&self, input: usize) -> Result<Tensor<'c>> {
        let integers = match self.stored(input)? {
            Some(integers) if self.is_quantized(input)? => integers,
            _ => return self.tensor(input),
        };
        let Declaration { scales, zero_points, scale_axis, .. } = self.declaration(input)?;
        let scale = self.graph().constant(&[scales.len() as i64], scales)?.cast(ElementType::F32)?;
        let builder = |integers: &Tensor<'c>, zero_point| {
            integers.dequantize().scale(&scale).maybe_zero_point(zero_point).axis(*scale_axis).call()
        };
        if self.operator.name == "DEQUANTIZE" {
            let zero_point = self
                .graph()
                .constant(&[zero_points.len() as i64], zero_points)?
                .cast(integers.element_type())?;
            return Ok(builder(&integers, (!zero_points.is_empty()).then_some(&zero_point))?);
        }
        let note = "its 8-bit weights become floats, so its input is not rounded to 8 bits as in LiteRT";
        self.scope.converter.notes.borrow_mut().add(&self.operator.name, self.name, note);
        // Old converters declare these weights as uint8. LiteRT reads them as int8, with no zero point.
        Ok(builder(&integers.bit_cast(ElementType::I8)?, None)?)
    }

    /// A quantized weight whose output channels are along `channels`, with its axes in `order`.
    pub fn weight(&self, input: usize, channels: i64, order: &[i64]) -> Result<Weight<'c>> {
        let Declaration { scales, zero_points, scale_axis, .. } = self.declaration(input)?;
        ensure!(
            scales.len() == 1 || *scale_axis == channels,
            "its weight has scales along axis {scale_axis}, which is not that of the outputs"
        );
        let integers =
            self.stored(input)?.map_or_else(|| -> Result<_> { Ok(self.real(input)?.levels()?) }, Ok)?;
        let zero_points =
            zero_points.iter().map(|&zero| i32::try_from(zero)).collect::<Result<Vec<_>, _>>()?;
        Ok(Weight::new(
            &integers.transpose(order)?,
            scales,
            if zero_points.is_empty() { &[0] } else { &zero_points },
        )?)
    }

    /// Floats, or integers in the units of the sums.
    pub fn bias(&self, input: usize) -> Result<Option<Tensor<'c>>> {
        if !self.has(input) {
            return Ok(None);
        }
        self.stored(input)?.map_or_else(|| self.tensor(input), Ok).map(Some)
    }

    /// None if they are known only in a run.
    pub fn maybe_size_list(&self, input: usize) -> Result<Option<Vec<Size>>> {
        const MOST_VALUES: i64 = 1 << 16;
        let tensor = self.stored(input)?.map_or_else(|| self.tensor(input), Ok)?;
        let is_short =
            tensor.shape().iter().fold(1, |count: i64, &size| count.saturating_mul(size)) <= MOST_VALUES;
        Ok(is_short.then(|| tensor.as_sizes()).flatten())
    }

    /// The values of an input that TOSA needs to know while the module is built. They may be symbolic.
    pub fn size_list(&self, input: usize) -> Result<Vec<Size>> {
        self.maybe_size_list(input)?
            .with_context(|| format!("its input {input} must follow from constants and sizes"))
    }

    pub fn integers(&self, input: usize) -> Result<Vec<i64>> {
        let known = self.size_list(input)?.into_iter().map(Size::known).collect::<Option<_>>();
        known.with_context(|| format!("its input {input} depends on a symbolic size"))
    }

    pub fn integer(&self, input: usize) -> Result<i64> {
        let [value] = self.integers(input)?[..] else { bail!("its input {input} must be one integer") };
        Ok(value)
    }

    pub fn option<T: Scalar>(&self, field: u16, default: T) -> Result<T> {
        Ok(self.operator.options.map_or(Ok(default), |options| options.scalar(field, default))?)
    }

    pub fn int(&self, field: u16) -> Result<i64> {
        Ok(self.option(field, 0i32)?.into())
    }

    pub fn count(&self, field: u16) -> Result<usize> {
        usize::try_from(self.int(field)?).ok().context("a count is negative")
    }

    pub fn flag(&self, field: u16) -> Result<bool> {
        Ok(self.option(field, 0u8)? != 0)
    }

    pub fn text(&self, field: u16) -> Result<&'a str> {
        Ok(self.operator.options.map(|options| options.text(field)).transpose()?.unwrap_or_default())
    }

    pub fn ints(&self, field: u16) -> Result<Vec<i64>> {
        let values = self.operator.options.map(|options| options.scalars::<i32>(field)).transpose()?;
        Ok(values.unwrap_or_default().into_iter().map(i64::from).collect())
    }
}
