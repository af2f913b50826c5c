//! Inferred results meet given ones.

use melior::ir::Type;

use super::subject::{Subject, describe};
use crate::Result;
use crate::check::infer::{Described, Element, Inferred, Source, Tensor};
use crate::error::{ensure, error};
use crate::mlir::creation::Slot;
use crate::mlir::types;
use crate::ops::definition::name_at;
use crate::ops::draft::ResultTypes;
use crate::types::{ShapeType, sizes};

impl<'c> Subject<'c, '_> {
    /// Checks the given result types, which are `complete` or else those in `partial`, and infers the rest.
    #[inline]
    pub fn result_types(
        &self,
        complete: Option<&[Type<'c>]>,
        partial: &[Slot<Type<'c>>],
    ) -> Result<ResultTypes<'c>> {
        let Some(inferred) = &self.infer()? else {
            let missing = || {
                error!(
                    Invalid,
                    "the result types do not follow from the op; give `{}`", self.definition.results[0].0
                )
            };
            return complete.map(ResultTypes::from_slice).ok_or_else(missing);
        };
        let count = inferred.len();
        if let Some(given) = complete {
            ensure!(given.len() == count, "{} result types are given for {count} results", given.len());
        }
        let mut all = ResultTypes::new();
        for (index, inferred) in inferred.iter().enumerate() {
            let name = || name_at(self.definition.results, index, count);
            let asked = self.result_element.filter(|_| index == 0);
            all.push(match complete.map(|all| all[index]).or_else(|| partial.get(index)?.get()) {
                Some(given) => {
                    self.check_given(inferred, given, &name)?;
                    let element = types::split_tensor(given).map(|(element, _)| element);
                    ensure!(
                        asked.is_none_or(|asked| Some(asked) == element),
                        "{} is {given}, against its `result_element_type`",
                        name()
                    );
                    given
                }
                None => {
                    let made = self.make(inferred, asked)?;
                    if asked.is_some() {
                        self.check_given(inferred, made, &name)?;
                    }
                    made
                }
            });
        }
        Ok(all)
    }

    #[inline]
    pub(super) fn make(&self, inferred: &Inferred, asked: Option<Type<'c>>) -> Result<Type<'c>> {
        Ok(match inferred {
            Inferred::Tensor(element, shape) => {
                sizes::check(shape.as_deref().unwrap_or_default())?;
                let element = asked.or_else(|| self.element_type(*element));
                let element = element.ok_or_else(|| {
                    error!(
                        Invalid,
                        "the result's element type is a choice; give it with `result_element_type`"
                    )
                })?;
                types::tensor_like(self.cache, self.type_of(Source::Operand(0)), element, shape.as_deref())
            }
            Inferred::Shape(values) => types::shape(self.cache, ShapeType::new(values.len())?),
            Inferred::Scalar(element) => asked.unwrap_or_else(|| types::element(self.cache, *element)),
            Inferred::Like(source) => self.type_of(*source).expect("the rule has described this value"),
        })
    }

    #[inline]
    fn element_type(&self, element: Element) -> Option<Type<'c>> {
        match element {
            Element::Like(source) | Element::UsuallyLike(source) => self.element_of(source),
            Element::Exactly(element) | Element::Usually(element) => {
                Some(types::element(self.cache, element))
            }
            Element::Chosen => None,
        }
    }

    #[inline]
    fn element_of(&self, source: Source) -> Option<Type<'c>> {
        types::with_tensor(self.cache, self.type_of(source)?, |element, _| element)
    }

    fn check_given(&self, inferred: &Inferred, given: Type<'c>, name: &dyn Fn() -> String) -> Result<()> {
        let (element, shape) = match (inferred, describe(self.cache, given)) {
            (Inferred::Scalar(_), _) => return Ok(()),
            (Inferred::Shape(values), found) => {
                let fits = matches!(found, Described::Shape(rank) if rank == values.len());
                ensure!(fits, "{} is {given}, but the op gives !tosa.shape<{}>", name(), values.len());
                return Ok(());
            }
            (Inferred::Tensor(element, shape), _) => (*element, shape.clone()),
            (Inferred::Like(source), _) => {
                let shape = self.type_of(*source).and_then(types::split_tensor).and_then(|(_, shape)| shape);
                (Element::Like(*source), shape)
            }
        };
        let Described::Tensor(found) = describe(self.cache, given) else {
            return Err(error!(Invalid, "{} must be a tensor, not {given}", name()));
        };
        sizes::check(found.shape.as_deref().unwrap_or_default())?;
        let wanted = Tensor { element: None, shape };
        ensure!(found.unify(&wanted).is_some(), "{} is {found}, but the op gives {wanted}", name());
        if let (Element::Like(_) | Element::Exactly(_), Some(found)) = (element, found.element)
            && let Some(wanted) =
                self.element_type(element).and_then(|wanted| types::recognise_element(self.cache, wanted))
        {
            ensure!(found == wanted, "{} is {found}, but the op gives {wanted}", name());
        }
        Ok(())
    }
}
