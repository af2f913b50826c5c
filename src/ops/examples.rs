//! What the example on each builder's page is made of.
//!
//! A row has its ops, their fields, and the type of the first result. `F32[2,3]` is an input, `F32[1]:0` a
//! constant, `[3,2]` a shape, and `+` joins a list. A `?` marks a field that a body has a default for.

melior_tosa_macros::examples!(
    "mlir/Dialect/Tosa/IR/TosaOps.td",
    r#"
abs ceil cos exp floor identity log reciprocal rsqrt sin: input_1=F32[2,3] -> tensor<2x3xf32>
erf sigmoid tanh: input=F32[2,3] -> tensor<2x3xf32>
bitwise_not clz: input_1=I32[2,3] -> tensor<2x3xi32>
logical_not: input_1=Bool[2,3] -> tensor<2x3xi1>
add sub pow maximum minimum: input_1=F32[2,1] input_2=F32[1,3] -> tensor<2x3xf32>
bitwise_and bitwise_or bitwise_xor intdiv: input_1=I32[2,3] input_2=I32[1,3] -> tensor<2x3xi32>
logical_left_shift logical_right_shift: input_1=I32[2,3] input_2=I32[1,1]:4 -> tensor<2x3xi32>
arithmetic_right_shift: input_1=I32[2,3] input_2=I32[1,1]:4 round=true -> tensor<2x3xi32>
logical_and logical_or logical_xor: input_1=Bool[2,3] input_2=Bool[1,3] -> tensor<2x3xi1>
equal greater greater_equal: input_1=F32[2,3] input_2=F32[1,1]:0 -> tensor<2x3xi1>
mul: input_1=I8[2,3] input_2=I8[2,3] shift?=I8[1]:0 -> tensor<2x3xi32>
negate: input_1=I8[2,3] input1_zp=I8[1]:-3 output_zp?=I8[1]:0 -> tensor<2x3xi8>
select: input_1=Bool[2,1] input_2=F32[2,3] input_3=F32[1,1]:0 -> tensor<2x3xf32>
clamp: input=F32[2,3] min_val=0 max_val=6 -> tensor<2x3xf32>
cast: input=F32[2,3] result_element_type=I32 -> tensor<2x3xi32>
table: input_1=I16[2,3] table=I16[513] -> tensor<2x3xi32>
rescale: input=I32[2,3] multiplier=I32[1]:1073741824 shift=I8[1]:38 input_zp?=I32[1]:0 output_zp=I8[1]:-3 scale32?=true rounding_mode?=RoundingMode::SingleRound per_channel?=false input_unsigned?=false output_unsigned?=false result_element_type=I8 -> tensor<2x3xi8>
apply_scale: value=I32[2,3] multiplier=I32[2,3] shift=I8[2,3] rounding_mode=RoundingMode::SingleRound -> tensor<2x3xi32>
reduce_max reduce_min reduce_product reduce_sum: input=F32[2,3] axis=1 -> tensor<2x1xf32>
reduce_all reduce_any: input=Bool[2,3] axis=0 -> tensor<1x3xi1>
argmax: input=F32[2,3] axis=1 -> tensor<2xi32>
conv2d: input=F32[1,5,5,2] weight=F32[4,3,3,2] bias=F32[4] input_zp?=F32[1]:0 weight_zp?=F32[1]:0 pad=[1,1,1,1] stride=[2,2] dilation?=[1,1] acc_type?=F32 -> tensor<1x3x3x4xf32>
conv3d: input=F32[1,3,5,5,2] weight=F32[4,1,3,3,2] bias=F32[4] input_zp?=F32[1]:0 weight_zp?=F32[1]:0 pad?=[0,0,0,0,0,0] stride?=[1,1,1] dilation=[1,2,2] acc_type?=F32 -> tensor<1x3x1x1x4xf32>
depthwise_conv2d: input=F32[1,5,5,2] weight=F32[3,3,2,3] bias=F32[6] input_zp?=F32[1]:0 weight_zp?=F32[1]:0 pad?=[0,0,0,0] stride?=[1,1] dilation?=[1,1] acc_type?=F32 -> tensor<1x3x3x6xf32>
transpose_conv2d: input=F32[1,5,5,2] weight=F32[4,3,3,2] bias=F32[4] input_zp?=F32[1]:0 weight_zp?=F32[1]:0 out_pad?=[0,0,0,0] stride=[2,2] acc_type?=F32 -> tensor<1x11x11x4xf32>
avg_pool2d: input=F32[1,5,5,2] input_zp?=F32[1]:0 output_zp?=F32[1]:0 kernel=[3,3] stride=[2,2] pad?=[0,0,0,0] acc_type?=F32 -> tensor<1x2x2x2xf32>
max_pool2d: input=F32[1,5,5,2] kernel=[3,3] stride=[2,2] pad?=[0,0,0,0] -> tensor<1x2x2x2xf32>
matmul: a=I8[2,3,8] b=I8[2,8,5] a_zp=I8[1]:-3 b_zp?=I8[1]:0 -> tensor<2x3x5xi32>
fft2d: input_real=F32[2,4,8] input_imag=F32[2,4,8] inverse=false -> tensor<2x4x8xf32>
rfft2d: input_real=F32[2,4,8] -> tensor<2x4x5xf32>
concat: input_1=F32[2,3]+F32[1,3] axis=0 -> tensor<3x3xf32>
pad: input_1=F32[2,3] padding=[1,0,0,2] pad_const=F32[1]:9 -> tensor<3x5xf32>
reshape: input_1=F32[2,3] shape=[3,2] -> tensor<3x2xf32>
reverse: input_1=F32[2,3] axis=1 -> tensor<2x3xf32>
slice: input_1=F32[2,3] start=[0,1] size=[1,2] -> tensor<1x2xf32>
tile: input_1=F32[2,3] multiples=[2,1] -> tensor<4x3xf32>
transpose: input_1=F32[2,3] perms=&[1,0] -> tensor<3x2xf32>
resize: input=F32[1,5,5,2] scale=[2,1,2,1] offset?=[0,0] border=[1,1] mode=ResizeMode::Bilinear -> tensor<1x10x10x2xf32>
gather: values=F32[2,4,8] indices=I32[2,3] -> tensor<2x3x8xf32>
scatter: values_in=F32[2,4,8] indices=I32[2,3] input=F32[2,3,8] -> tensor<2x4x8xf32>
const: values=&Constant::new(&[2],&[0.5f32,2.0])? -> tensor<2xf32>
const_shape: values=&[3,2] -> !tosa.shape<2>
dim: input_1=F32[2,3] axis=1 -> !tosa.shape<1>
add_shape sub_shape mul_shape div_ceil_shape div_floor_shape mod_shape max_shape min_shape: input_1=[6,4] input_2=[3,2] -> !tosa.shape<2>
exp2_shape log2_ceil_shape log2_floor_shape: input=[3,2] -> !tosa.shape<2>
concat_shape: input=[3,2]+[5] -> !tosa.shape<3>
slice_shape: input=[4,3,2] start=I32[1]:1 size=I32[1]:2 -> !tosa.shape<2>
cast_from_block_scaled: input_data=F8E4M3[1,4,64] input_scale=F8E8M0[1,4,2] block_size=BlockSize::BlockSize32 result_element_type=F32 -> tensor<1x4x64xf32>
cast_to_block_scaled: input_data=F32[1,4,64] block_size=BlockSize::BlockSize32 result_element_type=F8E4M3 -> tensor<1x4x64xf8E4M3FN>
matmul_t_block_scaled: a_data=F8E4M3[1,4,64] a_scale=F8E8M0[1,4,2] b_data=F8E4M3[1,4,64] b_scale=F8E8M0[1,4,2] block_size=BlockSize::BlockSize32 -> tensor<1x4x4xf32>
cond_if: condition=Bool[] input_list=F32[2,3] then_graph=arguments else_graph=arguments -> tensor<2x3xf32>
while_loop: input_list=F32[2,3] cond_graph=false body_graph=arguments -> tensor<2x3xf32>
yield: inputs=F32[2,3]
variable: sym_name="state" var_shape=&[2,3] type=F32
variable_read: name="state" output_1?=F32[2,3] -> tensor<2x3xf32>
variable_write: name="state" input_1=F32[2,3]
custom: operator_name="fused" domain_name="example" implementation_attrs="" input_list=F32[2,3] output_list=I32[2] -> tensor<2xi32>
"#
);
