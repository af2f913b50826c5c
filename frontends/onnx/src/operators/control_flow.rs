//! `If`, `Loop` and `Scan`.

use anyhow::{Result, ensure};
use melior_tosa::tensor::Scanned;
use melior_tosa::{ElementType, Size, Tensor};
use tosa_frontend::problems::library_error;

use super::Outputs;
use crate::node::Node;
use crate::scope::Value;

/// Only tensors go into a body, and come out.
fn tensors<'c>(values: &[Value<'c>]) -> Result<Vec<Tensor<'c>>> {
    values.iter().map(|value| value.data().cloned()).collect()
}

fn values<'c>(tensors: &[Tensor<'c>]) -> Vec<Value<'c>> {
    tensors.iter().cloned().map(Value::from).collect()
}

fn known_truth(tensor: &Tensor) -> Option<bool> {
    match tensor.as_sizes()?[..] {
        [truth] => truth.known().map(|truth| truth != 0),
        _ => None,
    }
}

pub fn choose<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let condition = node.input(0)?;
    let first = node.body("then_branch")?;
    let second = node.body("else_branch")?;
    let convert = |branch| node.converter.convert_graph(branch, node, Vec::new());
    if let Some(holds) = known_truth(&condition) {
        return convert(if holds { first } else { second });
    }
    let branch = |branch| convert(branch).and_then(|values| tensors(&values)).map_err(library_error);
    let outcome = node.graph().cond(&condition, || branch(first), || branch(second));
    node.converter.report.borrow_mut().needs_sizes |= outcome.is_err() && condition.is_known();
    node.converter.report.borrow_mut().needs_values |= outcome.is_err() && !condition.is_known();
    Ok(values(&outcome?))
}

/// `step` gets the step's number and the state, and gives the next state and then what is stacked.
fn counted<'c>(
    node: &Node<'c, '_>,
    count: Size,
    initial: &[Value<'c>],
    step: &dyn Fn(&Tensor<'c>, Vec<Value<'c>>) -> Outputs<'c>,
) -> Outputs<'c> {
    let first = tensors(initial)?;
    let one_step = |index: &Tensor<'c>, state: &[Tensor<'c>]| -> Result<Scanned<'c>> {
        let results = step(index, values(state))?;
        ensure!(results.len() >= initial.len(), "its body has too few outputs");
        let (next, outputs) = results.split_at(initial.len());
        Ok((tensors(next)?, tensors(outputs)?))
    };
    let (last, stacks) = node.graph().scan(count, &first.iter().collect::<Vec<_>>(), |index, state| {
        one_step(index, state).map_err(library_error)
    })?;
    Ok(values(&[last, stacks].concat()))
}

pub fn repeat<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let body = node.body("body")?;
    let initial = node.values_from(2)?;
    let converter = node.converter;
    let condition = node.optional_input(1);
    let always = node.graph().constant(&[], &[true])?;
    let step = |index: &Tensor<'c>, goes_on: &Tensor<'c>, state: Vec<Value<'c>>| {
        let counters = vec![index.cast(ElementType::I64)?.into(), goes_on.clone().into()];
        let mut results = converter.convert_graph(body, node, [counters, state].concat())?;
        ensure!(results.len() > initial.len(), "its body has too few outputs");
        let goes_on = results.remove(0).tensor.reshape(&[])?;
        if condition.is_none()
            && known_truth(&goes_on) != Some(true)
            && body.outputs[0].name != body.inputs[1].name
        {
            let warning = "it has no condition, so its body's is ignored as ONNX says; onnxruntime heeds it";
            converter.report.borrow_mut().warnings.add("Loop", node.name, warning);
        }
        Ok((if condition.is_some() { goes_on } else { always.clone() }, results))
    };
    if node.wanted > initial.len() {
        const ENDLESS: &str = "the size of its stacked outputs depends on data, which TOSA cannot express";
        let is_counted = node.value(0).is_some_and(|count| count.tensor.is_known());
        ensure!(is_counted && known_truth(condition.as_ref().unwrap_or(&always)) == Some(true), ENDLESS);
        return counted(node, node.size(0)?.max(0), &initial, &|index, state| {
            let (goes_on, results) = step(index, &always, state)?;
            ensure!(known_truth(&goes_on) == Some(true), ENDLESS);
            Ok(results)
        });
    }
    let limit =
        node.optional_input(0).map(|limit| limit.clamp(0, i32::MAX)?.cast(ElementType::I32)?.reshape(&[]));
    let limit = limit.transpose()?;
    ensure!(limit.is_some() || condition.is_some(), "it never ends");
    let counters =
        vec![node.graph().constant(&[], &[0])?, condition.as_ref().unwrap_or(&always).reshape(&[])?];
    let first = [counters, tensors(&initial)?].concat();
    let next = |all: &[Tensor<'c>]| -> Result<_> {
        let (goes_on, results) = step(&all[0], &all[1], values(&all[2..]))?;
        Ok([vec![all[0].add(1)?, goes_on], tensors(&results[..initial.len()])?].concat())
    };
    let last = node.graph().while_loop(
        &first.iter().collect::<Vec<_>>(),
        |all| limit.as_ref().map_or(Ok(all[1].clone()), |limit| all[0].less(limit)?.and(&all[1])),
        |all| next(all).map_err(library_error),
    )?;
    Ok(values(&last[2..]))
}

pub fn scan<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    if node.opset() >= 9 {
        return scan_over(
            node,
            node.values_from(0)?,
            node.ints("scan_input_directions")?.unwrap_or_default(),
        );
    }
    // Opset 8 has a batch axis before everything.
    ensure!(node.value(0).is_none(), "sequence_lens is not supported");
    let values = node.values_from(1)?;
    let directions = node.ints("directions")?.unwrap_or_default();
    counted(node, node.input(1)?.size(0)?, &[], &|index, _| {
        scan_over(
            node,
            values.iter().map(|value| slice_of(value, index, 0)).collect::<Result<_>>()?,
            directions,
        )
    })
}

fn slice_of<'c>(value: &Value<'c>, index: &Tensor<'c>, axis: i64) -> Result<Value<'c>> {
    Ok(value.data()?.gather(index, axis)?.into())
}

fn scan_over<'c>(node: &Node<'c, '_>, mut values: Vec<Value<'c>>, directions: &[i64]) -> Outputs<'c> {
    let body = node.body("body")?;
    let count = node.required_count("num_scan_inputs")?;
    ensure!(
        (1..=values.len()).contains(&count),
        "num_scan_inputs is {count}, and it has {} inputs",
        values.len()
    );
    let sequences = values.split_off(values.len() - count);
    let option = |name, index: usize| -> Result<i64> {
        Ok(node.ints(name)?.and_then(|all| all.get(index)).copied().unwrap_or(0))
    };
    let length = sequences[0].tensor.size(option("scan_input_axes", 0)?)?;
    for (index, sequence) in sequences.iter().enumerate() {
        // This refuses another length, at the latest in a run.
        sequence.tensor.split_by(option("scan_input_axes", index)?, &[length])?;
    }
    let mut results = counted(node, length, &values, &|step, mut inputs| {
        for (index, sequence) in sequences.iter().enumerate() {
            let position =
                if directions.get(index) == Some(&1) { step.neg()?.add(length - 1)? } else { step.clone() };
            inputs.push(slice_of(sequence, &position, option("scan_input_axes", index)?)?);
        }
        node.converter.convert_graph(body, node, inputs)
    })?;
    node.ignore(&["scan_output_axes", "scan_output_directions"]);
    for (index, Value { tensor, .. }) in results[values.len()..].iter_mut().enumerate() {
        if option("scan_output_directions", index)? == 1 {
            *tensor = tensor.slice().starts(&[-1]).ends(&[i64::MIN]).steps(&[-1]).call()?;
        }
        let axis = option("scan_output_axes", index)?;
        let rank = tensor.rank() as i64;
        tensor.size(axis)?;
        let mut order: Vec<_> = (1..rank).collect();
        order.insert(axis.rem_euclid(rank) as usize, 0);
        *tensor = tensor.transpose(&order)?;
    }
    Ok(results)
}
