// One valid use of every op.
tosa.variable @state = dense<0.0> : tensor<2x3xf32>
func.func @main(
    %x2x3xf32: tensor<2x3xf32>,
    %x2x3xi32: tensor<2x3xi32>,
    %x2x3xi1: tensor<2x3xi1>,
    %x1x3xf32: tensor<1x3xf32>,
    %x2x3xi8: tensor<2x3xi8>,
    %x256xi8: tensor<256xi8>,
    %x2x4x8xf32: tensor<2x4x8xf32>,
    %x2x3x8xf32: tensor<2x3x8xf32>,
    %x1x5x5x2xf32: tensor<1x5x5x2xf32>,
    %xi1: tensor<i1>,
    %x4x3x3x2xf32: tensor<4x3x3x2xf32>,
    %x4xf32: tensor<4xf32>,
    %x1x3x5x5x2xf32: tensor<1x3x5x5x2xf32>,
    %x4x1x3x3x2xf32: tensor<4x1x3x3x2xf32>,
    %x3x3x2x2xf32: tensor<3x3x2x2xf32>,
    %x2x8x5xf32: tensor<2x8x5xf32>,
    %x1x4x64xf8E4M3FN: tensor<1x4x64xf8E4M3FN>,
    %x1x4x2xf8E8M0FNU: tensor<1x4x2xf8E8M0FNU>,
    %x1x4x64xf32: tensor<1x4x64xf32>) {
  %const = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %zero8 = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %one32 = "tosa.const"() {values = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %shift = "tosa.const"() {values = dense<30> : tensor<1xi8>} : () -> tensor<1xi8>
  %sizes = "tosa.const_shape"() {values = dense<[3, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %ones = "tosa.const_shape"() {values = dense<[1, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %zeros = "tosa.const_shape"() {values = dense<[0, 0]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %scale = "tosa.const_shape"() {values = dense<[2, 1, 2, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %abs = "tosa.abs"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %ceil = "tosa.ceil"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %cos = "tosa.cos"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %erf = "tosa.erf"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %exp = "tosa.exp"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %floor = "tosa.floor"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %identity = "tosa.identity"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %log = "tosa.log"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %reciprocal = "tosa.reciprocal"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %rsqrt = "tosa.rsqrt"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %sigmoid = "tosa.sigmoid"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %sin = "tosa.sin"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %tanh = "tosa.tanh"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %bitwise_not = "tosa.bitwise_not"(%x2x3xi32) : (tensor<2x3xi32>) -> tensor<2x3xi32>
  %clz = "tosa.clz"(%x2x3xi32) : (tensor<2x3xi32>) -> tensor<2x3xi32>
  %logical_not = "tosa.logical_not"(%x2x3xi1) : (tensor<2x3xi1>) -> tensor<2x3xi1>
  %add = "tosa.add"(%x2x3xf32, %x1x3xf32) : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %sub = "tosa.sub"(%x2x3xf32, %x1x3xf32) : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %pow = "tosa.pow"(%x2x3xf32, %x1x3xf32) : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %maximum = "tosa.maximum"(%x2x3xf32, %x1x3xf32) : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %minimum = "tosa.minimum"(%x2x3xf32, %x1x3xf32) : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  %bitwise_and = "tosa.bitwise_and"(%x2x3xi32, %x2x3xi32) : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %bitwise_or = "tosa.bitwise_or"(%x2x3xi32, %x2x3xi32) : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %bitwise_xor = "tosa.bitwise_xor"(%x2x3xi32, %x2x3xi32) : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %logical_left_shift = "tosa.logical_left_shift"(%x2x3xi32, %x2x3xi32) : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %logical_right_shift = "tosa.logical_right_shift"(%x2x3xi32, %x2x3xi32) : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %intdiv = "tosa.intdiv"(%x2x3xi32, %x2x3xi32) : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %logical_and = "tosa.logical_and"(%x2x3xi1, %x2x3xi1) : (tensor<2x3xi1>, tensor<2x3xi1>) -> tensor<2x3xi1>
  %logical_or = "tosa.logical_or"(%x2x3xi1, %x2x3xi1) : (tensor<2x3xi1>, tensor<2x3xi1>) -> tensor<2x3xi1>
  %logical_xor = "tosa.logical_xor"(%x2x3xi1, %x2x3xi1) : (tensor<2x3xi1>, tensor<2x3xi1>) -> tensor<2x3xi1>
  %equal = "tosa.equal"(%x2x3xf32, %x2x3xf32) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  %greater = "tosa.greater"(%x2x3xf32, %x2x3xf32) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  %greater_equal = "tosa.greater_equal"(%x2x3xf32, %x2x3xf32) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
  %arithmetic_right_shift = "tosa.arithmetic_right_shift"(%x2x3xi32, %x2x3xi32) {round = true} : (tensor<2x3xi32>, tensor<2x3xi32>) -> tensor<2x3xi32>
  %select = "tosa.select"(%x2x3xi1, %x2x3xf32, %x2x3xf32) : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %cast = "tosa.cast"(%x2x3xf32) : (tensor<2x3xf32>) -> tensor<2x3xi32>
  %reduce_max = "tosa.reduce_max"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  %reduce_min = "tosa.reduce_min"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  %reduce_sum = "tosa.reduce_sum"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  %reduce_product = "tosa.reduce_product"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x1xf32>
  %reduce_all = "tosa.reduce_all"(%x2x3xi1) {axis = 0 : i32} : (tensor<2x3xi1>) -> tensor<1x3xi1>
  %reduce_any = "tosa.reduce_any"(%x2x3xi1) {axis = 0 : i32} : (tensor<2x3xi1>) -> tensor<1x3xi1>
  %argmax = "tosa.argmax"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2xi32>
  %concat = "tosa.concat"(%x2x3xf32, %x1x3xf32) {axis = 0 : i32} : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<3x3xf32>
  %reverse = "tosa.reverse"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %table = "tosa.table"(%x2x3xi8, %x256xi8) : (tensor<2x3xi8>, tensor<256xi8>) -> tensor<2x3xi8>
  %gather = "tosa.gather"(%x2x4x8xf32, %x2x3xi32) : (tensor<2x4x8xf32>, tensor<2x3xi32>) -> tensor<2x3x8xf32>
  %scatter = "tosa.scatter"(%x2x4x8xf32, %x2x3xi32, %x2x3x8xf32) : (tensor<2x4x8xf32>, tensor<2x3xi32>, tensor<2x3x8xf32>) -> tensor<2x4x8xf32>
  %fft2d:2 = "tosa.fft2d"(%x2x4x8xf32, %x2x4x8xf32) {inverse = false} : (tensor<2x4x8xf32>, tensor<2x4x8xf32>) -> (tensor<2x4x8xf32>, tensor<2x4x8xf32>)
  %rfft2d:2 = "tosa.rfft2d"(%x2x4x8xf32) : (tensor<2x4x8xf32>) -> (tensor<2x4x5xf32>, tensor<2x4x5xf32>)
  %max_pool2d = "tosa.max_pool2d"(%x1x5x5x2xf32) {kernel = array<i64: 3, 3>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x5x5x2xf32>) -> tensor<1x2x2x2xf32>
  %custom:2 = "tosa.custom"(%x2x3xf32) {operator_name = "a \"b\"", domain_name = "test", implementation_attrs = ""} : (tensor<2x3xf32>) -> (tensor<2x3xi32>, tensor<2x3xi1>)
  %cond_if = "tosa.cond_if"(%xi1, %x2x3xf32) ({
  ^bb0(%a: tensor<2x3xf32>):
    tosa.yield %a : tensor<2x3xf32>
  }, {
  ^bb0(%a: tensor<2x3xf32>):
    tosa.yield %a : tensor<2x3xf32>
  }) : (tensor<i1>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %while_loop = "tosa.while_loop"(%x2x3xf32) ({
  ^bb0(%a: tensor<2x3xf32>):
    %stop = "tosa.const"() {values = dense<false> : tensor<i1>} : () -> tensor<i1>
    tosa.yield %stop : tensor<i1>
  }, {
  ^bb0(%a: tensor<2x3xf32>):
    tosa.yield %a : tensor<2x3xf32>
  }) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %conv2d = "tosa.conv2d"(%x1x5x5x2xf32, %x4x3x3x2xf32, %x4xf32, %const, %const) {pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 2>, dilation = array<i64: 1, 1>, acc_type = f32} : (tensor<1x5x5x2xf32>, tensor<4x3x3x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x3x4xf32>
  %conv3d = "tosa.conv3d"(%x1x3x5x5x2xf32, %x4x1x3x3x2xf32, %x4xf32, %const, %const) {pad = array<i64: 0, 0, 0, 0, 0, 0>, stride = array<i64: 1, 1, 1>, dilation = array<i64: 1, 2, 2>, acc_type = f32} : (tensor<1x3x5x5x2xf32>, tensor<4x1x3x3x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x1x1x4xf32>
  %depthwise_conv2d = "tosa.depthwise_conv2d"(%x1x5x5x2xf32, %x3x3x2x2xf32, %x4xf32, %const, %const) {pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, acc_type = f32, local_bound = true} : (tensor<1x5x5x2xf32>, tensor<3x3x2x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x3x4xf32>
  %transpose_conv2d = "tosa.transpose_conv2d"(%x1x5x5x2xf32, %x4x3x3x2xf32, %x4xf32, %const, %const) {out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>, acc_type = f32} : (tensor<1x5x5x2xf32>, tensor<4x3x3x2xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x11x11x4xf32>
  %avg_pool2d = "tosa.avg_pool2d"(%x1x5x5x2xf32, %const, %const) {kernel = array<i64: 3, 3>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, acc_type = f32} : (tensor<1x5x5x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x2xf32>
  %matmul = "tosa.matmul"(%x2x3x8xf32, %x2x8x5xf32, %const, %const) : (tensor<2x3x8xf32>, tensor<2x8x5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3x5xf32>
  %negate = "tosa.negate"(%x2x3xf32, %const, %const) : (tensor<2x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3xf32>
  %add_shape = "tosa.add_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %sub_shape = "tosa.sub_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %mul_shape = "tosa.mul_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %max_shape = "tosa.max_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %min_shape = "tosa.min_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %mod_shape = "tosa.mod_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %div_floor_shape = "tosa.div_floor_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %div_ceil_shape = "tosa.div_ceil_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<2>
  %exp2_shape = "tosa.exp2_shape"(%sizes) : (!tosa.shape<2>) -> !tosa.shape<2>
  %log2_ceil_shape = "tosa.log2_ceil_shape"(%sizes) : (!tosa.shape<2>) -> !tosa.shape<2>
  %log2_floor_shape = "tosa.log2_floor_shape"(%sizes) : (!tosa.shape<2>) -> !tosa.shape<2>
  %concat_shape = "tosa.concat_shape"(%sizes, %ones) : (!tosa.shape<2>, !tosa.shape<2>) -> !tosa.shape<4>
  %slice_shape = "tosa.slice_shape"(%scale, %one32, %one32) : (!tosa.shape<4>, tensor<1xi32>, tensor<1xi32>) -> !tosa.shape<1>
  %dim = "tosa.dim"(%x2x3xf32) {axis = 1 : i32} : (tensor<2x3xf32>) -> !tosa.shape<1>
  %clamp = "tosa.clamp"(%x2x3xf32) {min_val = 0.0 : f32, max_val = 6.0 : f32, nan_mode = #tosa.nan_mode<IGNORE>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %mul = "tosa.mul"(%x2x3xf32, %x2x3xf32, %zero8) : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<1xi8>) -> tensor<2x3xf32>
  %pad = "tosa.pad"(%x2x3xf32, %scale, %const) : (tensor<2x3xf32>, !tosa.shape<4>, tensor<1xf32>) -> tensor<5x6xf32>
  %reshape = "tosa.reshape"(%x2x3xf32, %sizes) : (tensor<2x3xf32>, !tosa.shape<2>) -> tensor<3x2xf32>
  %slice = "tosa.slice"(%x2x3xf32, %zeros, %ones) : (tensor<2x3xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x1xf32>
  %tile = "tosa.tile"(%x2x3xf32, %add_shape) : (tensor<2x3xf32>, !tosa.shape<2>) -> tensor<8x9xf32>
  %transpose = "tosa.transpose"(%x2x3xf32) {perms = array<i32: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %resize = "tosa.resize"(%x1x5x5x2xf32, %scale, %zeros, %ones) {mode = #tosa.resize_mode<BILINEAR>} : (tensor<1x5x5x2xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x10x10x2xf32>
  %rescale = "tosa.rescale"(%x2x3xi8, %one32, %shift, %zero8, %zero8) {rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>, scale32 = true, per_channel = false, input_unsigned = false, output_unsigned = false} : (tensor<2x3xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x3xi8>
  %apply_scale = "tosa.apply_scale"(%x2x3xi32, %x2x3xi32, %x2x3xi8) {rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>} : (tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3xi8>) -> tensor<2x3xi32>
  %cast_from_block_scaled = "tosa.cast_from_block_scaled"(%x1x4x64xf8E4M3FN, %x1x4x2xf8E8M0FNU) {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (tensor<1x4x64xf8E4M3FN>, tensor<1x4x2xf8E8M0FNU>) -> tensor<1x4x64xf32>
  %cast_to_block_scaled:2 = "tosa.cast_to_block_scaled"(%x1x4x64xf32) {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (tensor<1x4x64xf32>) -> (tensor<1x4x64xf8E4M3FN>, tensor<1x4x2xf8E8M0FNU>)
  %matmul_t_block_scaled = "tosa.matmul_t_block_scaled"(%x1x4x64xf8E4M3FN, %x1x4x2xf8E8M0FNU, %x1x4x64xf8E4M3FN, %x1x4x2xf8E8M0FNU) {block_size = #tosa.block_size<BLOCK_SIZE_32>} : (tensor<1x4x64xf8E4M3FN>, tensor<1x4x2xf8E8M0FNU>, tensor<1x4x64xf8E4M3FN>, tensor<1x4x2xf8E8M0FNU>) -> tensor<1x4x4xf32>
  %variable_read = "tosa.variable_read"() {name = "state"} : () -> tensor<2x3xf32>
  "tosa.variable_write"(%x2x3xf32) {name = "state"} : (tensor<2x3xf32>) -> ()
  return
}
