//! Channels-last calls give what channels-first ones do, and emit no transpose.

use melior_tosa::tensor::{Interpolation, Layout};
use melior_tosa::{ElementType, Result, sizes};

use crate::support::{Bench, assert_fails, counting, numbers};

#[test]
fn channels_last_is_channels_first_transposed() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let last = bench.input(&[1, 3, 5, 4], &counting(60)).sin()?;
    let (weight, channels) =
        (bench.constant(&[4, 4, 2, 2], &counting(64)), bench.constant(&[4], &counting(4)));
    let calls = |layout| -> Result<Vec<_>> {
        let x = if layout == Layout::ChannelsLast { last.clone() } else { last.transpose(&[0, 3, 1, 2])? };
        let spatial = if layout == Layout::ChannelsLast { [1, 2] } else { [2, 3] };
        Ok(vec![
            x.conv().weight(&weight).bias(&channels).pads(&[1, 0, 0, 1]).layout(layout).call()?,
            x.conv_transpose().weight(&weight).strides(&[2, 1]).layout(layout).call()?,
            x.max_pool().kernel_shape(&[2, 3]).layout(layout).call()?,
            x.avg_pool().kernel_shape(&[3, 2]).layout(layout).call()?,
            x.lp_pool().kernel_shape(&[2, 2]).layout(layout).call()?,
            x.batch_norm().mean(&channels).variance(&channels).layout(layout).call()?,
            x.instance_norm().scale(&channels).layout(layout).call()?,
            x.group_norm().groups(2).bias(&channels).layout(layout).call()?,
            x.resize().sizes(&[6, 10]).axes(&spatial).mode(Interpolation::Linear).call()?,
            x.local_response_norm().size(3).layout(layout).call()?,
        ])
    };
    let (found, expected) = (calls(Layout::ChannelsLast)?, calls(Layout::ChannelsFirst)?);
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let [found_array, expected] = &bench.run(&[found, &expected.transpose(&[0, 2, 3, 1])?])[..] else {
            unreachable!()
        };
        assert_eq!(
            (found_array.shape(), numbers(found_array)),
            (expected.shape(), numbers(expected)),
            "call {index}"
        );
        let text = bench.graph.to_module(&[found])?.as_operation().to_string();
        // A local response norm pools across the channels, which TOSA has last.
        assert!(
            index == 9 || !text.contains("tosa.transpose ") && !text.contains("tosa.gather"),
            "call {index}: {text}"
        );
    }
    Ok(())
}

#[test]
fn norms_need_no_scale_and_take_any_axes() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let x = bench.input(&[2, 2, 1], &[1.0f32, 10.0, 3.0, 10.0]);
    let (four, factors) = (bench.constant(&[2], &[4.0; 2]), bench.constant(&[1, 2], &[5.0, 7.0]));
    bench.check([
        (x.layer_norm().axes(&[2, 0]).scale(&factors).call()?.round(), "-5 0 7 0"),
        (x.batch_norm().mean(&four).variance(&four).epsilon(0.0).call(), "-1.5 3 -0.5 3"),
        (x.rms_norm().call()?.round(), "1 1 1 1"),
        (x.group_norm().groups(1).call()?.round(), "-1 1 -1 1"),
    ]);
    assert_fails(x.layer_norm().axis(1).axes(&[0]).call(), "either axis or axes");
    Ok(())
}

#[test]
fn scalars_of_64_bits_stay_exact() -> Result<()> {
    let context = melior_tosa::context();
    let graph = melior_tosa::Graph::new(&context, "main");
    let odd = graph.full(ElementType::I64, &sizes![2], (1i64 << 60) + 1)?.add(1i64 << 40)?;
    assert_eq!(odd.as_constant().unwrap().to_vec::<i64>()?, [(1 << 60) + (1 << 40) + 1; 2]);
    assert_fails(graph.full(ElementType::U8, &sizes![2], 256i64), "256 is not a value of");
    Ok(())
}
