//! The `--set` flags, which make inputs constants.

use anyhow::{Context, Result, ensure};
use melior_tosa::edit::Editor;
use melior_tosa::melior::ir::Module;
use melior_tosa::types::DYNAMIC;
use melior_tosa::{ElementType, Graph, Signature, Tensor};

use crate::Options;

impl Options {
    /// The constant that is given for an input, if one is. A size that is not known counts as 1.
    #[doc(hidden)]
    pub fn constant_for<'c>(
        &self,
        graph: &Graph<'c>,
        name: &str,
        element: ElementType,
        shape: &[i64],
    ) -> Result<Option<Tensor<'c>>> {
        let Some(&(_, value)) = self.values.iter().rev().find(|(own, _)| own == name) else {
            return Ok(None);
        };
        ensure!(
            shape.iter().all(|&size| size == 1 || size == DYNAMIC),
            "--set is for an input of one element"
        );
        let constant = graph.constant(&vec![1; shape.len()], &[value])?.cast(element)?;
        let stored = constant
            .cast(ElementType::F64)?
            .as_constant()
            .context("it cannot be a constant")?
            .to_vec::<f64>()?[0];
        ensure!(
            if element.is_float() { stored.is_finite() == value.is_finite() } else { stored == value },
            "{value} does not fit {element}"
        );
        Ok(Some(constant))
    }

    #[doc(hidden)]
    pub fn refuse_unknown_values(&self, inputs: &[&str]) -> Result<()> {
        for (name, _) in &self.values {
            ensure!(
                inputs.contains(&name.as_str()),
                "--set {name:?} is not one of the model's inputs, {inputs:?}"
            );
        }
        Ok(())
    }
}

/// The same for a TOSA module. `specialize` then drops the branches.
pub fn set_in_module(module: &mut Module, signature: &Signature, options: &Options) -> Result<()> {
    options.refuse_unknown_values(
        &signature.inputs().iter().flat_map(|port| [port.name(), port.alias()]).flatten().collect::<Vec<_>>(),
    )?;
    let mut editor = Editor::new(module)?;
    for (index, port) in signature.inputs().iter().enumerate().rev() {
        if let Some((name, _)) = options.values.iter().rfind(|(own, _)| port.has_name(own)) {
            let r#type = port.tensor_type();
            let input = editor.inputs(signature.name())?[index];
            for user in editor.users(input)? {
                let values = editor.build_before(user, &[], |graph, _| {
                    let given = options.constant_for(
                        graph,
                        name,
                        r#type.element_type(),
                        r#type.shape().unwrap_or_default(),
                    );
                    Ok(given.map_err(crate::problems::library_error)?.into_iter().collect())
                })?;
                editor.replace_uses_if(input, values[0], |other, _| other == user)?;
            }
            editor.remove_input(signature.name(), index)?;
        }
    }
    Ok(())
}
