//! A channel shuffle as a product with a matrix of 0 and 1, which loses nothing.

use melior::ir::Value;

use super::moves::{Moves, is_move};
use super::{given, only_user, static_shape, transposes};
use crate::attributes::RoundingMode;
use crate::edit::{Cursor, add};
use crate::mlir::ir;
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

/// A product with a wider matrix costs an NPU more than the `transpose`s.
const MOST_CHANNELS: i64 = 1024;

const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

/// The elements of a batch of images.
#[derive(Clone, Copy)]
struct Images {
    /// Channels last.
    shape: [i64; 4],
    has_channels_first: bool,
}

impl Images {
    fn both_readings(shape: [i64; 4]) -> [Self; 2] {
        let moved = TO_CHANNELS_LAST.map(|axis| shape[axis]);
        [Self { shape, has_channels_first: false }, Self { shape: moved, has_channels_first: true }]
    }

    fn position(self, pixel: i64, channel: i64) -> i64 {
        let (area, channels) = (self.shape[1] * self.shape[2], self.shape[3]);
        match self.has_channels_first {
            true => (pixel / area * channels + channel) * area + pixel % area,
            false => pixel * channels + channel,
        }
    }
}

/// Which channel of the source each one of the result is, if the moves do nothing else.
fn order(moves: &Moves, [source, result]: [Images; 2]) -> Option<Vec<i64>> {
    let [batch, height, width, channels] = source.shape;
    (source.shape == result.shape && channels <= MOST_CHANNELS).then_some(())?;
    let origin = |pixel, channel| moves.origin(result.position(pixel, channel));
    let in_first_pixel = |channel| (0..channels).find(|&own| source.position(0, own) == origin(0, channel));
    let order: Vec<_> = (0..channels).map(in_first_pixel).collect::<Option<_>>()?;
    let is_alike = |pixel| {
        (0..).zip(&order).all(|(channel, &own)| origin(pixel, channel) == source.position(pixel, own))
    };
    (!order.is_sorted() && (0..batch * height * width).all(is_alike)).then_some(order)
}

pub fn by_product(cursor: Cursor) -> Result<Option<()>> {
    let is_last = is_move(&cursor.anchor) && !only_user(cursor.result()).is_some_and(|user| is_move(&user));
    let is_int8 = || {
        TensorType::try_from(ir::type_of(cursor.result()))
            .is_ok_and(|own| own.element_type() == ElementType::I8)
    };
    let moves = given!((is_last && is_int8()).then(|| Moves::before(cursor.result())).flatten());
    let readings = |value| Some(Images::both_readings(static_shape(value)?.try_into().ok()?));
    let (sources, results) = given!(readings(moves.source).zip(readings(moves.result)));
    // A convolution has its channels last. That must cost no `transpose` before it.
    let is_usable =
        |source: &Images| !source.has_channels_first || transposes::is_free(moves.source, &TO_CHANNELS_LAST);
    let mut pairs =
        sources.into_iter().filter(is_usable).flat_map(|source| results.map(|result| [source, result]));
    let (order, [source, result]) = given!(pairs.find_map(|pair| Some((order(&moves, pair)?, pair))));

    let mut image = moves.source;
    if source.has_channels_first {
        image = add!(cursor, TransposeOperation.input_1(image).with_perms(&[0, 2, 3, 1][..]))?;
    }
    image = picked(cursor, image, &order)?;
    if result.has_channels_first {
        image = add!(cursor, TransposeOperation.input_1(image).with_perms(&[0, 3, 1, 2][..]))?;
    }
    cursor.replace(image).map(Some)
}

fn picked<'c, 'e>(cursor: Cursor<'c, 'e>, image: Value<'c, 'e>, order: &[i64]) -> Result<Value<'c, 'e>> {
    let channels = order.len() as i64;
    let ones = order.iter().flat_map(|&origin| (0..channels).map(move |channel| i8::from(channel == origin)));
    let weight = cursor.constant(&Constant::from_vec(&[channels, 1, 1, channels], ones.collect())?)?;
    let bias = cursor.constant(&Constant::splat(&[channels], 0i32)?)?;
    let (zero, wide_zero) =
        (cursor.constant(&Constant::splat(&[1], 0i8)?)?, cursor.constant(&Constant::splat(&[1], 0i32)?)?);
    let sums = add!(
        cursor,
        Conv2DOperation
            .input(image)
            .weight(weight)
            .bias(bias)
            .input_zp(zero)
            .weight_zp(zero)
            .with_pad([0; 4])
            .with_stride([1; 2])
            .with_dilation([1; 2])
            .with_acc_type(ElementType::I32.to_type(cursor.context()))
    )?;
    let multiplier = cursor.constant(&Constant::splat(&[1], 1i32 << 30)?)?;
    let shift = cursor.constant(&Constant::splat(&[1], 30i8)?)?;
    add!(
        cursor,
        RescaleOperation
            .input(sums)
            .multiplier(multiplier)
            .shift(shift)
            .input_zp(wide_zero)
            .output_zp(zero)
            .with_scale32(true)
            .with_rounding_mode(RoundingMode::SingleRound)
            .with_per_channel(false)
            .with_input_unsigned(false)
            .with_output_unsigned(false)
            .result_element_type(ElementType::I8)
    )
}
