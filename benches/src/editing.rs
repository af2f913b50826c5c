//! Work whose time must grow in step with the module.

use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use melior_tosa::edit::Editor;
use melior_tosa::ops::TosaOperationRef;
use melior_tosa::{ElementType, Graph, Target};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Work {
    /// `build_before` and `replace` at each op.
    Replace,
    /// A module of quotients that all reach a `floor`, and so are corrected.
    Quotients,
    /// What `tosa inspect` asks of a module.
    Inspect,
}

pub fn time(work: Work, count: usize) -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::F32, &[8])?;
    let chain =
        (0..count).try_fold(x.clone(), |y, _| if work == Work::Quotients { y.div(&x) } else { y.add(&x) })?;
    let mut start = Instant::now();
    let mut module = graph.to_module(&[&chain.floor()?])?;
    if work != Work::Quotients {
        start = Instant::now();
    }
    if work == Work::Replace {
        let editor = Editor::new(&mut module)?;
        for operation in editor.operations() {
            let TosaOperationRef::Add(add) = operation else { continue };
            let inputs = [add.input_1()?, add.input_2()?];
            editor
                .replace(add, &editor.build_before(add, &inputs, |_, x| Ok(vec![x[0].sub(x[1].neg()?)?]))?)?;
        }
    } else if work == Work::Inspect {
        Target::smallest_for(&module)?.validate(&module)?;
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
