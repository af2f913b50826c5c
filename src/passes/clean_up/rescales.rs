//! `rescale`s that give back what they were given, as from `u8` to `i8` and back.

use melior::ir::OperationRef;

use super::{constant, given, made_by, operand};
use crate::attributes::RoundingMode;
use crate::edit::Cursor;
use crate::mlir::ir;
use crate::ops::RescaleOperationRef;
use crate::types::TensorType;
use crate::{ElementType, Result};

/// A `rescale` with one factor.
struct Scaling {
    /// The input's and the result's.
    elements: [ElementType; 2],
    zero_points: [i64; 2],
    multiplier: i64,
    shift: i64,
    rounds_twice: bool,
}

impl Scaling {
    fn of(operation: OperationRef) -> Option<Self> {
        let properties =
            RescaleOperationRef::new(operation)?.properties().ok().filter(|own| !own.per_channel)?;
        let number = |index| Some(constant(operand(operation, index))?.first()? as i64);
        let element = |value, is_unsigned: bool| {
            let own = TensorType::try_from(ir::type_of(value)).ok()?.element_type();
            Some(if is_unsigned { own.unsigned() } else { own })
        };
        let elements = [
            element(operand(operation, 0), properties.input_unsigned)?,
            element(ir::first_result(operation), properties.output_unsigned)?,
        ];
        Some(Self {
            elements,
            zero_points: [read_as(elements[0], number(3)?), read_as(elements[1], number(4)?)],
            multiplier: number(1)?,
            shift: number(2).filter(|shift| (2..=62).contains(shift))?,
            rounds_twice: properties.rounding_mode == RoundingMode::DoubleRound,
        })
        .filter(|_| properties.rounding_mode != RoundingMode::InexactRound)
    }

    fn apply(&self, stored: i64) -> i64 {
        let value = read_as(self.elements[0], stored) - self.zero_points[0];
        let second =
            if self.rounds_twice && self.shift > 31 { (1 << 30) * if value < 0 { -1 } else { 1 } } else { 0 };
        let scaled = (i128::from(value) * i128::from(self.multiplier) + (1 << (self.shift - 1)) + second)
            >> self.shift;
        let (least, greatest) = self.elements[1].range();
        (scaled + i128::from(self.zero_points[1])).clamp(least.into(), greatest.into()) as i64
    }
}

/// The number that these bits are in this type.
fn read_as(element: ElementType, bits: i64) -> i64 {
    let (least, greatest) = element.range();
    (bits - least).rem_euclid(greatest - least + 1) + least
}

/// Tries every input, so it takes only those of up to 16 bits.
pub fn cancel(cursor: Cursor) -> Result<Option<()>> {
    let input = operand(cursor.anchor, 0);
    let pair = made_by(input, "tosa.rescale").map(|first| vec![first, cursor.anchor]);
    for operations in pair.into_iter().chain([vec![cursor.anchor]]) {
        let source = operand(operations[0], 0);
        if ir::type_of(source) != ir::type_of(cursor.result()) {
            continue;
        }
        let scalings = given!(operations.into_iter().map(Scaling::of).collect::<Option<Vec<_>>>());
        let element = scalings[0].elements[0];
        let (least, greatest) = element.range();
        let comes_back =
            |value| read_as(element, scalings.iter().fold(value, |value, own| own.apply(value))) == value;
        if element.bits() <= 16 && (least..=greatest).all(comes_back) {
            return cursor.replace(source).map(Some);
        }
    }
    Ok(None)
}
