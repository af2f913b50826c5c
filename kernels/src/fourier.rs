//! The fast Fourier transform along one axis, in place, in `f64`.

use std::f64::consts::PI;
use std::ops::Range;

use crate::{Address, Fault, Kernel, Reach, Worker};

/// Transforms the middle axis of `[outer][length][inner]`. `length` is a power of two.
#[derive(Debug)]
pub struct Fourier {
    pub real: Address,
    pub imaginary: Address,
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
    pub inverse: bool,
}

impl Kernel for Fourier {
    fn items(&self) -> usize {
        self.outer * self.inner
    }

    fn cost(&self) -> usize {
        self.items() * self.length * (30 + 4 * self.length.ilog2() as usize)
    }

    fn scratch(&self) -> usize {
        self.length * size_of::<[f64; 2]>()
    }

    fn reaches(&self) -> Vec<Reach> {
        let part = |address| Reach::dense(address, size_of::<f64>(), self.items() * self.length).written();
        vec![part(self.real), part(self.imaginary)]
    }

    unsafe fn run(&self, worker: &Worker, items: Range<usize>) -> Result<(), Fault> {
        let (real, imaginary) = (worker.memory.at::<f64>(self.real), worker.memory.at::<f64>(self.imaginary));
        // SAFETY: the caller's promise covers the scratch memory and each item's elements.
        unsafe {
            let line = std::slice::from_raw_parts_mut(worker.scratch.cast::<[f64; 2]>(), self.length);
            for item in items {
                let at =
                    |position| (item / self.inner * self.length + position) * self.inner + item % self.inner;
                for position in 0..self.length {
                    let reversed = position.reverse_bits().unbounded_shr(usize::BITS - self.length.ilog2());
                    line[reversed] = [*real.add(at(position)), *imaginary.add(at(position))];
                }
                butterflies(line, self.inverse);
                for (position, value) in line.iter().enumerate() {
                    [*real.add(at(position)), *imaginary.add(at(position))] = *value;
                }
            }
        }
        Ok(())
    }
}

/// `line` is in bit-reversed order.
fn butterflies(line: &mut [[f64; 2]], inverse: bool) {
    for half in (0..line.len().ilog2()).map(|level| 1 << level) {
        for position in 0..half {
            let (sine, cosine) = match 2 * position == half {
                true => (1.0, 0.0),
                false => (PI * position as f64 / half as f64).sin_cos(),
            };
            let sine = if inverse { sine } else { -sine };
            for low in (position..line.len()).step_by(2 * half) {
                let ([a, b], [c, d]) = (line[low], line[low + half]);
                let turned = [c * cosine - d * sine, c * sine + d * cosine];
                line[low] = [a + turned[0], b + turned[1]];
                line[low + half] = [a - turned[0], b - turned[1]];
            }
        }
    }
}
