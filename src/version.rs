//! What the shared core needs from its MLIR version. `compat/mlir19` has a twin of this file.

use melior::ir::Location;

pub(crate) use crate::build::results::result_types;
pub(crate) use crate::check::explained;
pub(crate) use crate::edit::Editor;
pub(crate) use crate::mlir::dialects::load_dialects;
use crate::mlir::string;

/// The most attributes that an op has.
pub const MAX_ATTRIBUTES: usize = 5;

pub fn location_name(location: Location) -> Option<String> {
    let name = location.is_name().then(|| string::of_identifier(location.name_value()));
    name.filter(|name| !name.is_empty()).map(str::to_owned)
}

pub fn describe_location(location: Location) -> Option<String> {
    if location.is_name() {
        let mut inner = location.name_child_location();
        // The outermost name is the one that the user knows, and bytecode may nest any number.
        while inner.is_name() {
            inner = inner.name_child_location();
        }
        let place = describe_location(inner);
        return match (string::of_identifier(location.name_value()), place) {
            ("", place) => place,
            (name, Some(place)) => Some(format!("{name:?}, {place}")),
            (name, None) => Some(format!("{name:?}")),
        };
    }
    if !location.is_file_line_col_range() {
        return None;
    }
    let line = location.file_line_col_range_start_line();
    let column = location.file_line_col_range_start_column();
    match string::of_identifier(location.file_line_col_range_filename()) {
        "" | "-" if line == 0 => Some("the input".to_owned()),
        "" | "-" => Some(format!("line {line}, column {column}")),
        file => Some(format!("{file}:{line}:{column}")),
    }
}

macro_rules! try_build_doc {
    () => {
        "Infers the unset result types, checks the specification's rules, and verifies the op.\n\n\
         On failure nothing is printed and the surrounding IR is unchanged."
    };
}

macro_rules! result_setters {
    () => {
        /// Gives only the element type of the (first) result; `try_build` infers its shape.
        pub fn result_element_type(mut self, element_type: crate::ElementType) -> Self {
            self.0.set_result_element(element_type.to_type(self.0.context));
            self
        }
    };
}

macro_rules! editable {
    ($($setters:tt)*) => { $($setters)* };
}

pub(crate) use {editable, result_setters, try_build_doc};
