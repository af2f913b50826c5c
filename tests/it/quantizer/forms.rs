//! Each integer form, on inputs that were not among the samples.

use melior_tosa::jit::Array;
use melior_tosa::quantized::{Bits, Quantizer};
use melior_tosa::tensor::{Cell, Interpolation, Reduction};
use melior_tosa::{ElementType, Graph, Result, Tensor, sizes, specialize};

use super::{count_of, noise, require_integer, run, sample, snr, weight};

type Build = for<'c> fn(&Graph<'c>, &Tensor<'c>) -> Result<Tensor<'c>>;

const SHAPE: [i64; 4] = [2, 4, 6, 10];

/// Each with the ratio in dB that it must reach in 8 bits and in 16. Weights of 8 bits leave about 42.
fn check(rows: &[(&str, [f64; 2], Build)]) -> Result<()> {
    for &(name, least, build) in rows {
        let context = melior_tosa::context();
        let graph = Graph::new(&context, "main");
        let float = graph.to_module(&[&build(&graph, &graph.input("x", ElementType::F32, &SHAPE)?)?])?;
        for (bits, least) in [Bits::Eight, Bits::Sixteen].into_iter().zip(least) {
            let samples = (0..8).map(|seed| sample(seed, &SHAPE));
            let integer = Quantizer::new().activations(bits).least_snr(0.0).quantize(&float, samples)?.module;
            require_integer(&integer)?;
            let found = snr(&integer, &float, &sample(99, &SHAPE))?;
            assert!(found >= least, "{name} in {bits:?} bits has {found:.1} dB");
        }
    }
    Ok(())
}

#[test]
fn products_and_windows_come_close() -> Result<()> {
    check(&[
        ("conv", [30.0, 40.0], |g, x| {
            x.conv().weight(&weight(g, 0, &[5, 4, 3, 3])?).pads(&[1; 4]).strides(&[2, 2]).call()?.relu()
        }),
        ("depthwise", [30.0, 40.0], |g, x| {
            x.conv().weight(&weight(g, 0, &[8, 1, 3, 2])?).group(4).bias(&weight(g, 1, &[8])?).call()
        }),
        ("grouped", [30.0, 40.0], |g, x| {
            x.conv().weight(&weight(g, 0, &[4, 2, 2, 2])?).group(2).dilations(&[2, 2]).call()
        }),
        ("conv3d", [30.0, 40.0], |g, x| {
            x.unsqueeze(&[1])?.conv().weight(&weight(g, 0, &[3, 1, 2, 2, 2])?).call()
        }),
        ("transposed", [30.0, 40.0], |g, x| {
            x.conv_transpose().weight(&weight(g, 0, &[4, 3, 3, 3])?).strides(&[2, 2]).pads(&[1; 4]).call()
        }),
        ("linear", [30.0, 40.0], |g, x| x.matmul(&weight(g, 0, &[10, 7])?)?.add(weight(g, 1, &[7])?)),
        ("two activations", [30.0, 70.0], |_, x| x.matmul(&x.transpose(&[0, 1, 3, 2])?)),
        ("pools", [30.0, 70.0], |_, x| {
            x.max_pool().kernel_shape(&[2, 2]).call()?.avg_pool().kernel_shape(&[3, 3]).pads(&[1; 4]).call()
        }),
        ("blend", [30.0, 70.0], |_, x| {
            x.resize().scales(&[1.0, 1.0, 2.0, 2.0]).mode(Interpolation::Linear).call()
        }),
        ("means", [27.0, 70.0], |_, x| x.reduce_mean().axes(&[3]).call()?.add(x.global_avg_pool()?)),
    ])
}

#[test]
fn arithmetic_comes_close() -> Result<()> {
    check(&[
        ("gelu", [32.0, 70.0], |_, x| x.gelu()),
        ("by channel", [32.0, 70.0], |g, x| x.sub(weight(g, 0, &[4, 1, 1])?)?.mul(weight(g, 1, &[4, 1, 1])?)),
        ("by element", [30.0, 70.0], |g, x| x.mul(weight(g, 0, &[6, 10])?)?.add(weight(g, 1, &[6, 10])?)),
        ("prelu", [32.0, 70.0], |g, x| x.prelu(&weight(g, 0, &[4, 1, 1])?)),
        ("quotient", [28.0, 65.0], |_, x| x.div(x.flip(&[3])?.abs()?.add(1)?)),
        ("choice", [22.0, 70.0], |_, x| x.greater(x.flip(&[2])?)?.select(x, x.flip(&[2])?.mul(0.9)?)),
        ("joined", [32.0, 70.0], |g, x| {
            Tensor::concat(&[x.tanh()?, weight(g, 0, &[2, 1, 6, 10])?, x.neg()?], 1)
        }),
        ("log_softmax", [28.0, 65.0], |_, x| x.log_softmax(-1)),
        ("length", [35.0, 70.0], |_, x| x.reduce(Reduction::L2).axes(&[1, 3]).call()),
        ("half floats", [32.0, 55.0], |_, x| x.cast(ElementType::F16)?.sigmoid()?.cast(ElementType::F32)),
    ])
}

#[test]
fn norms_come_close() -> Result<()> {
    check(&[
        ("layer", [30.0, 65.0], |g, x| {
            x.layer_norm().scale(&weight(g, 0, &[10])?).bias(&weight(g, 1, &[10])?).call()
        }),
        ("rms", [30.0, 70.0], |_, x| x.rms_norm().axis(2).call()),
        ("instance", [30.0, 70.0], |_, x| x.instance_norm().call()),
        ("group", [30.0, 65.0], |g, x| x.group_norm().groups(2).scale(&weight(g, 0, &[4])?).call()),
        ("with a large epsilon", [30.0, 65.0], |_, x| x.mul(1e-4)?.rms_norm().epsilon(1.0).call()),
        ("spelt out", [30.0, 70.0], |_, x| {
            let centred = x.sub(x.reduce_mean().axes(&[3]).call()?)?;
            centred.div(centred.pow(2)?.reduce_mean().axes(&[3]).call()?.add(1e-5)?.sqrt()?)
        }),
        // The squares of the first rows are a millionth of the last ones'.
        ("rows of any size", [0.0, 28.0], |g, x| {
            x.mul(g.constant(&[4, 1, 1], &[0.003f32, 0.03, 0.3, 3.0])?)?.rms_norm().epsilon(0.0).call()
        }),
    ])
}

#[test]
fn no_mask_sets_a_scale() -> Result<()> {
    fn is_hidden<'c>(graph: &Graph<'c>) -> Result<Tensor<'c>> {
        graph.constant(&[6, 10], &(0..60).map(|index| index % 10 > index / 10).collect::<Vec<_>>())
    }
    check(&[
        ("none", [28.0, 65.0], |_, x| x.softmax(-1)),
        ("added", [28.0, 65.0], |g, x| x.add(is_hidden(g)?.cast(ElementType::F32)?.mul(-1e4)?)?.softmax(-1)),
        ("chosen", [28.0, 65.0], |g, x| {
            is_hidden(g)?.select(&g.constant(&[], &[f32::MIN])?, x)?.mul(0.5)?.softmax(-1)
        }),
        ("a whole row", [28.0, 65.0], |g, x| {
            x.add(g.constant(&[6, 1], &[0.0, 0.0, f32::MIN, 0.0, 0.0, 0.0])?)?.softmax(-1)
        }),
        ("a whole row, with a mask too weak to absorb it", [28.0, 55.0], |g, x| {
            x.add(g.constant(&[6, 1], &[0.0f32, 0.0, -1e4, 0.0, -65504.0, 0.0])?)?.softmax(-1)
        }),
        ("a strong mask and a weak one", [28.0, 55.0], |g, x| {
            let rows =
                x.narrow(3, 0, 1)?.mul(0.0)?.add(g.constant(&[6, 1], &[1.0f32, 0.0, 1.0, 0.0, 0.0, 0.0])?)?;
            let weak = rows.greater(0.5)?.cast(ElementType::F32)?.mul(-1e4)?;
            x.add(is_hidden(g)?.cast(ElementType::F32)?.mul(-1e9)?)?.add(weak)?.softmax(-1)
        }),
        ("a sum with a ceiling", [28.0, 60.0], |_, x| {
            let powers = x.sub(x.reduce_max().axes(&[3]).call()?)?.exp()?;
            powers.div(powers.reduce_sum().axes(&[3]).call()?.clamp(1e-9, 2.0)?)
        }),
        ("attention", [25.0, 60.0], |_, x| Ok(x.attention().key(x).value(x).is_causal(true).call()?.output)),
        ("before a maximum", [32.0, 70.0], |g, x| {
            is_hidden(g)?.select(&g.constant(&[], &[-1e9f32])?, x)?.reduce_max().axes(&[3]).call()
        }),
    ])
}

#[test]
fn loops_of_known_length_are_unrolled() -> Result<()> {
    fn recurrent<'c>(graph: &Graph<'c>, x: &Tensor<'c>, cell: Cell, gates: i64) -> Result<Tensor<'c>> {
        let (weights, recurrence) = (weight(graph, 0, &[5 * gates, 24])?, weight(graph, 1, &[5 * gates, 5])?);
        let steps = x.reshape(&[10, 2, 24])?;
        Ok(steps
            .recurrent(cell)
            .weight(&weights)
            .recurrence(&recurrence)
            .reverse(cell == Cell::Gru)
            .call()?
            .outputs)
    }
    check(&[
        ("lstm", [22.0, 36.0], |g, x| recurrent(g, x, Cell::Lstm, 4)),
        ("gru", [22.0, 36.0], |g, x| recurrent(g, x, Cell::Gru, 3)),
    ])
}

#[test]
fn a_batch_norm_and_a_relu_fold_into_their_convolution() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::F32, &SHAPE)?;
    // One channel is all but dead, and one is turned round.
    let (gain, offset) =
        (graph.constant(&[3], &[1e-12f32, -2.0, 0.5])?, graph.constant(&[3], &[0.7f32, 0.1, 0.0])?);
    let sums = x.conv().weight(&weight(&graph, 0, &[3, 4, 3, 3])?).call()?;
    let normalized =
        sums.batch_norm().scale(&gain).bias(&offset).mean(&offset).variance(&offset.add(1)?).call()?;
    let float = graph.to_module(&[&normalized.relu()?])?;
    for bits in [Bits::Eight, Bits::Sixteen] {
        let integer = Quantizer::new()
            .activations(bits)
            .quantize(&float, (0..8).map(|seed| sample(seed, &SHAPE)))?
            .module;
        assert_eq!(["conv2d", "rescale", "add", "mul"].map(|op| count_of(&integer, op)), [1, 1, 0, 0]);
        assert!(snr(&integer, &float, &sample(99, &SHAPE))? > 30.0);
    }
    Ok(())
}

#[test]
fn tokens_are_looked_up_and_masked_by_an_input() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let [tokens, mask] = ["tokens", "mask"].map(|name| graph.input(name, ElementType::I32, &[1, 6]).unwrap());
    let vectors = weight(&graph, 0, &[20, 8])?.gather(&tokens, 0)?;
    let hiding = (1.0 - &mask.cast(ElementType::F32)?)?.mul(f32::MIN)?;
    let shares = vectors.matmul(&vectors.transpose(&[0, 2, 1])?)?.add(hiding)?.softmax(-1)?;
    let float = graph.to_module(&[&shares.matmul(&vectors)?])?;
    let sample = |seed: i32| {
        let lists = [
            (0..6).map(|at| (seed * 7 + at * 3) % 20).collect(),
            (0..6).map(|at| i32::from(at < 3 + seed % 3)).collect(),
        ];
        lists.map(|list: Vec<i32>| Array::new(&[1, 6], list).unwrap())
    };
    let integer = Quantizer::new().quantize(&float, (0..12).map(sample))?.module;
    require_integer(&integer)?;
    assert!(snr(&integer, &float, &sample(13))? > 30.0);
    Ok(())
}

#[test]
fn a_mask_is_not_taken_for_more_than_it_is() -> Result<()> {
    let context = melior_tosa::context();
    let quantized = |element, masks: [f32; 4]| {
        let graph = Graph::new(&context, "main");
        let (x, mask) = (graph.input("x", ElementType::F32, &[4])?, graph.input("mask", element, &[4])?);
        let float = graph.to_module(&[&x.add(mask.cast(ElementType::F32)?.mul(-1e4)?)?.softmax(-1)?])?;
        let mask = match element {
            ElementType::F32 => Array::new(&[4], masks.to_vec())?,
            _ => Array::new(&[4], masks.map(|mask| mask as i32).to_vec())?,
        };
        let inputs = [sample(0, &[4]).remove(0), mask];
        snr(&Quantizer::new().quantize(&float, [&inputs])?.module, &float, &inputs)
    };
    assert!(quantized(ElementType::I32, [3.0, 2.0, 2.0, 4.0])? > 30.0);
    assert!(quantized(ElementType::F32, [1.0, 0.0, 0.0, 1.0])? > 30.0);
    let fractions = quantized(ElementType::F32, [0.1, 0.2, 0.3, 0.4]).unwrap_err();
    assert!(fractions.message().contains("signal-to-noise"), "{fractions}");
    Ok(())
}

#[test]
fn a_root_mean_square_of_another_tensor_is_no_norm() -> Result<()> {
    check(&[("without its axis", [25.0, 60.0], |_, x| {
        let square = x.narrow(3, 0, 6)?.reshape(&[8, 6, 6])?.narrow(0, 0, 1)?.reshape(&[6, 6])?;
        square.div(square.mul(&square)?.reduce_mean().axes(&[1]).keepdims(false).call()?.add(1e-3)?.sqrt()?)
    })])
}

#[test]
fn a_long_norm_does_not_overflow() -> Result<()> {
    let (context, shape) = (melior_tosa::context(), [1, 70_000]);
    let graph = Graph::new(&context, "main");
    let float = graph.to_module(&[&graph.input("x", ElementType::F32, &shape)?.rms_norm().call()?])?;
    let integer = Quantizer::new().activations(Bits::Sixteen).quantize(&float, [sample(0, &shape)])?.module;
    assert!(snr(&integer, &float, &sample(1, &shape))? > 65.0);
    // These saturate the input, so that every square is the largest that there is.
    let largest = run(&integer, &[Array::new(&shape, vec![-1e3f32; 70_000])?])?;
    assert!(largest.iter().all(|value| (value + 1.0).abs() < 1e-3));
    Ok(())
}

#[test]
fn symbolic_sizes_stay_symbolic() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["batch", 4, "height", ""])?;
    let features = x.conv().weight(&weight(&graph, 0, &[5, 4, 3, 3])?).strides(&[2, 2]).call()?.relu()?;
    let float = graph.to_module(&[&features.sub(features.global_avg_pool()?)?.flatten(2)?])?;
    let integer = Quantizer::new()
        .quantize(&float, (1..6).map(|seed| sample(seed as u64, &[seed, 4, 7, 5 + seed])))?
        .module;
    let shape = [2, 4, 12, 9];
    assert!(snr(&integer, &float, &[Array::new(&shape, noise(9, &shape))?])? > 28.0);
    require_integer(&specialize(&integer, &[("batch", 2), ("height", 12), ("x:3", 9)])?)
}
