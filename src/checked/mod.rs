//! Where the generated layer meets the rules in `infer`, and safe constants.

mod constants;
mod hazards;
mod meaning;
mod node;
mod results;
mod walk;

use melior::ir::{Type, Value};

use crate::Result;
use crate::mlir::cache::Cache;
use crate::ops::draft::{Draft, ResultTypes};

pub use hazards::verify_as_mlir_does;
pub use meaning::{
    computes_sizes, initial_values, refuse_negative_sizes, refuse_unsigned_arithmetic, variables,
};
pub use node::{Subject, constant_attribute, known_values};
pub use walk::{check_contents, check_detached, inferred_types};

/// Checks a builder's fields, and completes its result types.
#[inline]
pub fn result_types<'c>(
    cache: &Cache<'c>,
    draft: &Draft<'c>,
    operands: &[Value<'c, 'c>],
    given: Option<&[Type<'c>]>,
) -> Result<ResultTypes<'c>> {
    let mut subject = Subject::new(cache, draft.definition, operands, &draft.attributes);
    subject.first_result = given.map_or(draft.results[0].get(), |all| all.first().copied());
    subject.result_element = draft.result_element.get();
    if !draft.definition.regions.is_empty() {
        subject.regions = draft.regions().collect();
        subject.regions.iter().try_for_each(|&region| walk::check_detached_region(cache, region))?;
    }
    subject.result_types(given, &draft.results)
}
