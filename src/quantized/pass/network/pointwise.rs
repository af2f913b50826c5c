//! Ops that work on each element by itself.

use crate::quantized::choices::Relation;
use crate::{Constant, ElementType, Result, Tensor};

#[derive(Clone, Copy, PartialEq)]
pub enum Pointwise {
    Unary(Unary),
    Add,
    Sub,
    Mul,
    Div,
    Pow,
    Maximum,
    Minimum,
    Clamp(f64, f64),
    Select,
    Compare(Relation),
    Not,
    And,
    Or,
    Xor,
    /// As TOSA's: a float goes to the nearest integer.
    Cast(ElementType),
}

macro_rules! unary {
    ($($variant:ident $name:literal $call:ident $on_number:expr;)*) => {
        /// A function of one float.
        #[derive(Clone, Copy, PartialEq)]
        pub enum Unary { $($variant),* }

        impl Unary {
            /// By the name of its op, without `tosa.`.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            fn apply<'c>(self, input: &Tensor<'c>) -> Result<Tensor<'c>> {
                match self { $(Self::$variant => input.$call()),* }
            }

            fn of_number(self, input: f64) -> f64 {
                let function: fn(f64) -> f64 = match self { $(Self::$variant => $on_number),* };
                function(input)
            }
        }
    };
}

unary! {
    Abs "abs" abs f64::abs;
    Ceil "ceil" ceil f64::ceil;
    Cos "cos" cos f64::cos;
    Erf "erf" erf libm::erf;
    Exp "exp" exp f64::exp;
    Floor "floor" floor f64::floor;
    Log "log" log f64::ln;
    Negate "negate" neg |x| -x;
    Reciprocal "reciprocal" reciprocal f64::recip;
    Rsqrt "rsqrt" rsqrt |x| x.sqrt().recip();
    Sigmoid "sigmoid" sigmoid |x| 1.0 / (1.0 + (-x).exp());
    Sin "sin" sin f64::sin;
    Sqrt "sqrt" sqrt f64::sqrt;
    Tanh "tanh" tanh f64::tanh;
}

impl Pointwise {
    pub fn apply<'c>(self, inputs: &[Tensor<'c>]) -> Result<Tensor<'c>> {
        let first = &inputs[0];
        match self {
            Self::Unary(function) => function.apply(first),
            Self::Add => first.add(&inputs[1]),
            Self::Sub => first.sub(&inputs[1]),
            Self::Mul => first.mul(&inputs[1]),
            Self::Div => first.div(&inputs[1]),
            Self::Pow => first.pow(&inputs[1]),
            Self::Maximum => first.maximum(&inputs[1]),
            Self::Minimum => first.minimum(&inputs[1]),
            Self::Clamp(least, greatest) => first.clamp(least, greatest),
            Self::Select => first.select(&inputs[1], &inputs[2]),
            Self::Compare(relation) => relation.between(first, &inputs[1]),
            Self::Not => first.not(),
            Self::And => first.and(&inputs[1]),
            Self::Or => first.or(&inputs[1]),
            Self::Xor => first.xor(&inputs[1]),
            Self::Cast(to) if first.element_type().is_float() && to.is_integer() => {
                match first.as_constant().and_then(Constant::floats) {
                    Some(values) => {
                        let nearest: Vec<_> = values.into_iter().map(f64::round_ties_even).collect();
                        first.folded(Constant::from_floats(to, first.shape(), &nearest))
                    }
                    None => first.converted(to),
                }
            }
            Self::Cast(to) => first.cast(to),
        }
    }

    /// The result for one element, in which a bool is 0 or 1.
    pub fn of_numbers(self, [first, second, third]: [f32; 3]) -> f32 {
        let flag = |holds: bool| f32::from(holds);
        match self {
            Self::Unary(function) => function.of_number(first.into()) as f32,
            Self::Add => first + second,
            Self::Sub => first - second,
            Self::Mul => first * second,
            Self::Div => first / second,
            Self::Pow => first.powf(second),
            Self::Maximum | Self::Minimum if first.is_nan() || second.is_nan() => f32::NAN,
            Self::Maximum => first.max(second),
            Self::Minimum => first.min(second),
            Self::Clamp(least, greatest) => first.clamp(least.min(greatest) as f32, greatest as f32),
            Self::Select if first != 0.0 => second,
            Self::Select => third,
            Self::Compare(Relation::Equal) => flag(first == second),
            Self::Compare(Relation::Greater) => flag(first > second),
            Self::Compare(Relation::GreaterOrEqual) => flag(first >= second),
            Self::Not => flag(first == 0.0),
            Self::And => flag(first != 0.0 && second != 0.0),
            Self::Or => flag(first != 0.0 || second != 0.0),
            Self::Xor => flag(first != second),
            Self::Cast(ElementType::Bool) => flag(first != 0.0),
            Self::Cast(to) if to.is_integer() => first.round_ties_even() as i32 as f32,
            Self::Cast(_) => first,
        }
    }
}
