//! `einsum`.

use crate::error::{ensure, error};
use crate::limits::MAX_RANK;
use crate::tensor::core::size::{Shape, product};
use crate::tensor::{Tensor, example};
use crate::{Result, Size};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// An axis of `...`, counted from its end.
    Implied(std::cmp::Reverse<usize>),
    Letter(char),
}

/// A tensor with a distinct label for each axis.
struct Term<'c> {
    tensor: Tensor<'c>,
    labels: Vec<Label>,
}

impl<'c> Tensor<'c> {
    /// Sums products in Einstein's notation, as NumPy does.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 2.0, 3.0, 4.0]);"
        "assert_eq!(values(&Tensor::einsum(\"...j,kj->k...\", &[&x, &x])?), [5.0, 11.0, 11.0, 25.0]);"
        "assert_eq!(values(&Tensor::einsum(\"ii\", &[&x])?), [5.0]);"
    }]
    #[track_caller]
    pub fn einsum(equation: &str, inputs: &[&Self]) -> Result<Self> {
        Self::call_on_all("einsum", inputs, |first| {
            let equation: String = equation.split_whitespace().collect();
            let (left, right) =
                equation.split_once("->").map_or((&equation[..], None), |(left, right)| (left, Some(right)));
            let texts: Vec<_> = left.split(',').collect();
            ensure!(
                texts.len() == inputs.len(),
                "{equation:?} has {} terms for {} inputs",
                texts.len(),
                inputs.len()
            );
            let mut all = Vec::new();
            let mut terms = Vec::new();
            for (text, input) in texts.into_iter().zip(inputs) {
                input.require_number()?;
                first.require_like("another", input)?;
                let letters = text.replacen("...", "", 1).chars().count();
                let labels = parse(text, input.rank().saturating_sub(letters))?;
                ensure!(labels.len() == input.rank(), "the term {text:?} does not fit {}", input.shown());
                all.extend(labels.iter().copied());
                terms.push(Term::new(input.widened()?.at_least_f32()?, labels)?);
            }
            let output = output_labels(right, &all)?;
            let mut total = terms.remove(0);
            while !terms.is_empty() {
                let next = terms.remove(0);
                let needed: Vec<_> =
                    terms.iter().flat_map(|term| &term.labels).chain(&output).copied().collect();
                total = total.times(next, &needed)?;
            }
            total.summed(&|label| !output.contains(&label))?.ordered(&output)?.cast(first.element_type())
        })
    }
}

fn parse(text: &str, implied: usize) -> Result<Vec<Label>> {
    let letters = |text: &str| -> Result<Vec<_>> {
        ensure!(
            text.len() <= MAX_RANK && text.chars().all(|letter| letter.is_ascii_alphabetic()),
            "{text:?} is not a list of axes"
        );
        Ok(text.chars().map(Label::Letter).collect())
    };
    let Some((before, after)) = text.split_once("...") else { return letters(text) };
    let middle = (0..implied).rev().map(|from_end| Label::Implied(std::cmp::Reverse(from_end))).collect();
    Ok([letters(before)?, middle, letters(after)?].concat())
}

fn output_labels(text: Option<&str>, all: &[Label]) -> Result<Vec<Label>> {
    let occurrences = |label: &Label, among: &[Label]| among.iter().filter(|&other| other == label).count();
    let mut kept = all.to_vec();
    kept.retain(|label| matches!(label, Label::Implied(_)) || occurrences(label, all) == 1);
    kept.sort();
    kept.dedup();
    let Some(text) = text else { return Ok(kept) };
    let labels = parse(text, kept.iter().filter(|label| matches!(label, Label::Implied(_))).count())?;
    ensure!(
        labels.iter().all(|label| all.contains(label) && occurrences(label, &labels) == 1),
        "the result {text:?} must name axes of the inputs, each once"
    );
    let keeps_ellipsis = kept.iter().all(|label| matches!(label, Label::Letter(_)) || labels.contains(label));
    ensure!(keeps_ellipsis, "the result {text:?} must have the `...` of the inputs");
    Ok(labels)
}

impl<'c> Term<'c> {
    /// Takes the diagonal of axes that have one label.
    fn new(mut tensor: Tensor<'c>, mut labels: Vec<Label>) -> Result<Self> {
        while let Some((first, second)) = (0..labels.len()).find_map(|first| {
            Some((first, (first + 1..labels.len()).find(|&other| labels[other] == labels[first])?))
        }) {
            let size = tensor.graph().agreed(tensor.dimensions()[first], tensor.dimensions()[second]);
            let size = size.ok_or_else(|| {
                error!(Invalid, "axes {first} and {second} of {} have no diagonal", tensor.shown())
            })?;
            let paired = tensor.with_axis_at(second, first + 1)?;
            let flat =
                [&paired.dimensions()[..first], &[size * size], &paired.dimensions()[first + 2..]].concat();
            let diagonal = tensor.graph().positions_up_to(size)?.mul(size + 1)?;
            tensor = paired.reshape_to(&flat)?.gather(&diagonal, first as i64)?;
            labels.remove(second);
        }
        Ok(Self { tensor, labels })
    }

    fn size(&self, label: Label) -> Option<Size> {
        Some(self.tensor.dimensions()[self.labels.iter().position(|&own| own == label)?])
    }

    fn summed(mut self, is_summed: &dyn Fn(Label) -> bool) -> Result<Self> {
        let axes: Vec<_> =
            (0..).zip(&self.labels).filter(|&(_, &label)| is_summed(label)).map(|(axis, _)| axis).collect();
        self.labels.retain(|&label| !is_summed(label));
        Ok(Self { tensor: self.tensor.reduce_sum().axes(&axes).keepdims(false).call()?, ..self })
    }

    fn ordered(&self, labels: &[Label]) -> Result<Tensor<'c>> {
        let order: Vec<_> =
            labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect();
        self.tensor.transposed(&order)
    }

    /// One matrix product, in which every label that is not `needed` is summed over.
    fn times(self, other: Self, needed: &[Label]) -> Result<Self> {
        let left = self.summed(&|label| !needed.contains(&label) && other.size(label).is_none())?;
        let right = other.summed(&|label| !needed.contains(&label) && left.size(label).is_none())?;
        let (shared, rows): (Vec<_>, Vec<_>) =
            left.labels.iter().partition(|&&label| right.size(label).is_some());
        let (batch, inner): (Vec<_>, Vec<_>) = shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<_> = right.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let sizes = |labels: &[Label]| {
            let of = |term: &Self| {
                labels.iter().map(|&label| term.size(label).unwrap_or(1.into())).collect::<Shape>()
            };
            left.tensor.graph().broadcast(&of(&left), &of(&right))
        };
        let stacked = |term: &Self, groups: [&[Label]; 3]| {
            let labels = groups.concat();
            let matrices =
                [product(&sizes(groups[0])?), product(&sizes(groups[1])?), product(&sizes(groups[2])?)];
            term.ordered(&labels)?.expanded(&sizes(&labels)?)?.reshaped(&matrices)
        };
        let products =
            stacked(&left, [&batch, &rows, &inner])?.matmul(&stacked(&right, [&batch, &inner, &columns])?)?;
        let labels = [batch, rows, columns].concat();
        Ok(Self { tensor: products.reshaped(&sizes(&labels)?)?, labels })
    }
}
