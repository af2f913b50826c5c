//! The user's own functions for `tosa.custom`.

use std::collections::HashMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use melior_tosa_kernels::Address;

use super::Array;
use crate::error::ensure;
use crate::types::TensorType;
use crate::{Error, Result};

pub type Function = Arc<dyn Fn(&str, &[Array]) -> Result<Vec<Array>> + Send + Sync>;

/// By domain and name. A panic cannot leave the map broken, and a function's own state is its user's affair.
#[derive(Default)]
pub struct Functions(AssertUnwindSafe<HashMap<[String; 2], Function>>);

impl Functions {
    pub fn insert(&mut self, domain: &str, name: &str, function: Function) {
        self.0.insert([domain, name].map(str::to_owned), function);
    }

    pub fn get(&self, domain: &str, name: &str) -> Option<&Function> {
        self.0.get(&[domain, name].map(str::to_owned))
    }
}

impl Clone for Functions {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.clone()))
    }
}

impl fmt::Debug for Functions {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

/// A step that calls one, on dense tensors.
pub struct Call {
    pub function: Function,
    pub attributes: String,
    pub inputs: Vec<(Address, TensorType)>,
    pub outputs: Vec<(Address, TensorType)>,
    pub location: Option<String>,
}

impl Call {
    /// The function's results, each of the type that its output has.
    pub fn results(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let checked = || {
            let results = (self.function)(&self.attributes, inputs)?;
            let (count, wanted) = (results.len(), self.outputs.len());
            ensure!(count == wanted, "the function gives {count} arrays for {wanted} results");
            let fitted = |(index, (result, (_, wanted))): (usize, (Array, &(_, TensorType)))| {
                let (element, given) = (wanted.element_type(), result.element_type());
                let fits = wanted.admits(result.shape())
                    && [element, element.container()].contains(&given.signless());
                ensure!(
                    fits,
                    "result {index} must be {wanted}, but the function gives {}",
                    TensorType::new(given, result.shape())?
                );
                if given.signless() == element { Ok(result) } else { result.with_element_type(element) }
            };
            results.into_iter().zip(&self.outputs).enumerate().map(fitted).collect()
        };
        checked().map_err(|error: Error| error.or_in("custom", || self.location.clone()))
    }
}
