//! One op with its real operands, checked by the same rules as a builder's.

use smallvec::SmallVec;

use super::planner::{Held, Planner};
use super::view::{Shape, View, to_shape, to_sizes};
use crate::attributes::Number;
use crate::check::infer::{Described, Inferred, Node, Source, Tensor};
use crate::check::refuse_negative_sizes;
use crate::error::{ensure, error};
use crate::jit::program::{Attribute, Known, Operation, Program, Value};
use crate::ops::definition::name_at;
use crate::types::TensorType;
use crate::types::sizes::{self, Sizes};
use crate::{ElementType, Result};

pub struct Site<'p> {
    pub operation: &'p Operation,
    program: &'p Program,
    pub operands: SmallVec<[Held; 5]>,
    /// Of each operand that is one known integer.
    integers: SmallVec<[Option<i64>; 5]>,
    /// The sizes of the first result, or its values if it is a shape.
    pub sizes: Sizes,
}

impl<'p> Site<'p> {
    pub fn new(planner: &mut Planner<'p>, operation: &'p Operation) -> Result<Self> {
        let operands: SmallVec<[_; 5]> =
            operation.operands.iter().map(|&value| planner.held(value)).collect();
        let integer = |held: &Held| match held {
            Held::Tensor(view) if view.count() == 1 && !view.element.is_float() => {
                planner.uniform_integer(view)
            }
            _ => None,
        };
        let integers = operands.iter().map(integer).collect();
        let mut site = Self { operation, program: planner.program, operands, integers, sizes: Sizes::new() };
        if !operation.regions.is_empty()
            || operation.name.starts_with("variable_")
            || operation.name == "custom"
        {
            return Ok(site);
        }
        let inferred = (operation.rule)(&site)?.and_then(|results| results.into_iter().next());
        site.sizes = match inferred {
            Some(Inferred::Shape(values)) if sizes::is_static(&values) => {
                if operation.computes_sizes {
                    refuse_negative_sizes(&values)?;
                }
                values
            }
            Some(Inferred::Tensor(_, Some(shape))) if sizes::is_static(&shape) => {
                operation.results.iter().try_for_each(|&result| site.check_declared(result, &shape))?;
                shape
            }
            _ => {
                return Err(error!(
                    Unsupported,
                    "the sizes of the result depend on data, which is not supported"
                ));
            }
        };
        Ok(site)
    }

    pub fn check_declared(&self, value: Value, shape: &[i64]) -> Result<()> {
        let Some(declared) = &self.program.values[value.0].declared else { return Ok(()) };
        let found = TensorType::new(declared.element_type(), shape)?;
        ensure!(declared.admits(shape), "these inputs give {found} where the module has {declared}");
        Ok(())
    }

    /// The type of the first result, unless that is a shape.
    pub fn declared(&self) -> Option<&'p TensorType> {
        self.program.values[self.operation.results.first()?.0].declared.as_ref()
    }

    /// The element type of the first result.
    pub fn element(&self) -> ElementType {
        self.declared().map_or(ElementType::Index, TensorType::element_type)
    }

    pub fn shape(&self) -> Shape {
        to_shape(&self.sizes)
    }

    pub fn view(&self, operand: usize) -> Result<&View> {
        match &self.operands[operand] {
            Held::Tensor(view) => Ok(view),
            _ => Err(error!(Invalid, "{} must be a tensor", self.name(Source::Operand(operand)))),
        }
    }

    pub fn views(&self) -> Result<SmallVec<[&View; 3]>> {
        (0..self.operands.len()).map(|operand| self.view(operand)).collect()
    }

    /// The values of a shape operand.
    pub fn sizes_at(&self, operand: usize) -> &[i64] {
        if let Held::Shape(values) = &self.operands[operand] { values } else { &[] }
    }

    /// That of a float is 0.
    pub fn zero_point(&self, operand: usize) -> i64 {
        self.integers[operand].unwrap_or(0)
    }

    pub fn known_integer(&self, operand: usize) -> Option<i64> {
        self.integers[operand]
    }

    /// The elements of an operand that is a constant of integers.
    pub fn known_integers(&self, operand: usize) -> Option<Vec<i64>> {
        match &self.program.values[self.operation.operands[operand].0].known {
            Some(Known::Tensor(constant)) => constant.integers(),
            _ => None,
        }
    }

    pub fn axis(&self) -> usize {
        self.integers("axis")[0] as usize
    }

    pub fn flag(&self, name: &str) -> bool {
        (self as &dyn Node).flag(name)
    }

    pub fn ignores_nan(&self) -> bool {
        self.is_case("nan_mode", "IGNORE")
    }

    pub fn number(&self, name: &str) -> Result<Number> {
        match self.operation.attribute(name) {
            Some(&Attribute::Number(number)) => Ok(number),
            _ => Err(error!(Invalid, "`{name}` must be a number")),
        }
    }
}

impl Node for Site<'_> {
    fn operand_count(&self) -> usize {
        self.operands.len()
    }

    fn region_arity(&self, region: usize) -> Result<(usize, usize)> {
        let block = &self.operation.regions[region];
        Ok((block.arguments.len(), block.yielded.len()))
    }

    fn describe(&self, source: Source) -> Described {
        let Source::Operand(operand) = source else { return Described::Other };
        let tensor =
            |element, shape| Described::Tensor(Tensor { element: Some(element), shape: Some(shape) });
        match &self.operands[operand] {
            Held::Tensor(view) => tensor(view.element, to_sizes(&view.shape())),
            Held::Packed(packed, _) => tensor(packed.element, packed.shape.clone()),
            Held::Shape(values) => Described::Shape(values.len()),
        }
    }

    fn name(&self, source: Source) -> String {
        match source {
            Source::Operand(index) => name_at(self.operation.operand_names, index, self.operands.len()),
            _ => "the value".to_owned(),
        }
    }

    fn values(&self, operand: usize) -> Result<Option<Sizes>> {
        Ok(match &self.operands[operand] {
            Held::Shape(values) => Some(values.clone()),
            _ => self.integers[operand].map(|value| Sizes::from_slice(&[value])),
        })
    }

    fn given_result(&self) -> Option<Described> {
        Some(Described::Tensor(Tensor { element: Some(self.declared()?.element_type()), shape: None }))
    }

    fn integers(&self, attribute: &str) -> Sizes {
        match self.operation.attribute(attribute) {
            Some(Attribute::Integers(values)) => values.clone(),
            _ => Sizes::new(),
        }
    }

    fn is_case(&self, attribute: &str, keyword: &str) -> bool {
        let Some(Attribute::Case(text)) = self.operation.attribute(attribute) else { return false };
        text.rsplit_once('<').and_then(|(_, rest)| rest.strip_suffix('>')) == Some(keyword)
    }

    fn has_real_sizes(&self) -> bool {
        true
    }
}
