//! A matrix product whose left rows may be windows of an image, in register tiles.

use super::Host;
use super::code::{Code, Name, Vector};
use super::epilogue::Epilogue;
use crate::ElementType;

/// Rows that are swept for one panel after another should stay within this much of the L2 cache.
const ROW_BLOCK_BYTES: i64 = 128 * 1024;

/// `%in0` holds the rows. `%in1` holds the weights as `[batch][panel][depth / group][tile.columns][group]`.
pub struct Gemm {
    pub batches: i64,
    /// The `(size, stride)` of each axis that tells rows apart, outermost first.
    pub rows: Vec<(i64, i64)>,
    /// The same for the pieces of one row, each of `run` neighbouring elements.
    pub taps: Vec<(i64, i64)>,
    pub run: i64,
    pub columns: i64,
    pub operand: ElementType,
    pub accumulator: ElementType,
    pub tile: Tile,
}

/// The part of the result that is summed in registers.
#[derive(Clone, Copy)]
pub struct Tile {
    rows: i64,
    pub columns: i64,
    lanes: i64,
}

impl Tile {
    /// The tile that needs the fewest cycles, at two multiply-adds or two loads in each.
    pub fn choose(host: &Host, accumulator: ElementType, rows: i64, columns: i64) -> Self {
        const LATENCY: i64 = 8;
        let lanes = host.lanes(accumulator);
        // A row's element takes one register, and an integer product another.
        let spare = if accumulator.is_float() { 1 } else { 2 };
        let shapes = (1..=8).flat_map(|height| (1..=8).map(move |vectors| (height, vectors)));
        let shapes = shapes.filter(|&(height, vectors)| {
            height * vectors + if height > 1 { vectors } else { 0 } + spare <= host.registers
        });
        let cost = |&(height, vectors): &(i64, i64)| {
            // Weights come from further away than rows do, so their loads weigh more.
            let step = |vectors: i64| {
                8 * (height * vectors).max(height + vectors).max(LATENCY) + 3 * vectors + height
            };
            let all = (columns + lanes - 1) / lanes;
            (rows + height - 1) / height
                * (all / vectors * step(vectors) + if all % vectors > 0 { step(all % vectors) } else { 0 })
        };
        let (height, vectors) = shapes.min_by_key(cost).expect("a tile of one vector fits");
        Self { rows: height, columns: vectors * lanes, lanes }
    }
}

impl Gemm {
    /// How many neighbours along the depth one instruction multiplies and adds.
    pub fn group(operand: ElementType) -> i64 {
        if operand == ElementType::I16 { 2 } else { 1 }
    }

    fn row_count(&self) -> i64 {
        self.rows.iter().map(|(size, _)| size).product()
    }

    fn depth(&self) -> i64 {
        self.taps.iter().map(|(size, _)| size).product::<i64>() * self.run
    }

    pub fn write(&self, epilogue: &Epilogue) -> Code {
        let (mut code, rows, tile) = (Code::default(), self.row_count(), self.tile);
        let fresh_bytes = self.rows.last().map_or(1, |&(_, stride)| stride) * self.operand.width() as i64;
        let block = (ROW_BLOCK_BYTES / fresh_bytes / tile.rows).max(8) * tile.rows;
        code.steps(self.batches, 1, |code, batch| {
            code.steps(rows, block, |code, first| {
                let end = code.with("addi", first, block);
                let end = code.with("minui", &end, rows);
                code.pieces(
                    self.columns,
                    [tile.columns, self.columns % tile.columns],
                    |code, column, width| {
                        code.range(first, &end, tile.rows, |code, row| {
                            self.write_tile(code, epilogue, (batch, row, column), width)
                        });
                    },
                );
            });
        });
        code
    }

    fn write_tile(
        &self,
        code: &mut Code,
        epilogue: &Epilogue,
        (batch, row, column): (&str, &str, &str),
        width: i64,
    ) {
        let (rows, depth, tile) = (self.row_count(), self.depth(), self.tile);
        // Past the end, the last row is computed again. That is cheaper than code for a second tile.
        let numbers: Vec<_> = (0..tile.rows)
            .map(|offset| {
                let number = code.with("addi", row, offset);
                code.with("minui", &number, rows - 1)
            })
            .collect();
        let starts: Vec<_> = numbers.iter().map(|number| self.row_start(code, batch, number)).collect();
        let padded_columns = (self.columns + tile.columns - 1) / tile.columns * tile.columns;
        let panel = code.offset(&[(batch, padded_columns * depth), (column, depth)]);

        // One register each: LLVM spills a wider vector whose length is no power of two.
        let (vector, per_row) =
            (Vector(tile.lanes, self.accumulator), ((width - 1) / tile.lanes + 1) as usize);
        let zeros = vec![code.splat(0.0, vector); starts.len() * per_row];
        let sums = self.write_taps(code, &self.taps, (&starts, &panel), zeros, vector);
        for (number, sums) in numbers.iter().zip(sums.chunks(per_row)) {
            for (first, sum) in (0..width).step_by(tile.lanes as usize).zip(sums) {
                let (kept, channel) = (
                    Vector(tile.lanes.min(width - first), self.accumulator),
                    code.with("addi", column, first),
                );
                let part = format!("{{offsets = [0], sizes = [{}], strides = [1]}}", kept.0);
                let sum = code
                    .value(format_args!("vector.extract_strided_slice {sum} {part} : {vector} to {kept}"));
                let position =
                    code.offset(&[(batch, rows * self.columns), (number, self.columns), (&channel, 1)]);
                epilogue.store(code, sum, kept.0, &position, &channel);
            }
        }
    }

    fn row_start(&self, code: &mut Code, batch: &str, number: &str) -> Name {
        let (mut start, mut rest) =
            (code.with("muli", batch, self.row_count() * self.run), number.to_owned());
        for &(size, stride) in self.rows.iter().rev() {
            let index = code.with("remui", &rest, size);
            start = code.offset(&[(&start, 1), (&index, stride)]);
            rest = code.with("divui", &rest, size);
        }
        start
    }

    fn write_taps(
        &self,
        code: &mut Code,
        taps: &[(i64, i64)],
        (starts, panel): (&[Name], &str),
        sums: Vec<Name>,
        vector: Vector,
    ) -> Vec<Name> {
        let group = Self::group(self.operand);
        let (count, stride) = taps.first().copied().unwrap_or((self.run / group, group));
        let depth = if taps.is_empty() {
            group
        } else {
            taps[1..].iter().map(|(size, _)| size).product::<i64>() * self.run
        };
        code.fold_times(count, &sums, vector, |code, index, sums| {
            let starts: Vec<_> =
                starts.iter().map(|start| code.offset(&[(start, 1), (index, stride)])).collect();
            let panel = code.offset(&[(panel, 1), (index, depth * self.tile.columns)]);
            if let [_, inner @ ..] = taps {
                return self.write_taps(code, inner, (&starts, &panel), sums, vector);
            }
            let (loaded, per_row) = (Vector(vector.0 * group, self.operand), sums.len() / starts.len());
            let load = |position| {
                let at = code.with("addi", &panel, position * loaded.0);
                code.load("%in1", &at, loaded)
            };
            let weights: Vec<_> = (0..per_row as i64).map(load).collect();
            let pairs = starts.iter().flat_map(|start| weights.iter().map(move |weights| (start, weights)));
            pairs
                .zip(sums)
                .map(|((start, weights), sum)| self.write_product(code, start, weights, &sum, vector))
                .collect()
        })
    }

    fn write_product(&self, code: &mut Code, at: &str, weights: &str, sum: &str, vector: Vector) -> Name {
        let Vector(lanes, wide) = vector;
        if Self::group(self.operand) == 1 {
            let element = code.value(format_args!("memref.load %in0[{at}] : memref<?x{wide}>"));
            let spread = code.value(format_args!("vector.broadcast {element} : {wide} to {vector}"));
            return code.multiply_add(&spread, weights, sum, vector);
        }
        // LLVM turns this shape, products of widened pairs added up, into one `pmaddwd`.
        let (pair, pairs, products) =
            (Vector(2, self.operand), Vector(2 * lanes, self.operand), Vector(2 * lanes, wide));
        let elements = code.load("%in0", at, pair);
        let word = code.value(format_args!("vector.bitcast {elements} : {pair} to {}", Vector(1, wide)));
        let spread = code.value(format_args!("vector.broadcast {word} : {} to {vector}", Vector(1, wide)));
        let spread = code.value(format_args!("vector.bitcast {spread} : {vector} to {pairs}"));
        let [left, right] = [&spread, weights]
            .map(|narrow| code.value(format_args!("arith.extsi {narrow} : {pairs} to {products}")));
        let product = code.arithmetic("mul", &left, &right, products);
        let [even, odd] = [0, 1].map(|first| {
            let picks: Vec<_> = (0..lanes).map(|lane| 2 * lane + first).collect();
            code.value(format_args!("vector.shuffle {product}, {product} {picks:?} : {products}, {products}"))
        });
        let both = code.arithmetic("add", &even, &odd, vector);
        code.arithmetic("add", sum, &both, vector)
    }
}
