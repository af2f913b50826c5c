//! Variables as globals that are copied on each read and write. MLIR's lowering aliases them.

use melior::ir::Module;

use crate::edit::Editor;
use crate::error::{ensure, error};
use crate::jit::lowering::rewriter::{Declared, Rewriter, memref, tensor_type};
use crate::mlir::{creation, function, ir};
use crate::ops::{TosaOperationRef, VariableOperationRef};
use crate::types::TensorType;
use crate::{Constant, Result};

fn declarations<'c, 'a>(module: &'a Module<'c>) -> Vec<VariableOperationRef<'c, 'a>> {
    ir::descendants(module.as_operation()).into_iter().filter_map(VariableOperationRef::new).collect()
}

/// The name and first value of each variable: zeros where it has none.
pub fn initial_values(module: &Module) -> Result<Vec<(String, Constant)>> {
    let initial = |variable: &VariableOperationRef| {
        let properties = variable.properties()?;
        let zeros = Constant::from_integers(properties.r#type.try_into()?, &properties.var_shape, &[0])?;
        let value = properties.initial_value.map_or(Ok(zeros.clone()), Constant::from_attribute)?;
        ensure!(
            value.shape() == zeros.shape() && value.element_type() == zeros.element_type(),
            "the initial value is not of the variable's type"
        );
        Ok((function::name(variable.as_operation()), value))
    };
    declarations(module)
        .iter()
        .map(|variable| initial(variable).map_err(|error| ir::blame(variable.as_operation(), error)))
        .collect()
}

pub fn lower(editor: &Editor) -> Result<()> {
    let module = editor.module();
    let variables = declarations(module);
    let values: Vec<_> = initial_values(module)?.into_iter().map(|(_, value)| value).collect();
    let mut declared = Declared::new();
    let names: Vec<_> = (0..variables.len()).map(|index| format!("__tosa_variable_{index}")).collect();
    for view in editor.operations() {
        let (name, value) = match view {
            TosaOperationRef::VariableRead(read) => (read.properties()?.name, read.output_1()?.into()),
            TosaOperationRef::VariableWrite(write) => (write.properties()?.name, write.input_1()?),
            _ => continue,
        };
        let (rewriter, r#type) = (Rewriter::before(editor, view.as_operation()), tensor_type(value)?);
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
        let (global, buffer) = (&names[index], memref(&r#type));
        let declaration = (&*format!("memref.global @{global} : {buffer}"), &mut declared);
        let address = format!("%global = memref.get_global @{global} : {buffer}");
        if let TosaOperationRef::VariableRead(_) = view {
            let text = format!(
                "{address}
                 %copy = memref.alloc() : {buffer}
                 memref.copy %global, %copy : {buffer} to {buffer}
                 %result = bufferization.to_tensor %copy restrict : {buffer} to {type}"
            );
            let copy = rewriter.splice(&[], Some(&r#type), &text, declaration)?;
            rewriter.replace(copy.expect("the snippet has a result"))?;
        } else {
            let text = format!(
                "{address}\nbufferization.materialize_in_destination %arg0 in writable %global : ({type}, {buffer}) -> ()"
            );
            rewriter.splice(&[value], None, &text, declaration)?;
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
