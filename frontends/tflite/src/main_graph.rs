//! The function `main`: its inputs and outputs, and the report.

use anyhow::{Result, bail, ensure};
use melior_tosa::edit::{Editor, Side};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::quantized::Origin;
use melior_tosa::{Output, Size};
use tosa_frontend::problems::{Problems, cause};
use tosa_frontend::sizes::{GivenSizes, Place};
use tosa_frontend::{Conversion, Options, ports};

use crate::converter::{Converter, Held, Scope};
use crate::model::{Model, Operator};
use crate::selection::Selection;

struct Main<'c, 'm> {
    scope: Scope<'c, 'm>,
    selection: Selection<'m>,
}

pub fn convert<'c>(context: &'c Context, model: &Model, options: &Options) -> Result<Conversion<'c>> {
    let selection = Selection::new(model, options)?;
    let converter = Converter::new(options.graph(context)?, model, options);
    let main = Main { scope: converter.scope(selection.subgraph)?, selection };
    let Main { scope, selection } = &main;
    let names = selection.inputs.iter().flat_map(|&index| main.names(Side::Inputs, index));
    options.refuse_unknown_values(&names.collect::<Vec<_>>())?;

    let mut problems = Problems::default();
    let mut sizes = GivenSizes::new(&options.dimensions);
    for (position, &index) in selection.inputs.iter().enumerate() {
        let value = main.declare(index, position, &mut sizes);
        let name = scope.subgraph.name_of(index);
        scope.define(index, value.map_err(|error| problems.add("input", &name, &cause(&error))).ok());
    }
    sizes.refuse_unused()?;
    selection.operators.iter().for_each(|operator| scope.convert(operator, &mut problems));
    let mut outputs = Vec::new();
    for &index in selection.outputs.iter().filter(|&&index| !scope.has_failed(index)) {
        match main.output(index) {
            Ok(output) => outputs.push(output),
            Err(error) => problems.add("output", &scope.subgraph.name_of(index), &cause(&error)),
        }
    }
    if problems.additions() > 0 {
        let flags = Some(sizes.missing_flags()).filter(|flags| !flags.is_empty());
        let hints = flags
            .map(|flags| format!("Fixed sizes may help. Pass {flags}"))
            .into_iter()
            .chain(main.cut_hint());
        bail!("{}", problems.lines().into_iter().chain(hints).collect::<Vec<_>>().join("\n"));
    }
    ensure!(!outputs.is_empty(), "the model has no outputs");
    let mut module = converter.graph.to_module_of(&outputs)?;
    main.describe_ports(&mut module)?;
    let notes = converter.notes.take().lines().into_iter().map(|line| format!("note: {line}"));
    Conversion::new(module, selection.note(model, options).into_iter().chain(notes).collect(), options)
}

impl<'c, 'm> Main<'c, 'm> {
    /// That of the signature, if it has one, and then the tensor's.
    fn names(&self, side: Side, index: usize) -> Vec<&'m str> {
        let ports = self.selection.signature.into_iter();
        let ports = ports.flat_map(|own| if side == Side::Inputs { &own.inputs } else { &own.outputs });
        let given = ports.filter(|&&(name, own)| own == index && !name.is_empty()).map(|&(name, _)| name);
        given.take(1).chain([self.scope.subgraph.tensors[index].name]).collect()
    }

    /// The name by which `--set` makes it a constant.
    fn set_as(&self, index: usize) -> Option<&'m str> {
        let values = &self.scope.converter.options.values;
        self.names(Side::Inputs, index).into_iter().find(|name| values.iter().any(|(own, _)| own == name))
    }

    fn declare(&self, index: usize, position: usize, given: &mut GivenSizes) -> Result<Held<'c>> {
        let (Converter { graph, options, .. }, tensors) =
            (self.scope.converter, &self.scope.subgraph.tensors);
        let declaration = &tensors[index];
        let element = declaration.element_type()?;
        if let Some(name) = self.set_as(index)
            && let Some(constant) = options.constant_for(graph, name, element, &declaration.shape)?
        {
            return self.scope.interpreted(constant, index);
        }
        let names = self.names(Side::Inputs, index);
        let size = |(axis, &stored): (usize, &i64)| {
            if declaration.signature.get(axis) != Some(&-1) {
                return stored.into();
            }
            let place = Place { input: names[0], alias: names.get(1).copied(), position, axis };
            match axis {
                0 => given.find_or(Some("batch"), place, stored).into(),
                _ => given.find(None, place).map_or_else(|| Size::named(""), Size::from),
            }
        };
        let sizes: Vec<_> = declaration.shape.iter().enumerate().map(size).collect();
        let quantized = |tensor: usize, origin| {
            Ok(Held::Real(graph.quantized_input(
                declaration.name,
                tensors[tensor].quantization()?,
                &sizes,
                origin,
            )?))
        };
        if declaration.is_quantized() && !declaration.is_wide() {
            return quantized(index, Origin::Levels);
        }
        // Floats that are only quantized are the caller's to quantize.
        let is_user = |operator: &&&Operator| operator.inputs.contains(&Some(index));
        if let [Operator { name, is_custom: false, outputs, .. }] =
            self.selection.operators.iter().filter(is_user).collect::<Vec<_>>()[..]
            && let ("QUANTIZE", &[integers]) = (name.as_str(), &outputs[..])
            && element.is_float()
            && !tensors[integers].is_wide()
            && !self.selection.outputs.contains(&index)
        {
            return quantized(integers, Origin::Floats);
        }
        Ok(Held::Plain(graph.symbolic_input(declaration.name, element, &sizes)?))
    }

    fn output(&self, index: usize) -> Result<Output<'c>> {
        let declaration = &self.scope.subgraph.tensors[index];
        let element = declaration.element_type()?;
        match self.scope.value(index)? {
            Held::Real(real) => {
                let origin = if element.is_float() { Origin::Floats } else { Origin::Levels };
                Ok(Output::quantized(declaration.name, &real, origin)?)
            }
            other => {
                let tensor = other.plain()?;
                ensure!(!tensor.shape().contains(&0), "it is empty, and TOSA has no empty tensors");
                Ok(Output::new(declaration.name, &tensor))
            }
        }
    }

    fn describe_ports(&self, module: &mut Module) -> Result<()> {
        let editor = Editor::new(module)?;
        let inputs = self.selection.inputs.iter().copied().filter(|&index| self.set_as(index).is_none());
        for (side, ports) in [(Side::Inputs, &inputs.collect()), (Side::Outputs, &self.selection.outputs)] {
            for (position, &index) in ports.iter().enumerate() {
                editor.rename_port("main", side, position, self.names(side, index)[0])?;
                let declaration = &self.scope.subgraph.tensors[index];
                if declaration.is_wide() {
                    editor.set_port_quantization("main", side, position, declaration.quantization()?)?;
                }
            }
        }
        Ok(())
    }

    fn cut_hint(&self) -> Option<String> {
        let Self { scope, selection } = self;
        let has_failed =
            |operator: &&&Operator| operator.outputs.iter().any(|&index| scope.has_failed(index));
        let read = selection
            .operators
            .iter()
            .filter(has_failed)
            .flat_map(|operator| operator.inputs.iter().flatten());
        let is_inner = |&&index: &&usize| scope.is_computed(index) && !selection.inputs.contains(&index);
        let last = selection.outputs.iter().chain(read).filter(is_inner);
        let usable_name = |&index: &usize| {
            let own = scope.subgraph.name_of(index);
            if own.contains(',') || scope.subgraph.all_named(&own).len() > 1 {
                format!("#{index}")
            } else {
                own
            }
        };
        let names: Vec<_> = last.map(usable_name).collect();
        let has_lost_outputs = selection.outputs.iter().any(|&index| scope.has_failed(index));
        ports::cut_hint(names.iter().map(String::as_str)).filter(|_| has_lost_outputs)
    }
}
