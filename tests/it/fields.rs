//! Any op's fields as plain data, read through its view and written through its builder.
//! The MLIR 19 tests share this file.

use std::collections::BTreeMap;

use melior_tosa::melior::ir::{Attribute, Region, Type, Value};

#[derive(Default)]
pub struct Fields<'c, 'a> {
    pub operands: BTreeMap<&'static str, Vec<Value<'c, 'a>>>,
    pub attributes: BTreeMap<&'static str, Attribute<'c>>,
    pub regions: Vec<Region<'c>>,
    /// Left out for the builder to infer.
    pub results: Option<Vec<Type<'c>>>,
}

macro_rules! read {
    (operand $fields:ident $view:ident $name:ident) => {
        $fields.operands.insert(stringify!($name), vec![$view.$name().unwrap()])
    };
    (operands $fields:ident $view:ident $name:ident) => {
        $fields.operands.insert(stringify!($name), $view.$name().collect())
    };
    (optional_operand $fields:ident $view:ident $name:ident) => {
        $fields.operands.insert(stringify!($name), $view.$name().into_iter().collect())
    };
    (attribute $fields:ident $view:ident $name:ident) => {
        $fields.attributes.insert(stringify!($name), $view.$name().unwrap())
    };
    (optional_attribute $fields:ident $view:ident $name:ident) => {
        $fields.attributes.extend($view.$name().map(|value| (stringify!($name), value)))
    };
    (region $fields:ident $view:ident $name:ident) => {
        $fields.regions.push(crate::regions::copy_region($view.$name().unwrap()))
    };
    (result $fields:ident $view:ident $name:ident) => {
        $fields.results.get_or_insert_default().push($view.$name().unwrap().r#type())
    };
    (results $fields:ident $view:ident $name:ident) => {
        $fields.results.get_or_insert_default().extend($view.$name().map(|result| result.r#type()))
    };
}

macro_rules! write_field {
    (operand $fields:ident $builder:ident $name:ident) => {
        $builder.$name($fields.operands[stringify!($name)][0])
    };
    (operands $fields:ident $builder:ident $name:ident) => {
        $builder.$name(&$fields.operands[stringify!($name)])
    };
    (optional_operand $fields:ident $builder:ident $name:ident) => {
        match $fields.operands[stringify!($name)].first() {
            Some(&value) => $builder.$name(value),
            None => $builder,
        }
    };
    (attribute $fields:ident $builder:ident $name:ident) => {
        $builder.$name($fields.attributes[stringify!($name)])
    };
    (optional_attribute $fields:ident $builder:ident $name:ident) => {
        match $fields.attributes.get(stringify!($name)) {
            Some(&value) => $builder.$name(value),
            None => $builder,
        }
    };
    (region $fields:ident $builder:ident $name:ident) => {
        $builder.$name($fields.regions.remove(0))
    };
    (result $types:ident $builder:ident $name:ident) => {
        $builder.$name($types.remove(0))
    };
    (results $types:ident $builder:ident $name:ident) => {
        $builder.$name(&std::mem::take(&mut $types))
    };
}

macro_rules! op_table {
    ($($variant:ident $wrapper:ident ($($role:ident $name:ident),*) -> ($($result_role:ident $result:ident),*);)*) => {
        use melior_tosa::melior::Context;
        use melior_tosa::melior::ir::{Location, Operation, ValueLike};
        use melior_tosa::ops::{self, TosaOperationRef};
        use crate::fields::{Fields, read, write_field};
        use crate::support::{Choice, choose};

        pub const NAMES: &[&str] = &[$(ops::$wrapper::NAME),*];

        pub fn fields<'c, 'a>(view: TosaOperationRef<'c, 'a>) -> Fields<'c, 'a> {
            let mut fields = Fields { results: Some(Vec::new()), ..Fields::default() };
            match view {
                $(TosaOperationRef::$variant(view) => {
                    view.properties().unwrap();
                    $(read!($role fields view $name);)*
                    $(read!($result_role fields view $result);)*
                })*
                other => panic!("the table lacks {}", other.name()),
            }
            fields
        }

        #[allow(unused_mut, unused_variables)]
        pub fn build<'c>(context: &'c Context, name: &str, mut fields: Fields<'c, '_>) -> Operation<'c> {
            let mut types = fields.results.take().unwrap();
            $(if name == ops::$wrapper::NAME {
                let builder = ops::$wrapper::builder(context, Location::unknown(context));
                $(let builder = write_field!($role fields builder $name);)*
                $(let builder = write_field!($result_role types builder $result);)*
                return builder.build().into();
            })*
            panic!("the table lacks {name}")
        }

        #[allow(unused_mut, unused_variables)]
        pub fn try_build<'c>(context: &'c Context, name: &str, mut fields: Fields<'c, '_>, choice: Choice) -> melior_tosa::Result<Operation<'c>> {
            $(if name == ops::$wrapper::NAME {
                let builder = ops::$wrapper::builder(context, Location::unknown(context));
                $(let builder = write_field!($role fields builder $name);)*
                let Some(mut types) = fields.results else {
                    $(let builder = choose!(builder, choice, $result);)*
                    return builder.try_build().map(Into::into);
                };
                $(let builder = write_field!($result_role types builder $result);)*
                return builder.try_build().map(Into::into);
            })*
            panic!("the table lacks {name}")
        }
    };
}

pub(crate) use {op_table, read, write_field};
