//! The flags that choose a module's inputs and outputs.

use anyhow::{Context, Result, ensure};
use melior_tosa::edit::{Editor, Side};
use melior_tosa::melior::ir::operation::OperationLike;
use melior_tosa::melior::ir::{Module, OperationRef, Value, ValueLike};
use melior_tosa::types::TensorType;
use melior_tosa::{Port, Signature};

use crate::Options;

/// With more tensors than this at a cut, what fails is no tail of the model.
const MOST_HINTED: usize = 16;

/// The line that follows a refusal. `last` has the last tensors that could be converted.
pub fn cut_hint<'a>(last: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut names = Vec::new();
    for name in last {
        names.extend((!names.contains(&name)).then_some(name));
    }
    let list = names.join(",");
    let is_plain = list.chars().all(|letter| letter.is_alphanumeric() || "_:./,-".contains(letter));
    let joint = if list.starts_with('-') { '=' } else { ' ' };
    let word = if is_plain { list } else { format!("'{}'", list.replace('\'', r"'\''")) };
    let is_usable = (1..=MOST_HINTED).contains(&names.len()) && !names.iter().any(|name| name.contains(','));
    is_usable.then(|| format!("To convert the part before that, pass --outputs{joint}{word}"))
}

pub fn put_channels_last(module: &mut Module, function: &str) -> Result<()> {
    let signature = Signature::of(module, function)?;
    let editor = Editor::new(module)?;
    let is_image = |port: &Port| port.tensor_type().shape().is_some_and(|shape| shape.len() == 4);
    let sides = [(Side::Inputs, signature.inputs()), (Side::Outputs, signature.outputs())];
    ensure!(
        sides.iter().any(|(_, ports)| ports.iter().any(is_image)),
        "--channels-last does not apply: no input or output has rank 4"
    );
    for (side, ports) in sides {
        for index in (0..ports.len()).filter(|&index| is_image(&ports[index])) {
            editor.transpose_port(function, side, index, &[0, 2, 3, 1])?;
        }
    }
    Ok(())
}

/// `--inputs` and `--outputs` for a TOSA module. A tensor has the name of its port or of its op's location.
pub fn cut_module(module: &mut Module, signature: &Signature, options: &Options) -> Result<()> {
    let (function, mut editor) = (signature.name(), Editor::new(module)?);
    let outputs = options.outputs.iter().map(|name| Ok((name.as_str(), tensor(&editor, signature, name)?)));
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let inputs = options.inputs.iter().map(|name| Ok((name.as_str(), tensor(&editor, signature, name)?)));
    let (mut inputs, old) = (inputs.collect::<Result<Vec<_>>>()?, editor.inputs(function)?);
    let others = old.iter().filter(|old| inputs.iter().all(|(_, own)| own != *old)).map(|&old| ("", old));
    inputs.extend(others.collect::<Vec<_>>());
    if !outputs.is_empty() {
        editor.add_outputs(function, &outputs)?;
        for (index, name) in options.outputs.iter().enumerate() {
            if let Some(old) = signature.outputs().iter().position(|port| port.has_name(name)) {
                editor.copy_port_attributes(
                    function,
                    Side::Outputs,
                    old,
                    signature.outputs().len() + index,
                )?;
            }
        }
        signature.outputs().iter().try_for_each(|_| editor.remove_output(function, 0))?;
    }
    // Every input is made anew, so that the named ones come first.
    for (index, &(name, value)) in inputs.iter().enumerate() {
        editor
            .replace_uses(value, editor.add_input(function, name, &TensorType::try_from(value.r#type())?)?)?;
        if let Some(earlier) = old.iter().position(|&own| own == value) {
            editor.copy_port_attributes(function, Side::Inputs, earlier, old.len() + index)?;
        }
    }
    editor.remove_dead();
    for index in (0..old.len() + inputs.len()).rev() {
        if editor.users(editor.inputs(function)?[index])?.is_empty() {
            editor.remove_input(function, index)?;
        }
    }
    Ok(())
}

fn tensor<'c, 'e>(editor: &'e Editor<'c, '_>, signature: &Signature, name: &str) -> Result<Value<'c, 'e>> {
    let function = signature.name();
    let ports = signature.inputs().iter().chain(signature.outputs());
    let mut ports = ports.zip(editor.inputs(function)?.into_iter().chain(editor.outputs(function)?));
    if let Some((_, value)) = ports.find(|(port, _)| port.has_name(name)) {
        return Ok(value);
    }
    // A layer's last op gives its result.
    let is_named =
        |operation: &OperationRef| melior_tosa::layer_name(*operation).is_some_and(|own| own == name);
    let mut operations = editor.operations().into_iter().map(OperationRef::from).filter(is_named);
    let result = operations.rfind(|operation| operation.operand_count() > 0 && operation.result_count() > 0);
    Ok(result.with_context(|| format!("the module has no tensor or layer {name:?}"))?.result(0)?.into())
}
