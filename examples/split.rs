//! Splits a module into the parts that an integer NPU takes and the parts that are left for a CPU.

use melior_tosa::attributes::Profile;
use melior_tosa::edit::Editor;
use melior_tosa::melior::ir::Module;
use melior_tosa::ops::TosaOperationRef;
use melior_tosa::{ElementType, Graph, Result, Target};

/// Leaves `main` with one call for each stretch of ops that the target takes, or does not take. Returns the
/// name of each such part, and the part as a module of its own. There must be no loop or branch.
pub fn split<'c>(module: &mut Module<'c>, target: &Target) -> Result<Vec<(String, Module<'c>)>> {
    let editor = Editor::new(module)?;
    // Each part gets copies of the constants that it uses.
    let computing = editor.operations().into_iter();
    let computing =
        computing.filter(|op| !matches!(op, TosaOperationRef::Const(_) | TosaOperationRef::ConstShape(_)));
    let judged: Vec<_> = computing.map(|op| (op, target.validate_operation(op).is_ok())).collect();
    let mut parts = Vec::new();
    for stretch in judged.chunk_by(|first, second| first.1 == second.1) {
        let name = format!("{}_{}", if stretch[0].1 { "npu" } else { "cpu" }, parts.len());
        editor.outline(stretch.iter().map(|&(op, _)| op), &name)?;
        parts.push((name.clone(), editor.extract(&name)?));
    }
    Ok(parts)
}

fn main() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::I32, &[2, 3])?.mul(3)?.abs()?;
    let roots = x.cast(ElementType::F32)?.rsqrt()?.mul(100)?.cast(ElementType::I32)?;
    let mut module = graph.to_module(&[&roots.add(&x)?.reshape(&[6])?])?;

    for (name, part) in split(&mut module, &Target::new([Profile::ProInt]))? {
        println!("// {name} needs {}", Target::smallest_for(&part)?);
        melior_tosa::write_text(&part, std::io::stdout())?;
    }
    Ok(())
}
