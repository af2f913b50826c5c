//! `resize` as the specification defines it. MLIR's lowering is wrong for negative offsets.

use crate::attributes::ResizeMode;
use crate::check::known_values;
use crate::edit::Cursor;
use crate::error::ensure;
use crate::mlir::cache::Cache;
use crate::ops::ResizeOperationRef;
use crate::passes::lowering::helpers::{shape_of, tensor_type};
use crate::types::{DYNAMIC, sizes};
use crate::{ElementType, Result};

pub fn lower<'c, 'a>(
    cursor: Cursor<'c, 'a>,
    cache: &Cache<'c>,
    resize: ResizeOperationRef<'c, 'a>,
) -> Result<()> {
    let source = tensor_type(resize.input()?)?;
    let target = tensor_type(cursor.result())?;
    let input = shape_of(resize.input()?)?;
    let output = shape_of(cursor.result())?;
    let scale = known_values(cache, resize.scale()?)?.unwrap_or_default();
    let offset = known_values(cache, resize.offset()?)?.unwrap_or_default();
    let known = scale.len() + offset.len() == 6
        && [&input[1..], &output[1..], &scale, &offset].into_iter().all(sizes::is_static);
    ensure!(kind = Unsupported, known, "only the batch size can be dynamic in this lowering");
    let (from, to) = (source.element_type(), target.element_type());

    let mut body = "%n = linalg.index 0 : index\n%c = linalg.index 3 : index\n".to_owned();
    for (index, axis) in ["y", "x"].into_iter().enumerate() {
        let (numerator, last) = (scale[2 * index], input[index + 1] - 1);
        let position = format!("(i * {} + {})", scale[2 * index + 1], offset[index]);
        body += &format!("%{axis} = linalg.index {} : index\n", index + 1);
        body += &format!(
            "%{axis}_rest = affine.apply affine_map<(i) -> ({position} mod {numerator})>(%{axis})\n"
        );
        for (name, value) in [
            ("0", format!("{position} floordiv {numerator}")),
            ("1", format!("{position} floordiv {numerator} + 1")),
            ("_nearest", format!("({position} * 2 + {numerator}) floordiv {}", 2 * numerator)),
        ] {
            body += &format!(
                "%{axis}{name}_low = affine.max affine_map<(i) -> ({value}, 0)>(%{axis})
                 %{axis}{name} = affine.min affine_map<(i) -> (i, {last})>(%{axis}{name}_low)\n"
            );
        }
    }
    body += &match resize.properties()?.mode {
        ResizeMode::Bilinear => bilinear(&source.to_string(), from, to, [scale[0], scale[2]]),
        _ => format!("%value = tensor.extract %arg0[%n, %y_nearest, %x_nearest, %c] : {source}"),
    };
    let batch = if output[0] == DYNAMIC { "%batch" } else { "" };
    let text = format!(
        r#"%zero = arith.constant 0 : index
        %batch = tensor.dim %arg0, %zero : {source}
        %empty = tensor.empty({batch}) : {target}
        %result = linalg.generic {{
            indexing_maps = [affine_map<(n, y, x, c) -> (n, y, x, c)>],
            iterator_types = ["parallel", "parallel", "parallel", "parallel"]
        }} outs(%empty : {target}) {{
        ^bb0(%old: {to}):
            {body}
            linalg.yield %value : {to}
        }} -> {target}"#
    );
    let result = cursor.splice(&[resize.input()?], Some(&target), &text, None)?;
    cursor.replace(result.expect("the snippet has a result"))
}

/// Defines `%value` from the four neighbours. Integers keep the factor of the numerators.
fn bilinear(source: &str, from: ElementType, to: ElementType, numerators: [i64; 2]) -> String {
    let wide = if to.is_float() && to.bits() < 32 { ElementType::F32 } else { to };
    let kind = if wide.is_float() { "f" } else { "i" };
    let mut text = String::new();
    for (axis, numerator) in ["y", "x"].into_iter().zip(numerators) {
        text += &if wide.is_float() {
            format!(
                "%{axis}_count = arith.index_cast %{axis}_rest : index to i32
                 %{axis}_real = arith.sitofp %{axis}_count : i32 to {wide}
                 %{axis}_steps = arith.constant {numerator}.0 : {wide}
                 %{axis}_weight1 = arith.divf %{axis}_real, %{axis}_steps : {wide}
                 %{axis}_unit = arith.constant 1.0 : {wide}\n"
            )
        } else {
            format!(
                "%{axis}_weight1 = arith.index_cast %{axis}_rest : index to {wide}
                 %{axis}_unit = arith.constant {numerator} : {wide}\n"
            )
        };
        text += &format!("%{axis}_weight0 = arith.sub{kind} %{axis}_unit, %{axis}_weight1 : {wide}\n");
    }
    let convert = |name: &str, value: &str, from: ElementType, to: ElementType| {
        let operation = match (to.is_float(), from.bits().cmp(&to.bits())) {
            (_, std::cmp::Ordering::Equal) => "bitcast",
            (true, std::cmp::Ordering::Less) => "extf",
            (true, _) => "truncf",
            (false, _) => "extsi",
        };
        format!("%{name} = arith.{operation} %{value} : {from} to {to}\n")
    };
    for (y, x) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        text += &format!("%read{y}{x} = tensor.extract %arg0[%n, %y{y}, %x{x}, %c] : {source}\n");
        text += &convert(&format!("wide{y}{x}"), &format!("read{y}{x}"), from, wide);
        text += &format!(
            "%row{y}{x} = arith.mul{kind} %wide{y}{x}, %y_weight{y} : {wide}
             %part{y}{x} = arith.mul{kind} %row{y}{x}, %x_weight{x} : {wide}\n"
        );
    }
    text += &format!(
        "%two = arith.add{kind} %part00, %part01 : {wide}
         %three = arith.add{kind} %two, %part10 : {wide}
         %four = arith.add{kind} %three, %part11 : {wide}\n"
    );
    text + &convert("value", "four", wide, to)
}
