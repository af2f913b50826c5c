//! Fills in the fields that were left out, and turns Rust values into constants.

use melior::ir::{self as mlir, Operation};

use super::multiplier_and_shift;
use super::operand::{self, Literal};
use super::pending::{Helpers, Pending};
use crate::attributes::kind::AttributeKind;
use crate::attributes::{Number, RoundingMode};
use crate::error::{ensure, error};
use crate::mlir::attribute::FromAttribute;
use crate::mlir::ir;
use crate::mlir::ownership::Owned;
use crate::ops::definition::Arity;
use crate::ops::{ConstOperation, ConstShapeOperation, ReshapeOperation};
use crate::types::{DYNAMIC, TensorType};
use crate::{Constant, ElementType, Error, Result};

impl<'c> Pending<'c, '_> {
    pub(super) fn complete(
        &mut self,
        mut literals: Vec<(usize, Literal)>,
        helpers: &mut Helpers<'c>,
    ) -> Result<()> {
        let definition = self.draft.definition;
        for (index, &(name, arity)) in definition.operands.iter().enumerate() {
            let is_given =
                self.draft.operand_at(index).is_some() || literals.iter().any(|(own, _)| *own == index);
            if arity == Arity::Single && !is_given {
                let zero = Number::Integer(0);
                let is_shape = matches!(name, "offset" | "border");
                literals.push((
                    index,
                    if is_shape { Literal::Shape(vec![zero; 2]) } else { Literal::Numbers(vec![zero]) },
                ));
            }
        }
        // Numbers take their type from the tensors, so those come first.
        literals.sort_by_key(|(index, literal)| (!matches!(literal, Literal::Constant(_)), *index));
        for (index, literal) in literals {
            let name = definition.operands[index].0;
            let named = |error: Error| Error::new(error.kind(), format!("`{name}`: {}", error.message()));
            let operation = self.operation_for(name, literal).map_err(named)?;
            self.use_helper(index, operation, helpers);
        }
        if self.equalizes_ranks {
            self.equalize_ranks(helpers)?;
        }
        for (index, field) in definition.attributes.iter().enumerate() {
            if field.required && self.draft.attributes[index].get().is_none() {
                self.default_attribute(index)?;
            }
        }
        Ok(())
    }

    /// An equal constant that the body already has is used again.
    fn use_helper(&mut self, index: usize, operation: Operation<'c>, helpers: &mut Helpers<'c>) {
        let operation = Owned::new(operation);
        let values = |operation| ir::attribute(operation, "values");
        let wanted = values(ir::borrow(&operation));
        let pending = helpers
            .0
            .iter()
            .map(|helper| ir::borrow(helper))
            .find(|&other| wanted.is_some() && values(other) == wanted);
        match pending.map(ir::first_result).or_else(|| self.body.remembered(wanted?)) {
            Some(known) => self.draft.operand(index, known),
            None => {
                self.draft.operand(index, ir::first_result(ir::borrow(&operation)));
                helpers.0.push(operation);
            }
        }
    }

    fn operation_for(&self, name: &str, literal: Literal) -> Result<Operation<'c>> {
        let constant = match literal {
            Literal::Constant(constant) => constant,
            Literal::Shape(sizes) => {
                return self.shape_operation(&operand::integers(&sizes, ElementType::I64)?);
            }
            Literal::Numbers(numbers) => self.constant_for(name, &numbers)?,
            Literal::Scales(scales) => {
                let part = |&scale: &f64| {
                    let (multiplier, shift) = multiplier_and_shift(scale, self.element_for("multiplier")?)?;
                    Ok(Number::from(if name == "shift" { shift.into() } else { multiplier }))
                };
                self.constant_for(name, &scales.iter().map(part).collect::<Result<Vec<_>>>()?)?
            }
        };
        Ok(ConstOperation::from_constant(self.draft.context, self.draft.location(), &constant)?.into())
    }

    fn shape_operation(&self, sizes: &[i64]) -> Result<Operation<'c>> {
        let sizes: Vec<_> = sizes.iter().map(|&size| if size == DYNAMIC { -1 } else { size }).collect();
        Ok(ConstShapeOperation::from_slice(self.draft.context, self.draft.location(), &sizes)?.into())
    }

    fn constant_for(&self, name: &str, numbers: &[Number]) -> Result<Constant> {
        let element = self.element_for(name)?;
        let rank = if is_elementwise(name) { self.elementwise_rank() } else { 1 };
        let mut shape = vec![1; rank.saturating_sub(1)];
        shape.extend((rank > 0 || numbers.len() != 1).then_some(numbers.len() as i64));
        if name.ends_with("_zp") {
            // A zero point is stored without a sign, whatever it stands for.
            let is_unsigned = self.flag(&name.replace("_zp", "_unsigned")).unwrap_or(element.is_unsigned());
            let meant = if is_unsigned { element.unsigned() } else { element };
            return Ok(operand::constant(numbers, meant, &shape)?.reinterpreted(element.signless()));
        }
        operand::constant(numbers, element, &shape)
    }

    fn type_at(&self, index: usize) -> Option<TensorType> {
        TensorType::try_from(ir::type_of(self.draft.operand_at(index)?)).ok()
    }

    fn element_at(&self, index: usize) -> Result<ElementType> {
        let name = self.draft.definition.operands[index].0;
        let own = self.type_at(index).map(|own| own.element_type());
        own.ok_or_else(|| error!(Invalid, "its type follows from `{name}`, which must be a tensor"))
    }

    fn given_result_element(&self) -> Option<ElementType> {
        let of_type = || Some(TensorType::try_from(self.draft.results[0].get()?).ok()?.element_type());
        self.draft.result_element().and_then(|element| element.try_into().ok()).or_else(of_type)
    }

    fn flag(&self, name: &str) -> Option<bool> {
        let index = self.draft.definition.attributes.iter().position(|field| field.name.text == name)?;
        bool::from_attribute(self.draft.attributes[index].get()?)
    }

    fn is(&self, mnemonic: &str) -> bool {
        self.draft.definition.name.strip_prefix("tosa.") == Some(mnemonic)
    }

    fn has_32_bit_multipliers(&self) -> Result<bool> {
        Ok(self.flag("scale32").unwrap_or(self.element_at(0)? != ElementType::I48))
    }

    /// The element type of the operand `name`, where it is given as numbers.
    fn element_for(&self, name: &str) -> Result<ElementType> {
        use ElementType::*;
        Ok(match name {
            "input_zp" | "input1_zp" | "a_zp" | "pad_const" | "table" => self.element_at(0)?,
            "weight_zp" | "b_zp" => self.element_at(1)?,
            "output_zp" => self.given_result_element().map_or_else(|| self.element_at(0), Ok)?,
            "bias" => match (self.given_result_element(), self.element_at(0)?) {
                (Some(element), _) | (None, element @ (F16 | BF16)) => element,
                _ => self.accumulator()?,
            },
            "multiplier" if !self.has_32_bit_multipliers()? => I16,
            "multiplier" | "indices" | "start" | "size" => I32,
            "shift" => I8,
            "condition" => Bool,
            "input_1" if self.is("select") => Bool,
            _ => {
                let mut others = usize::from(self.is("select"))..self.draft.definition.operands.len();
                let like = others.find_map(|index| self.type_at(index)).map(|own| own.element_type());
                like.ok_or_else(|| {
                    error!(Invalid, "no operand shows which type the numbers have; give a `Constant`")
                })?
            }
        })
    }

    fn accumulator(&self) -> Result<ElementType> {
        Ok(match self.element_at(0)? {
            ElementType::I16 if !self.is("avg_pool2d") => ElementType::I48,
            element if !element.is_float() => ElementType::I32,
            element if element.bits() <= 8 => ElementType::F16,
            _ => ElementType::F32,
        })
    }

    fn default_attribute(&mut self, index: usize) -> Result<()> {
        let field = &self.draft.definition.attributes[index];
        let flag = match (field.name.text, field.kind) {
            (name, AttributeKind::Array(_, Some(length))) => {
                self.draft.native(index, &vec![i64::from(!name.ends_with("pad")); length][..]);
                return Ok(());
            }
            ("acc_type", _) => {
                self.element(index, self.accumulator()?);
                return Ok(());
            }
            ("rounding_mode", _) => {
                self.draft.native(index, &RoundingMode::SingleRound);
                return Ok(());
            }
            ("scale32", _) => self.has_32_bit_multipliers()?,
            ("per_channel", _) => {
                self.type_at(1).is_some_and(|multipliers| multipliers.shape() != Some(&[1]))
            }
            ("input_unsigned", _) => self.element_at(0)?.is_unsigned(),
            ("output_unsigned", _) => self.given_result_element().is_some_and(ElementType::is_unsigned),
            (name, _) => unreachable!("the builder's type has `{name}` set"),
        };
        self.draft.native(index, &flag);
        Ok(())
    }

    fn elementwise_operands(&self) -> impl Iterator<Item = (usize, TensorType)> {
        let named =
            self.draft.definition.operands.iter().enumerate().filter(|(_, (name, _))| is_elementwise(name));
        named.filter_map(|(index, _)| Some((index, self.type_at(index)?)))
    }

    fn elementwise_rank(&self) -> usize {
        self.elementwise_operands().filter_map(|(_, own)| own.shape().map(<[_]>::len)).max().unwrap_or(0)
    }

    fn equalize_ranks(&mut self, helpers: &mut Helpers<'c>) -> Result<()> {
        let rank = self.elementwise_rank();
        for (index, own) in self.elementwise_operands().collect::<Vec<_>>() {
            let Some(shape) = own.shape().filter(|shape| shape.len() < rank) else { continue };
            ensure!(
                kind = Unsupported,
                shape.iter().filter(|&&size| size == DYNAMIC).count() < 2,
                "{own} has several dynamic sizes, so its `reshape` needs a shape from `dim`"
            );
            let sizes = Owned::new(self.shape_operation(&[&vec![1; rank - shape.len()], shape].concat())?);
            let input: mlir::Value = self.draft.operand_at(index).expect("the operand has a type");
            let reshape = ReshapeOperation::builder(self.draft.context, self.draft.location())
                .input_1(input)
                .shape(ir::first_result(ir::borrow(&sizes)))
                .try_build()?;
            helpers.0.push(sizes);
            self.use_helper(index, reshape.into(), helpers);
        }
        Ok(())
    }
}

fn is_elementwise(operand: &str) -> bool {
    matches!(operand, "input_1" | "input_2" | "input_3")
}
