//! Conditions and loops as `scf`. MLIR's lowering fails on one inside another.
//!
//! A body is half moved for a while, which the editor would refuse, so this works beneath it.

use melior::ir::operation::OperationBuilder;
use melior::ir::{Block, BlockRef, OperationRef, Region, RegionLike, Value};

use crate::edit::Editor;
use crate::mlir::{edit, ir};
use crate::ops::TosaOperationRef::{If, While};
use crate::{ElementType, Result};

/// Each condition has rank 0 by now.
pub fn lower(editor: &Editor) -> Result<()> {
    editor.context().get_or_load_dialect("scf");
    for view in editor.operations().into_iter().filter(|view| matches!(view, If(_) | While(_))) {
        let old = view.as_operation();
        let is_loop = matches!(view, While(_));
        let inputs: Vec<_> = ir::operands(old).collect();
        let (name, operands) = if is_loop {
            ("scf.while", inputs.clone())
        } else {
            ("scf.if", vec![extract(editor, old, inputs[0])?])
        };
        let bodies = || ir::regions(old).flat_map(ir::blocks);
        let empty_region = |body| {
            let mut arguments = Vec::new();
            if is_loop {
                arguments.extend(ir::arguments(body).map(|own| (ir::type_of(own), ir::location(old))));
            }
            let region = Region::new();
            region.append_block(Block::new(&arguments));
            region
        };
        let types: Vec<_> = ir::results(old).map(|result| ir::type_of(result.into())).collect();
        let new = OperationBuilder::new(name, ir::location(old)).add_operands(&operands).add_results(&types);
        let new =
            edit::insert_before(old, new.add_regions_vec(bodies().map(empty_region).collect()).build()?);

        for (index, (from, to)) in bodies().zip(ir::regions(new).flat_map(ir::blocks)).enumerate() {
            let arguments: Vec<_> = if is_loop { ir::arguments(to).collect() } else { inputs[1..].into() };
            let is_condition = is_loop && index == 0;
            let end = move_body(
                editor,
                from,
                to,
                &arguments,
                if is_condition { "scf.condition" } else { "scf.yield" },
            )?;
            if is_condition {
                let condition = ir::operands(end).next().expect("a verified loop has a condition");
                edit::set_operands(end, &[&[extract(editor, end, condition)?], &arguments[..]].concat());
            }
        }
        editor.replace(old, &ir::results(new).map(Value::from).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Returns the new terminator, which has the old one's operands.
fn move_body<'c, 'a>(
    editor: &Editor<'c, '_>,
    from: BlockRef<'c, 'a>,
    to: BlockRef<'c, 'a>,
    arguments: &[Value],
    terminator: &str,
) -> Result<OperationRef<'c, 'a>> {
    ir::arguments(from).zip(arguments).for_each(|(old, &new)| edit::replace_uses(old, new));
    let mut operations: Vec<_> = ir::operations(from).collect();
    let last = operations.pop().expect("a verified body has a terminator");
    let yielded: Vec<_> = ir::operands(last).collect();
    let end = edit::append(
        to,
        OperationBuilder::new(terminator, ir::location(last)).add_operands(&yielded).build()?,
    );
    operations.into_iter().for_each(|operation| editor.relocate(end, operation));
    Ok(end)
}

fn extract<'c, 'a>(
    editor: &Editor<'c, '_>,
    anchor: OperationRef<'c, 'a>,
    condition: Value<'c, 'a>,
) -> Result<Value<'c, 'a>> {
    let builder = OperationBuilder::new("tensor.extract", ir::location(anchor)).add_operands(&[condition]);
    let bit = builder.add_results(&[ElementType::Bool.to_type(editor.context())]).build()?;
    Ok(ir::first_result(edit::insert_before(anchor, bit)))
}
