//! The nodes that have no integer form, all in one error.

use std::collections::HashSet;

use melior::ir::OperationRef;

use crate::error::{ensure, error};
use crate::mlir::ir;
use crate::passes::ranges::element_of;
use crate::quantized::pass::network::{Id, Op, Pointwise};
use crate::quantized::pass::plan::Plan;
use crate::{ElementType, Error, Result};

/// Each cause, with the layers that have it.
#[derive(Default)]
pub struct Refusals {
    groups: Vec<(String, Vec<String>)>,
    seen: HashSet<String>,
}

impl Refusals {
    pub fn add(&mut self, layer: &str, error: &Error) {
        if !self.seen.insert(layer.to_owned()) {
            return;
        }
        match self.groups.iter_mut().find(|(cause, _)| cause == error.message()) {
            Some((_, layers)) => layers.push(format!("{layer:?}")),
            None => self.groups.push((error.message().to_owned(), vec![format!("{layer:?}")])),
        }
    }

    pub fn into_result(self) -> Result<()> {
        let lines: Vec<_> =
            self.groups.iter().map(|(cause, layers)| format!("{}: {cause}", layers.join(", "))).collect();
        if lines.is_empty() {
            Ok(())
        } else {
            Err(error!(Unsupported, "{}", lines.join("\n")).with_diagnostics(lines))
        }
    }
}

/// Finds what no scale would help, before any sample is run.
pub fn refuse_unknown_ops(plan: &Plan) -> Result<()> {
    let mut refusals = Refusals::default();
    for (id, _) in plan.steps() {
        require_form(plan, id).unwrap_or_else(|error| refusals.add(plan.layer(id), &error));
    }
    refusals.into_result()
}

pub fn require_form(plan: &Plan, id: Id) -> Result<()> {
    let cause = match plan.own_op(id) {
        Some(Op::Convolve(..)) => "a convolution has an integer form only with a constant weight and bias",
        Some(Op::Pointwise(Pointwise::Pow)) => "a power of two tensors has no integer form",
        Some(Op::Other(operation, _)) if has_floats(*operation) => match ir::name_of(*operation) {
            "tosa.while_loop" => "a loop over floats has an integer form only if its length is known",
            "tosa.cond_if" => "a branch over floats has an integer form only if its condition is known",
            name => return Err(error!(Unsupported, "`{name}` of floats has no integer form")),
        },
        _ => "",
    };
    ensure!(kind = Unsupported, cause.is_empty(), "{cause}");
    Ok(())
}

/// Whether an op, or one inside it, takes or gives floats.
pub fn has_floats(operation: OperationRef) -> bool {
    let inside = ir::with_descendants(operation).into_iter();
    let values = inside.flat_map(|own| ir::operands(own).chain(ir::defined_values(own)));
    values.filter_map(element_of).any(ElementType::is_float)
}
