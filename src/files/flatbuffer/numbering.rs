//! The numbers that the format gives to ops, types, cases and fields.

use crate::ElementType;
use crate::mlir::cache::Key;

/// Each op in the order of its number, from 1, with its attributes and regions in the order of their fields.
const OPERATIONS: &str = "
    argmax:axis,nan_mode  avg_pool2d:kernel,stride,pad,acc_type
    conv2d:pad,stride,dilation,local_bound,acc_type  conv3d:pad,stride,dilation,local_bound,acc_type
    depthwise_conv2d:pad,stride,dilation,local_bound,acc_type  fft2d:inverse,local_bound  matmul
    max_pool2d:kernel,stride,pad,nan_mode  rfft2d:local_bound
    transpose_conv2d:out_pad,stride,local_bound,acc_type  clamp:min_val,max_val,nan_mode  erf  sigmoid  tanh
    add  arithmetic_right_shift:round  bitwise_and  bitwise_or  bitwise_xor  intdiv  logical_and
    logical_left_shift  logical_right_shift  logical_or  logical_xor  maximum:nan_mode  minimum:nan_mode
    mul  pow  sub  table  abs  bitwise_not  ceil  clz  cos  exp  floor  log  logical_not  negate  reciprocal
    rsqrt  sin  select  equal  greater  greater_equal  reduce_all:axis  reduce_any:axis
    reduce_max:axis,nan_mode  reduce_min:axis,nan_mode  reduce_product:axis  reduce_sum:axis  concat:axis
    pad  reshape  reverse:axis  slice  tile  transpose:perms  gather  scatter  resize:mode  cast
    rescale:scale32,rounding_mode,per_channel,input_unsigned,output_unsigned  const  identity
    custom:operator_name,domain_name,implementation_attrs  cond_if:then_graph,else_graph
    while_loop:cond_graph,body_graph  variable  variable_write  variable_read  const_shape
    matmul_t_block_scaled:block_size  cast_from_block_scaled:block_size  cast_to_block_scaled:block_size
    dim:axis  concat_shape  add_shape  sub_shape  mul_shape  slice_shape  exp2_shape  log2_ceil_shape
    log2_floor_shape  max_shape  min_shape  mod_shape  div_ceil_shape  div_floor_shape";

/// The last op of TOSA 1.0.
pub const CONST_SHAPE: u32 = 75;

#[derive(Clone, Copy)]
pub struct Layout {
    pub number: u32,
    /// Without `tosa.`.
    pub name: &'static str,
    fields: &'static str,
}

impl Layout {
    pub fn all() -> impl Iterator<Item = Self> {
        (1..).zip(OPERATIONS.split_whitespace()).map(|(number, entry)| {
            let (name, fields) = entry.split_once(':').unwrap_or((entry, ""));
            Self { number, name, fields }
        })
    }

    pub fn fields(self) -> impl Iterator<Item = (u16, &'static str)> {
        (0..).zip(self.fields.split_terminator(','))
    }
}

/// The element type of a tensor that is really a shape.
pub const SHAPE_ELEMENT: u32 = 10;

/// With whether TOSA 1.0 has it.
pub const ELEMENTS: [(u32, ElementType, bool); 17] = {
    use ElementType::*;
    [
        (1, Bool, true),
        (2, I4, true),
        (3, I8, true),
        (4, I16, true),
        (5, I32, true),
        (6, I48, true),
        (7, F32, true),
        (8, F16, true),
        (9, BF16, true),
        (11, F8E4M3, true),
        (12, F8E5M2, true),
        (13, F6E2M3, false),
        (14, F6E3M2, false),
        (15, F4E2M1, false),
        (16, F8E8M0, false),
        (17, I64, false),
        (18, MxInt8, false),
    ]
};

/// The number of a case of any of the enums. An attribute that is left out has the first.
pub fn case_number(case: Option<Key>) -> u32 {
    let keyword =
        case.and_then(|case| case.text.rsplit_once('<')).map(|(_, rest)| rest.trim_end_matches('>'));
    match keyword {
        Some("BILINEAR" | "IGNORE" | "INEXACT_ROUND") => 2,
        Some("DOUBLE_ROUND") => 3,
        Some("BLOCK_SIZE_32") => 32,
        _ => 1,
    }
}

macro_rules! fields {
    ($($table:ident { $($name:ident = $number:literal),* })*) => {$(
        pub mod $table {
            $(pub const $name: u16 = $number;)*
        }
    )*};
}

fields! {
    graph { VERSION = 0, REGIONS = 1 }
    version { MAJOR = 0, MINOR = 1, PATCH = 2, IS_DRAFT = 3 }
    region { NAME = 0, BLOCKS = 1 }
    block { NAME = 0, OPERATORS = 1, TENSORS = 2, INPUTS = 3, OUTPUTS = 4, SHAPES = 5 }
    operator { NUMBER = 0, ATTRIBUTE_KIND = 1, ATTRIBUTES = 2, INPUTS = 3, OUTPUTS = 4, LOCATION = 5 }
    location { TEXT = 0 }
    tensor { NAME = 0, SHAPE = 1, ELEMENT = 2, DATA = 3, IS_VARIABLE = 4, IS_UNRANKED = 5, VARIABLE_NAME = 6, OFFSET = 7, SCALE_ELEMENT = 9 }
    shape { NAME = 0, RANK = 1, DATA = 2 }
    cast { INPUT_UNSIGNED = 0 }
}
