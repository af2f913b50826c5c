//! Simpler nodes for the same real numbers. The guards that floats need against NaN and overflow go.

use super::{Id, Move, Network, Op, Pointwise, Reduction, Unary};
use crate::quantized::choices::Relation;
use crate::tensor::core::layout::with_size;
use crate::tensor::core::size::{Shape, product};
use crate::{ElementType, Result, Size, Tensor};

impl<'c, 'm> Network<'c, 'm> {
    /// None if the op stays as it is.
    pub(super) fn simplified(&mut self, op: &Op<'c, 'm>, inputs: &[Id]) -> Result<Option<Id>> {
        if *op != Op::MatMul && inputs.iter().all(|&input| self[input].is_constant()) {
            return Ok(None);
        }
        match op {
            Op::Pointwise(Pointwise::Select) => self.simple_choice(inputs),
            Op::Pointwise(Pointwise::Cast(to)) => {
                Ok(Some(inputs[0]).filter(|&input| self[input].tensor.element_type() == *to))
            }
            Op::Pointwise(pointwise) if self[inputs[0]].is_float() => {
                self.simple_arithmetic(*pointwise, inputs)
            }
            Op::Pointwise(Pointwise::Not) => {
                Ok(self.operands(inputs[0], Pointwise::Not).map(|[inner]| inner))
            }
            Op::Move(Move::Reshape(sizes)) => {
                let inner = self.before_reshape(inputs[0]);
                match self[inner].tensor.reshape_to(sizes)?.sizes() == self[inner].tensor.sizes() {
                    true => Ok(Some(inner)),
                    false if inner != inputs[0] => self.reshaped(inner, sizes).map(Some),
                    false => Ok(None),
                }
            }
            Op::Move(Move::Expand(sizes)) => {
                Ok(Some(inputs[0]).filter(|&input| self[input].sizes() == *sizes))
            }
            Op::Reduce(reduction, axes) => self.simple_reduction(*reduction, axes, inputs[0]),
            Op::Scatter => self.scatter_as_concat(inputs),
            Op::MatMul if self[inputs[0]].number == Some(0.0) => {
                let sizes = with_size(&self[inputs[0]].sizes(), 2, self[inputs[1]].sizes()[2]);
                let zero = self.scalar(ElementType::F32, 0.0)?;
                self.add(Op::Move(Move::Expand(sizes)), &[zero]).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether the other operands of a pointwise op leave the sizes of `id` as they are.
    fn has_sizes_of_result(&self, id: Id, inputs: &[Id]) -> Result<bool> {
        let tensors: Vec<_> = inputs.iter().map(|&input| &self[input].tensor).collect();
        Ok(self.graph.resolved_all(&Tensor::common_shape(&tensors)?) == self[id].sizes())
    }

    fn simple_choice(&mut self, inputs: &[Id]) -> Result<Option<Id>> {
        let &[condition, if_true, if_false] = inputs else { return Ok(None) };
        if let Some(holds) = self[condition].number {
            let chosen = if holds == 0.0 { if_false } else { if_true };
            return Ok(self.has_sizes_of_result(chosen, inputs)?.then_some(chosen));
        }
        let is_negative = |[zero, value]: [Id; 2]| self[zero].number == Some(0.0) && value == if_false;
        let slope = self.either_order(if_true, Pointwise::Mul).find(|&[value, slope]| {
            value == if_false && self[value].is_float() && self[slope].number.is_none()
        });
        match (self.operands(condition, Pointwise::Compare(Relation::Greater)), slope) {
            (Some(compared), Some(operands)) if is_negative(compared) => {
                self.add(Op::Prelu, &operands).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn simple_arithmetic(&mut self, op: Pointwise, inputs: &[Id]) -> Result<Option<Id>> {
        use Pointwise::{Add, Clamp, Compare, Div, Maximum, Minimum, Mul, Sub};
        let unary = |network: &Self, id, function| {
            network.operands(id, Pointwise::Unary(function)).map(|[inner]| inner)
        };
        let &[left, right] = inputs else {
            return match (op, unary(self, inputs[0], Unary::Rsqrt), unary(self, inputs[0], Unary::Sqrt)) {
                (Pointwise::Unary(Unary::Reciprocal), Some(square), _) => {
                    self.pointwise(Pointwise::Unary(Unary::Sqrt), &[square]).map(Some)
                }
                (Pointwise::Unary(Unary::Reciprocal), _, Some(square)) => {
                    self.pointwise(Pointwise::Unary(Unary::Rsqrt), &[square]).map(Some)
                }
                _ => Ok(None),
            };
        };
        if op == Compare(Relation::Equal) && left == right {
            let holds = self.scalar(ElementType::Bool, 1.0)?;
            return self.add(Op::Move(Move::Expand(self[left].sizes())), &[holds]).map(Some);
        }
        let orders = if matches!(op, Add | Mul | Maximum | Minimum) { 2 } else { 1 };
        for [first, second] in [[left, right], [right, left]].into_iter().take(orders) {
            let number = self[second].number.filter(|number| !number.is_nan());
            let number = if self.has_sizes_of_result(first, inputs)? { number } else { None };
            let simpler = match (op, number) {
                (Add | Sub, Some(0.0)) | (Mul | Div, Some(1.0)) => first,
                (Mul, Some(0.0)) => self.add(Op::Move(Move::Expand(self[first].sizes())), &[second])?,
                (Maximum, Some(least)) => self.pointwise(Clamp(least, f64::INFINITY), &[first])?,
                (Minimum, Some(greatest)) => self.pointwise(Clamp(f64::NEG_INFINITY, greatest), &[first])?,
                (Mul | Div, _) if let Some(mean) = self.as_mean(op, first, second)? => mean,
                (Mul, _) if let Some(divisor) = unary(self, second, Unary::Reciprocal) => {
                    self.pointwise(Div, &[first, divisor])?
                }
                (Mul, _) if let Some(norm) = self.as_norm(first, second)? => norm,
                (Div, _) if let Some(quotient) = self.simple_quotient(first, second)? => quotient,
                _ => continue,
            };
            return Ok(Some(simpler));
        }
        Ok(None)
    }

    fn simple_quotient(&mut self, dividend: Id, divisor: Id) -> Result<Option<Id>> {
        // `div` scales both operands where the divisor is tiny.
        let is_guard = |id| {
            let branches =
                self.operands::<3>(id, Pointwise::Select).map(|[_, first, second]| [first, second]);
            branches
                .is_some_and(|both| both.iter().all(|&id| self[id].number.is_some_and(|factor| factor > 0.0)))
        };
        if let Some([plain_divisor, guard]) =
            self.operands(divisor, Pointwise::Mul).filter(|&[_, guard]| is_guard(guard))
        {
            let is_guard_too = |id| self.before_moves(id) == self.before_moves(guard);
            if let Some([plain, _]) =
                self.either_order(dividend, Pointwise::Mul).find(|&[_, other]| is_guard_too(other))
            {
                return self.pointwise(Pointwise::Div, &[plain, plain_divisor]).map(Some);
            }
        }
        if let Some([square]) = self.operands(divisor, Pointwise::Unary(Unary::Sqrt)) {
            let inverse = self.pointwise(Pointwise::Unary(Unary::Rsqrt), &[square])?;
            return self.as_norm(dividend, inverse);
        }
        self.as_softmax(dividend, divisor)
    }

    fn before_moves(&self, mut id: Id) -> Id {
        while matches!(self[id].op, Op::Move(Move::Reshape(_) | Move::Transpose(_))) {
            id = self[id].inputs[0];
        }
        id
    }

    /// A sum that `op` divides by its number of terms.
    fn as_mean(&mut self, op: Pointwise, sum: Id, other: Id) -> Result<Option<Id>> {
        let Op::Reduce(Reduction::Sum, axes) = &self[sum].op else { return Ok(None) };
        let count = self.count_along(self[sum].inputs[0], axes);
        let is_mean = match (self[other].number, count.known()) {
            (Some(number), Some(count)) => {
                let divisor = if op == Pointwise::Div { number } else { number.recip() };
                (divisor / count as f64 - 1.0).abs() < 1e-6
            }
            _ => {
                let divisors = self[other].tensor.fractions().filter(|_| op == Pointwise::Div);
                divisors.is_some_and(|all| all.iter().all(|divisor| divisor.whole() == Some(count)))
            }
        };
        let inputs = self[sum].inputs.clone();
        match is_mean && self.has_sizes_of_result(sum, &[sum, other])? {
            true => self.add(Op::Reduce(Reduction::Mean, axes.clone()), &inputs).map(Some),
            false => Ok(None),
        }
    }

    fn simple_reduction(&mut self, reduction: Reduction, axes: &[i64], input: Id) -> Result<Option<Id>> {
        let inner = self[input].inputs.first().copied().unwrap_or(input);
        match &self[input].op.clone() {
            _ if reduction == Reduction::Sum
                && let Some(sum) = self.sum_in_runs(axes, input)? =>
            {
                Ok(Some(sum))
            }
            Op::Reduce(earlier, first) if *earlier == reduction && self[input].is_float() => {
                let mut all = [first, axes].concat();
                all.sort_unstable();
                all.dedup();
                self.add(Op::Reduce(reduction, all), &[inner]).map(Some)
            }
            // A size as a value is the sum of a tiled 1.
            Op::Move(Move::Tile(multiples))
                if reduction == Reduction::Sum
                    && self[inner].number == Some(1.0)
                    && self[inner].tensor.shape() == [1]
                    && self[inner].tensor.element_type() == ElementType::I32 =>
            {
                self.add(Op::Size(multiples[0]), &[]).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// A long axis is padded and split into `[outer, runs, terms, inner]`, whose terms are summed first.
    fn sum_in_runs(&mut self, axes: &[i64], input: Id) -> Result<Option<Id>> {
        if axes != [1] || self[input].op != Op::Reduce(Reduction::Sum, vec![2]) {
            return Ok(None);
        }
        let split = self[input].inputs[0];
        let (&[outer, runs, terms, inner], padded) = (&self[split].sizes()[..], self.before_reshape(split))
        else {
            return Ok(None);
        };
        let sizes = self[padded].sizes();
        let is_long = |&axis: &usize| product(&sizes[..axis]) == outer && sizes[axis] == runs * terms;
        let Some(axis) = (0..sizes.len()).find(is_long).filter(|_| padded != split) else { return Ok(None) };
        let is_beside =
            |(other, pads): (usize, &[Size; 2])| other == axis || pads.iter().all(|&pad| pad == 0);
        let whole = match (&self[padded].op, &self[padded].inputs[..]) {
            (Op::Pad(pads), &[whole, fill])
                if self[fill].number == Some(0.0) && pads.iter().enumerate().all(is_beside) =>
            {
                whole
            }
            _ => padded,
        };
        let sum = self.add(Op::Reduce(Reduction::Sum, vec![axis as i64]), &[whole])?;
        self.reshaped(sum, &[outer, 1.into(), 1.into(), inner]).map(Some)
    }

    /// An unrolled loop stacks its outputs by writing one known row after another.
    fn scatter_as_concat(&mut self, inputs: &[Id]) -> Result<Option<Id>> {
        let &[stack, index, row] = inputs else { return Ok(None) };
        let (&[1, rows, _], [1, 1]) = (self[stack].tensor.shape(), self[index].tensor.shape()) else {
            return Ok(None);
        };
        let Some(mut index) =
            self[index].number.map(|index| index as i64).filter(|index| (0..rows).contains(index))
        else {
            return Ok(None);
        };
        let earlier = if self[stack].op == Op::Concat(1) { self[stack].inputs.clone() } else { vec![stack] };
        let mut parts = Vec::new();
        for part in earlier {
            let length = self[part].tensor.shape()[1];
            if (0..length).contains(&index) {
                parts.extend(self.rows(part, 0, index)?);
                parts.push(row);
                parts.extend(self.rows(part, index + 1, length)?);
            } else {
                parts.push(part);
            }
            index -= length;
        }
        self.add(Op::Concat(1), &parts).map(Some)
    }

    fn rows(&mut self, id: Id, start: i64, end: i64) -> Result<Option<Id>> {
        let starts = with_size(&Shape::from_elem(0.into(), 3), 1, start);
        let slice = Move::Slice { starts, sizes: with_size(&self[id].sizes(), 1, end - start) };
        (start < end).then(|| self.add(Op::Move(slice), &[id])).transpose()
    }
}
