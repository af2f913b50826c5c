//! A module as a TOSA flatbuffer.

mod attributes;
mod buffer;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::io::Write;

use melior::ir::{Attribute, BlockRef, Module, OperationRef, Type, Value};

use self::buffer::{Buffer, Field, Offset};
use super::numbering::{
    self, ELEMENTS, Layout, block, graph, location, operator, region, shape, tensor, version,
};
use super::ports;
use crate::check::{self, constant_attribute, known_values};
use crate::error::{ensure, error};
use crate::mlir::attribute::FromAttribute;
use crate::mlir::cache::Cache;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::{copying, ir};
use crate::ops::VariableOperationRef;
use crate::types::{ShapeType, TensorType, sizes};
use crate::{ElementType, Port, Result, Signature, Target};

pub fn write(module: &Module, out: &mut dyn Write) -> Result<()> {
    // This also inlines calls, and leaves no -1 in a shape.
    let module = crate::specialize(module, &[])?;
    let top = module.as_operation();
    let functions: Vec<_> = function::public(top).collect();
    let [main] = functions[..] else {
        return Err(error!(
            Unsupported,
            "a TOSA flatbuffer holds one function, and the module has {}",
            functions.len()
        ));
    };
    let signature = Signature::of_function(main)?;
    let open = signature.dynamic_sizes();
    ensure!(
        kind = Unsupported,
        open.is_empty(),
        "a TOSA flatbuffer has no dynamic sizes, and the module has {open:?}; `specialize` fixes them"
    );

    let mut writer = Writer {
        buffer: Buffer::default(),
        cache: Cache::of_operation(top),
        layouts: Layout::all().map(|layout| (layout.name, layout)).collect(),
        variables: check::variables(&module),
        taken: HashSet::new(),
        regions: Vec::new(),
        is_draft: false,
    };
    let marks = |side, ports: &[Port]| -> Vec<_> {
        let marks = |(index, port): (usize, &Port)| Marks {
            unsigned: port.tensor_type().element_type().is_unsigned(),
            ..function::marks(main, side, index)
        };
        ports.iter().enumerate().map(marks).collect()
    };
    let inputs = marks(Side::Inputs, signature.inputs());
    let outputs = marks(Side::Outputs, signature.outputs());
    let note = ports::describe("input", &inputs) + &ports::describe("output", &outputs);
    writer.taken.insert("main".to_owned());
    let names = [writer.port_names("TosaInput", &inputs), writer.port_names("TosaOutput", &outputs)];
    writer.region("main", function::only_block(main)?, Some(names), note)?;
    Target::validate_for_any(&module)?;
    writer.finish(out)
}

fn variable_type(variable: VariableOperationRef) -> Result<TensorType> {
    let properties = variable.properties()?;
    sizes::count(&properties.var_shape)?;
    TensorType::new(properties.r#type.try_into()?, &properties.var_shape)
}

struct Writer<'c, 'a> {
    buffer: Buffer<'c>,
    cache: Cache<'c>,
    layouts: HashMap<&'static str, Layout>,
    variables: Vec<VariableOperationRef<'c, 'a>>,
    /// Names are unique in the whole file.
    taken: HashSet<String>,
    regions: Vec<Offset>,
    is_draft: bool,
}

/// A block while it is written.
#[derive(Default)]
struct Parts {
    names: HashMap<usize, Offset>,
    variables: HashMap<String, Offset>,
    operators: Vec<Offset>,
    tensors: Vec<Offset>,
    shapes: Vec<Offset>,
    /// For the location of the next operator.
    note: String,
}

impl<'c> Writer<'c, '_> {
    fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        let numbers = [(version::MAJOR, 1), (version::MINOR, self.is_draft.into()), (version::PATCH, 0)];
        let draft = (version::IS_DRAFT, Field::Byte(self.is_draft.into()));
        let version = self
            .buffer
            .table(numbers.map(|(field, number)| (field, Field::Word(number))).into_iter().chain([draft]));
        // `main` is finished last, and comes first.
        let regions: Vec<_> = self.regions.iter().rev().copied().collect();
        let regions = self.buffer.list(&regions);
        let root = self.buffer.table([(graph::VERSION, Field::Offset(version)), (graph::REGIONS, regions)]);
        self.buffer.finish(root, out)
    }

    fn unique(&mut self, stem: &str, first: usize) -> String {
        let name = (first..).map(|number| format!("{stem}_{number}")).find(|name| !self.taken.contains(name));
        let name = name.expect("some number is free");
        self.taken.insert(name.clone());
        name
    }

    fn new_name(&mut self) -> Offset {
        let name = self.unique("t", self.taken.len());
        self.buffer.text(&name)
    }

    /// Those that have none, or one that is taken, get the names that Arm's tools give them.
    fn port_names(&mut self, stem: &str, ports: &[Marks]) -> Vec<Offset> {
        let name = |(index, port): (usize, &Marks)| {
            let own = port.name.clone().filter(|name| !name.is_empty() && self.taken.insert(name.clone()));
            let name = own.unwrap_or_else(|| self.unique(stem, index));
            self.buffer.text(&name)
        };
        ports.iter().enumerate().map(name).collect()
    }

    /// A layer's last op gets its very name, and the others a number too. Constants need none.
    fn name_after_layers(&mut self, operations: &[OperationRef], named: &mut HashMap<usize, Offset>) {
        for &operation in operations.iter().rev().filter(|&&own| !copying::is_constant_or_shape(own)) {
            let Some(layer) = ir::layer_name(operation) else { continue };
            for result in ir::results(operation).map(Value::from) {
                if let Entry::Vacant(entry) = named.entry(ir::id(result)) {
                    let is_free = self.taken.insert(layer.clone());
                    let name = if is_free { layer.clone() } else { self.unique(&layer, self.taken.len()) };
                    entry.insert(self.buffer.text(&name));
                }
            }
        }
    }

    fn region(
        &mut self,
        name: &str,
        body: BlockRef<'c, '_>,
        ports: Option<[Vec<Offset>; 2]>,
        note: String,
    ) -> Result<Offset> {
        let mut operations: Vec<_> = ir::operations(body).collect();
        let yielded: Vec<_> = operations.pop().into_iter().flat_map(ir::operands).collect();
        let counts = [ir::arguments(body).len(), yielded.len()];
        let [inputs, outputs] =
            ports.unwrap_or_else(|| counts.map(|count| (0..count).map(|_| self.new_name()).collect()));
        let mut parts = Parts { note, ..Parts::default() };
        self.declare_variables(&mut parts)?;
        for (argument, &name) in ir::arguments(body).zip(&inputs) {
            parts.names.insert(ir::id(argument), name);
            self.declare(&mut parts, name, ir::type_of(argument), None)?;
        }
        // A value has one name, so one that is an input or another output is copied.
        let (mut copies, mut named) = (Vec::new(), HashMap::new());
        for (&value, &name) in yielded.iter().zip(&outputs) {
            let is_made_here =
                ir::defining_operation(value).is_some() && ir::defining_block(value) == Some(body);
            if !is_made_here || named.contains_key(&ir::id(value)) {
                copies.push((value, name));
            } else {
                named.insert(ir::id(value), name);
            }
        }
        self.name_after_layers(&operations, &mut named);
        for operation in operations {
            self.operation(&mut parts, operation, &named)
                .map_err(|error| ir::blame_once(operation, error))?;
        }
        for (value, name) in copies {
            self.declare(&mut parts, name, ir::type_of(value), None)?;
            let source = parts.name_of(value)?;
            self.operator(&mut parts, self.layouts["identity"], Vec::new(), [&[source], &[name]]);
        }
        let name = self.buffer.text(name);
        let fields = [
            (block::NAME, Field::Offset(name)),
            (block::OPERATORS, self.buffer.list(&parts.operators)),
            (block::TENSORS, self.buffer.list(&parts.tensors)),
            (block::INPUTS, self.buffer.list(&inputs)),
            (block::OUTPUTS, self.buffer.list(&outputs)),
            (block::SHAPES, self.buffer.list(&parts.shapes)),
        ];
        let block = self.buffer.table(fields);
        let blocks = self.buffer.list(&[block]);
        let region = self.buffer.table([(region::NAME, Field::Offset(name)), (region::BLOCKS, blocks)]);
        self.regions.push(region);
        Ok(name)
    }

    /// Every block lists every variable, as Arm's tools expect.
    fn declare_variables(&mut self, parts: &mut Parts) -> Result<()> {
        for (index, variable) in self.variables.clone().into_iter().enumerate() {
            let own = function::name(variable.as_operation());
            let r#type = variable_type(variable)?;
            let stem = (1..)
                .map(|length| "Variable".to_owned() + &"_".repeat(length))
                .find(|stem| !self.taken.contains(&format!("{stem}{index}")));
            let name = self.buffer.text(&format!("{}{index}", stem.unwrap_or_default()));
            let mut fields = self.tensor_fields(name, &r#type, variable.properties()?.initial_value)?;
            fields.extend([
                (tensor::IS_VARIABLE, Field::Byte(1)),
                (tensor::VARIABLE_NAME, Field::Offset(self.buffer.text(&own))),
            ]);
            parts.tensors.push(self.buffer.table(fields));
            parts.variables.insert(own, name);
        }
        Ok(())
    }

    fn element(&mut self, element: ElementType) -> Result<Field<'c>> {
        let found = ELEMENTS.iter().find(|(_, own, _)| *own == element.signless());
        let &(number, _, is_released) =
            found.ok_or_else(|| error!(Unsupported, "a TOSA flatbuffer has no {element}"))?;
        self.is_draft |= !is_released;
        Ok(Field::Word(number))
    }

    fn tensor_fields(
        &mut self,
        name: Offset,
        r#type: &TensorType,
        values: Option<Attribute<'c>>,
    ) -> Result<Vec<(u16, Field<'c>)>> {
        let shape = r#type.shape().filter(|shape| sizes::is_static(shape));
        let shape = shape
            .ok_or_else(|| error!(Unsupported, "a TOSA flatbuffer has no dynamic sizes, as in {type}"))?;
        let element = r#type.element_type();
        let data = values.map_or_else(|| self.buffer.list::<u8>(&[]), Field::Values);
        Ok(vec![
            (tensor::NAME, Field::Offset(name)),
            (tensor::SHAPE, self.buffer.integers(shape)?),
            (tensor::ELEMENT, self.element(element)?),
            (tensor::DATA, data),
        ])
    }

    fn declare(
        &mut self,
        parts: &mut Parts,
        name: Offset,
        r#type: Type,
        values: Option<Attribute<'c>>,
    ) -> Result<()> {
        let fields = self.tensor_fields(name, &TensorType::try_from(r#type)?, values)?;
        parts.tensors.push(self.buffer.table(fields));
        Ok(())
    }

    fn operation(
        &mut self,
        parts: &mut Parts,
        operation: OperationRef<'c, '_>,
        named: &HashMap<usize, Offset>,
    ) -> Result<()> {
        self.buffer.check_room()?;
        let mut inputs =
            ir::operands(operation).map(|operand| parts.name_of(operand)).collect::<Result<Vec<_>>>()?;
        let mut outputs = Vec::new();
        for result in ir::results(operation).map(Value::from) {
            let name = named.get(&ir::id(result)).copied().unwrap_or_else(|| self.new_name());
            parts.names.insert(ir::id(result), name);
            outputs.push(name);
            let Ok(r#type) = ShapeType::try_from(ir::type_of(result)) else {
                self.declare(parts, name, ir::type_of(result), constant_attribute(result))?;
                continue;
            };
            let data = self
                .buffer
                .data(bytemuck::cast_slice(&known_values(&self.cache, result)?.unwrap_or_default()));
            let fields = [
                (shape::NAME, Field::Offset(name)),
                (shape::RANK, Field::Word(r#type.rank() as u32)),
                (shape::DATA, data),
            ];
            parts.shapes.push(self.buffer.table(fields));
        }
        let variable = || {
            let name = ir::attribute(operation, "name").and_then(String::from_attribute).unwrap_or_default();
            parts
                .variables
                .get(&name)
                .copied()
                .ok_or_else(|| error!(Invalid, "there is no variable {name:?}"))
        };
        // A variable is a tensor, which `identity` reads and writes.
        let name = match ir::name_of(operation) {
            "tosa.variable" => return Ok(()),
            "tosa.variable_read" => {
                inputs.push(variable()?);
                "identity"
            }
            "tosa.variable_write" => {
                outputs.push(variable()?);
                "identity"
            }
            "arith.constant" => "const",
            other => other.strip_prefix("tosa.").unwrap_or_default(),
        };
        let layout =
            *self.layouts.get(name).ok_or_else(|| error!(Unsupported, "a TOSA flatbuffer has no such op"))?;
        let fields = layout
            .fields()
            .map(|(number, name)| Ok((number, self.attribute(operation, name)?)))
            .collect::<Result<_>>()?;
        // The first location is the ports'. The others keep the name of the model's layer.
        if !parts.operators.is_empty() {
            parts.note = ir::layer_name(operation).unwrap_or_default();
        }
        self.operator(parts, layout, fields, [&inputs, &outputs]);
        Ok(())
    }

    fn operator(
        &mut self,
        parts: &mut Parts,
        layout: Layout,
        attributes: Vec<(u16, Field<'c>)>,
        [inputs, outputs]: [&[Offset]; 2],
    ) {
        self.is_draft |= layout.number > numbering::CONST_SHAPE;
        let text = self.buffer.text(&std::mem::take(&mut parts.note));
        let fields = [
            (operator::NUMBER, Field::Word(layout.number)),
            (operator::ATTRIBUTES, Field::Offset(self.buffer.table(attributes))),
            (operator::INPUTS, self.buffer.list(inputs)),
            (operator::OUTPUTS, self.buffer.list(outputs)),
            (operator::LOCATION, Field::Offset(self.buffer.table([(location::TEXT, Field::Offset(text))]))),
            (operator::ATTRIBUTE_KIND, Field::Byte(layout.number as u8)),
        ];
        parts.operators.push(self.buffer.table(fields));
    }
}

impl Parts {
    fn name_of(&self, value: Value) -> Result<Offset> {
        self.names
            .get(&ir::id(value))
            .copied()
            .ok_or_else(|| error!(Unsupported, "a body uses a value from outside; pass it in `input_list`"))
    }
}
