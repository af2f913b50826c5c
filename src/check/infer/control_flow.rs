//! Ops with regions.

use super::{Element, Inferred, Node, Outcome, Source};
use crate::Result;
use crate::error::{ensure, error};
use crate::types::sizes::{self, Sizes};
use crate::types::{DYNAMIC, ElementType};

pub fn cond_if(node: &dyn Node) -> Outcome {
    condition(node, Source::Operand(0))?;
    let (count, other_count) = (takes_operands(node, 0, 1)?, takes_operands(node, 1, 1)?);
    ensure!(count == other_count, "one branch yields {count} values, the other {other_count}");
    let result = |index| {
        let [first, second] = [0, 1].map(|region| Source::Yielded { region, index });
        same_type(node, first, second)?;
        // Either branch may run, so only the sizes that both have are certain.
        let shapes = node.tensor_at(first)?.shape.zip(node.tensor_at(second)?.shape);
        let shared = |(left, right): (&i64, &i64)| if left == right { *left } else { DYNAMIC };
        let shape = shapes.map(|(left, right)| left.iter().zip(&right).map(shared).collect::<Sizes>());
        Ok(Inferred::Tensor(Element::Like(first), shape))
    };
    (0..count).map(result).collect::<Result<_>>().map(Some)
}

pub fn while_loop(node: &dyn Node) -> Outcome {
    let (conditions, count) = (takes_operands(node, 0, 0)?, takes_operands(node, 1, 0)?);
    ensure!(conditions == 1, "the condition yields {conditions} values, and must yield one");
    condition(node, Source::Yielded { region: 0, index: 0 })?;
    ensure!(
        count == node.operand_count(),
        "the body yields {count} values for {} inputs",
        node.operand_count()
    );
    let result = |index| {
        same_type(node, Source::Operand(index), Source::Yielded { region: 1, index })?;
        Ok(Inferred::Like(Source::Argument { region: 1, index }))
    };
    (0..count).map(result).collect::<Result<_>>().map(Some)
}

fn condition(node: &dyn Node, source: Source) -> Result<()> {
    let tensor = node.tensor_at(source)?;
    let single =
        tensor.shape.as_ref().is_none_or(|shape| shape.iter().all(|&size| sizes::unify(size, 1).is_some()));
    ensure!(single && tensor.element == Some(ElementType::Bool), "{} must be one bool", node.name(source));
    Ok(())
}

/// Checks a region's arguments against the operands from `first` on, and counts what it yields.
fn takes_operands(node: &dyn Node, region: usize, first: usize) -> Result<usize> {
    let (arguments, yielded) = node.region_arity(region)?;
    let inputs = node.operand_count() - first;
    ensure!(arguments == inputs, "a region takes {arguments} arguments for {inputs} inputs");
    for index in 0..arguments {
        same_type(node, Source::Operand(first + index), Source::Argument { region, index })?;
    }
    Ok(yielded)
}

fn same_type(node: &dyn Node, first: Source, second: Source) -> Result<()> {
    let (left, right) = (node.tensor_at(first)?, node.tensor_at(second)?);
    let differ = |left: String, right: String| {
        error!(Invalid, "{} is {left}, but {} is {right}", node.name(first), node.name(second))
    };
    if let (Some(left), Some(right)) = (left.element, right.element)
        && left != right
    {
        return Err(differ(left.to_string(), right.to_string()));
    }
    left.unify(&right).map(drop).ok_or_else(|| differ(left.to_string(), right.to_string()))
}
