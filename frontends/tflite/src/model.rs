//! The parts of the file that the converter reads. The numbers are those of the schema's fields.

use anyhow::{Result, bail, ensure};
use melior_tosa::attributes::RoundingMode;
use melior_tosa::quantized::Quantization;
use melior_tosa::{Constant, ElementType};
use melior_tosa_flatbuffer::{Damage, Table};

use crate::{names, sparse};

pub struct Model<'f> {
    /// There is at least one.
    pub subgraphs: Vec<Subgraph<'f>>,
    pub signatures: Vec<SignatureDef<'f>>,
}

/// A way to call the model, with the names that its author chose.
pub struct SignatureDef<'f> {
    pub name: &'f str,
    pub subgraph: usize,
    /// Each name with the index of its tensor.
    pub inputs: Vec<(&'f str, usize)>,
    pub outputs: Vec<(&'f str, usize)>,
}

pub struct Subgraph<'f> {
    pub tensors: Vec<Declaration<'f>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'f>>,
}

pub struct Declaration<'f> {
    pub name: &'f str,
    pub shape: Vec<i64>,
    /// The same, with -1 for a size that can change.
    pub signature: Vec<i32>,
    pub is_variable: bool,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
    pub scale_axis: i64,
    element: u8,
    buffer: Option<Table<'f>>,
    sparsity: Option<Table<'f>>,
    /// Why its values cannot be read.
    obstacle: Option<&'static str>,
}

pub struct Operator<'f> {
    pub name: String,
    pub is_custom: bool,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub intermediates: Vec<usize>,
    pub options: Option<Table<'f>>,
    pub custom_options: &'f [u8],
}

impl<'f> Model<'f> {
    pub fn read(root: Table<'f>) -> Result<Self> {
        let version = root.scalar(0, 0u32)?;
        let codes = root.tables(1)?;
        let graphs = root.tables(2)?;
        let buffers = root.tables(4)?;
        ensure!(version == 3, "the file has version {version} of the format, and 3 is the one in use");
        ensure!(!graphs.is_empty(), "the model has no graph");
        let subgraphs = graphs.into_iter().map(|graph| Subgraph::read(graph, &codes, &buffers));
        let subgraphs = subgraphs.collect::<Result<Vec<_>>>()?;
        let signature = |table: Table<'f>| -> Result<_> {
            let subgraph = table.scalar(4, 0u32)? as usize;
            ensure!(subgraph < subgraphs.len(), Damage::Layout);
            let port = |port: Table<'f>| Ok((port.text(0)?, port.scalar(1, 0u32)? as usize));
            let ports = |field| table.tables(field)?.into_iter().map(port).collect::<Result<_>>();
            Ok(SignatureDef { name: table.text(2)?, subgraph, inputs: ports(0)?, outputs: ports(1)? })
        };
        let signatures = root.tables(7)?.into_iter().map(signature).collect::<Result<_>>()?;
        Ok(Self { subgraphs, signatures })
    }
}

impl<'f> Subgraph<'f> {
    fn read(graph: Table<'f>, codes: &[Table<'f>], buffers: &[Table<'f>]) -> Result<Self> {
        let tensors = graph
            .tables(0)?
            .into_iter()
            .map(|tensor| Declaration::read(tensor, buffers))
            .collect::<Result<Vec<_>>>()?;
        let position = |index: i32| {
            usize::try_from(index).ok().filter(|&index| index < tensors.len()).ok_or(Damage::Layout)
        };
        let positions = |table: Table, field| {
            table.scalars(field)?.into_iter().map(position).collect::<Result<Vec<_>, _>>()
        };
        let all_names: Vec<_> = names::all().collect();
        let operator = |table: Table<'f>| -> Result<_> {
            let code = codes.get(table.scalar(0, 0u32)? as usize).ok_or(Damage::Layout)?;
            let number = code.scalar(3, 0i32)?.max(code.scalar(0, 0u8)?.into());
            let name = match all_names.get(number as usize) {
                Some(&"CUSTOM") => code.text(1)?.to_owned(),
                name => name.map_or_else(|| format!("operator {number}"), |&name| name.to_owned()),
            };
            let optional = |index| (index != -1).then(|| position(index)).transpose();
            Ok(Operator {
                name,
                is_custom: all_names.get(number as usize) == Some(&"CUSTOM"),
                inputs: table.scalars(1)?.into_iter().map(optional).collect::<Result<_, _>>()?,
                outputs: positions(table, 2)?,
                intermediates: positions(table, 8)?,
                options: table.table(4)?.or(table.table(12)?),
                custom_options: table.data(5, 9)?,
            })
        };
        let operators = graph.tables(3)?.into_iter().map(operator).collect::<Result<_>>()?;
        Ok(Self { inputs: positions(graph, 1)?, outputs: positions(graph, 2)?, operators, tensors })
    }

    pub fn all_named(&self, name: &str) -> Vec<usize> {
        (0..self.tensors.len()).filter(|&index| self.tensors[index].name == name).collect()
    }

    /// A tensor without a name is called by its index, as in `#12`.
    pub fn name_of(&self, tensor: usize) -> String {
        Some(self.tensors[tensor].name)
            .filter(|name| !name.is_empty())
            .map_or_else(|| format!("#{tensor}"), str::to_owned)
    }
}

const RESOURCE: u8 = 13;
const INT4: u8 = 17;

impl<'f> Declaration<'f> {
    fn read(table: Table<'f>, buffers: &[Table<'f>]) -> Result<Self> {
        let mut declaration = Self {
            name: table.text(3)?,
            shape: table.scalars::<i32>(0)?.into_iter().map(i64::from).collect(),
            signature: table.scalars(7)?,
            is_variable: table.flag(5)?,
            scales: Vec::new(),
            zero_points: Vec::new(),
            scale_axis: 0,
            element: table.scalar(1, 0)?,
            buffer: buffers.get(table.scalar(2, 0u32)? as usize).copied(),
            sparsity: table.table(6)?,
            obstacle: None,
        };
        if table.scalar(10, 0u32)? != 0 {
            declaration.obstacle = Some("data in another file is not supported");
        }
        if let Some(parameters) = table.table(4)? {
            declaration.scales = parameters.scalars::<f32>(2)?.into_iter().map(f64::from).collect();
            declaration.zero_points = parameters.scalars(3)?;
            declaration.scale_axis = parameters.scalar(6, 0i32)?.into();
            if parameters.table(5)?.is_some() {
                declaration.obstacle = Some("quantization by blocks is not supported");
            }
        }
        Ok(declaration)
    }

    pub fn element_type(&self) -> Result<ElementType> {
        use ElementType::*;
        Ok(match self.element {
            0 => F32,
            1 => F16,
            2 => I32,
            3 => U8,
            4 => I64,
            6 => Bool,
            7 => I16,
            9 | INT4 => I8,
            16 => U16,
            18 => BF16,
            5 => bail!("strings are not supported"),
            8 | 11 => bail!("complex numbers are supported only from RFFT2D to their parts or magnitudes"),
            RESOURCE => bail!("a variable's handle is not a tensor"),
            other => bail!("elements of type {other} are not supported"),
        })
    }

    pub fn is_int4(&self) -> bool {
        self.element == INT4
    }

    pub fn is_quantized(&self) -> bool {
        self.scales.iter().any(|&scale| scale != 0.0)
            && self.element_type().is_ok_and(ElementType::is_integer)
    }

    pub fn is_resource(&self) -> bool {
        self.element == RESOURCE
    }

    /// Whether it is quantized as no TOSA op computes: to 32 bits, or to 16 with a zero point.
    pub fn is_wide(&self) -> bool {
        let has_zero_point = self.zero_points.iter().any(|&zero| zero != 0);
        self.is_quantized()
            && self
                .element_type()
                .is_ok_and(|own| own == ElementType::I32 || own == ElementType::I16 && has_zero_point)
    }

    /// That of a tensor which a run computes, with LiteRT's rounding.
    pub fn quantization(&self) -> Result<Quantization> {
        let [scale] = self.scales[..] else { bail!("{:?} must have one scale", self.name) };
        let zero_point = i32::try_from(self.zero_points.first().copied().unwrap_or(0))?;
        Ok(Quantization::of_port(self.element_type()?, scale, zero_point)?
            .with_rounding(RoundingMode::DoubleRound))
    }

    /// None for a tensor that a run computes.
    pub fn constant(&self) -> Result<Option<Constant>> {
        if let Some(obstacle) = self.obstacle {
            bail!(obstacle);
        }
        let data = self.buffer.map(|buffer| buffer.data(0, 1)).transpose()?.unwrap_or_default();
        if data.is_empty() && self.sparsity.is_none() && !self.shape.contains(&0) {
            return Ok(None);
        }
        let mut bytes = data.to_vec();
        if let Some(sparsity) = self.sparsity {
            ensure!(!self.is_int4(), "sparse tensors of 4 bits are not supported");
            bytes =
                sparse::dense(sparsity, &self.shape, data, self.element_type()?.bits().div_ceil(8) as usize)?;
        }
        if self.element == INT4 {
            let count = self.shape.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize));
            bytes = data
                .iter()
                .flat_map(|&byte| [(byte << 4) as i8 >> 4, byte as i8 >> 4])
                .map(|integer| integer as u8)
                .take(count)
                .collect();
        }
        Ok(Some(Constant::from_bytes(self.element_type()?, &self.shape, bytes)?))
    }
}
