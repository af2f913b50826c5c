//! `--inputs` and `--outputs`: gives the main graph other ports.

use anyhow::{Result, bail, ensure};
use melior_tosa::Tensor;
use tosa_frontend::Options;
use tosa_frontend::sizes::GivenSizes;

use crate::converter::Converter;
use crate::proto::{Declaration, Dimension, Graph, Shape, TensorType, Type};
use crate::scope::{Call, Scope, Slot, uses};
use crate::{constants, model};

/// `trial` converts what leads to a new input, only to learn its type.
pub fn apply(
    main: &mut Graph,
    options: &Options,
    trial: &Converter,
    opset: i64,
    sizes: &mut GivenSizes,
) -> Result<()> {
    for (flag, names) in [("--inputs", &options.inputs), ("--outputs", &options.outputs)] {
        for (index, name) in names.iter().enumerate() {
            let is_computed = !name.is_empty() && main.nodes.iter().any(|node| node.outputs.contains(name));
            let is_input = main.inputs.iter().any(|input| input.name == *name);
            if let Some(node) = main.nodes.iter().find(|node| !is_computed && !is_input && node.name == *name)
            {
                bail!("{flag} takes tensors, and {name:?} is the node that gives {:?}", node.outputs);
            }
            ensure!(
                is_computed || is_input,
                "{flag} {name:?} is not a tensor that the model takes or computes"
            );
            ensure!(!names[..index].contains(name), "{flag} has {name:?} twice");
        }
    }
    let is_inner = |name: &&String| main.inputs.iter().all(|input| input.name != **name);
    let inner: Vec<_> = options.inputs.iter().filter(is_inner).collect();
    let declared = inner.into_iter().map(|name| declaration_of(name, main, options, trial, opset));
    let declared = declared.collect::<Result<Vec<_>>>()?;
    main.inputs.extend(declared);
    let mut inputs: Vec<_> = options.inputs.iter().filter_map(|name| take(&mut main.inputs, name)).collect();
    if !options.outputs.is_empty() {
        let named = |name: &String| Declaration { name: name.clone(), ..Declaration::default() };
        let output = |name: &String| take(&mut main.outputs, name).unwrap_or_else(|| named(name));
        main.outputs = options.outputs.iter().map(output).collect();
    }
    let computed = main.nodes.iter_mut().flat_map(|node| &mut node.outputs);
    computed.filter(|name| options.inputs.contains(name)).for_each(String::clear);

    let outputs: Vec<_> = main.outputs.iter().map(|output| output.name.as_str()).collect();
    let uses = uses(&main.nodes, &outputs);
    for input in &inputs {
        ensure!(uses.contains_key(input.name.as_str()), "--inputs {:?} leads to no output", input.name);
    }
    for input in std::mem::take(&mut main.inputs) {
        for (axis, dimension) in dimensions(&input).iter().enumerate() {
            sizes.allow(dimension.name.clone());
            sizes.allow(format!("{}:{axis}", input.name));
        }
        inputs.extend(uses.contains_key(input.name.as_str()).then_some(input));
    }
    main.inputs = inputs;
    Ok(())
}

fn take(declarations: &mut Vec<Declaration>, name: &str) -> Option<Declaration> {
    declarations.iter().position(|own| own.name == name).map(|index| declarations.remove(index))
}

fn dimensions(declaration: &Declaration) -> &[Dimension] {
    let shape = declaration.r#type.tensor.as_ref().and_then(|r#type| r#type.shape.as_ref());
    shape.map_or(&[], |shape| &shape.dimensions)
}

/// What the nodes before it compute. If they cannot be converted, what the model states.
fn declaration_of(
    name: &str,
    main: &mut Graph,
    options: &Options,
    trial: &Converter,
    opset: i64,
) -> Result<Declaration> {
    if let Some(tensor) = computed(name, main, options, trial, opset) {
        return described(name, &tensor);
    }
    match take(&mut main.inner_tensors, name) {
        Some(stated) => Ok(stated),
        None => bail!(
            "the model states no type for {name:?}, and the nodes before it cannot be converted. \
             onnx.shape_inference may add one."
        ),
    }
}

fn computed<'c>(
    name: &str,
    main: &Graph,
    options: &Options,
    trial: &Converter<'c, '_>,
    opset: i64,
) -> Option<Tensor<'c>> {
    let (call, uses) = (Call::outermost(opset), uses(&main.nodes, &[name]));
    let mut scope = Scope::new(&call, None);
    let mut sizes = GivenSizes::new(&options.dimensions);
    for (position, input) in main.inputs.iter().enumerate() {
        let value = model::declare(trial, options, input, position, &mut sizes);
        scope.define(&input.name, value.map_or(Slot::Failed, Slot::Value));
    }
    trial.define_constants(&mut scope, &main.initializers, main, &uses);
    trial.convert_nodes(&main.nodes, &mut scope, uses);
    match scope.find(name)? {
        Slot::Value(value) => value.data().ok().cloned(),
        _ => None,
    }
}

fn described(name: &str, tensor: &Tensor) -> Result<Declaration> {
    let dimension = |size: melior_tosa::Size| {
        let text = size.to_string();
        let is_name = size.known().is_none() && size == melior_tosa::Size::named(&text);
        Dimension { size: size.known(), name: if is_name { text } else { String::new() } }
    };
    let shape = Some(Shape { dimensions: tensor.sizes().into_iter().map(dimension).collect() });
    let is_own =
        |&code: &i32| constants::element_type(code.into()).is_ok_and(|own| own == tensor.element_type());
    let Some(element) = (1..32).find(is_own) else { bail!("{name:?} has a type that no input can have") };
    Ok(Declaration { name: name.to_owned(), r#type: Type { tensor: Some(TensorType { element, shape }) } })
}
