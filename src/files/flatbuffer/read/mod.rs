//! A TOSA flatbuffer as a module.

mod operators;
mod order;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use melior::Context;
use melior::dialect::func;
use melior::ir::attribute::{StringAttribute, TypeAttribute};
use melior::ir::r#type::FunctionType;
use melior::ir::{Block, BlockRef, Location, Module, Operation, Region, RegionLike, Type, Value};
use melior_tosa_flatbuffer::{File, Table};

use self::order::in_order;
use super::numbering::{
    ELEMENTS, Layout, SHAPE_ELEMENT, block, graph, location, operator, region, shape, tensor, version,
};
use super::{data, ports};
use crate::error::{ensure, error};
use crate::limits::MAX_NESTING;
use crate::mlir::cache::Cache;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::{edit, ir};
use crate::ops::{
    ConstOperation, ConstShapeOperation, VariableOperation, VariableReadOperation, YieldOperation,
};
use crate::types::{DYNAMIC, ShapeType, TensorType};
use crate::{Constant, ElementType, Result, verify};

pub fn read<'c>(context: &'c Context, bytes: &[u8]) -> Result<Module<'c>> {
    let file = File::new(bytes);
    let root = file.root()?;
    let version = root.table(graph::VERSION)?.ok_or_else(|| error!(Parse, "the file states no version"))?;
    let (major, minor) = (version.scalar(version::MAJOR, -1)?, version.scalar(version::MINOR, -1)?);
    ensure!(
        kind = Unsupported,
        major == 1,
        "the file is of TOSA {major}.{minor}, and this library reads TOSA 1"
    );

    let mut blocks = HashMap::new();
    let mut first = None;
    for own in root.tables(graph::REGIONS)? {
        // An op names a body by its region or by its block, depending on the writer.
        for body in own.tables(region::BLOCKS)? {
            first = first.or(Some(body));
            blocks.entry(own.text(region::NAME)?).or_insert(body);
            blocks.entry(body.text(block::NAME)?).or_insert(body);
        }
    }
    let main = blocks.get("main").copied().or(first).ok_or_else(|| error!(Parse, "the file has no graph"))?;
    crate::load_dialect(context);
    let reader = Reader {
        cache: Cache::of(context),
        blocks,
        layouts: Layout::all().collect(),
        variables: RefCell::default(),
    };
    let module = reader.module(main)?;
    verify(&module)?;
    Ok(module)
}

struct Reader<'c, 'f> {
    cache: Cache<'c>,
    blocks: HashMap<&'f str, Table<'f>>,
    layouts: Vec<Layout>,
    variables: RefCell<BTreeMap<&'f str, Table<'f>>>,
}

/// The names of one block.
struct Scope<'c, 'b, 'f> {
    block: BlockRef<'c, 'b>,
    tensors: HashMap<&'f str, Table<'f>>,
    shapes: HashMap<&'f str, Shape<'f>>,
    values: HashMap<&'f str, Value<'c, 'b>>,
    depth: usize,
}

/// The declaration of a shape.
#[derive(Clone, Copy)]
enum Shape<'f> {
    Listed(Table<'f>),
    Tensor(Table<'f>),
}

impl<'f> Shape<'f> {
    fn rank(self) -> Result<usize> {
        Ok(match self {
            Self::Listed(own) => own.scalar(shape::RANK, 0u32)? as usize,
            Self::Tensor(own) => own.scalars::<u32>(tensor::SHAPE)?.first().map_or(0, |&rank| rank as usize),
        })
    }

    fn bytes(self) -> Result<&'f [u8]> {
        Ok(match self {
            Self::Listed(own) => own.bytes(shape::DATA)?,
            Self::Tensor(own) => own.data(tensor::DATA, tensor::OFFSET)?,
        })
    }
}

fn element_type(number: u32) -> Result<ElementType> {
    let found = ELEMENTS.iter().find(|(own, ..)| *own == number);
    Ok(found.ok_or_else(|| error!(Unsupported, "there is no element type {number}"))?.1)
}

fn tensor_type(declaration: Table) -> Result<TensorType> {
    ensure!(
        kind = Unsupported,
        declaration.scalar(tensor::SCALE_ELEMENT, 0u32)? == 0,
        "MLIR 22 has no block-scaled tensor types"
    );
    let element = element_type(declaration.scalar(tensor::ELEMENT, 0)?)?;
    if declaration.flag(tensor::IS_UNRANKED)? {
        return Ok(TensorType::unranked(element));
    }
    let sizes = declaration.scalars::<i32>(tensor::SHAPE)?;
    TensorType::new(
        element,
        &sizes.into_iter().map(|size| if size == -1 { DYNAMIC } else { size.into() }).collect::<Vec<_>>(),
    )
}

/// None if it has no data.
fn stored_values(declaration: Table) -> Result<Option<Constant>> {
    let r#type = tensor_type(declaration)?;
    let bytes = declaration.data(tensor::DATA, tensor::OFFSET)?;
    (!bytes.is_empty())
        .then(|| data::unpacked(r#type.element_type(), r#type.shape().unwrap_or_default(), bytes))
        .transpose()
}

fn note_of(operator: Table<'_>) -> Result<&str> {
    Ok(operator
        .table(operator::LOCATION)?
        .map(|own| own.text(location::TEXT))
        .transpose()?
        .unwrap_or_default())
}

impl<'c, 'f> Reader<'c, 'f> {
    fn context(&self) -> &'c Context {
        self.cache.context()
    }

    fn module(&self, main: Table<'f>) -> Result<Module<'c>> {
        let context = self.context();
        let unknown = Location::unknown(self.context());
        let module = Module::new(unknown);
        let body = self.region(main, 0)?;
        for (&name, &declaration) in self.variables.borrow().iter() {
            ensure!(kind = Unsupported, name != "main", "a variable cannot be called `main`");
            let r#type = tensor_type(declaration)?;
            let builder = VariableOperation::builder(context, unknown)
                .with_sym_name(name)
                .with_var_shape(r#type.shape().unwrap_or_default());
            let builder = builder.with_type(r#type.element_type().to_type(context));
            let variable = match stored_values(declaration)? {
                Some(values) => builder.initial_value(values.to_attribute(context)?).build(),
                None => builder.build(),
            };
            edit::append(module.body(), variable);
        }
        let signature = TypeAttribute::new(FunctionType::new(context, &[], &[]).into());
        let function = edit::append(
            module.body(),
            func::func(context, StringAttribute::new(context, "main"), signature, body, &[], unknown),
        );
        function::update_type(context, function);
        let note =
            main.tables(block::OPERATORS)?.first().copied().map(note_of).transpose()?.unwrap_or_default();
        for (side, word, field) in
            [(Side::Inputs, "input", block::INPUTS), (Side::Outputs, "output", block::OUTPUTS)]
        {
            let named = |name: &str| Marks { name: Some(name.to_owned()), ..Marks::default() };
            let mut marks: Vec<_> = main.texts(field)?.into_iter().map(named).collect();
            ports::apply(note, word, &mut marks);
            function::set_marks(context, function, side, &marks);
        }
        Ok(module)
    }

    fn region(&self, body: Table<'f>, depth: usize) -> Result<Region<'c>> {
        ensure!(
            kind = Limit,
            depth < MAX_NESTING / 2,
            "a body contains itself, or nests deeper than {}",
            MAX_NESTING / 2
        );
        let by_name = |field| {
            body.tables(field)?
                .into_iter()
                .map(|own| Ok((own.text(tensor::NAME)?, own)))
                .collect::<Result<HashMap<_, _>>>()
        };
        let region = Region::new();
        let unknown = Location::unknown(self.context());
        let block = region.append_block(Block::new(&[]));
        let mut scope = Scope {
            block,
            tensors: by_name(block::TENSORS)?,
            shapes: by_name(block::SHAPES)?
                .into_iter()
                .map(|(name, own)| (name, Shape::Listed(own)))
                .collect(),
            values: HashMap::new(),
            depth,
        };
        // The first schema of TOSA 1.0 has no list of shapes, and declares each as a tensor.
        let is_shape =
            |own: &Table| own.scalar(tensor::ELEMENT, 0).is_ok_and(|number| number == SHAPE_ELEMENT);
        scope.shapes.extend(
            scope.tensors.extract_if(|_, own| is_shape(own)).map(|(name, own)| (name, Shape::Tensor(own))),
        );
        for name in body.texts(block::INPUTS)? {
            let argument = edit::add_argument(block, self.type_of(&scope, name)?, unknown);
            scope.values.insert(name, argument);
        }
        for own in in_order(body.tables(block::OPERATORS)?, &|name| {
            self.variable(&scope, name).is_ok_and(|found| found.is_some())
        })? {
            self.operator(&mut scope, own)?;
        }
        let results = body
            .texts(block::OUTPUTS)?
            .into_iter()
            .map(|name| self.value(&mut scope, name, unknown))
            .collect::<Result<Vec<_>>>()?;
        let terminator = match depth {
            0 => func::r#return(&results, unknown),
            _ => YieldOperation::builder(self.context(), unknown).inputs(&results).build().into(),
        };
        edit::append(block, terminator);
        Ok(region)
    }

    fn type_of(&self, scope: &Scope<'c, '_, 'f>, name: &str) -> Result<Type<'c>> {
        match (scope.tensors.get(name), scope.shapes.get(name)) {
            (Some(&declaration), _) => Ok(tensor_type(declaration)?.to_type(self.context())),
            (_, Some(declaration)) => Ok(ShapeType::new(declaration.rank()?)?.to_type(self.context())),
            _ => Err(error!(Parse, "{name:?} is not declared")),
        }
    }

    /// The variable that a name stands for, if any.
    fn variable(&self, scope: &Scope<'c, '_, 'f>, name: &str) -> Result<Option<&'f str>> {
        let Some((&name, &declaration)) = scope.tensors.get_key_value(name) else { return Ok(None) };
        if !declaration.flag(tensor::IS_VARIABLE)? {
            return Ok(None);
        }
        let own =
            Some(declaration.text(tensor::VARIABLE_NAME)?).filter(|own| !own.is_empty()).unwrap_or(name);
        self.variables.borrow_mut().entry(own).or_insert(declaration);
        Ok(Some(own))
    }

    fn value<'b>(
        &self,
        scope: &mut Scope<'c, 'b, 'f>,
        name: &'f str,
        location: Location<'c>,
    ) -> Result<Value<'c, 'b>> {
        let context = self.context();
        let block = scope.block;
        let add = |operation: Operation<'c>| {
            Value::from(ir::results(edit::append(block, operation)).next().expect("the op has a result"))
        };
        if let Some(variable) = self.variable(scope, name)? {
            let read = VariableReadOperation::builder(context, location).with_name(variable);
            return Ok(add(read.output_1(self.type_of(scope, name)?).build().into()));
        }
        if let Some(&value) = scope.values.get(name) {
            return Ok(value);
        }
        let missing = || error!(Parse, "nothing computes {name:?}");
        let constant: Operation = match (scope.tensors.get(name), scope.shapes.get(name)) {
            (Some(&declaration), _) => ConstOperation::from_constant(
                context,
                location,
                &stored_values(declaration)?.ok_or_else(missing)?,
            )?
            .into(),
            (_, Some(declaration)) => {
                let rank = ShapeType::new(declaration.rank()?)?.rank() as i64;
                let values = data::unpacked(ElementType::I64, &[rank], declaration.bytes()?)?;
                ConstShapeOperation::from_slice(context, location, &values.to_vec()?)?.into()
            }
            _ => return Err(missing()),
        };
        Ok(*scope.values.entry(name).or_insert(add(constant)))
    }
}
