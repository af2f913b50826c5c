//! Prints the verified TOSA of a small network with embedded weights.

use melior_tosa::{ElementType, Graph};

fn main() -> melior_tosa::Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let image = graph.input("image", ElementType::F32, &[1, 1, 6, 6])?;

    let horizontal_edges = [-1.0f32, -2.0, -1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0];
    let vertical_edges = [-1.0, 0.0, 1.0, -2.0, 0.0, 2.0, -1.0, 0.0, 1.0];
    let filters = graph.constant(&[2, 1, 3, 3], &[horizontal_edges, vertical_edges].concat())?;
    let classes = graph.constant(&[3, 2], &[1.0f32, -1.0, -1.0, 1.0, -0.5, -0.5])?;
    let priors = graph.constant(&[3], &[0.0f32, 0.0, 0.25])?;

    let edges = image.conv().weight(&filters).call()?.relu()?;
    let strongest = edges.max_pool().kernel_shape(&[2, 2]).strides(&[2, 2]).call()?;
    let features = strongest.global_avg_pool()?.flatten(1)?;
    let scores = features.fully_connected().weight(&classes).bias(&priors).call()?.softmax(-1)?;
    melior_tosa::write_text(&graph.to_module(&[&scores])?, std::io::stdout())
}
