//! Where `try_build` meets the rules.

use melior::ir::{Type, Value};

use crate::Result;
use crate::check::{Subject, check_detached_region};
use crate::mlir::cache::Cache;
use crate::ops::draft::{Draft, ResultTypes};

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
    subject.result_element = draft.result_element();
    if !draft.definition.regions.is_empty() {
        subject.regions = draft.regions().collect();
        subject.regions.iter().try_for_each(|&region| check_detached_region(cache, region))?;
    }
    subject.result_types(given, &draft.results)
}
