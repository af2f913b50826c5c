//! An op as the rules see it.

use std::fmt;

use crate::Result;
use crate::error::{ensure, error};
use crate::types::sizes::{self, Shown, Sizes};
use crate::types::{DYNAMIC, ElementType};

/// Something in an op that has a type.
#[derive(Clone, Copy)]
pub enum Source {
    Operand(usize),
    /// The `values` attribute.
    Values,
    Argument {
        region: usize,
        index: usize,
    },
    Yielded {
        region: usize,
        index: usize,
    },
}

pub enum Described {
    Tensor(Tensor),
    Shape(usize),
    Scalar,
    Other,
}

#[derive(Clone)]
pub struct Tensor {
    /// None for a type outside the specification, such as a `!quant` type.
    pub element: Option<ElementType>,
    pub shape: Option<Sizes>,
}

pub trait Node {
    fn operand_count(&self) -> usize;

    /// How many arguments a region takes, and how many values it yields.
    fn region_arity(&self, region: usize) -> Result<(usize, usize)>;

    fn describe(&self, source: Source) -> Described;

    /// What the user calls `source`.
    fn name(&self, source: Source) -> String;

    /// The values of a shape operand or of a short constant; none if nothing is known of them.
    fn values(&self, operand: usize) -> Result<Option<Sizes>>;

    /// The first result, if its type or element type is given.
    fn given_result(&self) -> Option<Described>;

    /// The values of an attribute that holds integers: an array, one number, or a bool.
    fn integers(&self, attribute: &str) -> Sizes;

    /// Whether an enum attribute is the case that MLIR spells `keyword`.
    fn is_case(&self, attribute: &str, keyword: &str) -> bool;

    /// Whether dynamic sizes have been replaced by those of a run, which may be 0.
    fn has_real_sizes(&self) -> bool {
        false
    }
}

impl dyn Node + '_ {
    pub fn operand_name(&self, operand: usize) -> String {
        self.name(Source::Operand(operand))
    }

    /// A tensor within the limits.
    #[inline(always)]
    pub fn tensor_at(&self, source: Source) -> Result<Tensor> {
        let Described::Tensor(tensor) = self.describe(source) else {
            return Err(error!(Invalid, "{} must be a tensor", self.name(source)));
        };
        if let Some(shape) = &tensor.shape {
            sizes::check(shape)?;
            ensure!(
                !shape.contains(&0) || self.has_real_sizes(),
                "{} is {}, and TOSA has no empty tensors",
                self.name(source),
                Shown(shape)
            );
        }
        Ok(tensor)
    }

    #[inline]
    pub fn tensor(&self, operand: usize) -> Result<Tensor> {
        self.tensor_at(Source::Operand(operand))
    }

    /// The sizes of an operand of rank `N`, all dynamic if it is unranked.
    #[inline]
    pub fn sizes<const N: usize>(&self, operand: usize) -> Result<[i64; N]> {
        self.sizes_of(operand, &self.tensor(operand)?)
    }

    #[inline]
    pub fn sizes_of<const N: usize>(&self, operand: usize, tensor: &Tensor) -> Result<[i64; N]> {
        let Some(shape) = &tensor.shape else { return Ok([DYNAMIC; N]) };
        let wrong = |_| error!(Invalid, "{} must have rank {N}, but is {tensor}", self.operand_name(operand));
        shape[..].try_into().map_err(wrong)
    }

    /// The values of a `!tosa.shape` operand, `DYNAMIC` where one is unknown.
    pub fn shape(&self, operand: usize) -> Result<Sizes> {
        let Described::Shape(rank) = self.describe(Source::Operand(operand)) else {
            return Err(error!(Invalid, "{} must be a !tosa.shape", self.operand_name(operand)));
        };
        Ok(self.values(operand)?.unwrap_or_else(|| Sizes::from_elem(DYNAMIC, rank)))
    }

    pub fn shape_of_length(&self, operand: usize, length: usize) -> Result<Sizes> {
        let values = self.shape(operand)?;
        ensure!(
            values.len() == length,
            "{} has {} values, and needs {length}",
            self.operand_name(operand),
            values.len()
        );
        Ok(values)
    }

    /// The least size that a tensor can have.
    pub fn least_size(&self) -> i64 {
        (!self.has_real_sizes()).into()
    }

    pub fn flag(&self, attribute: &str) -> bool {
        self.integers(attribute)[..] == [1]
    }

    /// An array attribute whose every value is at least `least`.
    #[inline]
    pub fn at_least(&self, attribute: &str, least: i64) -> Result<Sizes> {
        let values = self.integers(attribute);
        ensure!(
            values.iter().all(|&value| value >= least),
            "{attribute} is {values:?}, but each must be at least {least}"
        );
        Ok(values)
    }

    /// The `axis` attribute, within the rank of `input` where that is known.
    pub fn axis(&self, input: &Tensor) -> Result<usize> {
        let axis = self.integers("axis").first().copied().unwrap_or_default();
        ensure!(axis >= 0, "axis is {axis}, and TOSA has no negative axes");
        let rank = input.shape.as_ref().map_or(crate::limits::MAX_RANK, |shape| shape.len());
        ensure!((axis as usize) < rank, "axis is {axis}, but the input is {input}");
        Ok(axis as usize)
    }

    /// Refuses a product whose first two operands and result are not all floats or all integers.
    #[inline]
    pub fn same_family(&self, left: &Tensor, right: &Tensor) -> Result<()> {
        let elements = [left.element, right.element, self.given_element()];
        let floats = elements.iter().flatten().filter(|element| element.is_float()).count();
        ensure!(
            floats == 0 || floats == elements.iter().flatten().count(),
            "the operands and the result mix floats and integers"
        );
        Ok(())
    }

    #[inline]
    pub fn given_element(&self) -> Option<ElementType> {
        match self.given_result() {
            Some(Described::Tensor(result)) => result.element,
            _ => None,
        }
    }

    /// Refuses two operands of different element types.
    #[inline]
    pub fn same_element(
        &self,
        (left, first): (usize, &Tensor),
        (right, second): (usize, &Tensor),
    ) -> Result<()> {
        if let (Some(first), Some(second)) = (first.element, second.element) {
            ensure!(
                first == second,
                "{} is {first}, but {} is {second}",
                self.operand_name(left),
                self.operand_name(right)
            );
        }
        Ok(())
    }
}

/// Two sizes that must be equal. `what` names them, as in "the batch sizes of a and b".
pub fn agree(what: &str, left: i64, right: i64) -> Result<i64> {
    sizes::unify(left, right).ok_or_else(|| error!(Invalid, "{what} differ: {left} and {right}"))
}

impl Tensor {
    /// The shape of both tensors, if they can have the same one.
    pub fn unify(&self, other: &Self) -> Option<Option<Sizes>> {
        match (&self.shape, &other.shape) {
            (Some(left), Some(right)) => sizes::unify_shapes(left, right).map(Some),
            (left, right) => Some(left.clone().or_else(|| right.clone())),
        }
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.shape.as_deref() {
            Some([]) => formatter.write_str("a scalar"),
            Some(shape) => Shown(shape).fmt(formatter),
            None => formatter.write_str("unranked"),
        }
    }
}
