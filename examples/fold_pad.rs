//! Folds each `pad` of zeros into the convolution after it.

use melior_tosa::edit::Editor;
use melior_tosa::ops::TosaOperationRef::{Const, ConstShape, Conv2D, Pad};
use melior_tosa::{ElementType, Graph, Result};

fn fold_pads(editor: &Editor) -> Result<()> {
    for operation in editor.operations() {
        let Conv2D(conv) = operation else { continue };
        let Some(Pad(pad)) = editor.definition(conv.input()?)? else { continue };
        let Some(ConstShape(padding)) = editor.definition(pad.padding()?)? else { continue };
        let Some(Const(fill)) = editor.definition(pad.pad_const()?)? else { continue };
        // A convolution pads only rows and columns, and only with zeros.
        let [0, 0, top, bottom, left, right, 0, 0] = padding.properties()?.values[..] else { continue };
        if fill.constant()?.to_vec::<f32>().is_ok_and(|values| values == [0.0]) {
            let own = conv.properties()?.pad;
            conv.set_pad(editor, [own[0] + top, own[1] + bottom, own[2] + left, own[3] + right])?;
            conv.set_input(editor, pad.input_1()?)?;
        }
    }
    editor.remove_dead();
    Ok(())
}

fn main() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::F32, &[1, 1, 4, 4])?;
    let weight = graph.constant(&[1, 1, 3, 3], &[1.0f32; 9])?;
    let y = x.pad().pads(&[1, 1, 1, 1]).axes(&[2, 3]).call()?.conv().weight(&weight).call()?;

    let mut module = graph.to_module(&[&y])?;
    fold_pads(&Editor::new(&mut module)?)?;
    melior_tosa::verify(&module)?;
    melior_tosa::write_text(&module, std::io::stdout())
}
