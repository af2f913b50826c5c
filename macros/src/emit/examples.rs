//! An example for each builder's page, from one row for each op. `src/ops/examples.rs` explains the rows.

use std::fmt::Write;

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::{Dialect, Operation};
use crate::names::{self, Items};

/// A row's `field=value`.
enum Given<'r> {
    /// Inputs of these types, such as `F32[2,3]`.
    Tensors(Vec<&'r str>),
    Shapes(Vec<&'r str>),
    /// A constant operand, as its type and its one value.
    Splat(&'r str, &'r str),
    /// What a region yields: its `arguments`, or `false`.
    Region(&'r str),
    /// A `with_*` setter's argument.
    Attribute(&'r str),
    Element(&'r str),
    Results(Vec<&'r str>),
}

struct Row<'r> {
    operation: &'r Operation,
    /// The setter, whether it takes a list, and whether the bound builder's default stands in for it.
    fields: Vec<(String, bool, bool, Given<'r>)>,
    result: Option<&'r str>,
}

/// The macros `free_example!` and `bound_example!`, which take an op's variant.
pub fn emit(dialect: &Dialect, text: &str) -> Result<TokenStream, String> {
    let (mut free, mut bound) = (TokenStream::new(), TokenStream::new());
    for operation in &dialect.operations {
        let is_own = |line: &&str| {
            let names = line.split_once(':').map_or("", |(names, _)| names);
            names.split_whitespace().any(|name| name == operation.mnemonic())
        };
        let line = text.lines().find(is_own).ok_or_else(|| format!("`{}` has no example", operation.name))?;
        let row = Row::parse(operation, line)?;
        let (variant, free_text, bound_text) = (Items::new(operation).variant, row.free(), row.bound());
        free.extend(
            quote!((#variant) => { concat!("```\n", include_str!("example_prelude.txt"), #free_text) };),
        );
        bound.extend(quote!((#variant) => { #bound_text };));
    }
    Ok(quote! {
        macro_rules! free_example { #free }
        macro_rules! bound_example { #bound }
    })
}

/// `F32[2,3]` as `F32, &[2, 3]`.
fn arguments(tensor: &str) -> String {
    tensor.replacen('[', ",&[", 1).replace(',', ", ")
}

fn mapped(items: &[&str], is_list: bool, each: impl Fn(usize, &str) -> String) -> String {
    let items: Vec<_> = items.iter().enumerate().map(|(index, item)| each(index, item)).collect();
    if is_list { format!("&[{}]", items.join(", ")) } else { items.concat() }
}

const END: &str = "# Ok::<(), melior_tosa::Error>(())\n```";

impl<'r> Row<'r> {
    fn parse(operation: &'r Operation, line: &'r str) -> Result<Self, String> {
        let line = line.split_once(':').map_or("", |(_, rest)| rest);
        let (given, result) =
            line.split_once(" -> ").map_or((line, None), |(given, result)| (given, Some(result)));
        let field = |word: &'r str| {
            let (name, value) = word.split_once('=').ok_or_else(|| format!("`{word}` has no value"))?;
            let (name, is_default) = name.strip_suffix('?').map_or((name, false), |name| (name, true));
            let fields = super::builder::fields(operation);
            let Some(own) = fields.iter().find(|field| field.name == name) else {
                return Ok((name.to_owned(), false, false, Given::Element(value)));
            };
            use super::builder::Role;
            let items = value.split('+').collect();
            let given = match (own.role, value.split_once(':')) {
                (Role::Attribute(_), _) => Given::Attribute(value),
                (Role::Region, _) => Given::Region(value),
                (Role::Result, _) => Given::Results(items),
                (Role::Operand, Some((tensor, number))) => Given::Splat(tensor, number),
                (Role::Operand, None) if value.starts_with('[') => Given::Shapes(items),
                (Role::Operand, None) => Given::Tensors(items),
            };
            Ok::<_, String>((name.to_owned(), own.is_variadic, is_default, given))
        };
        Ok(Self { operation, fields: given.split_whitespace().map(field).collect::<Result<_, _>>()?, result })
    }

    fn free(&self) -> String {
        let Items { wrapper, .. } = Items::new(self.operation);
        let mut text = format!("let operation = {wrapper}::builder(&context, location)\n");
        for (name, is_list, _, given) in &self.fields {
            let spaced = |text: &str| text.replace(',', ", ");
            let call = match given {
                Given::Tensors(all) => mapped(all, *is_list, |_, one| format!("tensor({})", arguments(one))),
                Given::Shapes(all) => mapped(all, *is_list, |_, one| format!("shape(&{})", spaced(one))),
                Given::Splat(tensor, number) => format!("splat({}, {number})", arguments(tensor)),
                Given::Region(yielded) => format!("region_that_yields_{yielded}()"),
                Given::Results(all) => {
                    mapped(all, *is_list, |_, one| format!("tensor_type({})", arguments(one)))
                }
                Given::Element(element) => (*element).to_owned(),
                Given::Attribute("F32") => "F32.to_type(&context)".to_owned(),
                Given::Attribute(value) if value.starts_with("&Constant") => {
                    format!("{}.to_attribute(&context)?", spaced(&value[1..]))
                }
                Given::Attribute(value) => spaced(value),
            };
            let with = if matches!(given, Given::Attribute(_)) { "with_" } else { "" };
            let _ = writeln!(text, "    .{with}{name}({call})");
        }
        text += "    .try_build()?;\n";
        let check = match self.result {
            Some(result) => format!("operation.as_operation().result(0)?.r#type().to_string(), {result:?}"),
            None => "operation.as_operation().result_count(), 0".to_owned(),
        };
        format!("{text}assert_eq!({check});\n{END}")
    }

    fn bound(&self) -> String {
        let (mut inputs, mut calls) = (Vec::new(), String::new());
        for (name, is_list, _, given) in self.fields.iter().filter(|(_, _, is_default, _)| !is_default) {
            let spaced = |text: &str| text.replace(',', ", ");
            let input_name = |index| if *is_list { format!("{name}_{index}") } else { name.clone() };
            let call = match given {
                Given::Tensors(all) => {
                    inputs.extend(all.iter().enumerate().map(|(index, &one)| (input_name(index), one)));
                    mapped(all, *is_list, |index, _| input_name(index)).replace('&', "")
                }
                Given::Shapes(all) if *is_list => {
                    mapped(all, true, |_, one| format!("body.shape(&{})?", spaced(one))).replacen('&', "", 1)
                }
                Given::Shapes(all) => spaced(all[0]),
                Given::Splat(_, number) => (*number).to_owned(),
                Given::Region("false") => "|body, [_]| Ok(vec![body.constant(&[], &[false])?])".to_owned(),
                Given::Region(_) => "|_, [x]| Ok(vec![x])".to_owned(),
                Given::Results(all) if *is_list => {
                    mapped(all, true, |_, one| format!("TensorType::new({})?", arguments(one)))
                }
                Given::Results(all) => format!("&TensorType::new({})?", arguments(all[0])),
                Given::Element(value) | Given::Attribute(value) => spaced(value),
            };
            let with = if matches!(given, Given::Attribute(_)) { "with_" } else { "" };
            let _ = write!(calls, "\n        .{with}{name}({call})");
        }
        let declared = inputs
            .iter()
            .map(|(name, tensor)| format!("\n    ({name:?}, TensorType::new({})?),", arguments(tensor)));
        let names: Vec<_> = inputs.iter().map(|(name, _)| name.as_str()).collect();
        let several = self.operation.results.len() > 1
            || self.operation.results.iter().any(|result| result.arity != crate::model::Arity::Single);
        let check = self.result.map(|result| {
            format!("assert_eq!(result{}.to_string(), {result:?});\n    ", if several { "[0]" } else { "" })
        });
        let needs_variable = self.operation.mnemonic().starts_with("variable_");
        format!(
            "```\n# use melior_tosa::{{Constant, ElementType::*, attributes::*, build::*, types::*}};\n\
             # let context = melior_tosa::context();\n\
             let mut module = ModuleBuilder::new(&context);\n{}\
             let inputs = [{}{}];\n\
             module.function(\"main\", inputs, &[], |body, [{}]| {{\n    \
             {}body.{}(){calls}\n        .append()?;\n    {}Ok(vec![])\n}})?;\n\
             melior_tosa::verify(&module.finish())?;\n{END}",
            if needs_variable {
                "module.variable(\"state\", &Constant::splat(&[2, 3], 0.0f32)?)?;\n"
            } else {
                ""
            },
            declared.collect::<String>(),
            if inputs.is_empty() { "" } else { "\n" },
            names.join(", "),
            if check.is_some() { "let result = " } else { "" },
            names::member(self.operation.mnemonic()),
            check.unwrap_or_default(),
        )
    }
}
