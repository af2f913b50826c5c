//! Variables as globals that are copied on each read and write. MLIR's lowering aliases them.

use std::collections::HashSet;

use crate::Result;
use crate::check::{initial_values, variables};
use crate::edit::{Cursor, Editor};
use crate::error::error;
use crate::mlir::{creation, function, ir};
use crate::ops::TosaOperationRef;
use crate::passes::lowering::helpers::{Declaration, memref, tensor_type};
use crate::types::TensorType;

pub fn lower(editor: &Editor) -> Result<()> {
    let module = editor.module();
    let variables = variables(module);
    let values: Vec<_> = initial_values(module)?.into_iter().map(|(_, value)| value).collect();
    let mut declared = HashSet::new();
    let names: Vec<_> = (0..variables.len()).map(|index| format!("__tosa_variable_{index}")).collect();
    for view in editor.operations() {
        let (name, value) = match view {
            TosaOperationRef::VariableRead(read) => (read.properties()?.name, read.output_1()?.into()),
            TosaOperationRef::VariableWrite(write) => (write.properties()?.name, write.input_1()?),
            _ => continue,
        };
        let cursor = Cursor::before(editor, view.as_operation());
        let r#type = tensor_type(value)?;
        let fits = |index: &usize| {
            TensorType::new(values[*index].element_type(), values[*index].shape())
                .is_ok_and(|own| own == r#type)
        };
        let index = variables
            .iter()
            .position(|variable| function::name(variable.as_operation()) == name)
            .filter(fits);
        let index = index.ok_or_else(|| {
            ir::blame(view.as_operation(), error!(Invalid, "there is no variable {name:?} of type {type}"))
        })?;
        let global = &names[index];
        let buffer = memref(&r#type);
        let text = format!("memref.global @{global} : {buffer}");
        let declaration = Some(Declaration { text: &text, is_new: declared.insert(index) });
        let address = format!("%global = memref.get_global @{global} : {buffer}");
        if let TosaOperationRef::VariableRead(_) = view {
            let text = format!(
                "{address}
                 %copy = memref.alloc() : {buffer}
                 memref.copy %global, %copy : {buffer} to {buffer}
                 %result = bufferization.to_tensor %copy restrict : {buffer} to {type}"
            );
            let copy = cursor.splice(&[], Some(&r#type), &text, declaration)?;
            cursor.replace(copy.expect("the snippet has a result"))?;
        } else {
            let text = format!(
                "{address}\nbufferization.materialize_in_destination %arg0 in writable %global : ({type}, {buffer}) -> ()"
            );
            cursor.splice(&[value], None, &text, declaration)?;
            editor.erase(view.as_operation())?;
        }
    }
    variables.iter().try_for_each(|&variable| editor.erase(variable))?;
    for global in ir::children(module.as_operation()) {
        if let Some(index) = names.iter().position(|name| *name == function::name(global)) {
            creation::set_attribute(global, "initial_value", values[index].to_attribute(editor.context())?);
        }
    }
    Ok(())
}
