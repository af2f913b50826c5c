//! What a graph knows of its symbols: where each is measured, and which have turned out equal.

use std::collections::HashMap;
use std::rc::Rc;

use melior::ir::Value;

use super::graph::{Graph, Scope};
use super::size::{Shape, Shown, Size, Step, Symbol, projected};
use crate::Result;
use crate::error::{ensure, error};
use crate::limits::MAX_ELEMENTS;
use crate::types::sizes;

/// A size that is longer than this gets a symbol, so that expressions do not grow with the model.
const LONGEST_EXPRESSION: usize = 96;

#[derive(Default)]
pub struct Symbols<'c> {
    origins: HashMap<Symbol, Origin<'c>>,
    /// The symbols that stand for long expressions.
    abbreviations: HashMap<Size, Size>,
    /// Names that have become another name or a number. The module's signature records them.
    equalities: Vec<(Symbol, Size)>,
    /// How many of them calls that succeeded have added.
    settled: usize,
}

/// The axis whose size a symbol is.
#[derive(Clone)]
pub struct Origin<'c> {
    pub scope: Rc<Scope<'c>>,
    pub value: Value<'c, 'c>,
    pub axis: usize,
}

impl Symbols<'_> {
    pub fn end_call(&mut self, succeeded: bool) {
        if succeeded {
            self.settled = self.equalities.len();
        }
        self.equalities.truncate(self.settled);
    }
}

impl<'c> Graph<'c> {
    pub(crate) fn declare(&self, symbol: Symbol, origin: Origin<'c>) -> Size {
        self.0.symbols.borrow_mut().origins.entry(symbol).or_insert(origin);
        symbol.size()
    }

    pub(crate) fn new_symbol(&self, origin: Origin<'c>) -> Size {
        let number = self.0.symbols.borrow().origins.len();
        self.declare(Symbol::Unnamed(number), origin)
    }

    pub(crate) fn origin(&self, symbol: Symbol) -> Origin<'c> {
        self.0.symbols.borrow().origins[&symbol].clone()
    }

    /// `size`, which `origin` has, or a symbol in its place.
    pub(crate) fn abbreviated(&self, size: Size, origin: Origin<'c>) -> Size {
        if size.is_defined() && size.weight() <= LONGEST_EXPRESSION {
            return size;
        }
        let known = self.0.symbols.borrow().abbreviations.get(&size).copied();
        known.filter(|&symbol| size.is_defined() && self.can_measure(symbol)).unwrap_or_else(|| {
            let symbol = self.new_symbol(origin);
            self.0.symbols.borrow_mut().abbreviations.insert(size, symbol);
            symbol
        })
    }

    pub(crate) fn can_measure(&self, size: Size) -> bool {
        let origins = &self.0.symbols.borrow().origins;
        let is_open = |symbol| origins.get(&symbol).is_some_and(|origin| origin.scope.open.get());
        size.is_defined()
            && size.all_leaves(&|leaf| !matches!(leaf, Step::Symbol(symbol) if !is_open(symbol)))
    }

    /// Checks numbers that the user has worked out, and applies what is known to be equal.
    pub(crate) fn admit_sizes(&self, sizes: &[Size]) -> Result<Shape> {
        for &size in sizes.iter().filter(|size| size.is_symbolic()) {
            require_defined(size)?;
            ensure!(self.can_measure(size), "no input of this graph gives the size {size}");
        }
        Ok(self.resolved_all(sizes))
    }

    pub(crate) fn resolved(&self, size: Size) -> Size {
        let equalities = &self.0.symbols.borrow().equalities;
        equalities
            .iter()
            .fold(size, |size, &(old, new)| size.substituted(&|symbol| (symbol == old).then_some(new)))
    }

    pub(crate) fn resolved_all(&self, sizes: &[Size]) -> Shape {
        sizes.iter().map(|&size| self.resolved(size)).collect()
    }

    /// The simpler of two sizes that an op needs to be equal, unless they cannot be.
    #[inline]
    pub(crate) fn agreed(&self, left: Size, right: Size) -> Option<Size> {
        if left == right { Some(left) } else { self.equated(self.resolved(left), self.resolved(right)) }
    }

    fn equated(&self, left: Size, right: Size) -> Option<Size> {
        if left.differs_from(right) {
            return None;
        }
        let obscurity = |size: Size| (size.weight(), !is_named(size));
        let (kept, other) = if obscurity(right) < obscurity(left) { (right, left) } else { (left, right) };
        let is_recordable = match kept.step() {
            Step::Number(number) => number > 0,
            step => matches!(step, Step::Symbol(Symbol::Named(_))),
        };
        // A body may never run, so what it needs says nothing about the inputs.
        if let Step::Symbol(symbol @ Symbol::Named(_)) = other.step()
            && is_recordable
            && kept != other
            && self.0.bodies.borrow().is_empty()
        {
            self.0.symbols.borrow_mut().equalities.push((symbol, kept));
        }
        Some(kept)
    }

    pub(crate) fn agreed_shape(&self, left: &[Size], right: &[Size]) -> Option<Shape> {
        let sizes = left.iter().zip(right).map(|(&left, &right)| self.agreed(left, right));
        if left.len() == right.len() { sizes.collect() } else { None }
    }

    /// The shape that NumPy would give. A symbolic size may still turn out to be 1.
    pub(crate) fn broadcast(&self, left: &[Size], right: &[Size]) -> Result<Shape> {
        let rank = left.len().max(right.len());
        let size = |shape: &[Size], axis: usize| {
            (axis + shape.len()).checked_sub(rank).map_or(1.into(), |axis| shape[axis])
        };
        let both = |left: Size, right: Size| {
            if left == right || right == 1 {
                return Some(left);
            }
            let (left, right) = (self.resolved(left), self.resolved(right));
            if left.differs_from(1.into()) && right.differs_from(1.into()) {
                self.agreed(left, right)
            } else {
                Some(left.broadcast(right))
            }
        };
        let shape: Option<Shape> = (0..rank).map(|axis| both(size(left, axis), size(right, axis))).collect();
        let shape = shape.ok_or_else(|| {
            let [left, right] = [left, right].map(|shape| self.resolved_all(shape));
            error!(Invalid, "shapes {} and {} do not broadcast", Shown(&left), Shown(&right))
        })?;
        check_shape(&shape)?;
        Ok(shape)
    }
}

/// Whether all of its symbols have names.
pub fn is_named(size: Size) -> bool {
    size.all_leaves(&|leaf| !matches!(leaf, Step::Symbol(Symbol::Unnamed(_))))
}

pub fn require_defined(size: Size) -> Result<()> {
    ensure!(
        kind = Limit,
        size.is_defined(),
        "a size is undefined: it overflows, divides by zero or has thousands of terms"
    );
    Ok(())
}

/// Refuses what no tensor can have as its shape.
#[inline]
pub fn check_shape(shape: &[Size]) -> Result<()> {
    for &size in shape.iter().filter(|size| size.known().is_none_or(|size| size < -MAX_ELEMENTS)) {
        require_defined(size)?;
        ensure!(size.greatest() >= 0, "size {size} is negative");
    }
    sizes::check(&projected(shape))
}
