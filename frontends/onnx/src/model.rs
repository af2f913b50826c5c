//! A whole model: its opset, inputs and outputs, and the report.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use melior_tosa::melior::Context;
use melior_tosa::types::DYNAMIC;
use melior_tosa::{Output, Size};
use tosa_frontend::sizes::{GivenSizes, Place};
use tosa_frontend::{Conversion, Options, ports};

use crate::converter::Converter;
use crate::scope::{Call, Scope, Slot, Value, uses};
use crate::{DAMAGED, constants, cut, proto, rewrite};

const OLDEST_OPSET: i64 = 7;
const NEWEST_OPSET: i64 = 29;

pub fn convert<'c>(
    context: &'c Context,
    mut model: proto::Model,
    folder: &Path,
    options: &Options,
) -> Result<Conversion<'c>> {
    let mut main =
        model.graph.filter(|graph| !graph.outputs.is_empty() && !model.opsets.is_empty()).context(DAMAGED)?;
    let opset = opset(&model.opsets)?.context("the model does not import ONNX's own operators")?;
    ensure!(options.signature.is_none(), "an ONNX model has no signatures to pick from");
    let is_for_integers = options.integer || options.for_quantizer;
    let is_quantized = !is_for_integers && has_static_quantization(&main.nodes);
    rewrite::hoist_constants(&mut main);
    for nodes in model.functions.iter_mut().map(|function| &mut function.nodes).chain([&mut main.nodes]) {
        rewrite::spell_out_quantized(nodes, is_for_integers);
    }
    let mut sizes = GivenSizes::new(&options.dimensions);
    if options.cuts() {
        let graph = options.graph(context)?;
        let trial = Converter::new(&graph, folder, &model.functions);
        cut::apply(&mut main, options, &trial, opset, &mut sizes)?;
    }
    let graph = options.graph(context)?;
    let converter = Converter::new(&graph, folder, &model.functions);
    let call = Call::outermost(opset);
    let mut scope = Scope::new(&call, None);

    // The weights leave the model, so that each is freed once only its TOSA layout is needed.
    let initializers = std::mem::take(&mut main.initializers);
    let outputs: Vec<_> = main.outputs.iter().map(|output| output.name.as_str()).collect();
    let uses = uses(&main.nodes, &outputs);
    converter.define_constants(&mut scope, &initializers, &main, &uses);
    let stored = initializers.iter().chain(main.sparse_initializers.iter().map(|sparse| &sparse.values));
    let stored: HashSet<_> = stored.map(|tensor| tensor.name.clone()).collect();
    drop(initializers);

    let inputs: Vec<_> = main.inputs.iter().filter(|input| !stored.contains(&input.name)).collect();
    options.refuse_unknown_values(&inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>())?;
    let mut scalars = Vec::new();
    for (position, input) in inputs.into_iter().enumerate() {
        let value = declare(&converter, options, input, position, &mut sizes);
        let is_scalar =
            |value: &Value| !value.tensor.is_known() && value.tensor.shape().iter().all(|&size| size == 1);
        scalars.extend(value.as_ref().is_ok_and(is_scalar).then(|| format!("--set {}=VALUE", input.name)));
        scope.define(
            &input.name,
            converter.noting("input", &input.name, value).map_or(Slot::Failed, Slot::Value),
        );
    }
    sizes.refuse_unused()?;
    converter.convert_nodes(&main.nodes, &mut scope, uses);

    let mut results = Vec::new();
    for output in &main.outputs {
        let tensor = match scope.find(&output.name) {
            Some(Slot::Failed) => continue,
            Some(Slot::Value(value)) => result(&converter, value, output),
            _ => Err(anyhow::anyhow!("nothing computes it")),
        };
        results.extend(converter.noting("output", &output.name, tensor));
    }
    let report = converter.report.take();
    let mut problems = report.problems.lines();
    if !problems.is_empty() {
        if report.needs_sizes && !sizes.missing_flags().is_empty() {
            problems.push(format!("Some sizes must be known. Pass {}", sizes.missing_flags()));
        }
        if report.needs_values && !scalars.is_empty() {
            problems.push(format!("An input of one element may decide this. Try {}", scalars.join(" ")));
        }
        let is_sound = |name: &&str| matches!(scope.find(name), Some(Slot::Value(_)));
        let last =
            outputs.iter().copied().filter(is_sound).chain(report.last_sound.iter().map(String::as_str));
        problems
            .extend(ports::cut_hint(last.filter(|name| main.inputs.iter().all(|input| input.name != *name))));
        if opset < OLDEST_OPSET {
            // Its operators that have not changed since are converted all the same.
            problems.push(format!(
                "The model has opset {opset}. Bring it to {OLDEST_OPSET} or later with \
                 onnx.version_converter."
            ));
        }
        bail!("{}", problems.join("\n"));
    }
    let mut notes: Vec<_> =
        report.warnings.lines().into_iter().map(|line| format!("warning: {line}")).collect();
    if is_quantized {
        notes.push(
            "note: the model is quantized, but this module computes in floats; \
             --integer gives integer ops alone"
                .to_owned(),
        );
    }
    Conversion::new(graph.to_module_of(&results)?, notes, options)
}

fn has_static_quantization(nodes: &[proto::Node]) -> bool {
    nodes.iter().any(|node| node.operator == "QuantizeLinear" || node.operator.starts_with("QLinear"))
}

/// The version of ONNX's own operators, if they are imported.
pub fn opset(imports: &[proto::Opset]) -> Result<Option<i64>> {
    let highest =
        imports.iter().filter(|import| proto::is_standard(&import.domain)).map(|import| import.version).max();
    if let Some(opset) = highest {
        ensure!(
            (1..=NEWEST_OPSET).contains(&opset),
            "opset {opset} is unknown; the newest is {NEWEST_OPSET}"
        );
    }
    Ok(highest)
}

pub fn declare<'c>(
    converter: &Converter<'c, '_>,
    options: &Options,
    input: &proto::Declaration,
    position: usize,
    given: &mut GivenSizes,
) -> Result<Value<'c>> {
    let r#type = input.r#type.tensor.as_ref().context("it is not a tensor")?;
    let dimensions = &r#type.shape.as_ref().context("its rank is not given")?.dimensions;
    let element = constants::element_type(r#type.element.into())?;
    let declared: Vec<_> =
        dimensions.iter().map(|own| own.size.filter(|&size| size >= 0).unwrap_or(DYNAMIC)).collect();
    if let Some(constant) = options.constant_for(converter.graph, &input.name, element, &declared)? {
        return Ok(constant.into());
    }
    let size = |(axis, dimension): (usize, &proto::Dimension)| {
        // Some exporters write one of these for every unknown size.
        let name = Some(dimension.name.as_str()).filter(|name| !matches!(*name, "" | "?" | "None" | "-1"));
        let known = dimension
            .size
            .filter(|&size| size >= 0)
            .or_else(|| given.find(name, Place { input: &input.name, alias: None, position, axis }));
        known.map_or_else(|| Size::named(name.unwrap_or_default()), Size::from)
    };
    let sizes: Vec<_> = dimensions.iter().enumerate().map(size).collect();
    Ok(converter.graph.symbolic_input(&input.name, element, &sizes)?.into())
}

fn result<'c>(
    converter: &Converter<'c, '_>,
    value: &Value<'c>,
    declared: &proto::Declaration,
) -> Result<Output<'c>> {
    value.form.require_tensor()?;
    let stated = declared.r#type.tensor.as_ref().and_then(|r#type| r#type.shape.as_ref());
    if let Some(stated) = stated.filter(|stated| contradicts(stated, &value.tensor.sizes())) {
        let stated: Vec<_> = stated
            .dimensions
            .iter()
            .map(|own| own.size.map_or("?".to_owned(), |size| size.to_string()))
            .collect();
        let warning = format!(
            "it is declared with the sizes [{}], but is computed with {:?}",
            stated.join(", "),
            value.tensor.sizes()
        );
        converter.report.borrow_mut().warnings.add("output", &declared.name, &warning);
    }
    if let Some(r#type) = declared.r#type.tensor.as_ref().filter(|r#type| r#type.element != 0) {
        let found = value.tensor.element_type();
        let wanted = constants::element_type(r#type.element.into())?;
        ensure!(found == wanted, "it is declared as {wanted}, but is {found}");
    }
    ensure!(!value.tensor.shape().contains(&0), "it is empty, and TOSA has no empty tensors");
    Ok(Output::new(&declared.name, &value.tensor))
}

/// Some exporters declare no sizes at all where they know none, and a size below 1 for one that they do not know.
fn contradicts(stated: &proto::Shape, computed: &[Size]) -> bool {
    let differs = |(stated, computed): (&proto::Dimension, &Size)| {
        stated.size.zip(computed.known()).is_some_and(|(stated, computed)| stated > 0 && stated != computed)
    };
    !stated.dimensions.is_empty()
        && (stated.dimensions.len() != computed.len() || stated.dimensions.iter().zip(computed).any(differs))
}
