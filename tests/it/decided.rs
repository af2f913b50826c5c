//! What only the sizes, or a flag, decide.

use melior_tosa::jit::{Array, Executable};
use melior_tosa::tensor::Reduction;
use melior_tosa::{ElementType, Graph, Result, Tensor, sizes, specialize};

use crate::support::{counting, numbers};

#[test]
fn a_flag_picks_between_branches_of_different_sizes() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["length"])?;
    let flag = graph.input("flag", ElementType::Bool, &[1])?;
    let three = graph.constant(&[3], &[10f32, 20.0, 30.0])?;
    let y = graph.cond(&flag, || Ok(vec![Tensor::concat(&[&x, &x], 0)?]), || Ok(vec![x.add(&three)?]))?;
    let executable = Executable::compile(&graph.to_module(&[&y[0].neg()?])?)?;
    let run = |length, flag| {
        let inputs = [Array::new(&[length], counting(length))?, Array::new(&[1], vec![flag])?];
        executable.run("main", &inputs).map(|outputs| numbers(&outputs[0]))
    };
    assert_eq!(run(3, false)?, [-11.0, -22.0, -33.0]);
    assert_eq!(run(3, true)?.len(), 6);
    // The other branch does not fit this size.
    assert_eq!(run(2, true)?, [-1.0, -2.0, -1.0, -2.0]);
    Ok(())
}

#[test]
fn a_running_sum_has_no_loop_once_its_length_is_fixed() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["length"])?;
    let module = graph.to_module(&[&x.accumulate(Reduction::Sum).call()?])?;
    for length in [1, 5, 3000] {
        let fixed = specialize(&module, &[("length", length)])?;
        assert!(!fixed.as_operation().to_string().contains("while_loop"));
        let sums = Executable::compile(&fixed)?.run("main", &[Array::new(&[length], counting(length))?])?;
        assert!(numbers(&sums[0]).into_iter().eq((1..=length).map(|count| (count * (count + 1) / 2) as f64)));
    }
    Ok(())
}

#[test]
fn a_symbolic_size_times_an_inexact_scale_is_the_product_in_f32() -> Result<()> {
    for scale in [1.3f32, 0.7, 2.1, 0.9] {
        let context = melior_tosa::context();
        let x = Graph::new(&context, "main").symbolic_input("x", ElementType::F32, &sizes!["length"])?;
        let executable = Executable::compile(&x.graph().to_module(&[&x.resize().scales(&[scale]).call()?])?)?;
        for length in (10..400).step_by(10).chain([7, 12_340]) {
            let resized = executable.run("main", &[Array::new(&[length], counting(length))?])?;
            assert_eq!(resized[0].shape(), [(scale * length as f32) as i64], "{length} times {scale}");
        }
    }
    Ok(())
}
