//! Products of 16-bit values, whose sums pass 32 bits, against plain loops.

use melior_tosa::jit::{Array, Executable, InstructionSet};
use melior_tosa::{Constant, ElementType, Graph, Result, Tensor};

use crate::support::numbers;

/// Mostly the ends of the range, in long runs of one sign.
fn extremes(count: i64, [least, greatest]: [i64; 2]) -> Vec<i64> {
    let value = |index: i64| match (index / 700 % 2, index % 13) {
        (_, 0) => index * 37 % greatest,
        (0, _) => least,
        _ => greatest,
    };
    (0..count).map(value).collect()
}

fn assert_gives(sums: &Tensor, shape: &[i64], input: &[i64], expected: &[i64]) -> Result<()> {
    let module = sums.graph().to_module(&[sums])?;
    let input = [Array::new(shape, input.iter().map(|&value| value as i16).collect())?];
    for set in InstructionSet::available() {
        let found =
            Executable::builder().instruction_set(set).compile(&module)?.run("main", &input)?.remove(0);
        assert!(numbers(&found).into_iter().eq(expected.iter().map(|&sum| sum as f64)), "{set:?}, {shape:?}");
    }
    Ok(())
}

#[test]
fn convolutions_of_16_bits_are_exact() -> Result<()> {
    const ZERO_POINT: i64 = 127;
    const PIXELS: i64 = 9;
    for (channels, outputs, groups) in [(3, 17, 1), (40, 64, 1), (601, 70, 1), (20, 20, 20)] {
        let (shape, depth) = ([1, channels, PIXELS], channels / groups);
        let input = extremes(channels * PIXELS, [-32768, 32767]);
        let weights = extremes(outputs * depth * 3, [-128, 127]);
        let bias: Vec<_> = (0..outputs).map(|output| (output - 5) << 36).collect();
        let sum = |index: i64| {
            let (output, pixel) = (index / PIXELS, index % PIXELS);
            let terms = (0..depth * 3).filter(|term| (1..=PIXELS).contains(&(pixel + term % 3)));
            let product = |term: i64| {
                let channel = if groups > 1 { output } else { term / 3 };
                input[(channel * PIXELS + pixel + term % 3 - 1) as usize]
                    * (weights[(output * depth * 3 + term) as usize] - ZERO_POINT)
            };
            bias[output as usize] + terms.map(product).sum::<i64>()
        };
        let context = melior_tosa::context();
        let graph = Graph::new(&context, "main");
        let weight = graph.constant(&[outputs, depth, 3], &weights)?.cast(ElementType::I8)?;
        let wide_bias =
            graph.constant_from(Constant::new(&[outputs], &bias)?.with_element_type(ElementType::I48)?)?;
        let x = graph.input("x", ElementType::I16, &shape)?;
        let conv = x.conv().weight(&weight).bias(&wide_bias).group(groups as usize).pads(&[1, 1]);
        let sums = conv.weight_zero_point(&[ZERO_POINT as i32]).call()?;
        assert_gives(&sums, &shape, &input, &(0..outputs * PIXELS).map(sum).collect::<Vec<_>>())?;
    }
    Ok(())
}

#[test]
fn matrix_products_of_16_bits_are_exact() -> Result<()> {
    let [rows, depth] = [19, 900];
    let input = extremes(rows * depth, [-32768, 32767]);
    let row = |index: i64| &input[(index * depth) as usize..][..depth as usize];
    let sum =
        |index: i64| row(index / rows).iter().zip(row(index % rows)).map(|(left, right)| left * right).sum();
    let context = melior_tosa::context();
    let x = Graph::new(&context, "main").input("x", ElementType::I16, &[rows, depth])?;
    let sums = x.matmul(&x.transpose(&[1, 0])?)?;
    assert_gives(&sums, &[rows, depth], &input, &(0..rows * rows).map(sum).collect::<Vec<_>>())
}
