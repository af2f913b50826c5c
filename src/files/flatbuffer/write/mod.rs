//! A module as a TOSA flatbuffer.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};
use melior::ir::{Attribute, BlockRef, Module, OperationRef, Type, Value};

use super::numbering::{
    self, ELEMENTS, Layout, block, graph, location, operator, region, shape, tensor, version,
};
use super::{IDENTIFIER, data, ports};
use crate::attributes::Number;
use crate::attributes::kind::{AttributeKind, case_position};
use crate::checked::{constant_attribute, known_values};
use crate::error::{ensure, error};
use crate::limits::MAX_FLATBUFFER;
use crate::mlir::attribute::{self, FromAttribute};
use crate::mlir::cache::Cache;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::ir;
use crate::ops::{self, VariableOperationRef};
use crate::types::{ShapeType, TensorType, sizes};
use crate::{Constant, ElementType, Port, Result, Signature};

type Offset = WIPOffset<UnionWIPOffset>;

enum Field {
    Byte(u8),
    Word(u32),
    Offset(Offset),
}

pub fn write(module: &Module, out: &mut dyn Write) -> Result<()> {
    // This also inlines calls, and leaves no -1 in a shape.
    let module = crate::specialize(module, &[] as &[(&str, i64)])?;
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
        "a TOSA flatbuffer has no dynamic sizes, and the module has {open:?}"
    );

    let mut writer = Writer {
        builder: FlatBufferBuilder::with_capacity(estimated_length(top)?),
        cache: Cache::of_operation(top),
        layouts: Layout::all().map(|layout| (layout.name, layout)).collect(),
        variables: ir::descendants(top).into_iter().filter_map(VariableOperationRef::new).collect(),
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
    let (inputs, outputs) =
        (marks(Side::Inputs, signature.inputs()), marks(Side::Outputs, signature.outputs()));
    let note = ports::describe("input", &inputs) + &ports::describe("output", &outputs);
    writer.taken.insert("main".to_owned());
    let names = [writer.port_names("TosaInput", &inputs), writer.port_names("TosaOutput", &outputs)];
    writer.region("main", function::body(main), Some(names), note)?;
    out.write_all(writer.finish())?;
    Ok(out.flush()?)
}

/// The builder copies all that it has whenever it grows, and panics beyond the format's limit.
fn estimated_length(module: OperationRef) -> Result<usize> {
    const FOR_EACH_VALUE: usize = 512;
    let (operations, mut length, mut variables) = (ir::descendants(module), 0usize, 0usize);
    for &operation in &operations {
        let values = ir::operands(operation).len() + ir::results(operation).len();
        length = length.saturating_add(FOR_EACH_VALUE * (1 + values));
        if let Some(result) =
            ir::results(operation).next().filter(|&result| constant_attribute(result.into()).is_some())
        {
            let r#type = TensorType::try_from(ir::type_of(result.into()))
                .map_err(|error| ir::blame(operation, error))?;
            length = length.saturating_add(data::packed_length(r#type.element_type(), r#type.count())?);
        } else if let Some(variable) = VariableOperationRef::new(operation) {
            variables = variables.saturating_add(FOR_EACH_VALUE + variable_type(variable)?.byte_size());
        }
    }
    let blocks = operations.iter().map(|&operation| ir::regions(operation).len()).sum::<usize>();
    length = length.saturating_add(variables.saturating_mul(blocks));
    ensure!(
        kind = Limit,
        length <= MAX_FLATBUFFER,
        "a TOSA flatbuffer holds {MAX_FLATBUFFER} bytes, and this needs about {length}"
    );
    Ok(length)
}

fn variable_type(variable: VariableOperationRef) -> Result<TensorType> {
    let properties = variable.properties()?;
    sizes::count(&properties.var_shape)?;
    TensorType::new(properties.r#type.try_into()?, &properties.var_shape)
}

struct Writer<'c, 'a> {
    builder: FlatBufferBuilder<'static>,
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
    fn finish(&mut self) -> &[u8] {
        let numbers = [(version::MAJOR, 1), (version::MINOR, self.is_draft.into()), (version::PATCH, 0)];
        let draft = (version::IS_DRAFT, Field::Byte(self.is_draft.into()));
        let version = self
            .table(numbers.map(|(field, number)| (field, Field::Word(number))).into_iter().chain([draft]));
        // `main` is finished last, and comes first.
        let regions: Vec<_> = self.regions.iter().rev().copied().collect();
        let regions = self.list(&regions);
        let root = self.table([(graph::VERSION, Field::Offset(version)), (graph::REGIONS, regions)]);
        self.builder.finish(root, Some(IDENTIFIER));
        self.builder.finished_data()
    }

    fn table(&mut self, fields: impl IntoIterator<Item = (u16, Field)>) -> Offset {
        let start = self.builder.start_table();
        for (number, field) in fields {
            let slot = field_index_to_field_offset(number);
            match field {
                Field::Byte(byte) => self.builder.push_slot_always(slot, byte),
                Field::Word(word) => self.builder.push_slot_always(slot, word),
                Field::Offset(offset) => self.builder.push_slot_always(slot, offset),
            }
        }
        self.builder.end_table(start).as_union_value()
    }

    fn list<T: flatbuffers::Push<Output: 'static> + 'static>(&mut self, items: &[T]) -> Field {
        Field::Offset(self.builder.create_vector(items).as_union_value())
    }

    fn integers(&mut self, values: &[i64]) -> Result<Field> {
        let narrow = values.iter().map(|&value| i32::try_from(value)).collect::<Result<Vec<_>, _>>();
        Ok(self.list(
            &narrow.map_err(|_| error!(Limit, "{values:?} does not fit the 32 bits of a TOSA flatbuffer"))?,
        ))
    }

    /// Data starts at a multiple of 8, and the builder fills its buffer from the end.
    fn data(&mut self, bytes: &[u8]) -> Field {
        self.builder.push(0u64);
        for _ in 0..bytes.len().wrapping_neg() % 8 {
            self.builder.push(0u8);
        }
        self.list(bytes)
    }

    fn text(&mut self, text: &str) -> Offset {
        self.builder.create_string(text).as_union_value()
    }

    fn unique(&mut self, stem: &str, first: usize) -> String {
        let name = (first..).map(|number| format!("{stem}_{number}")).find(|name| !self.taken.contains(name));
        let name = name.expect("some number is free");
        self.taken.insert(name.clone());
        name
    }

    fn new_name(&mut self) -> Offset {
        let name = self.unique("t", self.taken.len());
        self.text(&name)
    }

    /// Those that have none, or one that is taken, get the names that Arm's tools give them.
    fn port_names(&mut self, stem: &str, ports: &[Marks]) -> Vec<Offset> {
        let name = |(index, port): (usize, &Marks)| {
            let own = port.name.clone().filter(|name| !name.is_empty() && self.taken.insert(name.clone()));
            let name = own.unwrap_or_else(|| self.unique(stem, index));
            self.text(&name)
        };
        ports.iter().enumerate().map(name).collect()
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
            if ir::defining_operation(value).is_none() || named.contains_key(&ir::id(value)) {
                copies.push((value, name));
            } else {
                named.insert(ir::id(value), name);
            }
        }
        for operation in operations {
            self.operation(&mut parts, operation, &named)
                .map_err(|error| ir::blame_once(operation, error))?;
        }
        for (value, name) in copies {
            self.declare(&mut parts, name, ir::type_of(value), None)?;
            let source = parts.name_of(value)?;
            self.operator(&mut parts, self.layouts["identity"], Vec::new(), [&[source], &[name]]);
        }
        let name = self.text(name);
        let fields = [
            (block::NAME, Field::Offset(name)),
            (block::OPERATORS, self.list(&parts.operators)),
            (block::TENSORS, self.list(&parts.tensors)),
            (block::INPUTS, self.list(&inputs)),
            (block::OUTPUTS, self.list(&outputs)),
            (block::SHAPES, self.list(&parts.shapes)),
        ];
        let block = self.table(fields);
        let blocks = self.list(&[block]);
        let region = self.table([(region::NAME, Field::Offset(name)), (region::BLOCKS, blocks)]);
        self.regions.push(region);
        Ok(name)
    }

    /// Every block lists every variable, as Arm's tools expect.
    fn declare_variables(&mut self, parts: &mut Parts) -> Result<()> {
        for (index, variable) in self.variables.clone().into_iter().enumerate() {
            let (own, r#type) = (function::name(variable.as_operation()), variable_type(variable)?);
            let stem = (1..)
                .map(|length| "Variable".to_owned() + &"_".repeat(length))
                .find(|stem| !self.taken.contains(&format!("{stem}{index}")));
            let name = self.text(&format!("{}{index}", stem.unwrap_or_default()));
            let mut fields = self.tensor_fields(name, &r#type, variable.properties()?.initial_value)?;
            fields.extend([
                (tensor::IS_VARIABLE, Field::Byte(1)),
                (tensor::VARIABLE_NAME, Field::Offset(self.text(&own))),
            ]);
            parts.tensors.push(self.table(fields));
            parts.variables.insert(own, name);
        }
        Ok(())
    }

    fn element(&mut self, element: ElementType) -> Result<Field> {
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
        values: Option<Attribute>,
    ) -> Result<Vec<(u16, Field)>> {
        let shape = r#type.shape().filter(|shape| sizes::is_static(shape));
        let shape = shape
            .ok_or_else(|| error!(Unsupported, "a TOSA flatbuffer has no dynamic sizes, as in {type}"))?;
        let element = r#type.element_type();
        let data = match values {
            Some(values) if Constant::is_splat_attribute(values) => {
                self.data(&data::packed(element, Constant::from_attribute(values)?.expanded()?.stored()))
            }
            Some(values) => {
                Constant::with_stored(values, |stored| self.data(&data::packed(element, stored)))?
            }
            None => self.list::<u8>(&[]),
        };
        Ok(vec![
            (tensor::NAME, Field::Offset(name)),
            (tensor::SHAPE, self.integers(shape)?),
            (tensor::ELEMENT, self.element(element)?),
            (tensor::DATA, data),
        ])
    }

    fn declare(
        &mut self,
        parts: &mut Parts,
        name: Offset,
        r#type: Type,
        values: Option<Attribute>,
    ) -> Result<()> {
        let fields = self.tensor_fields(name, &TensorType::try_from(r#type)?, values)?;
        parts.tensors.push(self.table(fields));
        Ok(())
    }

    fn operation(
        &mut self,
        parts: &mut Parts,
        operation: OperationRef<'c, '_>,
        named: &HashMap<usize, Offset>,
    ) -> Result<()> {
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
            let data =
                self.data(bytemuck::cast_slice(&known_values(&self.cache, result)?.unwrap_or_default()));
            let fields = [
                (shape::NAME, Field::Offset(name)),
                (shape::RANK, Field::Word(r#type.rank() as u32)),
                (shape::DATA, data),
            ];
            parts.shapes.push(self.table(fields));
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
        self.operator(parts, layout, fields, [&inputs, &outputs]);
        Ok(())
    }

    fn operator(
        &mut self,
        parts: &mut Parts,
        layout: Layout,
        attributes: Vec<(u16, Field)>,
        [inputs, outputs]: [&[Offset]; 2],
    ) {
        self.is_draft |= layout.number > numbering::CONST_SHAPE;
        let text = self.builder.create_shared_string(&std::mem::take(&mut parts.note)).as_union_value();
        let fields = [
            (operator::NUMBER, Field::Word(layout.number)),
            (operator::ATTRIBUTES, Field::Offset(self.table(attributes))),
            (operator::INPUTS, self.list(inputs)),
            (operator::OUTPUTS, self.list(outputs)),
            (operator::LOCATION, Field::Offset(self.table([(location::TEXT, Field::Offset(text))]))),
            (operator::ATTRIBUTE_KIND, Field::Byte(layout.number as u8)),
        ];
        parts.operators.push(self.table(fields));
    }

    fn attribute(&mut self, operation: OperationRef<'c, '_>, name: &str) -> Result<Field> {
        let definition = ops::definition(ir::name_of(operation)).expect("an op with fields is TOSA's");
        if let Some(position) = definition.regions.iter().position(|&region| region == name) {
            let body = ir::regions(operation).nth(position).and_then(|region| ir::blocks(region).next());
            let own = self.unique(name, self.taken.len());
            return Ok(Field::Offset(self.region(
                &own,
                body.expect("a verified region has a block"),
                None,
                String::new(),
            )?));
        }
        let kind = definition
            .attributes
            .iter()
            .find(|field| field.name.text == name)
            .expect("the op has the field")
            .kind;
        let value = ir::attribute(operation, name);
        let unreadable = || error!(Invalid, "`{name}` cannot be written");
        Ok(match kind {
            AttributeKind::Bool => Field::Byte(value.and_then(bool::from_attribute).unwrap_or(false).into()),
            AttributeKind::Enum(cases) => Field::Word(numbering::case_number(
                value.and_then(|value| case_position(cases, value)).map(|at| cases[at]),
            )),
            AttributeKind::Integer(_) => {
                Field::Word(value.and_then(i32::from_attribute).ok_or_else(unreadable)? as u32)
            }
            AttributeKind::Type => {
                self.element(value.and_then(Type::from_attribute).ok_or_else(unreadable)?.try_into()?)?
            }
            AttributeKind::String => {
                Field::Offset(self.text(&value.and_then(String::from_attribute).ok_or_else(unreadable)?))
            }
            AttributeKind::Number => {
                let element = TensorType::try_from(ir::type_of(
                    ir::operands(operation).next().ok_or_else(unreadable)?,
                ))?
                .element_type();
                let bound = match value.and_then(Number::from_attribute).ok_or_else(unreadable)? {
                    Number::Integer(number) => Constant::from_integers(element, &[], &[number])?,
                    Number::Float(number) => Constant::from_floats(element, &[], &[number])?,
                };
                self.data(&[bound.stored(), &[0; 8]].concat()[..8])
            }
            _ => self.integers(&value.and_then(attribute::integers).ok_or_else(unreadable)?)?,
        })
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
