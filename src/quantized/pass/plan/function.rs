//! Nodes that are together a function of one tensor, element by element. It becomes a table.

use std::collections::{BTreeMap, HashMap};

use super::Plan;
use crate::ElementType;
use crate::quantized::pass::network::{Id, Op, Pointwise, Unary};

/// Longer ones are split, so that a search that fails is short.
const MOST_OPS: usize = 256;

#[derive(Clone, PartialEq)]
pub struct Function {
    ops: Vec<(Pointwise, [Argument; 3])>,
}

#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Input,
    Number(f32),
    /// Of an earlier op.
    Result(usize),
}

impl Function {
    pub fn of_numbers(&self, inputs: &[f32]) -> Vec<f32> {
        let mut results = vec![0.0; self.ops.len()];
        let of_one = |&input: &f32| {
            for (index, (op, arguments)) in self.ops.iter().enumerate() {
                results[index] = op.of_numbers(arguments.map(|argument| match argument {
                    Argument::Input => input,
                    Argument::Number(number) => number,
                    Argument::Result(earlier) => results[earlier],
                }));
            }
            results[results.len() - 1]
        };
        inputs.iter().map(of_one).collect()
    }

    /// The slope and the offset, if it is a straight line.
    pub fn as_line(&self) -> Option<[f64; 2]> {
        line(&self.ops)
    }

    /// Whether all but its last op is a straight line.
    pub fn is_clamped_line(&self) -> bool {
        self.ops.len() == 1 || line(&self.ops[..self.ops.len() - 1]).is_some()
    }
}

fn line(ops: &[(Pointwise, [Argument; 3])]) -> Option<[f64; 2]> {
    let mut lines: Vec<[f64; 2]> = Vec::new();
    for (op, arguments) in ops {
        let [left, right, _] = arguments.map(|argument| match argument {
            Argument::Input => [1.0, 0.0],
            Argument::Number(number) => [0.0, number.into()],
            Argument::Result(earlier) => lines[earlier],
        });
        lines.push(match (op, left, right) {
            (Pointwise::Add, ..) => [left[0] + right[0], left[1] + right[1]],
            (Pointwise::Sub, ..) => [left[0] - right[0], left[1] - right[1]],
            (Pointwise::Mul, line, [0.0, factor]) | (Pointwise::Mul, [0.0, factor], line) => {
                line.map(|own| own * factor)
            }
            (Pointwise::Div, line, [0.0, divisor]) => line.map(|own| own / divisor),
            (Pointwise::Unary(Unary::Negate), line, _) => line.map(|own| -own),
            _ => return None,
        });
    }
    lines.pop()
}

impl Plan<'_, '_> {
    /// The longest function that ends in `id`, and leaves out no value that another node needs.
    pub(super) fn as_function(&self, id: Id) -> Option<(Id, Function)> {
        let network = &self.network;
        // The nodes that the function reads so far, and how often.
        let mut read = BTreeMap::from([(id, self.uses[id])]);
        let (mut inside, mut found) = (Vec::new(), None);
        while let Some((latest, uses)) = read.pop_last().filter(|_| network[id].is_float()) {
            if read.is_empty() && latest != id && network[latest].is_float() {
                found = Some((latest, inside.len()));
                if uses < self.uses[latest] {
                    break;
                }
            }
            if inside.len() == MOST_OPS || !self.fits_in_function(latest) {
                break;
            }
            inside.push(latest);
            for &input in network[latest].inputs.iter().filter(|&&input| network[input].number.is_none()) {
                *read.entry(input).or_default() += 1;
            }
        }
        let (input, count) = found.filter(|&(input, _)| network[input].sizes() == network[id].sizes())?;
        let mut arguments = HashMap::from([(input, Argument::Input)]);
        let mut ops = Vec::new();
        for &node in inside[..count].iter().rev() {
            let Op::Pointwise(op) = network[node].op else { unreachable!("only these fit") };
            let argument = |position: usize| match network[node].inputs.get(position) {
                Some(own) => network[*own]
                    .number
                    .map_or_else(|| arguments[own], |number| Argument::Number(number as f32)),
                None => Argument::Number(0.0),
            };
            ops.push((op, [0, 1, 2].map(argument)));
            arguments.insert(node, Argument::Result(ops.len() - 1));
        }
        Some((input, Function { ops }))
    }

    fn fits_in_function(&self, id: Id) -> bool {
        use ElementType::{Bool, F32, I8, I32};
        let network = &self.network;
        let Op::Pointwise(op) = network[id].op else { return false };
        let element = |id: Id| network[id].tensor.element_type();
        let first = network[id].inputs[0];
        match op {
            // TOSA takes a bool to a float by way of `I8`, and rounds by way of `I32`.
            Pointwise::Cast(F32) => match network[first].op {
                Op::Pointwise(Pointwise::Cast(_)) => {
                    matches!((element(network[first].inputs[0]), element(first)), (Bool, I8) | (F32, I32))
                }
                _ => false,
            },
            Pointwise::Cast(to) => matches!((element(first), to), (Bool, I8) | (F32, I32)),
            _ => {
                network[id].inputs.iter().all(|&input| matches!(element(input), F32 | Bool))
                    && self.as_dequantize(id).is_none()
            }
        }
    }
}
