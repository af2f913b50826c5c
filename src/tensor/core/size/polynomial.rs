//! The normal form of a size: a sum of products of atoms. `None` is an overflow.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::bounds::Range;
use super::{Form, Size};

/// These bound the time and the stack that any work on a size takes.
const MAX_TERMS: usize = 64;
const MAX_WEIGHT: usize = 1 << 13;
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    Named(&'static str),
    /// Numbered within one graph.
    Unnamed(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Broadcast,
}

pub enum Step {
    Number(i64),
    Symbol(Symbol),
    Binary(Operator, Size, Size),
}

/// What sums and products cannot express.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Atom {
    Symbol(Symbol),
    Binary(Operator, Form, Form),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Term {
    /// Sorted.
    pub factors: Vec<Atom>,
    pub coefficient: i64,
}

/// Its terms differ in their factors, and those with the most come first.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Polynomial(pub Vec<Term>);

pub(super) struct Expression {
    pub polynomial: Polynomial,
    pub weight: usize,
    depth: usize,
    pub range: OnceLock<Range>,
}

#[derive(Clone, Copy)]
pub(super) struct Interned(&'static Expression);

impl Symbol {
    pub fn named(name: &str) -> Self {
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let stored = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
        names.insert(stored);
        Self::Named(stored)
    }

    pub fn size(self) -> Size {
        Atom::Symbol(self).into()
    }
}

impl Operator {
    pub fn apply(self, left: Size, right: Size) -> Size {
        match self {
            Self::Add => left + right,
            Self::Sub => left - right,
            Self::Mul => left * right,
            Self::Div => left / right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            Self::Broadcast => left.broadcast(right),
        }
    }
}

impl Polynomial {
    pub fn of(size: Size) -> Option<Self> {
        match size.0 {
            Form::Known(number) => Some(Self::number(number)),
            Form::Symbolic(expression) => Some(expression.polynomial.clone()),
            Form::Undefined => None,
        }
    }

    pub fn number(number: i64) -> Self {
        Self(Vec::from_iter((number != 0).then(|| Term { factors: Vec::new(), coefficient: number })))
    }

    fn atom(atom: Atom) -> Option<Self> {
        let is_undefined =
            matches!(atom, Atom::Binary(_, Form::Undefined, _) | Atom::Binary(_, _, Form::Undefined));
        (!is_undefined).then(|| Self(vec![Term { factors: vec![atom], coefficient: 1 }]))
    }

    fn as_number(&self) -> Option<i64> {
        match &self.0[..] {
            [] => Some(0),
            [term] if term.factors.is_empty() => Some(term.coefficient),
            _ => None,
        }
    }

    #[allow(clippy::mutable_key_type, reason = "what an atom remembers is not part of its order")]
    fn sum(terms: impl IntoIterator<Item = Term>) -> Option<Self> {
        let mut totals = BTreeMap::new();
        for Term { factors, coefficient } in terms {
            let total = totals.entry((std::cmp::Reverse(factors.len()), factors)).or_insert(0i64);
            *total = total.checked_add(coefficient)?;
        }
        totals.retain(|_, total| *total != 0);
        let terms = totals.into_iter().map(|((_, factors), coefficient)| Term { factors, coefficient });
        (terms.len() <= MAX_TERMS).then(|| Self(terms.collect()))
    }

    pub fn without(&self, index: usize) -> Self {
        let mut rest = self.clone();
        rest.0.remove(index);
        rest
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        Self::sum(self.0.iter().chain(&other.0).cloned())
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.scaled(-1)?)
    }

    pub fn scaled(&self, factor: i64) -> Option<Self> {
        self.times(&Self::number(factor))
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut terms = Vec::new();
        for left in &self.0 {
            for right in &other.0 {
                let mut factors = [&left.factors[..], &right.factors].concat();
                factors.sort();
                terms.push(Term { factors, coefficient: left.coefficient.checked_mul(right.coefficient)? });
            }
        }
        Self::sum(terms)
    }

    /// The quotient, rounded down.
    pub fn over(&self, divisor: &Self) -> Option<Self> {
        match divisor.as_number() {
            Some(0) => return None,
            Some(number) if number < 0 => return self.scaled(-1)?.over_number(number.checked_neg()?),
            Some(number) => return self.over_number(number),
            None => {}
        }
        // Long division by the divisor's primitive part leaves a division by a number.
        let content = divisor.0.iter().fold(0, |common, term| gcd(common, term.coefficient));
        match self.exactly_over(&divisor.over_number(content)?) {
            Some(quotient) => quotient.over_number(content),
            None => Self::atom(Atom::Binary(
                Operator::Div,
                self.clone().into_size().0,
                divisor.clone().into_size().0,
            )),
        }
    }

    fn exactly_over(&self, divisor: &Self) -> Option<Self> {
        let mut rest = self.clone();
        let mut quotient = Self::default();
        let lead = &divisor.0[0];
        while let Some(term) = rest.0.first() {
            let mut factors = term.factors.clone();
            for factor in &lead.factors {
                factors.remove(factors.iter().position(|own| own == factor)?);
            }
            if term.coefficient.checked_rem(lead.coefficient)? != 0 {
                return None;
            }
            let part = Self(vec![Term { factors, coefficient: term.coefficient / lead.coefficient }]);
            rest = rest.minus(&part.times(divisor)?)?;
            quotient = quotient.plus(&part)?;
        }
        Some(quotient)
    }

    /// What stays inside the quotient has coefficients from 0 to below the positive `divisor`.
    fn over_number(&self, divisor: i64) -> Option<Self> {
        let part = |of: &Self, change: &dyn Fn(i64) -> i64| {
            Self::sum(of.0.iter().map(|term| Term { coefficient: change(term.coefficient), ..term.clone() }))
        };
        let whole = part(self, &|coefficient| coefficient.div_euclid(divisor))?;
        let rest = part(self, &|coefficient| coefficient.rem_euclid(divisor))?;
        if rest.as_number().is_some() {
            return Some(whole);
        }
        let symbolic = rest.0.iter().filter(|term| !term.factors.is_empty());
        let common = symbolic.fold(divisor, |common, term| gcd(common, term.coefficient));
        let rest = part(&rest, &|coefficient| coefficient / common)?;
        let divisor = divisor / common;
        // A quotient of a quotient is one quotient, as after two strided convolutions.
        for (index, term) in rest.0.iter().enumerate() {
            if let [Atom::Binary(Operator::Div, inner, Form::Known(first))] = term.factors[..]
                && term.coefficient == 1
                && let Some(both) = first.checked_mul(divisor)
            {
                let merged = rest.without(index).scaled(first)?.plus(&Self::of(Size(inner))?)?;
                return whole.plus(&merged.over_number(both)?);
            }
        }
        let rest = rest.into_size();
        if rest.least() >= 0 && rest.greatest() < divisor {
            return Some(whole);
        }
        whole.plus(&Self::atom(Atom::Binary(Operator::Div, rest.0, Form::Known(divisor)))?)
    }

    pub fn step(&self) -> Step {
        let single = |term: Term| Self(vec![term]).into_size();
        let last = self.0.last().expect("a symbolic size has a term").clone();
        let rest = self.without(self.0.len() - 1).into_size();
        match last.factors[..] {
            _ if self.0.len() > 1 && last.coefficient < 0 && last.coefficient > i64::MIN => {
                Step::Binary(Operator::Sub, rest, single(Term { coefficient: -last.coefficient, ..last }))
            }
            _ if self.0.len() > 1 => Step::Binary(Operator::Add, rest, single(last)),
            _ if last.coefficient != 1 => {
                Step::Binary(Operator::Mul, last.coefficient.into(), single(Term { coefficient: 1, ..last }))
            }
            [Atom::Symbol(symbol)] => Step::Symbol(symbol),
            [Atom::Binary(operator, left, right)] => Step::Binary(operator, Size(left), Size(right)),
            _ => {
                let others = Term { factors: last.factors[1..].to_vec(), coefficient: 1 };
                Step::Binary(Operator::Mul, last.factors[0].into(), single(others))
            }
        }
    }

    fn into_size(self) -> Size {
        static STORED: Mutex<BTreeMap<&Polynomial, Interned>> = Mutex::new(BTreeMap::new());
        if let Some(number) = self.as_number() {
            return number.into();
        }
        let atoms = || self.0.iter().flat_map(|term| &term.factors);
        let inner = || atoms().flat_map(|atom| atom.operands());
        let own = self.0.len() + atoms().count();
        let weight = own + inner().map(|operand| operand.weight).sum::<usize>();
        let depth =
            self.0.len() + self.0[0].factors.len() + inner().map(|operand| operand.depth).max().unwrap_or(0);
        if weight > MAX_WEIGHT || depth > MAX_DEPTH {
            return Size(Form::Undefined);
        }
        let mut stored = STORED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = stored.get(&self) {
            return Size(Form::Symbolic(known));
        }
        let new: &_ =
            Box::leak(Box::new(Expression { polynomial: self, weight, depth, range: OnceLock::new() }));
        stored.insert(&new.polynomial, Interned(new));
        Size(Form::Symbolic(Interned(new)))
    }
}

impl Atom {
    /// Those that are symbolic.
    pub fn operands(self) -> impl Iterator<Item = Interned> {
        let both = if let Self::Binary(_, left, right) = self { Some([left, right]) } else { None };
        both.into_iter()
            .flatten()
            .filter_map(|form| if let Form::Symbolic(inner) = form { Some(inner) } else { None })
    }
}

fn gcd(left: i64, right: i64) -> i64 {
    if right == 0 { left.saturating_abs() } else { gcd(right, left.wrapping_rem(right)) }
}

impl From<Option<Polynomial>> for Size {
    fn from(polynomial: Option<Polynomial>) -> Self {
        polynomial.map_or(Self(Form::Undefined), Polynomial::into_size)
    }
}

impl From<Atom> for Size {
    fn from(atom: Atom) -> Self {
        Polynomial::atom(atom).into()
    }
}

impl std::ops::Deref for Interned {
    type Target = Expression;

    fn deref(&self) -> &Expression {
        self.0
    }
}

impl PartialEq for Interned {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Interned {}

impl Hash for Interned {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

// By content and not by address, so that a program always emits the same ops.
impl Ord for Interned {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.polynomial.cmp(&other.polynomial) }
    }
}

impl PartialOrd for Interned {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Polynomial {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (index, term) in self.0.iter().enumerate() {
            let sign = match (index, term.coefficient < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            };
            let magnitude = term.coefficient.unsigned_abs();
            let number = (magnitude != 1 || term.factors.is_empty()).then(|| magnitude.to_string());
            let parts: Vec<_> = number.into_iter().chain(term.factors.iter().map(Atom::to_string)).collect();
            write!(formatter, "{sign}{}", parts.join(" * "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let show = |form| super::Shown(&[Size(form)]).to_string();
        match *self {
            Self::Symbol(Symbol::Named(name)) => formatter.write_str(name),
            Self::Symbol(Symbol::Unnamed(_)) => formatter.write_str("?"),
            Self::Binary(Operator::Div, left, right) => {
                write!(formatter, "({} / {})", show(left), show(right))
            }
            Self::Binary(operator, left, right) => {
                let name = match operator {
                    Operator::Min => "min",
                    Operator::Max => "max",
                    _ => "broadcast",
                };
                write!(formatter, "{name}({}, {})", Size(left), Size(right))
            }
        }
    }
}
