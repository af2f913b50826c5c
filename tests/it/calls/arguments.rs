//! Seeded arguments for the calls in `list`: the usual ones that a call names, or wild ones.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use melior_tosa::jit::Array;
use melior_tosa::types::DYNAMIC;
use melior_tosa::{Constant, ElementType, Graph, Size, Tensor};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Every tensor is a constant, so that calls are worked out at once.
    Constants,
    /// The same tensors as inputs.
    Inputs,
    /// One argument in four is anything at all.
    Wild,
}

pub struct Arguments<'c> {
    pub graph: Graph<'c>,
    /// That of the tensors that the call computes with.
    pub element: ElementType,
    pub inputs: RefCell<Vec<Array>>,
    /// Whether the call adds things up, so that its error follows the largest result.
    pub has_terms: Cell<bool>,
    mode: Mode,
    random: RefCell<Rng>,
}

const WILD_NUMBERS: [i64; 14] =
    [0, 0, 1, 1, 2, 3, -1, -2, 5, 1 << 31, 1 << 33, i64::MAX, i64::MIN, i64::MIN + 1];

const NOTABLE_FLOATS: [f64; 22] = [
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    5.0,
    41.0,
    127.5,
    300.0,
    65504.0,
    8388607.5,
    2147483648.0,
    1e-45,
    3e-39,
    1e-30,
    1e19,
    2e38,
    3.4e38,
    f64::INFINITY,
    f64::NAN,
];

impl<'c> Arguments<'c> {
    pub fn new(
        context: &'c melior_tosa::melior::Context,
        element: ElementType,
        mode: Mode,
        seed: u64,
    ) -> Self {
        let graph = Graph::new(context, "main");
        graph.allow_int64();
        Self {
            graph,
            element,
            inputs: RefCell::default(),
            has_terms: Cell::default(),
            mode,
            random: RefCell::new(Rng::with_seed(seed)),
        }
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.random.borrow_mut().usize(..choices.len())]
    }

    pub fn flag(&self) -> bool {
        self.pick(&[false, true])
    }

    fn is_wild(&self) -> bool {
        self.mode == Mode::Wild && self.pick(&[true, false, false, false])
    }

    pub fn int(&self, usual: i64) -> i64 {
        if self.is_wild() { self.pick(&WILD_NUMBERS) } else { usual }
    }

    pub fn count(&self, usual: usize) -> usize {
        self.int(usual as i64) as usize
    }

    pub fn float(&self, usual: f32) -> f32 {
        if self.is_wild() { (self.pick(&NOTABLE_FLOATS) * self.pick(&[1.0, -1.0])) as f32 } else { usual }
    }

    pub fn ints(&self, usual: &[i64]) -> Vec<i64> {
        let mut values = usual.to_vec();
        if self.is_wild() {
            values.resize(self.pick(&[0, 1, 2, 5, usual.len(), usual.len(), usual.len()]), 1);
            values.iter_mut().filter(|_| self.flag()).for_each(|value| *value = self.pick(&WILD_NUMBERS));
        }
        values
    }

    pub fn counts(&self, usual: &[i64]) -> Vec<usize> {
        self.ints(usual).into_iter().map(|count| count as usize).collect()
    }

    pub fn sizes(&self, usual: &[i64]) -> Vec<Size> {
        self.ints(usual).into_iter().map(Size::from).collect()
    }

    /// Values from the whole range of the type.
    pub fn any(&self, shape: &[i64]) -> Tensor<'c> {
        self.any_of(self.element, shape)
    }

    pub fn any_of(&self, element: ElementType, shape: &[i64]) -> Tensor<'c> {
        let float = |random: &mut Rng| match random.u8(..3) {
            0 => {
                NOTABLE_FLOATS[random.usize(..NOTABLE_FLOATS.len())] * if random.bool() { 1.0 } else { -1.0 }
            }
            1 => f32::from_bits(random.u32(..)).into(),
            _ => random.f64() * 24.0 - 12.0,
        };
        let top = i64::MAX >> (64 - element.bits().max(2));
        let integer = |random: &mut Rng| match random.u8(..4) {
            0 => [0, 1, -1, top, -top, -top - 1][random.usize(..6)],
            1 => random.i64(..),
            2 => random.i64(..) >> random.u32(..64),
            _ => random.i64(-12..=70),
        };
        self.tensor(element, shape, &float, &integer)
    }

    /// The same, but for the integers that no quotient is defined for.
    pub fn divisors(&self, shape: &[i64]) -> Tensor<'c> {
        if self.element.is_float() {
            return self.any(shape);
        }
        self.tensor(self.element, shape, &|_| 1.0, &|random| (random.i64(..) >> random.u32(..62)) & !3 | 2)
    }

    /// For a sum, whose last bits and overflow depend on the order of its terms. Those of integers do not.
    pub fn terms(&self, shape: &[i64]) -> Tensor<'c> {
        self.has_terms.set(true);
        if self.element.is_float() { self.within(shape, -2.0, 2.0) } else { self.any(shape) }
    }

    pub fn within(&self, shape: &[i64], least: f64, greatest: f64) -> Tensor<'c> {
        let float = |random: &mut Rng| least + random.f64() * (greatest - least);
        self.tensor(self.element, shape, &float, &|random| float(random) as i64)
    }

    pub fn indices(&self, shape: &[i64], range: std::ops::Range<i64>) -> Tensor<'c> {
        let element = self.pick(&[ElementType::I32, ElementType::I64]);
        self.tensor(element, shape, &|_| 0.0, &|random| random.i64(range.clone()))
    }

    fn tensor(
        &self,
        mut element: ElementType,
        shape: &[i64],
        float: &dyn Fn(&mut Rng) -> f64,
        integer: &dyn Fn(&mut Rng) -> i64,
    ) -> Tensor<'c> {
        use ElementType::*;
        let mut shape = shape.to_vec();
        if self.is_wild() {
            match self.pick(&[0, 1, 1, 2]) {
                0 => element = self.pick(&[F32, F16, I32, I64, U8, Bool, I4, I48, F8E5M2]),
                1 => shape
                    .iter_mut()
                    .filter(|_| self.flag())
                    .for_each(|size| *size = self.pick(&[0, 1, 3, DYNAMIC])),
                _ => shape = shape.into_iter().chain([1, 2]).take(self.pick(&[0, 1, 2, 3, 5])).collect(),
            }
        }
        if self.mode == Mode::Wild
            && (shape.contains(&DYNAMIC) || element == F8E5M2 || self.flag())
            && !shape.contains(&0)
        {
            return self.graph.input("x", element, &shape).unwrap();
        }
        shape.iter_mut().for_each(|size| *size = (*size).max(0));
        let count = 0..shape.iter().product::<i64>();
        let random = &mut *self.random.borrow_mut();
        let wide = match element {
            F8E5M2 => return self.graph.constant::<f32>(&shape, &[]).unwrap(),
            Bool => Constant::from_vec(&shape, count.map(|_| random.bool()).collect()),
            _ if element.is_float() => Constant::from_vec(&shape, count.map(|_| float(random)).collect()),
            _ => Constant::from_vec(&shape, count.map(|_| integer(random)).collect()),
        };
        let constant = self.graph.constant_from(wide.unwrap()).unwrap().cast(element).unwrap();
        if self.mode != Mode::Inputs {
            return constant;
        }
        self.inputs.borrow_mut().push(constant.as_constant().unwrap().clone().try_into().unwrap());
        self.graph.input("x", element, &shape).unwrap()
    }
}
