//! A variable of any type. TOSA's hold only bytes and floats, so wider integers get one for each byte.

use anyhow::{Context, Result};
use melior_tosa::tensor::Variable;
use melior_tosa::{ElementType, Size, Tensor};

#[derive(Clone)]
pub struct Planes<'c> {
    /// From the highest byte.
    variables: Vec<Variable<'c>>,
    element: ElementType,
    sizes: Vec<Size>,
}

impl<'c> Planes<'c> {
    pub fn new(name: &str, first: &Tensor<'c>) -> Result<Self> {
        anyhow::ensure!(first.element_type() != ElementType::I64, "variables of int64 are not supported");
        let bytes = match first.as_constant().filter(|_| first.element_type() == ElementType::I16) {
            // `rescale` is not worked out on constants.
            Some(_) => {
                let wide = first.cast(ElementType::I32)?;
                [wide.shift_right(8)?, wide.modulo(256)?.sub(128)?]
                    .iter()
                    .map(|part| part.cast(ElementType::I8))
                    .collect::<Result<_, _>>()?
            }
            None => split(first)?,
        };
        let declare = |(index, part): (usize, &Tensor<'c>)| {
            let values = with_an_axis(part)?
                .as_constant()
                .cloned()
                .context("a variable's first value must be a constant")?;
            let name = if index == 0 { name.to_owned() } else { format!("{name}_byte_{index}") };
            Ok(first.graph().variable(&name, values)?)
        };
        let variables = bytes.iter().enumerate().map(declare).collect::<Result<_>>()?;
        Ok(Self { variables, element: first.element_type(), sizes: first.sizes() })
    }

    pub fn read(&self) -> Result<Tensor<'c>> {
        let parts = self.variables.iter().map(Variable::read).collect::<Result<Vec<_>, _>>()?;
        let whole = match self.element {
            ElementType::I16 => {
                let sum = rescaled(&parts[0], 0, 256.0, ElementType::I32)?.add(rescaled(
                    &parts[1],
                    -128,
                    1.0,
                    ElementType::I32,
                )?)?;
                rescaled(&sum, 0, 1.0, ElementType::I16)?
            }
            ElementType::I32 => {
                parts[1..].iter().try_fold(parts[0].cast(ElementType::I32)?, |high, part| {
                    high.mul(256)?.add(part.cast(ElementType::I32)?.and(255)?)
                })?
            }
            own => parts[0].cast(own)?,
        };
        Ok(whole.reshape_to(&self.sizes)?)
    }

    pub fn write(&self, value: &Tensor<'c>) -> Result<()> {
        let element = value.element_type();
        anyhow::ensure!(element == self.element, "the variable holds {}, not {element}", self.element);
        self.variables
            .iter()
            .zip(split(value)?)
            .try_for_each(|(variable, part)| Ok(variable.write(&with_an_axis(&part)?)?))
    }
}

/// 16 bits are split by `rescale` and `sub`, which every NPU has. Their low byte is then 128 too small.
fn split<'c>(value: &Tensor<'c>) -> Result<Vec<Tensor<'c>>> {
    Ok(match value.element_type() {
        ElementType::I16 => {
            let lowered = rescaled(value, 0, 1.0, ElementType::I32)?.sub(128)?;
            let high = rescaled(&lowered, 0, 1.0 / 256.0, ElementType::I8)?;
            let low = lowered.sub(rescaled(&high, 0, 256.0, ElementType::I32)?)?;
            vec![high, rescaled(&low, 0, 1.0, ElementType::I8)?]
        }
        ElementType::I32 => [24, 16, 8, 0]
            .into_iter()
            .map(|bits| value.shift_right(bits)?.cast(ElementType::I8))
            .collect::<Result<_, _>>()?,
        ElementType::Bool => vec![value.cast(ElementType::I8)?],
        _ => vec![value.clone()],
    })
}

fn rescaled<'c>(
    value: &Tensor<'c>,
    zero_point: i32,
    factor: f64,
    element: ElementType,
) -> Result<Tensor<'c>> {
    Ok(value.rescale().scale(&[factor]).input_zero_point(zero_point).output_type(element).call()?)
}

/// TOSA has no scalar variables.
fn with_an_axis<'c>(tensor: &Tensor<'c>) -> Result<Tensor<'c>> {
    Ok(if tensor.rank() == 0 { tensor.reshape(&[1])? } else { tensor.clone() })
}
