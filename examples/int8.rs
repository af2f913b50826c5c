//! Builds an int8 network, validates it for an integer-only NPU, and runs it.

use melior_tosa::attributes::Profile;
use melior_tosa::jit::{Array, Executable};
use melior_tosa::{ElementType, Graph, Target};

fn main() -> melior_tosa::Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let pixels = graph.input("pixels", ElementType::U8, &[1, 2, 2, 2])?;
    let filters = graph.constant(&[2, 1, 2, 2], &[1i8, 2, 3, 4, -4, -3, -2, -1])?;
    let classes = graph.constant(&[2, 2], &[1i8, 1, 1, -1])?;

    let padded = pixels.pad().pads(&[0, 0, 1, 1]).axes(&[2, 3]).zero_point(128).call()?;
    let sums = padded.conv().weight(&filters).group(2).input_zero_point(128).call()?;
    // With an output zero point of -128, saturation is the ReLU.
    let features =
        sums.rescale().scale(&[0.25, 0.125]).output_type(ElementType::I8).output_zero_point(-128).call()?;
    let strongest = features.global_max_pool()?.flatten(1)?;
    let scores = strongest.fully_connected().weight(&classes).input_zero_point(-128).call()?;

    let module = graph.to_module(&[&scores])?;
    Target::new([Profile::ProInt]).validate(&module)?;
    let input = Array::new(&[1, 2, 2, 2], vec![138u8, 148, 158, 168, 28, 128, 128, 228])?;
    let outputs = Executable::compile(&module)?.run("main", &[input])?;
    println!("scores: {:?}", outputs[0].as_slice::<i32>()?);
    Ok(())
}
