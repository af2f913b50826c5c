//! What has no lowering, found before any pass runs so that the error names the op.

use melior::ir::{Module, OperationRef, Type, Value};

use crate::attributes::RoundingMode;
use crate::check::{constant_attribute, refuse_unsigned_arithmetic};
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::{ir, resource};
use crate::ops::{self, TosaOperationRef};
use crate::types::{ShapeType, TensorType};
use crate::{Constant, ElementType, Result};

/// `has_custom` says whether there is a function for a `custom` op of this domain and name.
pub fn check(module: &Module, has_custom: &dyn Fn(&str, &str) -> bool) -> Result<()> {
    let cache = Cache::of_operation(module.as_operation());
    let mut operations = ir::descendants(module.as_operation());
    // An op tells more than the function around it.
    operations.sort_by_key(|&operation| ir::name_of(operation) == "func.func");
    operations.into_iter().try_for_each(|operation| {
        check_operation(&cache, operation, has_custom).map_err(|error| ir::blame(operation, error))
    })
}

fn check_operation(
    cache: &Cache,
    operation: OperationRef,
    has_custom: &dyn Fn(&str, &str) -> bool,
) -> Result<()> {
    use TosaOperationRef::*;
    let view = TosaOperationRef::new(operation);
    let companion = matches!(
        ir::name_of(operation),
        "func.func" | "func.call" | "func.return" | "arith.constant" | "tensor.cast"
    );
    ensure!(
        kind = Unsupported,
        view.is_some() || companion,
        "only TOSA ops, functions and constants can be compiled"
    );
    if let Some(Custom(custom)) = view {
        let ops::CustomProperties { domain_name, operator_name, .. } = custom.properties()?;
        ensure!(
            kind = Unsupported,
            has_custom(&domain_name, &operator_name),
            "there is no lowering for {operator_name:?} of {domain_name:?}; the JIT takes a function for it through \
             `ExecutableBuilder::custom`"
        );
    }
    let lowers = !matches!(view, Some(CastFromBlockScaled(_) | CastToBlockScaled(_) | MatmulTBlockScaled(_)));
    ensure!(kind = Unsupported, lowers, "there is no lowering for this op");
    ensure!(
        kind = Unsupported,
        ir::regions(operation).all(|region| ir::blocks(region).count() == 1),
        "there is no body to compile"
    );

    refuse_unsigned_arithmetic(operation)?;
    let arguments = ir::regions(operation).flat_map(ir::blocks).flat_map(ir::arguments);
    for value in ir::operands(operation).chain(ir::results(operation).map(Value::from)).chain(arguments) {
        require_lowering(cache, ir::type_of(value))?;
    }
    if let Some(values) = ir::results(operation).next().and_then(|result| constant_attribute(result.into())) {
        let has_data =
            melior::ir::AttributeLike::is_dense_elements(&values) || resource::bytes(values).is_some();
        ensure!(kind = Unsupported, has_data, "the constant's values are not in the module");
    }
    for (&(name, _), operand) in
        ops::definition(ir::name_of(operation)).iter().flat_map(|it| it.operands).zip(ir::operands(operation))
    {
        if name.ends_with("_zp") {
            zero_point(operand)?;
        }
    }
    let rounding = match view {
        Some(Rescale(rescale)) => {
            check_scales(rescale.multiplier()?, "multiplier", 0, i64::MAX)?;
            check_scales(rescale.shift()?, "shift", 2, 62)?;
            rescale.properties()?.rounding_mode
        }
        Some(ApplyScale(scale)) => scale.properties()?.rounding_mode,
        _ => return Ok(()),
    };
    ensure!(
        kind = Unsupported,
        rounding != RoundingMode::InexactRound,
        "there is no lowering for INEXACT_ROUND"
    );
    Ok(())
}

fn require_lowering(cache: &Cache, r#type: Type) -> Result<()> {
    if ShapeType::try_from(r#type).is_ok() {
        return Ok(());
    }
    let plain = TensorType::try_from(r#type).ok().filter(|plain| plain.to_type(cache.context()) == r#type);
    let element = plain.map(|plain| plain.element_type());
    let lowers = |element: &ElementType| match element {
        ElementType::MxInt8 | ElementType::Index => false,
        _ => !element.is_float() || element.bits() >= 16,
    };
    ensure!(kind = Unsupported, element.as_ref().is_some_and(lowers), "there is no lowering for {type}");
    Ok(())
}

/// Outside these ranges the specification leaves the result open.
fn check_scales(value: Value, name: &str, least: i64, greatest: i64) -> Result<()> {
    let values = constant_attribute(value)
        .map(Constant::from_attribute)
        .transpose()?
        .and_then(|constant| constant.integers());
    let values = values
        .ok_or_else(|| error!(Unsupported, "there is no lowering for a {name} that is not a constant"))?;
    match values.into_iter().find(|value| !(least..=greatest).contains(value)) {
        Some(value) => {
            Err(error!(Invalid, "a {name} of {value} is outside the range that the specification defines"))
        }
        None => Ok(()),
    }
}

/// The value of a zero point.
pub fn zero_point(value: Value) -> Result<i64> {
    let values = constant_attribute(value)
        .ok_or_else(|| error!(Unsupported, "there is no lowering for a zero point that is not a constant"))?;
    Ok(Constant::from_attribute(values)?.integers().map_or(0, |values| values[0]))
}
