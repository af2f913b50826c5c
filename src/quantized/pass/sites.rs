//! Where values are rounded. A *site* is a tensor that gets a scale of its own.
//!
//! A step's result is rounded only when a later step needs its integers, so a convolution and the ReLU
//! after it have one site.

use std::collections::HashMap;

use super::filters::exact_quantization;
use super::histogram::Need;
use super::network::{Id, Move, Op, Pointwise, Reduction};
use super::plan::{Form, Function, Plan, View};
use crate::{ElementType, Result};

pub struct Site {
    /// Those of all passes through a loop share one site.
    pub nodes: Vec<Id>,
    /// The step that computed the values.
    pub maker: Id,
    /// Whether it lies within a norm, where it always has 16 bits.
    pub is_inner: bool,
}

pub struct Sites {
    pub all: Vec<Site>,
    /// For each node, the site that it is.
    own: Vec<Option<usize>>,
    /// For each node, the site whose integers it has.
    behind: Vec<Option<usize>>,
}

impl Sites {
    pub fn of(plan: &Plan) -> Result<Self> {
        let count = plan.network.nodes.len();
        let mut sites = Self { all: Vec::new(), own: vec![None; count], behind: vec![None; count] };
        // For each node that has not been rounded, the step that made it so.
        let mut makers = vec![None; count];
        let mut by_source = HashMap::new();
        for (id, step) in plan.steps().filter(|&(id, _)| plan.network[id].is_float()) {
            let node = &plan.network[id];
            let earlier =
                step.inputs.iter().find_map(|&input| makers[input]).filter(|_| takes_unrounded(plan, id));
            let maker = if makes_new_values(plan, id)? { earlier.or(Some(id)) } else { earlier };
            let Some(maker) = maker else {
                sites.behind[id] = step.inputs.first().and_then(|&input| sites.behind[input]);
                continue;
            };
            let readers = plan.readers(id);
            let is_stated = |&reader: &Id| matches!(plan.step(reader).form, Form::Quantize(_));
            let can_wait =
                readers.iter().all(is_stated) || matches!(readers, &[only] if takes_unrounded(plan, only));
            if can_wait && !plan.is_output(id) && !node.inputs.is_empty() {
                makers[id] = Some(maker);
                continue;
            }
            let key = (
                node.source.identity,
                plan.network[maker].source.identity,
                node.tensor.shape().to_vec(),
                plan.is_output(id),
            );
            let index = *by_source.entry(key).or_insert(sites.all.len());
            if index == sites.all.len() {
                sites.all.push(Site { nodes: Vec::new(), maker, is_inner: false });
            }
            sites.all[index].nodes.push(id);
            (sites.own[id], sites.behind[id]) = (Some(index), Some(index));
        }
        for (id, _) in plan.steps().filter(|&(id, _)| matches!(plan.own_op(id), Some(Op::Normalize { .. }))) {
            sites.mark_around_norm(plan, id);
        }
        Ok(sites)
    }

    pub fn at(&self, id: Id) -> Option<usize> {
        self.own[id]
    }

    pub fn behind(&self, id: Id) -> Option<usize> {
        self.behind[id]
    }

    /// The site at which a step's result is rounded. None if the model states its scale.
    pub fn after(&self, plan: &Plan, mut id: Id) -> Option<usize> {
        while let (None, &[reader]) = (self.own[id], plan.readers(id))
            && takes_unrounded(plan, reader)
        {
            id = reader;
        }
        self.own[id]
    }

    /// A norm's mean, its centred values and its result before the gain would each cost another rounding.
    fn mark_around_norm(&mut self, plan: &Plan, norm: Id) {
        let mut inner = Vec::new();
        let centred = plan.network.before_reshape(plan.step(norm).inputs[0]);
        if let Some([values, mut mean]) = plan.network.operands(centred, Pointwise::Sub) {
            inner.push(centred);
            while mean != values
                && matches!(plan.network[mean].op, Op::Move(_) | Op::Reduce(Reduction::Mean, _))
            {
                inner.push(mean);
                mean = plan.network[mean].inputs[0];
            }
        }
        let mut result = norm;
        while let (None, &[reader]) = (self.own[result], plan.readers(result)) {
            result = reader;
        }
        let is_gain = |&reader: &Id| match &plan.step(reader).form {
            Form::Product(product) => matches!(product.view, View::Channels(_)),
            _ => plan.own_op(reader) == Some(&Op::Pointwise(Pointwise::Mul)),
        };
        inner.extend(
            plan.readers(result)
                .iter()
                .all(is_gain)
                .then_some(result)
                .filter(|&result| !plan.is_output(result)),
        );
        inner.into_iter().filter_map(|id| self.own[id]).for_each(|index| self.all[index].is_inner = true);
    }
}

impl Site {
    pub fn need<'p>(&self, plan: &'p Plan) -> Need<'p> {
        let ranks =
            |&reader: &Id| matches!(plan.own_op(reader), Some(Op::ArgMax(_) | Op::Reduce(Reduction::Max, _)));
        // The largest output is often the one that matters, and any row of a table may be.
        if self.nodes.iter().any(|&id| plan.is_output(id) || plan.network[id].is_constant()) {
            Need::All
        } else if self.nodes.iter().flat_map(|&id| plan.readers(id)).all(ranks) {
            Need::Order
        } else {
            Need::Most(self.function(plan))
        }
    }

    /// The function that is all that reads it.
    pub fn function<'p>(&self, plan: &'p Plan) -> Option<&'p Function> {
        let function = |id: Id| match plan.readers(id) {
            &[only] if let Form::Function(function) = &plan.step(only).form => {
                Some(function).filter(|_| !plan.is_output(id))
            }
            _ => None,
        };
        function(self.nodes[0]).filter(|&first| self.nodes.iter().all(|&id| function(id) == Some(first)))
    }
}

/// Whether a step can leave the rounding of its inputs to whatever comes next.
fn takes_unrounded(plan: &Plan, id: Id) -> bool {
    matches!(plan.step(id).form, Form::Scaled(_))
        || matches!(
            plan.own_op(id),
            Some(
                Op::Move(Move::Reshape(_) | Move::Transpose(_))
                    | Op::Pointwise(Pointwise::Clamp(..) | Pointwise::Select)
                    | Op::Pad(_)
                    | Op::Concat(_)
            )
        )
}

/// Whether the scale of its input may not hold the step's results.
fn makes_new_values(plan: &Plan, id: Id) -> Result<bool> {
    let node = &plan.network[id];
    Ok(match (&plan.step(id).form, &node.op) {
        (Form::Dequantize(integers), _) => {
            integers.element.bits() > 16 && integers.element != ElementType::Bool
        }
        (Form::Scaled(_), _) | (Form::Own, Op::Move(_) | Op::Reduce(Reduction::Max | Reduction::Min, _)) => {
            false
        }
        (Form::Own, Op::Pad(_)) => {
            plan.network[node.inputs[1]].number.is_none_or(|fill| fill != 0.0 && fill.abs() < 1e30)
        }
        (Form::Own, Op::Input(_)) => plan.stated_for_input(id)?.is_none(),
        // The table of an embedding.
        (Form::Own, Op::Constant) => {
            plan.readers(id).iter().any(|&reader| plan.own_op(reader) == Some(&Op::Move(Move::Gather)))
                && node.tensor.as_constant().and_then(exact_quantization).is_none()
        }
        _ => true,
    })
}
