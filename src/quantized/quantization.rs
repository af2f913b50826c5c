//! What integers stand for.

use std::fmt;

use crate::attributes::RoundingMode;
use crate::error::ensure;
use crate::{ElementType, Result};

/// An integer type, in which `q` stands for the real value `(q - zero_point) * scale`.
///
/// A *step* is the distance between two such values, which is the scale. The calls that have *levels* in
/// their names mean these integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    element: ElementType,
    scale: f64,
    zero_point: i32,
    rounding: RoundingMode,
}

impl Quantization {
    /// Takes `I8`, `U8`, or `I16` with a zero point of 0, which needs TOSA's `int16` extension.
    pub fn new(element_type: ElementType, scale: f64, zero_point: i32) -> Result<Self> {
        use ElementType::*;
        ensure!(
            kind = Unsupported,
            matches!(element_type, I8 | U8 | I16),
            "a quantized type is i8, u8 or i16, not {element_type}"
        );
        ensure!(scale > 0.0 && scale.is_finite(), "scale is {scale}, and must be finite and positive");
        let (least, greatest) = if element_type == I16 { (0, 0) } else { element_type.range() };
        ensure!(
            (least..=greatest).contains(&zero_point.into()),
            "the zero point is {zero_point}, and must be within {least}..={greatest} for {element_type}"
        );
        Ok(Self { element: element_type, scale, zero_point, rounding: RoundingMode::SingleRound })
    }

    /// Also takes `I32`, and `I16` with any zero point. TOSA has no arithmetic on those, so only an input
    /// or an output [can have them](crate::edit::Editor::set_port_quantization).
    pub fn of_port(element_type: ElementType, scale: f64, zero_point: i32) -> Result<Self> {
        if !matches!(element_type, ElementType::I16 | ElementType::I32) {
            return Self::new(element_type, scale, zero_point);
        }
        let (least, greatest) = element_type.range();
        ensure!(
            (least..=greatest).contains(&zero_point.into()),
            "the zero point {zero_point} is no {element_type}"
        );
        Ok(Self { element: element_type, zero_point, ..Self::new(ElementType::I16, scale, 0)? })
    }

    /// Refuses one that only a port can have.
    pub(crate) fn require_computable(self) -> Result<()> {
        Self::new(self.element, self.scale, self.zero_point).map(drop)
    }

    /// Chooses how values are rounded to these integers. The default rounds once, and halves upwards.
    /// `DoubleRound` is that of TensorFlow Lite, and needs TOSA's `doubleround` extension.
    #[must_use]
    pub fn with_rounding(self, rounding: RoundingMode) -> Self {
        Self { rounding, ..self }
    }

    /// Returns the type of the integers.
    pub fn element_type(self) -> ElementType {
        self.element
    }

    /// Returns the step from one integer to the next.
    pub fn scale(self) -> f64 {
        self.scale
    }

    /// Returns the integer that stands for 0.
    pub fn zero_point(self) -> i32 {
        self.zero_point
    }

    /// Returns how values are rounded to these integers.
    pub fn rounding(self) -> RoundingMode {
        self.rounding
    }

    /// The same values in the signed integers that TOSA's ops take.
    pub(crate) fn signed(self) -> Self {
        match self.element {
            ElementType::U8 => Self { element: ElementType::I8, zero_point: self.zero_point - 128, ..self },
            _ => self,
        }
    }

    pub(crate) fn with_scale(self, scale: f64) -> Result<Self> {
        Ok(Self::new(self.element, scale, self.zero_point)?.with_rounding(self.rounding))
    }

    /// Whether signed integers mean the same in both.
    pub(crate) fn matches(self, other: Self) -> bool {
        self.signed().with_rounding(other.rounding) == other.signed()
    }

    pub(crate) fn value(self, integer: f64) -> f64 {
        (integer - f64::from(self.zero_point)) * self.scale
    }

    pub(crate) fn nearest(self, value: f64) -> f64 {
        let (least, greatest) = self.element.range();
        ((value / self.scale).round() + f64::from(self.zero_point)).clamp(least as f64, greatest as f64)
    }

    /// Whether an integer stands for this very value.
    pub(crate) fn holds(self, value: f64) -> bool {
        (self.value(self.nearest(value)) - value).abs() <= 1e-6 * self.scale
    }

    pub(crate) fn range(self) -> [f64; 2] {
        <[i64; 2]>::from(self.element.range()).map(|integer| self.value(integer as f64))
    }

    /// The finest integers of a signed type that hold 0 and all of `range`.
    pub(crate) fn covering(element: ElementType, range: [f64; 2]) -> Result<Self> {
        let least = range[0].min(0.0);
        let greatest = range[1].max(0.0);
        let usable = |scale: f64| if scale == 0.0 { 1.0 } else { scale };
        if element == ElementType::I16 {
            return Self::new(element, usable(greatest.max(-least) / 32767.0), 0);
        }
        let scale = usable((greatest - least) / if least == 0.0 || greatest == 0.0 { 255.0 } else { 254.0 });
        Self::new(element, scale, ((-least / scale - 1e-9).ceil() as i32 - 128).min(127))
    }
}

impl fmt::Display for Quantization {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Models store an f32, whose own digits are fewer.
        let short = self.scale as f32;
        let scale: &dyn fmt::Display = if f64::from(short) == self.scale { &short } else { &self.scale };
        write!(formatter, "scale {scale}, zero point {}", self.zero_point)
    }
}
