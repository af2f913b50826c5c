//! Patterns that are applied until nothing changes.

use std::fmt;

use melior::ir::OperationRef;

use super::Editor;
use crate::Result;
use crate::error::error;
use crate::mlir::ir;

type Pattern<'c, 'e, 'p> = Box<dyn FnMut(OperationRef<'c, 'e>) -> Result<bool> + 'p>;

/// Rewrite patterns for one editor, from [`Editor::rewrite`].
#[must_use]
pub struct Rewrite<'c, 'e, 'p> {
    editor: &'e Editor<'c, 'e>,
    patterns: Vec<Pattern<'c, 'e, 'p>>,
    most_sweeps: usize,
}

impl<'c> Editor<'c, '_> {
    /// Starts a list of patterns.
    ///
    /// ```
    /// use melior_tosa::{edit::Editor, ops::{AbsOperationRef, TosaOperationRef}};
    ///
    /// let context = melior_tosa::context();
    /// let graph = melior_tosa::Graph::new(&context, "main");
    /// let x = graph.input("x", melior_tosa::ElementType::F32, &[2])?;
    /// let mut module = graph.to_module(&[&x.neg()?.neg()?.abs()?])?;
    /// let editor = Editor::new(&mut module)?;
    /// let rewrite = editor.rewrite().on(AbsOperationRef::new, |abs| {
    ///     let Some(TosaOperationRef::Negate(negate)) = editor.definition(abs.input_1()?)? else { return Ok(false) };
    ///     abs.set_input_1(&editor, negate.input_1()?)?;
    ///     Ok(true)
    /// });
    /// assert_eq!(rewrite.run()?, 2);
    /// assert_eq!(editor.operations().len(), 1);
    /// # Ok::<(), melior_tosa::Error>(())
    /// ```
    pub fn rewrite<'p>(&self) -> Rewrite<'c, '_, 'p> {
        Rewrite { editor: self, patterns: Vec::new(), most_sweeps: 100 }
    }
}

impl<'c, 'e, 'p> Rewrite<'c, 'e, 'p> {
    /// Adds a pattern for the ops that `view` takes, such as `AddOperationRef::new`. It returns whether it
    /// has changed anything. Of the patterns for one op, the first that does counts.
    pub fn on<V>(
        mut self,
        view: impl Fn(OperationRef<'c, 'e>) -> Option<V> + 'p,
        mut pattern: impl FnMut(V) -> Result<bool> + 'p,
    ) -> Self {
        self.patterns.push(Box::new(move |operation| view(operation).map_or(Ok(false), &mut pattern)));
        self
    }

    /// Sets how many sweeps over the module may change it; 100 by default.
    pub fn most_sweeps(self, most_sweeps: usize) -> Self {
        Self { most_sweeps, ..self }
    }

    /// Offers each op to the patterns in turn, and removes dead ops, until a sweep changes nothing. Returns
    /// the number of changes.
    ///
    /// Too many sweeps are a [`Limit`](crate::ErrorKind::Limit) error. The changes before an error stay.
    pub fn run(mut self) -> Result<usize> {
        let mut total = 0;
        for sweep in 0.. {
            let mut changed = None;
            for operation in self.editor.operations().into_iter().map(OperationRef::from) {
                for pattern in &mut self.patterns {
                    if self.editor.holds(operation) && pattern(operation)? {
                        (total, changed) = (total + 1, Some(operation));
                        break;
                    }
                }
            }
            let Some(last) = changed else { break };
            self.editor.remove_dead();
            if sweep == self.most_sweeps {
                return Err(ir::blame(
                    last,
                    error!(Limit, "the patterns still change this op after {sweep} sweeps"),
                ));
            }
        }
        Ok(total)
    }
}

impl fmt::Debug for Rewrite<'_, '_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Rewrite").field("patterns", &self.patterns.len()).finish_non_exhaustive()
    }
}
