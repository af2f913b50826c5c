//! Scales that are one symbolic size over another, which is how older exporters resize to a tensor's size.

use melior_tosa::{ElementType, Size, Tensor};

use crate::scope::{Form, Value};

/// Marks the result of an operator that makes or keeps such scales.
pub fn mark_result(operator: &str, inputs: &[&Value], result: &mut Value) {
    let quotients = match (operator, inputs) {
        _ if result.tensor.element_type() != ElementType::F32 || result.tensor.is_known() => None,
        ("Div", [dividends, divisors]) => whole(&dividends.tensor)
            .zip(whole(&divisors.tensor))
            .filter(|(dividends, divisors)| dividends.len() == divisors.len())
            .map(|(dividends, divisors)| dividends.into_iter().zip(divisors).map(<[_; 2]>::from).collect()),
        ("Cast" | "Reshape" | "Squeeze" | "Unsqueeze", [first, ..]) => of(first),
        ("Concat", _) if result.tensor.rank() == 1 => {
            inputs.iter().map(|part| of(part)).collect::<Option<Vec<_>>>().map(|parts| parts.concat())
        }
        _ => None,
    };
    if let Some(quotients) = quotients {
        result.form = Form::Quotients(quotients.into());
    }
}

/// The sizes that such scales give `input`. None for other scales.
pub fn resized(input: &Tensor, scales: &Value) -> Option<Vec<Size>> {
    let Form::Quotients(quotients) = &scales.form else { return None };
    let sizes = input.sizes().into_iter().zip(quotients.iter());
    let size = |(own, &[new, old]): (Size, &[Size; 2])| {
        if own == old { Some(new) } else { (old == 1).then(|| own * new) }
    };
    sizes.map(size).collect::<Option<_>>().filter(|_| quotients.len() == input.rank())
}

fn of(value: &Value) -> Option<Vec<[Size; 2]>> {
    match &value.form {
        Form::Quotients(quotients) => Some(quotients.to_vec()),
        _ => Some(whole(&value.tensor)?.into_iter().map(|size| [size, 1.into()]).collect()),
    }
}

/// A short vector of floats that are known to be whole.
fn whole(floats: &Tensor) -> Option<Vec<Size>> {
    let is_short =
        floats.is_known() && floats.shape().iter().product::<i64>() <= melior_tosa::limits::MAX_RANK as i64;
    let as_sizes =
        |rounded: melior_tosa::Result<Tensor>| rounded.ok()?.cast(ElementType::I64).ok()?.as_sizes();
    let sizes = is_short.then(|| as_sizes(floats.floor()))??;
    (as_sizes(floats.ceil())? == sizes).then_some(sizes)
}
