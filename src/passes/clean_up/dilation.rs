//! TensorFlow writes a dilated convolution as a plain one over a batch of the image's subgrids.

use super::moves::Moves;
use super::{
    given, integers, is_alike_for_pixels, only_user, operand, reshaped, set_integers, set_shape, static_shape,
};
use crate::Result;
use crate::edit::Cursor;
use crate::mlir::{edit, ir};

/// An NPU's kernel, with its dilation, is at most this long.
const LONGEST_BLOCK: i64 = 64;

/// A batch of subgrids, each of which has one pixel from every block of an image.
#[derive(Clone, Copy)]
struct Subgrids {
    /// Of the batch of subgrids.
    shape: [i64; 4],
    block: [i64; 2],
}

impl Subgrids {
    fn images(self) -> [i64; 4] {
        let ([batch, rows, columns, channels], [tall, wide]) = (self.shape, self.block);
        [batch / (tall * wide), rows * tall, columns * wide, channels]
    }

    /// Where an element of the subgrids is in the images.
    fn place(self, position: i64) -> i64 {
        let ([_, rows, columns, channels], [images, height, width, _]) = (self.shape, self.images());
        let (pixel, channel) = (position / channels, position % channels);
        let (grid, row, column) = (pixel / (rows * columns), pixel / columns % rows, pixel % columns);
        let (image, offset, [tall, wide]) = (grid % images, grid / images, self.block);
        ((image * height + row * tall + offset / wide) * width + column * wide + offset % wide) * channels
            + channel
    }

    /// From the last, so that a wrong block shows at once.
    fn positions(self) -> impl Iterator<Item = i64> {
        (0..self.shape.iter().product()).rev()
    }
}

pub fn dilate(cursor: Cursor) -> Result<Option<()>> {
    let convolution = cursor.anchor;
    let shape_of = |value| <[i64; 4]>::try_from(static_shape(value)?).ok();
    let input = given!(shape_of(operand(convolution, 0)).filter(|shape| shape[0] > 1));
    let is_plain = ["stride", "dilation"].iter().all(|name| integers(convolution, name) == [1, 1]);
    let mut values = vec![cursor.result()];
    while let Some(next) = only_user(values[values.len() - 1]).filter(|&next| is_alike_for_pixels(next)) {
        values.push(ir::first_result(next));
    }
    let last = values[values.len() - 1];
    let (there, back) =
        given!(is_plain.then(|| Moves::before(operand(convolution, 0)).zip(Moves::after(last))).flatten());
    let output = given!(shape_of(last));

    let blocks = (1..=LONGEST_BLOCK).flat_map(|tall| (1..=LONGEST_BLOCK).map(move |wide| [tall, wide]));
    let mut blocks = blocks.filter(|[tall, wide]| tall * wide > 1 && input[0] % (tall * wide) == 0);
    let block = given!(blocks.find(|&block| {
        let [before, after] = [input, output].map(|shape| Subgrids { shape, block });
        before.positions().all(|position| there.origin(position) == before.place(position))
            && after.positions().all(|position| back.origin(after.place(position)) == position)
    }));
    let result = given!(static_shape(back.result));
    let end = Cursor::before(cursor.editor, given!(ir::defining_operation(back.result)));

    let padding: Vec<_> =
        integers(convolution, "pad").iter().enumerate().map(|(side, own)| own * block[side / 2]).collect();
    set_integers(convolution, "pad", &padding);
    set_integers(convolution, "dilation", &block);
    let mut operands: Vec<_> = ir::operands(convolution).collect();
    operands[0] = reshaped(cursor, there.source, &Subgrids { shape: input, block }.images())?;
    edit::set_operands(convolution, &operands);
    values
        .iter()
        .try_for_each(|&value| set_shape(cursor, value, &Subgrids { shape: output, block }.images()))?;
    edit::replace_uses(back.result, reshaped(end, last, &result)?);
    // The old moves no longer fit their input, so no other rule may see them.
    cursor.editor.remove_dead();
    Ok(Some(()))
}
