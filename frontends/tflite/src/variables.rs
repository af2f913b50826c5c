//! Variables, which keep their values from one run to the next.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use anyhow::Result;
use melior_tosa::Tensor;

use crate::planes::Planes;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Handle {
    pub container: String,
    pub name: String,
}

#[derive(Default)]
pub struct Variables<'c> {
    /// Whether a subgraph that runs only once is being converted.
    pub is_initializing: Cell<bool>,
    first_values: RefCell<HashMap<Handle, Tensor<'c>>>,
    /// A variable is declared when the model first needs it.
    declared: RefCell<HashMap<Handle, Planes<'c>>>,
}

/// Gives a variable's value if nothing has been assigned to it before the first run.
type Unset<'c, 'a> = &'a dyn Fn() -> Result<Tensor<'c>>;

impl<'c> Variables<'c> {
    pub fn read(&self, handle: &Handle, unset: Unset<'c, '_>) -> Result<Tensor<'c>> {
        if self.is_initializing.get() {
            self.first_value(handle, unset)
        } else {
            self.declared(handle, unset)?.read()
        }
    }

    pub fn write(&self, handle: &Handle, value: &Tensor<'c>, unset: Unset<'c, '_>) -> Result<()> {
        if !self.is_initializing.get() {
            return self.declared(handle, unset)?.write(value);
        }
        self.first_values.borrow_mut().insert(handle.clone(), value.clone());
        Ok(())
    }

    fn first_value(&self, handle: &Handle, unset: Unset<'c, '_>) -> Result<Tensor<'c>> {
        self.first_values.borrow().get(handle).cloned().map_or_else(unset, Ok)
    }

    fn declared(&self, handle: &Handle, unset: Unset<'c, '_>) -> Result<Planes<'c>> {
        if let Some(known) = self.declared.borrow().get(handle) {
            return Ok(known.clone());
        }
        // The number keeps apart names that only their containers tell apart.
        let name = format!("{}:{}", handle.name, self.declared.borrow().len());
        let planes = Planes::new(&name, &self.first_value(handle, unset)?)?;
        self.declared.borrow_mut().insert(handle.clone(), planes.clone());
        Ok(planes)
    }
}
