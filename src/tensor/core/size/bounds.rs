//! The values that a size can have.

use super::polynomial::{Atom, Operator, Polynomial, Term};
use super::{Form, Size};
use crate::limits::MAX_SYMBOLIC_SIZE;

/// How many atoms one bound may look into. Each `min` or `max` doubles the work.
const STEPS: u32 = 32;

/// Stands for no bound. Products of two such still fit.
const FAR: i128 = 1 << 63;

#[derive(Clone, Copy)]
pub struct Range {
    pub least: i128,
    pub greatest: i128,
}

impl Range {
    const ALL: Self = Self { least: -FAR, greatest: FAR };

    fn around(values: &[i128]) -> Self {
        let all = values.iter().map(|&value| value.clamp(-FAR, FAR));
        Self { least: all.clone().min().unwrap_or(0), greatest: all.max().unwrap_or(0) }
    }

    fn times(self, other: Self) -> Self {
        let corners = [self.least, self.greatest].map(|own| [own * other.least, own * other.greatest]);
        Self::around(corners.as_flattened())
    }
}

pub fn of(size: Size) -> Range {
    match size.0 {
        Form::Known(number) => Range { least: number.into(), greatest: number.into() },
        Form::Undefined => Range::ALL,
        Form::Symbolic(expression) => *expression.range.get_or_init(|| {
            let negated = expression.polynomial.scaled(-1);
            Range {
                least: least(&expression.polynomial, &mut { STEPS }),
                greatest: negated.map_or(FAR, |negated| -least(&negated, &mut { STEPS })),
            }
        }),
    }
}

fn least(polynomial: &Polynomial, steps: &mut u32) -> i128 {
    let terms = || polynomial.0.iter().map(|term| of_term(term).least);
    let apart =
        if terms().any(|least| least <= -FAR) { -FAR } else { terms().sum::<i128>().clamp(-FAR, FAR) };
    least_together(polynomial, steps).map_or(apart, |together| together.max(apart))
}

/// Opens the outermost atom, so that its inside can cancel against the other terms, as in
/// `length - min(length, 3)`.
fn least_together(polynomial: &Polynomial, steps: &mut u32) -> Option<i128> {
    *steps = steps.checked_sub(1)?;
    let openable = polynomial.0.iter().enumerate().filter_map(|(index, term)| match term.factors[..] {
        [Atom::Binary(operator, left, right)] if operator != Operator::Broadcast => {
            Some((index, operator, left, right))
        }
        _ => None,
    });
    let (index, operator, left, right) =
        openable.max_by_key(|&(.., left, right)| Size(left).weight() + Size(right).weight())?;
    let rest = polynomial.without(index);
    let coefficient = polynomial.0[index].coefficient;
    let with = |rest: &Polynomial, form| rest.plus(&Polynomial::of(Size(form))?.scaled(coefficient)?);
    if operator == Operator::Div {
        let divisor = Size(right).known()?;
        let dropped = if coefficient > 0 { i128::from(coefficient) * i128::from(divisor - 1) } else { 0 };
        let scaled = least(&with(&rest.scaled(divisor)?, left)?, steps);
        return (scaled > -FAR).then(|| -(dropped - scaled).div_euclid(divisor.into()));
    }
    let (first, second) = (least(&with(&rest, left)?, steps), least(&with(&rest, right)?, steps));
    Some(if (operator == Operator::Min) == (coefficient > 0) { first.min(second) } else { first.max(second) })
}

fn of_term(term: &Term) -> Range {
    term.factors
        .iter()
        .fold(Range::around(&[term.coefficient.into()]), |range, &atom| range.times(of_atom(atom)))
}

fn of_atom(atom: Atom) -> Range {
    let Atom::Binary(operator, left, right) = atom else {
        return Range::around(&[0, MAX_SYMBOLIC_SIZE.into()]);
    };
    let (left, right) = (of(Size(left)), of(Size(right)));
    match operator {
        Operator::Min => Range::around(&[left.least.min(right.least), left.greatest.min(right.greatest)]),
        Operator::Max => Range::around(&[left.least.max(right.least), left.greatest.max(right.greatest)]),
        Operator::Div if right.least >= 0 => {
            let divisors = [right.least.max(1), right.greatest.max(1)];
            let quotient = |dividend: i128, divisor| {
                if dividend.abs() == FAR { dividend } else { dividend.div_euclid(divisor) }
            };
            Range::around(
                [left.least, left.greatest]
                    .map(|dividend| divisors.map(|divisor| quotient(dividend, divisor)))
                    .as_flattened(),
            )
        }
        Operator::Div => left.times(Range::around(&[-1, 1])),
        _ => Range::around(&[left.least, left.greatest, right.least, right.greatest]),
    }
}
