//! Every call of the tensor layer, with arguments that it usually takes.

use melior_tosa::tensor::*;
use melior_tosa::{Constant, ElementType, Result};

use super::ELEMENTS;
use super::arguments::Arguments;

pub type Call = for<'c> fn(&Arguments<'c>) -> Result<Vec<Tensor<'c>>>;

/// Rows of `name => expression`, which gives a tensor or several.
macro_rules! calls {
    ($a:ident; $($name:ident => $result:expr;)*) => {
        [$((stringify!($name), (|$a| $result.map(Results::into_tensors)) as Call)),*]
    };
}

trait Results<'c> {
    fn into_tensors(self) -> Vec<Tensor<'c>>;
}

impl<'c> Results<'c> for Tensor<'c> {
    fn into_tensors(self) -> Vec<Tensor<'c>> {
        vec![self]
    }
}

impl<'c> Results<'c> for Vec<Tensor<'c>> {
    fn into_tensors(self) -> Vec<Tensor<'c>> {
        self
    }
}

macro_rules! unary {
    ($($name:ident)*) => { calls!(a; $($name => a.any(&[400]).$name();)*) };
}

/// Each value of a column meets each of a row.
macro_rules! binary {
    ($($name:ident)*) => { calls!(a; $($name => a.any(&[48, 1]).$name(&a.any(&[48]));)*) };
}

macro_rules! windowed {
    ($a:ident, $builder:expr) => {
        $builder
            .pads(&$a.ints(&[1, 0, 1, 1]))
            .strides(&$a.ints(&[2, 1]))
            .dilations(&$a.ints(&[1, $a.pick(&[1, 2])]))
    };
}

const IMAGE: [i64; 4] = [1, 2, 4, 5];

pub fn all() -> Vec<(&'static str, Call)> {
    [&elementwise()[..], &moves(), &indexing(), &reductions(), &products(), &sampling(), &bodies()].concat()
}

fn elementwise() -> Vec<(&'static str, Call)> {
    let plain = unary!(
        abs neg sign ceil floor round exp log sqrt rsqrt reciprocal erf sin cos tan asin acos atan sinh cosh tanh
        asinh acosh atanh log1p expm1 is_nan is_infinite not relu gelu gelu_tanh sigmoid hard_swish softplus
        softsign mish
    );
    let pairs = binary!(
        add sub mul pow maximum minimum shift_left shift_right equal less less_or_equal greater greater_or_equal
        and or xor prelu
    );
    let others = calls! { a;
        div => a.any(&[48, 1]).div(a.divisors(&[48]));
        fmod => a.any(&[48, 1]).fmod(a.divisors(&[48]));
        modulo => a.any(&[48, 1]).modulo(a.divisors(&[48]));
        pow => [0.0, 0.5, 1.0, 2.0, 3.0, -1.0].iter().map(|&power| a.any(&[99]).pow(a.float(power))).collect::<Result<Vec<_>>>();
        cast => ELEMENTS.iter().map(|&to| a.any(&[200]).cast(to)).collect::<Result<Vec<_>>>();
        bit_cast => a.any(&[99]).bit_cast(a.pick(&[ElementType::I8, ElementType::U8]));
        clamp => a.any(&[99]).clamp(a.float(-3.5), a.float(300.0));
        select => a.any_of(ElementType::Bool, &[9, 1]).select(&a.any(&[9]), a.any(&[9, 9]));
        leaky_relu => a.any(&[99]).leaky_relu(a.float(0.1));
        thresholded_relu => a.any(&[99]).thresholded_relu(a.float(1.0));
        hard_sigmoid => a.any(&[99]).hard_sigmoid(a.float(0.2), a.float(0.5));
        elu => a.any(&[99]).elu(a.float(1.5));
        selu => a.any(&[99]).selu(a.float(1.5), a.float(1.1));
        celu => a.any(&[99]).celu(a.float(2.0));
        swish => a.any(&[99]).swish(a.float(1.0));
        shrink => a.any(&[99]).shrink(a.float(0.5), a.float(2.0));
        quantize => {
            let zero = a.any_of(a.pick(&[ElementType::I8, ElementType::U8, ElementType::I16]), &[3, 20]);
            let (x, scale) = (a.terms(&[3, 40]), a.within(&[3, 20], 0.001, 0.1));
            x.quantize().scale(&scale).zero_point(&zero).axis(a.int(1)).block_size(a.count(2)).call()
        };
        dequantize => {
            let scale = a.any_of(ElementType::F32, &[3]);
            a.any(&[3, 30]).dequantize().scale(&scale).zero_point(&a.any(&[3])).axis(a.int(0)).call()
        };
        quantize_dynamically => a.terms(&[99]).quantize_dynamically().map(|all| <[_; 3]>::from(all).to_vec());
        rescale => {
            let scales = [a.float(0.3), a.float(1e-7), a.float(900.0)].map(f64::from);
            let to = a.pick(&[ElementType::I8, ElementType::U8, ElementType::I16]);
            a.any(&[3, 30]).rescale().scale(&scales).axis(a.int(0)).output_type(to).call()
        };
        table => a.any(&[99]).table(&a.within(&[if a.element == ElementType::I8 { 256 } else { 513 }], -99.0, 99.0));
    };
    [&plain[..], &pairs, &others].concat()
}

fn moves() -> Vec<(&'static str, Call)> {
    const PAD_MODES: [PadMode; 4] = [PadMode::Constant, PadMode::Edge, PadMode::Reflect, PadMode::Wrap];
    const BLOCK_MODES: [DepthToSpaceMode; 2] = [DepthToSpaceMode::Dcr, DepthToSpaceMode::Crd];
    let all = calls! { a;
        reshape => a.any(&[2, 6]).reshape(&a.ints(&[0, -1, 2]));
        reshape_to => a.any(&[2, 6]).reshape_to(&a.sizes(&[3, -1]));
        flatten => a.any(&IMAGE).flatten(a.int(2));
        transpose => a.any(&IMAGE).transpose(&a.ints(&[3, 0, 2, 1]));
        squeeze => a.any(&IMAGE).squeeze(&a.ints(&[0]));
        unsqueeze => a.any(&[2, 3]).unsqueeze(&a.ints(&[0, -1]));
        stack => Tensor::stack(&[a.any(&[2, 3]), a.any(&[2, 3])], a.int(1));
        flip => a.any(&[2, 3]).flip(&a.ints(&[1, 0]));
        full => a.graph.full(a.pick(&ELEMENTS), &[a.int(2).into(), 3.into()], a.int(1));
        concat => Tensor::concat(&[&a.any(&[2, 3]), &a.any(&[2, 1])], a.int(1));
        split => a.any(&[2, 5]).split(a.int(1), &a.ints(&[2, 3]));
        split_by => a.any(&[2, 5]).split_by(a.int(1), &a.sizes(&[4, 1]));
        split_evenly => a.any(&[2, 5]).split_evenly(a.int(1), a.count(2));
        slice => a.any(&[5, 6]).slice().starts(&a.ints(&[1, -1])).ends(&a.ints(&[9, 0])).steps(&a.ints(&[2, -2])).call();
        slice_by => a.any(&[5, 6]).slice_by().starts(&a.sizes(&[1])).ends(&a.sizes(&[-1])).axes(&a.ints(&[1])).call();
        narrow => a.any(&[5, 6]).narrow(a.int(1), a.int(2), a.int(3));
        tile => a.any(&[2, 3]).tile(&a.ints(&[2, 3]));
        tile_by => a.any(&[2, 3]).tile_by(&a.sizes(&[1, 2]));
        expand => a.any(&[2, 1]).expand(&a.ints(&[2, 1, 3]));
        expand_to => a.any(&[2, 1]).expand_to(&a.sizes(&[2, 4]));
        pad => a.any(&[3, 4]).pad().pads(&a.ints(&[1, -1, 2, 3])).mode(a.pick(&PAD_MODES)).call();
        pad_by => a.any(&[3, 4]).pad_by().pads(&a.sizes(&[1, 2])).axes(&a.ints(&[1])).constant_value(&a.any(&[])).call();
        depth_to_space => a.any(&[1, 8, 2, 3]).depth_to_space(a.count(2), a.pick(&BLOCK_MODES));
        space_to_depth => a.any(&[1, 2, 2, 4]).space_to_depth(a.count(2), a.pick(&BLOCK_MODES));
        frames => a.any(&[2, 9]).frames(a.int(1), a.count(4), a.count(2));
        range => a.graph.range(a.int(1), a.int(9), a.int(2) as i32);
    };
    all.to_vec()
}

fn indexing() -> Vec<(&'static str, Call)> {
    const COMBINATIONS: [Reduction; 4] =
        [Reduction::Sum, Reduction::Product, Reduction::Max, Reduction::Mean];
    let all = calls! { a;
        gather => a.any(&[3, 4]).gather(&a.indices(&[2, 2], -4..4), a.int(1));
        gather_elements => a.any(&[3, 4]).gather_elements(&a.indices(&[3, 2], -4..4), a.int(1));
        gather_nd => a.any(&[2, 3, 4]).gather_nd(&a.indices(&[2, 5, 1], -3..3), a.count(1));
        scatter_elements => {
            let (x, indices, updates) = (a.terms(&[3, 4]), a.indices(&[3, 5], -4..4), a.terms(&[3, 5]));
            x.scatter_elements().indices(&indices).updates(&updates).axis(a.int(1)).reduction(a.pick(&COMBINATIONS)).call()
        };
        scatter_nd => a.any(&[3, 4]).scatter_nd().indices(&a.indices(&[1, 1], -3..3)).updates(&a.any(&[1, 4])).call();
        one_hot => a.indices(&[9], -6..6).one_hot(a.int(4), a.int(0));
        triu => a.any(&[3, 4]).triu(a.int(1) as i32);
        tril => a.any(&[3, 4]).tril(a.int(-1) as i32);
        reverse_sequence => a.any(&[4, 3]).reverse_sequence(&a.indices(&[3], 1..5), a.int(0), a.int(1));
        top_k => a.terms(&[3, 9]).top_k(a.int(4)).axis(a.int(1)).largest(a.flag()).call().map(|best| vec![best.values, best.positions]);
    };
    all.to_vec()
}

fn reductions() -> Vec<(&'static str, Call)> {
    use Reduction::*;
    let all = calls! { a;
        reduce_sum => a.terms(&[9, 7]).reduce_sum().axes(&a.ints(&[1])).keepdims(a.flag()).call();
        reduce_mean => a.terms(&[9, 7]).reduce_mean().axes(&a.ints(&[1])).call();
        reduce_prod => a.terms(&[9, 5]).reduce_prod().axes(&a.ints(&[1])).call();
        reduce_max => a.any(&[40, 3]).reduce_max().axes(&a.ints(&[1])).call();
        reduce_min => a.any(&[40, 3]).reduce_min().axes(&a.ints(&[1])).call();
        reduce => {
            let reduce = |&kind| a.within(&[9, 4], 1.0, 9.0).reduce(kind).axes(&a.ints(&[1])).call();
            [L1, L2, SumSquare, LogSum, LogSumExp].iter().map(reduce).collect::<Result<Vec<_>>>()
        };
        accumulate => {
            let builder = a.terms(&[3, 7]);
            builder.accumulate(a.pick(&[Sum, Product, Max, Min])).axis(a.int(1)).exclusive(a.flag()).reverse(a.flag()).call()
        };
        argmax => a.any(&[30, 4]).argmax().axis(a.int(1)).select_last_index(a.flag()).call();
        argmin => a.any(&[30, 4]).argmin().axis(a.int(1)).keepdims(a.flag()).call();
        hardmax => a.any(&[30, 4]).hardmax(a.int(1));
        softmax => a.any(&[60, 3]).softmax(a.int(1));
        log_softmax => a.terms(&[60, 3]).log_softmax(a.int(1));
        normalize => a.terms(&[9, 4]).normalize(a.int(1), a.pick(&[L1, L2]));
        batch_norm => {
            let (x, [scale, bias, mean]) = (a.terms(&IMAGE), [(); 3].map(|()| a.terms(&[2])));
            x.batch_norm().scale(&scale).bias(&bias).mean(&mean).variance(&a.within(&[2], 0.5, 2.0)).epsilon(a.float(1e-3)).call()
        };
        instance_norm => a.terms(&IMAGE).instance_norm().scale(&a.terms(&[2])).bias(&a.terms(&[2])).call();
        group_norm => a.terms(&[1, 4, 5]).group_norm().groups(a.count(2)).scale(&a.terms(&[4])).bias(&a.terms(&[4])).call();
        layer_norm => a.terms(&[3, 8]).layer_norm().scale(&a.terms(&[8])).bias(&a.terms(&[8])).axis(a.int(1)).call();
        layer_norm => a.terms(&[3, 2, 8]).layer_norm().scale(&a.terms(&[8, 3])).axes(&a.ints(&[2, 0])).call();
        max_pool => a.any(&IMAGE).max_pool().kernel_shape(&[2, 2]).layout(Layout::ChannelsLast).call();
        layer_norm_statistics => a.terms(&[3, 8]).layer_norm_statistics(a.int(1), a.float(1e-5)).map(|(mean, inverse)| vec![mean, inverse]);
        rms_norm => a.terms(&[3, 8]).rms_norm().scale(&a.terms(&[8])).axis(a.int(1)).call();
        local_response_norm => a.terms(&[1, 5, 2, 2]).local_response_norm().size(a.count(3)).beta(a.float(0.75)).call();
        max_pool => windowed!(a, a.any(&IMAGE).max_pool().kernel_shape(&a.counts(&[2, 2]))).ceil_mode(a.flag()).call();
        max_pool_indices => windowed!(a, a.terms(&IMAGE).max_pool_indices().kernel_shape(&a.counts(&[2, 2]))).column_major(a.flag()).call();
        avg_pool => windowed!(a, a.terms(&IMAGE).avg_pool().kernel_shape(&a.counts(&[2, 2]))).count_include_pad(a.flag()).call();
        lp_pool => windowed!(a, a.terms(&IMAGE).lp_pool().kernel_shape(&a.counts(&[2, 2]))).p(a.float(3.0)).call();
        global_max_pool => a.any(&[1, 20, 2]).global_max_pool();
        global_avg_pool => a.terms(&IMAGE).global_avg_pool();
    };
    all.to_vec()
}

fn products() -> Vec<(&'static str, Call)> {
    let all = calls! { a;
        conv => windowed!(a, a.terms(&IMAGE).conv().weight(&a.terms(&[4, 1, 2, 2]))).group(a.count(2)).call();
        conv_transpose => windowed!(a, a.terms(&IMAGE).conv_transpose().weight(&a.terms(&[2, 3, 2, 3]))).output_padding(&a.counts(&[1, 0])).call();
        conv_transpose => a.terms(&[1, 2, 4]).conv_transpose().weight(&a.terms(&[2, 1, 3])).output_shape(&a.ints(&[5])).call();
        deform_conv => {
            let (x, weight, offset) = (a.terms(&IMAGE), a.terms(&[3, 2, 2, 2]), a.terms(&[1, 8, 3, 4]));
            x.deform_conv().weight(&weight).offset(&offset).group(a.count(1)).offset_group(a.count(1)).strides(&a.ints(&[1, 1])).call()
        };
        col2im => a.terms(&[1, 4, 6]).col2im().image_shape(&a.sizes(&[3, 4])).block_shape(&a.counts(&[2, 2])).strides(&a.ints(&[1, 1])).call();
        matmul => a.terms(&[2, 3, 4]).matmul(&a.terms(&[4, 2]));
        matmul_integer => a.terms(&[3, 4]).matmul_integer().b(&a.terms(&[4, 2])).a_zero_point(a.int(3) as i32).b_offset(&a.terms(&[2])).call();
        gemm => a.terms(&[4, 3]).gemm().b(&a.terms(&[4, 2])).c(&a.terms(&[2])).trans_a(true).alpha(a.float(2.0)).call();
        fully_connected => a.terms(&[2, 3, 4]).fully_connected().weight(&a.terms(&[5, 4])).input_zero_point(a.int(0) as i32).call();
        einsum => Tensor::einsum(a.pick(&["ij,jk->ki", "...j,jk", "ii,ik->k"]), &[&a.terms(&[3, 3]), &a.terms(&[3, 2])]);
        determinant => a.terms(&[2, 3, 3]).determinant();
        dft => a.terms(&[2, 6, 2]).dft().axis(a.int(1)).length(a.count(a.pick(&[5, 8]))).inverse(a.flag()).call();
        rotary_embedding => a.terms(&[1, 2, 3, 4]).rotary_embedding(&a.terms(&[3, 2]), &a.terms(&[3, 2]), a.flag());
        attention => {
            let (query, key, value) = (a.terms(&[1, 2, 3, 4]), a.terms(&[1, 1, 5, 4]), a.terms(&[1, 1, 5, 2]));
            let mask = a.any_of(ElementType::Bool, &[3, 5]);
            let builder = query.attention().key(&key).value(&value).mask(&mask).is_causal(a.flag());
            builder.left_window(a.count(2)).softcap(a.float(9.0)).call().map(|attention| attention.output)
        };
        recurrent => {
            let (cell, rows) = a.pick(&[(Cell::Rnn, 2), (Cell::Gru, 6), (Cell::Lstm, 8)]);
            let (x, weight, recurrence) = (a.terms(&[3, 2, 4]), a.terms(&[rows, 4]), a.terms(&[rows, 2]));
            let lengths = a.indices(&[2], 1..4);
            x.recurrent(cell).weight(&weight).recurrence(&recurrence).lengths(&lengths).reverse(a.flag()).call().map(|layer| vec![layer.outputs, layer.hidden])
        };
    };
    all.to_vec()
}

fn sampling() -> Vec<(&'static str, Call)> {
    const MODES: [Interpolation; 3] = [Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic];
    let all = calls! { a;
        resize => a.terms(&IMAGE).resize().scales(&[a.float(2.0), a.float(0.6)]).axes(&a.ints(&[2, 3])).mode(a.pick(&MODES)).call();
        resize => a.terms(&IMAGE).resize().sizes(&a.ints(&[1, 2, 3, 9])).mode(a.pick(&MODES)).antialias(a.flag()).call();
        grid_sample => {
            let outside = a.pick(&[Outside::Zeros, Outside::Border, Outside::Reflection]);
            a.terms(&IMAGE).grid_sample().grid(&a.terms(&[1, 3, 3, 2])).mode(a.pick(&MODES)).padding_mode(outside).call()
        };
        affine_grid => a.terms(&[1, 2, 3]).affine_grid(&a.sizes(&[3, 4]), a.flag());
        roi_align => {
            let (x, boxes, images) = (a.terms(&IMAGE), a.within(&[2, 4], 0.0, 4.0), a.indices(&[2], 0..1));
            x.roi_align().boxes(&boxes).batch_indices(&images).cells([a.count(2), a.count(2)]).sampling_ratio(a.count(2)).call()
        };
    };
    all.to_vec()
}

fn bodies() -> Vec<(&'static str, Call)> {
    let all = calls! { a;
        cond => {
            let [first, second] = [a.any(&[3]), a.any(&[3])];
            a.graph.cond(&a.any_of(ElementType::Bool, &[]), || Ok(vec![first]), || Ok(vec![second]))
        };
        while_loop => {
            let initial = [&a.indices(&[], 0..3), &a.terms(&[3])];
            a.graph.while_loop(&initial, |state| state[0].less(4), |state| Ok(vec![state[0].add(1)?, state[1].neg()?]))
        };
        scan => {
            let step = |_: &_, state: &[_]| Ok((vec![Tensor::neg(&state[0])?], state.to_vec()));
            a.graph.scan(a.int(3), &[&a.terms(&[2])], step).map(|(last, stacked)| [last, stacked].concat())
        };
        variable => a.graph.variable("v", Constant::splat(&[3], 1.0f32).unwrap()).and_then(|variable| {
            variable.write(&a.any(&[3]))?;
            variable.read()
        });
    };
    all.to_vec()
}
